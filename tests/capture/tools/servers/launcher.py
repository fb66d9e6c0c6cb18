"""Imports PyTorch once, and forks a server for each folder named on standard input.

For each it prints the server's pid, and then its exit status.
"""

import gc
import os
import runpy
import sys

import torch
import torch._inductor.config

torch.set_num_threads(1)
gc.freeze()  # Or each server spends most of its time collecting PyTorch at exit.
for line in sys.stdin:
    child = os.fork()
    if not child:
        os.chdir(line.strip())
        log = os.open("log", os.O_WRONLY | os.O_CREAT)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.environ["PATCH_EXECUTOR_CONTROL"] = "control"
        runpy.run_path("server.py", run_name="__main__")
        break  # It ends as any program does, with all that Python runs at exit.
    print(child, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
