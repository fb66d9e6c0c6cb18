"""Tests of the flag, the inputs and the rank, and the ways that their truth travels."""

import re
from typing import NamedTuple

from ranks.draft import Condition, Draft, Scope

OF_INPUTS = ("requested", "path", "(steps > 1)", "(not requested)", "(path is not None)")
OF_RANK = (
    "(self.dist.rank == 0)",
    "(self.dist.rank == 1)",
    "(self.dist.rank != 0)",
    "(self.dist.rank > 1)",
    "(not self.dist.rank)",
    "(self.dist.rank % 2)",
    "(dist.get_rank() == 1)",
)


class Carrier(NamedTuple):
    """After `code`, `result` is as true as IT. $x is a new variable, and @x any other new name."""

    code: str
    result: str
    module: str = ""
    method: str = ""
    attribute: str = ""


CARRIERS = (
    # Names and tuples.
    Carrier("$on = IT", "$on"),
    Carrier("$on: bool = bool(IT)", "$on"),
    Carrier("$on = $same = IT", "$same"),
    Carrier("$off = not IT", "(not $off)"),
    Carrier("print($on := IT)", "$on"),
    Carrier("$on = True\n$on &= bool(IT)", "$on"),
    Carrier("$on, $size = IT, 2", "$on"),
    Carrier("($size, ($on, $label)) = 2, (IT, 'a')", "$on"),
    Carrier("$pair = (IT, 2)", "$pair[0]"),
    Carrier("$pair = (2, IT)\n$size, $on = $pair", "$on"),
    Carrier("for $on in [IT]:\n    pass", "$on"),
    # Control.
    Carrier("$on = False\nif IT:\n    $on = True", "$on"),
    Carrier("if IT:\n    $on = True\nelse:\n    $on = False", "$on"),
    Carrier("$mode = 'trace' if IT else 'plain'", "($mode == 'trace')"),
    Carrier("$count = 0\nif IT:\n    $count += 1", "($count > 0)"),
    Carrier("$label = None\nif IT:\n    $label = 'a'", "($label is not None)"),
    # Attributes.
    Carrier("self.@on = IT", "self.@on"),
    Carrier("if IT:\n    self.@on = True\nelse:\n    self.@on = False", "self.@on"),
    Carrier("self.@on = IT", "self.@on", attribute="self.@on = False"),
    Carrier("self.@on = IT", "getattr(self, '@on', False)"),
    Carrier("setattr(self, '@on', IT)", "self.@on"),
    Carrier("$box = SimpleNamespace(@on=IT)", "$box.@on"),
    Carrier("$box = SimpleNamespace()\n$box.@on = IT", "$box.@on"),
    Carrier("$me = self\n$me.@on = IT", "self.@on"),
    # Containers.
    Carrier("self.@state['on'] = IT", "self.@state['on']", attribute="self.@state = {}"),
    Carrier("$state = {'on': IT}", "$state.get('on')"),
    Carrier("$state = {}\n$state.update(on=IT)", "$state['on']"),
    Carrier("$state = {}\n$same = $state\n$same['on'] = IT", "$state['on']"),
    Carrier("$items = []\nif IT:\n    $items.append(1)", "$items"),
    Carrier("$items = set()\nif IT:\n    $items.add('a')", "('a' in $items)"),
    Carrier("$items = [1 for _ in range(2) if IT]", "len($items)"),
    # Arguments and returns.
    Carrier("$on = @same(IT)", "$on", module="def @same(value):\n    return value"),
    Carrier(
        "$on = @truth(value=IT)",
        "$on",
        module="def @truth(value):\n    if value:\n        return True\n    return False",
    ),
    Carrier(
        "$items = []\n@fill($items, IT)",
        "$items",
        module="def @fill(items, wanted):\n    if wanted:\n        items.append(1)",
    ),
    Carrier(
        "@remember(IT)",
        "@ON",
        module="@ON = False\ndef @remember(value):\n    global @ON\n    @ON = value",
    ),
    Carrier(
        "$switch = @Switch(IT)",
        "$switch.@on",
        module="class @Switch:\n    def __init__(self, value):\n        self.@on = value",
    ),
    # Closures.
    Carrier("def $is_on():\n    return IT", "$is_on()"),
    Carrier("$is_on = lambda: IT", "$is_on()"),
    Carrier("def $is_on(value=IT):\n    return value", "$is_on()"),
    Carrier("$on = False\ndef $settle():\n    nonlocal $on\n    $on = IT\n$settle()", "$on"),
    Carrier("def $each():\n    if IT:\n        yield 1", "list($each())"),
    # Methods and properties.
    Carrier("self.@set(IT)", "self.@on", method="def @set(self, value):\n    self.@on = value"),
    # Other modules may call these two at any time, so they are safe only with a first value.
    Carrier(
        "self.@on = IT",
        "self.@is_on()",
        method="def @is_on(self):\n    return self.@on",
        attribute="self.@on = False",
    ),
    Carrier(
        "self.@on = IT",
        "self.@is_on",
        method="@@property\ndef @is_on(self):\n    return self.@on",
        attribute="self.@on = False",
    ),
)
PLACEHOLDER = re.compile(r"@@|[$@]\w+")


