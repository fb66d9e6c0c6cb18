"""What `capture` or `watch` asks for. docs/capture-protocol.md has the format."""

import json
import re
from typing import Any, NamedTuple, Optional

HELPER_VERSION = 3  # It changes whenever the request or the status does. src/capture has it too.
DEFAULT_MEGABYTES = 2048


class Request(NamedTuple):
    id: str
    beat: int
    ranks: Optional[list[Any]]
    pid: Optional[int]
    steps: int
    seconds: float
    stage: Optional[str]
    stacks: bool
    shapes: bool
    memory: bool
    starts: dict[str, int]
    finish: bool
    detach: bool
    lines: bool
    megabytes: int
    timing: float
    watch: bool
    roles: Optional[list[Any]]
    devices: Any

    def chooses(self, rank: int, pid: int) -> bool:
        return (self.ranks is None or rank in self.ranks) and self.pid in (None, pid)

    def chooses_role(self, role: str) -> bool:
        return self.roles is None or role in self.roles


def is_id(text: str) -> bool:
    """An id names a folder, so it must not be a path."""
    return bool(re.fullmatch("[0-9a-z]{1,64}", text))


def parse_request(content: bytes) -> Request:
    """Raises ValueError, with what is wrong."""
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as fault:
        raise ValueError(f"it is not JSON: {fault}") from None
    if not isinstance(fields, dict) or fields.get("helper") != HELPER_VERSION:
        raise ValueError(
            "it comes from another version of patch-executor than the helper does; patch the "
            "server again with the version that captures, and restart it"
        )

    def field(key: str, *kinds: type, default: Any = None, optional: bool = False) -> Any:
        value = default if fields.get(key) is None else fields[key]
        if type(value) not in kinds and not (optional and value is None):
            raise ValueError(f"its {key} is missing or of the wrong type")
        return value

    request = Request(
        id=field("id", str),
        beat=field("beat", int),
        ranks=field("ranks", list, optional=True),
        pid=field("pid", int, optional=True),
        steps=field("steps", int),
        seconds=field("seconds", int, float),
        stage=field("stage", str, optional=True),
        stacks=field("stacks", bool, default=True),
        shapes=field("shapes", bool, default=False),
        memory=field("memory", bool, default=False),
        starts=field("starts", dict, default={}),
        finish=field("finish", bool, default=False),
        detach=field("detach", bool, default=False),
        lines=field("lines", bool, default=False),
        megabytes=field("megabytes", int, default=DEFAULT_MEGABYTES),
        timing=field("timing", int, float, default=0),
        watch=field("watch", bool, default=False),
        roles=field("roles", list, optional=True),
        devices=fields.get("devices"),
    )
    if not is_id(request.id):
        raise ValueError("its id is not 1 to 64 digits and small letters")
    if min(request.steps, request.megabytes) < 1 or not 0 < request.seconds < 1e9:
        raise ValueError("its steps, seconds or megabytes are out of range")
    if any(type(start) is not int for start in request.starts.values()):
        raise ValueError("its starts are not all numbers of calls")
    return request
