"""Generated executors, and a way to run them as three ranks. guardcheck.py uses both.

draft       the program being written, and what is known at a place in it
conditions  tests of the flag, the inputs and the rank, and the ways that they travel
calls       ways to put code in a function, and to call it
control     ways to let a condition decide whether code runs
imported    calls into another module, with and without a collective inside
statements  blocks, and the collectives, raises and uses that stand in them
sessions    ways to build, start, stop and export a profiler
executor    a whole program from a seed
world       the recording stand-in for torch, and the comparison of two runs
"""
