"""What Linux tells of this process's threads. Nothing here gives up the interpreter's lock."""

import ctypes
import os
import resource
import time
from typing import Optional

LIBC = ctypes.PyDLL(None)  # Unlike os.read, its functions keep the lock.
LIBC.pread.argtypes = ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_long
LONGEST_FILE = 1024
BUFFER = ctypes.c_char * (LONGEST_FILE + 1)
# Opening a file of /proc costs several times as much as reading it, so a few stay open for a while.
MOST_OPEN_FILES = 8
OPEN_FILES: dict[str, int] = {}


def read_small_file(path: str) -> bytes:
    """Empty if it cannot be read. It is for one thread, and for files that never block."""
    if path not in OPEN_FILES:
        if len(OPEN_FILES) >= MOST_OPEN_FILES:
            LIBC.close(OPEN_FILES.popitem()[1])
        descriptor = LIBC.open(os.fsencode(path), os.O_RDONLY | os.O_CLOEXEC)
        if descriptor < 0:
            return b""
        OPEN_FILES[path] = descriptor
    content = BUFFER()
    LIBC.pread(OPEN_FILES[path], content, LONGEST_FILE, 0)
    return content.value


def close_files() -> None:
    while OPEN_FILES:
        LIBC.close(OPEN_FILES.popitem()[1])


def cpu_ns(thread: int) -> Optional[int]:
    """A thread's CPU time, or None if it has ended, where `pthread_getcpuclockid` may crash."""
    try:
        return time.clock_gettime_ns(~thread << 3 | 6)  # Linux's number for a thread's CPU clock.
    except OSError:
        return None


def queued_ns(thread: int) -> Optional[int]:
    """How long it has waited for a core. A kernel that does not count this gives zeros."""
    fields = read_small_file(f"/proc/self/task/{thread}/schedstat").split()
    return int(fields[1]) if len(fields) == 3 and fields[2] != b"0" else None


def is_runnable(thread: int) -> Optional[bool]:
    """Whether the thread is on a core or queued for one."""
    fields = read_small_file(f"/proc/self/task/{thread}/stat").rpartition(b") ")[2]
    return fields.startswith(b"R") if fields else None


def own_waits() -> int:
    """How often the calling thread has blocked."""
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
