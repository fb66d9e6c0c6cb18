"""The helper's only source of time, so that a test can replace it. Use it as `clock.now()`."""

import threading
import time
from typing import Any, Callable

now = time.monotonic
sleep = time.sleep


def wait(changed: threading.Condition, until: Callable[[], Any], seconds: float) -> bool:
    """Waits, with the condition's lock held, and returns whether `until` came true in time."""
    return bool(changed.wait_for(until, max(0, seconds)))
