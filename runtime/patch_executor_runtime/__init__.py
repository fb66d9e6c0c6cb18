"""The code that runs inside a patched program. It needs Python 3.9, and nothing else.

The recipes
    window, nvtx, live    one for each, with its `wrap`
    live_graphs           `live` with graphs=true
    attaching             the wrapper that runs hooks around a function

Answering `patch-executor capture`
    listener              the thread that keeps the status and looks for requests
    control, request      the files by which the two sides talk
    answer                the states of a capture, and their transitions
    capture               which calls are its steps, and when it has enough
    steps                 a step's stage and batch, and its length without the profiler
    memory                how much a recording holds
    result, annotations   the trace and the notes that it delivers
    floor, weights        what every step must read, and how fast it can; watches use these too

Answering `patch-executor watch`
    watch                 one watch, from its request to its trace
    slices                what is recorded when, and the ranges of its steps
    sampler, stacks       one sample of the threads, and the names of their frames
    switching             shortening the interpreter's switch interval, and putting it back
    garbage               when the garbage collector ran; captures use this too
    usage                 each thread's CPU time, and the waits for a core
    procfs, cgroup        what Linux tells of a thread, and of the CPU quota
    timeline              the trace, which is written a piece at a time

Running a profiler
    recording             one run, from its start to its stop
    stopping              when it may stop; `live` and `window` share this
    backends              how torch, torch_npu and TensorPlay differ
    tracefile             exporting its events
    ranges                named ranges
    other_profilers       keeping the program's own profilers and ours apart
    profile_functions     each thread's profile function, and interrupting a thread with one
    sigterm               getting a window written on SIGTERM

The program's lines
    tracing, lines        following the program line by line, and `capture --lines`
    sources               the text of a line of running code
    graphs                the hooks on CUDA graphs, and the notes that are kept of each
    noting                following one graph's capture
    levels                the stacks that both put into a trace
    compiled, inductor    the model's lines behind generated code, and how Inductor writes that
    modules               where each module and weight is in the model
    libcuda               what we ask CUDA's driver

Used by all
    process, threads      logging and faults, and which threads call
    section, clock        the lock around a profiler's start and stop, and the time
    ranks                 which rank this process is

A patched file must stand alone, so it holds the source of every module of this folder, and
../loader.py compiles each when it is first imported. The package gets another name there, so import
its modules only by relative imports, and do not use `__file__`. A module must be ASCII, and must
not have three single quotes in a row.
"""