def expand(draft: Draft, *templates: str) -> list[str]:
    """Gives each $x and @x a new name, the same in all the templates. @@ is a plain @."""
    names = {"@@": "@"}

    def named(found: re.Match[str]) -> str:
        word = found[0]
        if word not in names:
            names[word] = (draft.variable if word[0] == "$" else draft.name)(word[1:])
        return names[word]

    return [PLACEHOLDER.sub(named, template) for template in templates]


def carry(
    draft: Draft, condition: Condition, carriers: tuple[Carrier, ...] = CARRIERS
) -> tuple[str, Condition]:
    """Statements that pass the condition on, and how to test it after them."""
    code, result, module, method, attribute = expand(draft, *draft.pick(carriers))
    draft.module.append(module)
    draft.methods.append(method)
    draft.attributes.append(attribute)
    return code.replace("IT", condition.text), condition.spelled(result)


def both(left: Condition, right: Condition) -> Condition:
    def truth(first: bool | None, second: bool | None) -> bool | None:
        return False if False in (first, second) else first and second

    return Condition(
        f"({left.text} and {right.text})",
        left.by_flag or right.by_flag,
        left.by_rank or right.by_rank,
        truth(left.when_on, right.when_on),
        truth(left.when_off, right.when_off),
    )


def either(left: Condition, right: Condition) -> Condition:
    neither = both(left.negated(), right.negated())
    return neither.negated().spelled(f"({left.text} or {right.text})")


def of_inputs(draft: Draft) -> Condition:
    return Condition(draft.pick(OF_INPUTS))


def of_rank(draft: Draft) -> Condition:
    return Condition(draft.pick(OF_RANK), by_rank=True)


def simple(draft: Draft, scope: Scope) -> Condition:
    if scope.conditions and draft.chance(0.7):
        # The newest has come the longest way.
        return scope.conditions[-1] if draft.chance(0.6) else draft.pick(scope.conditions)
    return of_inputs(draft) if draft.chance(0.6) else of_rank(draft)


def any_condition(draft: Draft, scope: Scope) -> Condition:
    condition = simple(draft, scope)
    if draft.chance(0.2):
        condition = draft.pick((both, either))(condition, simple(draft, scope))
    return condition.negated() if draft.chance(0.2) else condition


def the_flag(draft: Draft, scope: Scope) -> Condition:
    """True just when the flag is on. Like real code, it is mostly the flag's own name."""
    exact = [
        known if known.when_on else known.negated()
        for known in scope.conditions
        if {known.when_on, known.when_off} == {True, False}
    ]
    return exact[0] if draft.chance(0.75) else draft.pick(exact)
