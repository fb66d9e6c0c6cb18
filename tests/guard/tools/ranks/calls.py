"""Ways to put code in a function, and to call it."""

import re
from dataclasses import replace
from typing import NamedTuple

from ranks.conditions import expand
from ranks.draft import Body, Draft, Scope, lines, suite


class Function(NamedTuple):
    name: str
    arguments: tuple[str, ...] = ()
    definition: str = ""  # What must stand before the call.

    def call(self) -> str:
        return f"{self.name}({', '.join(self.arguments)})"


def rename(code: str, old: str, new: str) -> str:
    """Leaves the names of keyword arguments alone."""
    return re.sub(rf"\b{old}\b(?!=)", new, code)


def closure(draft: Draft, scope: Scope, body: Body) -> Function:
    code = body(scope)
    name = draft.variable("inner")
    return Function(name, definition=suite(f"def {name}()", code))


def helper(draft: Draft, scope: Scope, body: Body) -> Function:
    """A method or a function of the module. The variables that it mentions are passed to it."""
    outer = list(draft.variables)
    if not scope.flag_is_on:
        scope = replace(scope, uses=tuple(use for use in scope.uses if not use.may_be_unbound))
    code = body(scope)
    mentioned = set(re.findall(r"\b\w+\b(?!=)", code))
    passed = [variable for variable in outer if variable in mentioned]
    is_method = draft.chance(0.6)
    if not is_method and "self" in mentioned:
        passed.insert(0, "self")

    parameters = []
    for variable in passed:
        keeps_name = variable != "self" and draft.chance(0.5)
        parameters.append(variable if keeps_name else draft.name("given"))
        if not keeps_name:
            code = rename(code, variable, parameters[-1])
    if draft.chance(0.25):
        passed = [f"{parameter}={value}" for parameter, value in zip(parameters, passed)]

    name = draft.name("_method" if is_method else "function")
    if is_method:
        draft.methods.append(suite(f"def {name}({', '.join(['self', *parameters])})", code))
        return Function(f"self.{name}", tuple(passed))
    draft.module.append(suite(f"def {name}({', '.join(parameters)})", code))
    return Function(name, tuple(passed))


def define(draft: Draft, scope: Scope, body: Body, *, closure_only: bool = False) -> Function:
    return (closure if closure_only or draft.chance(0.4) else helper)(draft, scope, body)


# CALLEE is the function, ARGUMENTS its arguments, and BOTH the two in one list.
INDIRECT = (
    ("$alias = CALLEE\n$alias(ARGUMENTS)", ""),
    ("self.@hook = CALLEE\nself.@hook(ARGUMENTS)", ""),
    ("$bound = functools.partial(BOTH)\n$bound()", ""),
    ("$later = lambda: CALLEE(ARGUMENTS)\n$later()", ""),
    ("with contextlib.ExitStack() as $stack:\n    $stack.callback(BOTH)", ""),
    ("for $hook in [CALLEE]:\n    $hook(ARGUMENTS)", ""),
    ("$table = {'a': CALLEE}\n$table['a'](ARGUMENTS)", ""),
    ("@invoke(BOTH)", "def @invoke(action, *args, **kwargs):\n    return action(*args, **kwargs)"),
)


def invoke(draft: Draft, function: Function) -> str:
    """Calls the function once, but leaves out its definition."""
    if draft.chance(0.7):
        return function.call()
    code, module = expand(draft, *draft.pick(INDIRECT))
    draft.module.append(module)
    code = code.replace("BOTH", ", ".join([function.name, *function.arguments]))
    return code.replace("CALLEE", function.name).replace("ARGUMENTS", ", ".join(function.arguments))


def in_function(draft: Draft, scope: Scope, body: Body, *, closure_only: bool = False) -> str:
    function = define(draft, scope, body, closure_only=closure_only)
    return lines(function.definition, invoke(draft, function))
