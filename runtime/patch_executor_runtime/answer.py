"""A process's answer to a request: its state, and what it has to tell. See the capture protocol."""

import enum
from typing import Any, Callable

from .section import Section


class State(enum.Enum):
    TIMING = "timing"  # It times steps without the profiler. A watch does so until it ends.
    READY = "ready"  # It holds back its next call until `capture` gives it a start.
    WAITING = "waiting"  # It has its start, and no fitting step has come yet.
    STARTING = "starting"
    RECORDING = "recording"
    WRITING = "writing"
    PAUSED = "paused"  # Part of the trace is written, and the profiler is off until the next step.
    DONE = "done"
    FAILED = "failed"


# A running profiler must be stopped, so a recording can fail only by way of WRITING.
TRANSITIONS: dict[State, tuple[State, ...]] = {
    State.TIMING: (State.READY, State.WRITING, State.FAILED),
    State.READY: (State.WAITING, State.FAILED),
    State.WAITING: (State.STARTING, State.FAILED),
    State.STARTING: (State.RECORDING, State.PAUSED, State.FAILED),
    State.RECORDING: (State.WRITING,),
    State.WRITING: (State.PAUSED, State.DONE, State.FAILED),
    State.PAUSED: (State.STARTING, State.DONE, State.FAILED),
    State.DONE: (),
    State.FAILED: (),
}


class Answer:
    """Changed only under the lock of section.py. The listener reads it without that lock."""

    def __init__(self, request_id: str, section: Section, publish: Callable[[], None]) -> None:
        self.section, self.publish = section, publish
        self.state = State.TIMING
        # Replaced and never changed in place, so that a reader sees a state with its own fields.
        self.fields: dict[str, Any] = {"id": request_id, "state": self.state.value, "notes": []}

    @property
    def is_over(self) -> bool:
        return not TRANSITIONS[self.state]

    def update(self, **fields: Any) -> None:
        self.fields = {**self.fields, **fields}

    def note(self, text: str) -> None:
        if text not in self.fields["notes"]:
            self.update(notes=[*self.fields["notes"], text])

    def move_to(self, state: State, **fields: Any) -> None:
        if state not in TRANSITIONS[self.state]:
            raise RuntimeError(f"an answer cannot go from {self.state.value} to {state.value}")
        self.state = state
        self.update(state=state.value, waits_for=None, **fields)
        self.section.changed.notify_all()
        # The listener publishes RECORDING, to keep our files out of the trace.
        if state is not State.RECORDING:
            self.publish()
