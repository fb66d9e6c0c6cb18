"""Runs hooks around a function, in a wrapper that the program cannot tell from the function."""

import functools
import inspect
import sys
import types
from typing import Any, Callable, Coroutine, NamedTuple, Optional

from .process import Reporter

Leave = Callable[[], None]
Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# The file of all our code that torch.compile traces. vLLM opens each traced file as it starts, so
# this one must exist. `trace report` knows it, and leaves its frames out of stacks.
WRAPPER_FILE = "/dev/null"
WRAPPER = """
def make(_our_function, _our_hooks, _our_compiling):
    {kind}def wrapper({parameters}):
        _our_leave = None if _our_compiling() else _our_hooks.enter({arguments})
        if _our_leave is None:
            return {wait}_our_function({arguments})
        try:
            return {wait}_our_function({arguments})
        finally:
            _our_leave()
    return wrapper
"""
# For an `async def` under a decorator that is not async, such as torch.no_grad().
DEFERRING_WRAPPER = """
def make(_our_function, _our_hooks, _our_compiling):
    def wrapper({parameters}):
        return _our_hooks.around(_our_function({arguments}), {arguments})
    return wrapper
"""


class Hook(NamedTuple):
    # Runs before a call, and returns what is to run after it, if anything.
    enter: Callable[[Arguments, Keywords], Optional[Leave]]
    reporter: Reporter
    # A hook that starts a profiler goes around the others, or its first call would miss them.
    is_outer: bool


def _our_compiling() -> bool:
    """`trace report` tells it from a wrapper by its name."""
    check = getattr(sys.modules.get("torch.compiler"), "is_compiling", None)
    return check is not None and check()


_our_compiling.__code__ = _our_compiling.__code__.replace(co_filename=WRAPPER_FILE)


def leave_all(entered: list[tuple[Hook, Leave]]) -> None:
    for hook, leave in reversed(entered):
        try:
            leave()
        except Exception as fault:
            hook.reporter.swallow("failed after a call", fault)


class Hooks:
    """Those of one function. A fault in a hook is logged, and never reaches the program."""

    def __init__(self) -> None:
        self.hooks: list[Hook] = []
        self.wrapper: Any = None
        self.enter: Callable[..., Optional[Leave]] = self.enter_all

    def add(self, hook: Hook) -> None:
        self.hooks = sorted([hook, *self.hooks], key=lambda each: not each.is_outer)
        self.enter = self.enter_one if len(self.hooks) == 1 else self.enter_all

    def enter_one(self, /, *arguments: Any, **keywords: Any) -> Optional[Leave]:
        """Does what `enter_all` does for one hook, in half the time. Idle servers use this."""
        hook = self.hooks[0]
        try:
            leave = hook.enter(arguments, keywords)
        except Exception as fault:
            hook.reporter.swallow("failed before a call", fault)
            return None
        # A built-in `leave`, such as `list.clear`, cannot fail.
        if leave is None or isinstance(leave, types.BuiltinMethodType):
            return leave
        return functools.partial(leave_all, [(hook, leave)])

    def enter_all(self, /, *arguments: Any, **keywords: Any) -> Optional[Leave]:
        entered: list[tuple[Hook, Leave]] = []
        try:
            for hook in self.hooks:
                try:
                    leave = hook.enter(arguments, keywords)
                except Exception as fault:
                    hook.reporter.swallow("failed before a call", fault)
                    continue
                if leave is not None:
                    entered.append((hook, leave))
        except BaseException:  # The program's, such as KeyboardInterrupt. The call will not run.
            leave_all(entered)
            raise
        return functools.partial(leave_all, entered) if entered else None

    def around(self, result: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if not inspect.iscoroutine(result):
            self.hooks[0].reporter.say_once("does nothing: its decorator gives no coroutine")
            return result
        return self.awaited(result, arguments, keywords)

    async def awaited(
        self, work: Coroutine[Any, Any, Any], arguments: Arguments, keywords: Keywords
    ) -> Any:
        leave = self.enter(*arguments, **keywords)
        try:
            return await work
        finally:
            if leave:
                leave()


def spell_parameters(code: types.CodeType) -> tuple[str, str]:
    """The parameters of the code as a `def` has them, and as a call that passes them on."""
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    by_name = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = [f"*{next(names)}"] if code.co_flags & inspect.CO_VARARGS else []
    others = [f"**{next(names)}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    parameters = positional + (rest or (["*"] if by_name else [])) + by_name + others
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    arguments = positional + rest + [f"{name}={name}" for name in by_name] + others
    return ", ".join(parameters), ", ".join(arguments)


def make_wrapper(function: Any, is_async: bool, hooks: Hooks) -> Any:
    """It is compiled from text, since code looks at a function's parameters and a frame's names."""
    is_plain = isinstance(function, types.FunctionType)
    parameters = arguments = "*arguments, **keywords"
    if is_plain:
        parameters, arguments = spell_parameters(function.__code__)
    is_coroutine = is_plain and function.__code__.co_flags & inspect.CO_COROUTINE
    source = (DEFERRING_WRAPPER if is_async and not is_coroutine else WRAPPER).format(
        parameters=parameters,
        arguments=arguments,
        kind="async " if is_coroutine else "",
        wait="await " if is_coroutine else "",
    )
    made: dict[str, Any] = {}
    exec(compile(source, WRAPPER_FILE, "exec"), function.__globals__ if is_plain else {}, made)
    wrapper = made["make"](function, hooks, _our_compiling)
    wrapper.__code__ = wrapper.__code__.replace(co_name=function.__name__)
    functools.update_wrapper(wrapper, function)
    wrapper.__wrapped__ = getattr(function, "__wrapped__", function)
    if is_plain:
        wrapper.__defaults__ = function.__defaults__
        wrapper.__kwdefaults__ = function.__kwdefaults__
    else:
        wrapper.cache_info, wrapper.cache_clear = function.cache_info, function.cache_clear
    return wrapper


def why_not_wrap(function: Any) -> Optional[str]:
    if isinstance(function, type(functools.lru_cache(len))):
        return None
    if not isinstance(function, types.FunctionType):
        return f"it is a {type(function).__name__} and not a function"
    if function.__code__.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
        return "it is a generator, which returns before its work is done"
    return None


def attach(function: Any, is_async: bool, reporter: Reporter, make_hook: Callable[[], Hook]) -> Any:
    """Returns the function with the hook around it; or as it was, having logged why."""
    try:
        if reason := why_not_wrap(function):
            reporter.say(f"left as it was, because {reason}")
            return function
        hooks = getattr(function, "_patch_executor_hooks", None)
        # Another decorator may have copied the attribute to a wrapper of its own.
        if hooks is None or hooks.wrapper is not function:
            hooks = Hooks()
            hooks.wrapper = make_wrapper(function, is_async, hooks)
            hooks.wrapper._patch_executor_hooks = hooks
        hooks.add(make_hook())
        return hooks.wrapper
    except Exception as fault:
        reporter.say("left as it was, because wrapping it failed", fault)
        return function
