"""A wrapper is like its function in all that a program can see."""

import asyncio
import functools
import inspect
import pickle
import random
import sys

import pytest
from patch_executor_runtime.attaching import Hook, attach
from patch_executor_runtime.process import Reporter


def wrapped(function, log, is_async=False, name="hook", is_outer=False):
    def enter(arguments, keywords):
        log.append(f"enter {name}")
        return lambda: log.append(f"leave {name}")

    reporter = Reporter("test", "f")
    return attach(function, is_async, reporter, lambda: Hook(enter, reporter, is_outer))


def random_function(rng):
    names = iter(rng.sample(["self", "function", "arguments", "keywords", "x", "é", "result"], 7))
    positional = [next(names) for _ in range(rng.randrange(4))]
    first_default = rng.randint(0, len(positional))
    parts = [name + ("=[]" if at >= first_default else "") for at, name in enumerate(positional)]
    if parts and rng.random() < 0.3:
        parts.insert(rng.randint(1, len(parts)), "/")
    by_name = [next(names) + rng.choice(["", "=7"]) for _ in range(rng.randrange(3))]
    parts += ["*rest"] if rng.random() < 0.4 else ["*"] * bool(by_name)
    parts += by_name + ["**more"] * (rng.random() < 0.4)
    made = {}
    exec(f"def f({', '.join(parts)}) -> dict:\n    'Docs.'\n    return locals()", made)
    return made["f"]


def outcome(function, arguments, keywords):
    try:
        return function(*arguments, **keywords)
    except TypeError as fault:
        return str(fault)


@pytest.mark.parametrize("seed", range(0, 600, 200))
def test_any_signature_is_kept_and_any_call_ends_alike(seed):
    for rng in map(random.Random, range(seed, seed + 200)):
        function, log = random_function(rng), []
        wrapper = wrapped(function, log)
        assert wrapper is not function
        assert inspect.getfullargspec(wrapper) == inspect.getfullargspec(function)
        assert (wrapper.__name__, wrapper.__doc__) == ("f", "Docs.")
        for _ in range(12):
            arguments = list(range(rng.randrange(5)))
            keywords = {key: key for key in rng.sample(["self", "x", "é", "z"], rng.randrange(3))}
            expected = outcome(function, arguments, keywords)
            log.clear()
            assert outcome(wrapper, arguments, keywords) == expected
            assert log == (["enter hook", "leave hook"] if isinstance(expected, dict) else [])


class Model:
    def forward(self, x):
        return sys._getframe(1).f_locals["self"]

    forward = wrapped(forward, [])


def test_the_wrappers_frame_has_self_and_it_pickles():
    model = Model()
    assert model.forward(1) is model
    assert pickle.loads(pickle.dumps(Model.forward)) is Model.forward


def test_hooks_share_a_wrapper_with_the_profilers_outside():
    log = []
    first = wrapped(lambda: log.append("call"), log, name="window", is_outer=True)
    assert wrapped(first, log, name="range") is first
    first()
    assert log == ["enter window", "enter range", "call", "leave range", "leave window"]


def test_a_decorator_that_copied_our_attributes_is_not_skipped():
    log = []
    inner = wrapped(lambda: 1, log)
    assert wrapped(functools.wraps(inner)(lambda: inner() + 1), log)() == 2


@pytest.mark.parametrize("under_a_plain_decorator", [False, True])
def test_hooks_surround_the_work_of_a_coroutine(under_a_plain_decorator):
    log = []

    async def work():
        await asyncio.sleep(0)
        log.append("work")

    function = (lambda: work()) if under_a_plain_decorator else work
    wrapper = wrapped(function, log, is_async=True)
    assert inspect.iscoroutinefunction(wrapper) == inspect.iscoroutinefunction(function)
    asyncio.run(wrapper())
    assert log == ["enter hook", "work", "leave hook"]


@pytest.mark.parametrize("thing", [property(len), functools.partial(len), int, lambda: (yield)])
def test_what_is_no_plain_function_is_left_and_logged(thing, caplog):
    assert wrapped(thing, []) is thing and "left as it was, because it is a" in caplog.text


def test_a_fault_in_a_hook_is_logged_once_and_not_raised(caplog):
    reporter = Reporter("test", "f")
    wrapper = attach(lambda: 3, False, reporter, lambda: Hook(lambda *_: 1 / 0, reporter, False))
    assert [wrapper(), wrapper()] == [3, 3] and caplog.text.count("failed before a call") == 1


def test_an_interruption_in_one_hook_leaves_those_that_were_entered():
    def interrupted(*_):
        raise KeyboardInterrupt

    log, reporter = [], Reporter("test", "f")
    wrapper = wrapped(lambda: log.append("call"), log, is_outer=True)
    attach(wrapper, False, reporter, lambda: Hook(interrupted, reporter, False))
    with pytest.raises(KeyboardInterrupt):
        wrapper()
    assert log == ["enter hook", "leave hook"]
