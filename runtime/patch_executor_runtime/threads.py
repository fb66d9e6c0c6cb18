"""Which threads make the calls."""

import threading
from typing import Any, Optional

RECENT_CALLS = 100


def on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


class CallingThreads:
    """Knows whether recent calls of a function came from several threads, as in a pool."""

    def __init__(self) -> None:
        self.local = threading.local()  # A new thread may get an old ident, but not this.
        self.latest: Optional[dict[str, Any]] = None
        self.vary_until = -1

    def see(self, number: int) -> None:
        thread = self.local.__dict__
        if thread is not self.latest:
            if self.latest is not None:
                self.vary_until = number + RECENT_CALLS
            elif not on_main_thread():
                self.vary_until = number  # A first call tells nothing, so it may be a pool's.
            self.latest = thread

    def vary_at(self, number: int) -> bool:
        return number <= self.vary_until
