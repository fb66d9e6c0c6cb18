"""What Linux tells of this process's threads. Nothing here gives up the interpreter's lock."""

import ctypes
import os
import resource
import time
from typing import Optional

LIBC = ctypes.PyDLL(None)  # Unlike os.read, its functions keep the lock.
LONGEST_FILE = 1024


def read_small_file(path: str) -> bytes:
    """Empty if it cannot be read. Use it only for files that never block."""
    descriptor = LIBC.open(os.fsencode(path), os.O_RDONLY | os.O_CLOEXEC)
    if descriptor < 0:
        return b""
    try:
        content = ctypes.create_string_buffer(LONGEST_FILE)
        LIBC.read(descriptor, content, ctypes.c_size_t(LONGEST_FILE - 1))
        return content.value
    finally:
        LIBC.close(descriptor)


def cpu_ns(thread: int) -> Optional[int]:
    """None if it has ended, which `time.pthread_getcpuclockid` might answer with a crash."""
    try:
        return time.clock_gettime_ns(~thread << 3 | 6)  # Linux's number for a thread's CPU clock.
    except OSError:
        return None


def queued_ns(thread: int) -> Optional[int]:
    """How long it has waited for a core. A kernel that does not count this gives zeros."""
    fields = read_small_file(f"/proc/self/task/{thread}/schedstat").split()
    return int(fields[1]) if len(fields) == 3 and fields[2] != b"0" else None


def is_runnable(thread: int) -> Optional[bool]:
    """Whether it is on a core or queued for one."""
    fields = read_small_file(f"/proc/self/task/{thread}/stat").rpartition(b") ")[2]
    return fields.startswith(b"R") if fields else None


def own_waits() -> int:
    """How often the calling thread has blocked."""
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
