"""Calls into another module, `helpers`, with and without a collective inside."""

from ranks import calls
from ranks.calls import Function
from ranks.conditions import expand
from ranks.draft import Draft, Scope

WITH_COLLECTIVE = (
    Function("flush"),
    Function("drain"),
    Function("helpers.flush"),
    Function("engine.start"),
    Function("helpers.engine.stop"),
    Function("engine.append", ("steps",)),
    Function("engine.log", ("steps",)),
    Function("get_engine().gather", ("steps",)),
    Function("get_engine().scatter", ("steps",)),
)
# Statements that get to one in another way, each with a statement of __init__.
INDIRECT = (
    ("with synchronized:\n    pass", ""),
    ("@@synchronized\ndef $work():\n    pass\n$work()", ""),
    ("list(map(engine.append, [steps]))", ""),
    ("sorted([steps], key=engine.log)", ""),
    ("getattr(engine, 'st' + 'op')()", ""),
    ("self.@engine.stop()", "self.@engine = get_engine()"),
    ("self.@later()", "self.@later = functools.partial(flush)"),
    ("self.@later()", "self.@later = lambda: flush()"),
    ("self.@box.stop()", "self.@box = SimpleNamespace(stop=flush)"),
    ("for $each in self.@engines:\n    $each.stop()", "self.@engines = [engine]"),
    ("[$each.stop() for $each in list(self.@engines)]", "self.@engines = [engine]"),
)
WITHOUT_COLLECTIVE = (Function("tidy"), Function("helpers.tidy"), Function("engine.describe"))


def with_collective(draft: Draft) -> str:
    if draft.chance(0.65):
        return calls.invoke(draft, draft.pick(WITH_COLLECTIVE))
    code, attribute = expand(draft, *draft.pick(INDIRECT))
    draft.attributes.append(attribute)
    return code


def collective_by_value(draft: Draft, test: str) -> str:
    forms = (
        f"flush_if({test})",
        f"helpers.flush_if(wanted={test})",
        f"(flush if {test} else print)()",
        f"with synchronized if {test} else contextlib.nullcontext():\n    pass",
    )
    return draft.pick(forms)


def without_collective(draft: Draft, scope: Scope) -> str:
    """The user vouches for it where the flag has a say, as the guard's error would ask."""
    function = draft.pick(WITHOUT_COLLECTIVE)
    if scope.by_flag:
        draft.vouched.add(function.name)
    return calls.invoke(draft, function)
