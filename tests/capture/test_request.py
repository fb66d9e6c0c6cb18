import json

import pytest
from patch_executor_runtime.request import HELPER_VERSION, parse_request

LEAST = {"helper": HELPER_VERSION, "id": "a1", "beat": 0, "steps": 5, "seconds": 30}


def parsed(**changes):
    return parse_request(json.dumps({**LEAST, **changes}).encode())


def test_unknown_keys_are_ignored_and_absent_ones_have_defaults():
    request = parsed(later={"a": 1})
    assert request.stacks and not (request.shapes or request.stage or request.starts)
    assert request.chooses(rank=9, pid=9)


def test_who_is_chosen():
    request = parsed(ranks=[1, 2], pid=7)
    assert [request.chooses(*who) for who in [(1, 7), (0, 7), (1, 8)]] == [True, False, False]


@pytest.mark.parametrize(
    "changes",
    [
        {"helper": HELPER_VERSION - 1},
        {"helper": None},
        {"id": "../x"},
        {"id": "a\n"},
        {"steps": 0},
        {"steps": True},
        {"seconds": float("nan")},
        {"seconds": None},
        {"starts": {"a": "1"}},
        {"ranks": 0},
    ],
)
def test_a_wrong_field_is_named(changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        parsed(**changes)


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b"[" * 100_000, b'{"format": 1'])
def test_damage_is_a_value_error(content):
    with pytest.raises(ValueError):
        parse_request(content)
