"""The code that runs inside a patched program. It needs Python 3.9, and nothing else.

window, nvtx, live   one for each recipe, with its `wrap`
live_graphs          `live` with graphs=true
attaching            the wrapper that runs hooks around a function
ranges               named ranges
backends             how torch, torch_npu and TensorPlay differ
recording            one run of a profiler, and its export
exits, sigterm       ending a recording before the process exits
threads              which threads call, and reaching the one that can stop a profiler
memory               the bound on a recording's memory
ranks                which rank this process is
request, control     the files by which `capture` reaches a process
capture              the steps of one live capture
timing               the steps' length before they are recorded
tracing, lines       following the program line by line, and `capture --lines`
sources              the text of a line of running code
graphs               the hooks on CUDA graphs, and the notes that are kept of each
noting, levels       following one graph's capture, and the stacks of its nodes
libcuda              what we ask CUDA's driver
annotations          what we add to a trace
process              logging, and what the copies in one process share

A patched file must stand alone, so it holds the source of every module of this folder, and
../loader.py compiles each when it is first imported. The package gets another name there, so import
its modules only by relative imports, and do not use `__file__`. A module must be ASCII, and must
not have three single quotes in a row.
"""
