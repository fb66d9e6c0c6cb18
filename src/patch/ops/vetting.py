"""Added by patch-executor: keeps a fault of the helper above from harming this module."""

import functools
import inspect
import sys
from typing import Any, Callable


def report_failure(name: str) -> None:
    """Logs the exception that is being handled."""
    import logging

    error = sys.exc_info()[1]
    logging.getLogger("patch_executor").warning(
        "patch-executor: %s is left unwrapped: %s: %s", name, type(error).__name__, error
    )


def require_function(value: Any) -> None:
    is_cache = isinstance(value, type(functools.lru_cache(len)))
    if not inspect.isfunction(value) and not is_cache:
        raise TypeError(f"it is a {type(value).__name__} object, not a function")


def require_method(owner: Any, attribute: str, kind: Any = None) -> None:
    """Reads the class as it is stored, since `owner.attribute` would run a descriptor."""
    if not isinstance(owner, type):
        raise TypeError(f"its class was replaced by a {type(owner).__name__} object")
    stored = inspect.getattr_static(owner, attribute)
    if kind is None:
        require_function(stored)
    elif not isinstance(stored, kind):
        raise TypeError(f"it is a {type(stored).__name__} object, not a {kind.__name__}")


def parameters_of(function: Any, follow: bool) -> Any:
    signature = inspect.signature(function, follow_wrapped=follow)
    return [(parameter.name, parameter.kind) for parameter in signature.parameters.values()]


def disguise(wrapper: Any, function: Any) -> None:
    """Makes the wrapper look like the function, without changing how it is called."""
    if not hasattr(wrapper, "__wrapped__"):
        own = dict(vars(wrapper))
        functools.update_wrapper(wrapper, function)
        vars(wrapper).update(own)
    for attribute in ("cache_info", "cache_clear"):
        if hasattr(function, attribute):
            vars(wrapper).setdefault(attribute, getattr(function, attribute))
    is_generic = wrapper.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    known = [parameters_of(function, follow=True)]
    if inspect.isfunction(function):
        known.append(parameters_of(function, follow=False))
    if is_generic and parameters_of(wrapper, follow=False) not in known:
        # inspect.getfullargspec reads this, and does not follow __wrapped__.
        wrapper.__signature__ = inspect.signature(function)


def vet(load: Callable[[], Any]) -> Any:
    """Gives the `wrap` that `load` returns, in a form that never raises."""
    helper = functools.lru_cache(load)  # Its top level runs once, unless it raises.

    def wrap(function: Any, name: str, is_async: bool, /, **options: Any) -> Any:
        try:
            require_function(function)
            wrapper = helper()(function, name, is_async, **options)
            if wrapper is None:
                raise TypeError("the helper's wrap() returned None")
            if wrapper is not function and inspect.isfunction(wrapper):
                disguise(wrapper, function)
            return wrapper
        except Exception:
            report_failure(name)
            return function

    vars(wrap).update(require_method=require_method, report_failure=report_failure)
    return wrap
