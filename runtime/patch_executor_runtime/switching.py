"""Shortens the interpreter's switch interval for a while, and puts the program's own back.

A thread that wants the interpreter's lock waits this long before it makes the holder let go. At the
usual 5 ms, a sampler sees only the calls that release the lock, and not the Python between them.
"""

import sys
from typing import Optional

SHORT_MICROSECONDS = 51  # No program chooses this, so we can tell whether it has set its own.


def get_microseconds() -> int:
    return round(sys.getswitchinterval() * 1e6)


def set_microseconds(microseconds: int) -> None:
    sys.setswitchinterval((microseconds + 0.5) / 1e6)  # Python rounds down.


class SwitchInterval:
    def __init__(self) -> None:
        self.own: Optional[int] = None

    def shorten(self) -> None:
        current = get_microseconds()
        if current > SHORT_MICROSECONDS:
            self.own = current
            set_microseconds(SHORT_MICROSECONDS)

    def restore(self) -> None:
        if self.own and get_microseconds() == SHORT_MICROSECONDS:
            set_microseconds(self.own)
