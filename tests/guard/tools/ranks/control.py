"""Ways to let a condition decide whether code runs."""

from collections.abc import Callable

from ranks import calls
from ranks.conditions import of_inputs
from ranks.draft import Body, Condition, Draft, Scope, lines, suite


def plain_if(draft: Draft, scope: Scope, condition: Condition, body: Body) -> str:
    """Runs the body once if the condition holds, in the function that it stands in."""
    code, test = body(scope.where(condition)), condition.text
    if draft.chance(0.8):
        return suite(f"if {test}", code)
    if draft.chance(0.5):
        return lines(suite(f"if not {test}", "logger.debug('skipped')"), suite("else", code))
    exit_early = suite(f"if not {test}", draft.pick(("break", "continue")))
    return suite("for _ in range(1)", exit_early, code)


def gate(
    draft: Draft, scope: Scope, condition: Condition, body: Body, *, closure_only: bool = False
) -> str:
    """Runs the body once if the condition holds, perhaps in another function."""
    if draft.chance(0.65):
        return plain_if(draft, scope, condition, body)
    test = condition.text
    if draft.chance(0.4):

        def returning(inner: Scope) -> str:
            return lines(suite(f"if not {test}", "return"), body(inner.where(condition)))

        return calls.in_function(draft, scope, returning, closure_only=closure_only)

    function = calls.define(draft, scope.where(condition), body, closure_only=closure_only)
    if draft.chance(0.6):
        return lines(function.definition, suite(f"if {test}", calls.invoke(draft, function)))
    hooks, call = draft.variable("hooks"), function.call()
    forms = (
        f"{test} and {call}",
        f"{call} if {test} else None",
        f"{hooks} = []\nif {test}:\n    {hooks}.append(lambda: {call})\n"
        f"for hook_of_{hooks} in {hooks}:\n    hook_of_{hooks}()",
        f"{hooks} = (lambda: {call}) if {test} else (lambda: None)\n{hooks}()",
        f"with contextlib.ExitStack() as {hooks}:\n    if {test}:\n"
        f"        {hooks}.callback(lambda: {call})",
    )
    return lines(function.definition, draft.pick(forms))


def branches(draft: Draft, scope: Scope, condition: Condition, body: Body) -> str:
    otherwise = scope.where(condition.negated())
    parts = [suite(f"if {condition.text}", body(scope.where(condition)))]
    if draft.chance(0.3):
        parts.append(suite(f"elif {of_inputs(draft).text}", body(otherwise)))
    return lines(*parts, suite("else", body(otherwise)))


def leave(draft: Draft, scope: Scope, condition: Condition, word: str) -> tuple[str, Scope]:
    """An early exit unless the condition holds, and the place after it."""
    code = suite(f"if not {condition.text}", word)
    if draft.chance(0.25):
        return suite(f"if {of_inputs(draft).text}", code), scope.decided_by(condition)
    if draft.chance(0.15):
        code = suite("with torch.no_grad()", code)
    return code, scope.where(condition)


def loop_with_exit(draft: Draft, scope: Scope, condition: Condition, body: Body) -> str:
    word = draft.pick(("break", "continue"))
    # A break also decides whether the top of the loop runs again, and whether its `else` does.
    whole = scope.decided_by(condition) if word == "break" else scope
    exit_early, rest = leave(draft, whole, condition, word)
    loop = suite("for _ in range(steps)", body(whole), exit_early, body(rest))
    return lines(loop, suite("else", body(whole)) if draft.chance(0.2) else "")


def function_with_exit(draft: Draft, scope: Scope, condition: Condition, body: Body) -> str:
    def returning(inner: Scope) -> str:
        exit_early, rest = leave(draft, inner, condition, "return")
        if draft.chance(0.6):
            return lines(body(inner), exit_early, body(rest))
        if draft.chance(0.5):
            return lines(suite("try", exit_early, body(rest)), suite("finally", body(inner)))
        decided = inner.decided_by(condition)
        return lines(suite("for _ in range(steps)", body(decided), exit_early), body(decided))

    return calls.in_function(draft, scope, returning)


def counted_loop(draft: Draft, scope: Scope, condition: Condition, body: Body) -> str:
    if draft.chance(0.5):
        return suite(f"while {condition.text}", body(scope.where(condition)), "break")
    header = f"for _ in range(2 if {condition.text} else 1)"
    return suite(header, body(scope.decided_by(condition)))


def unconditional(draft: Draft, scope: Scope, body: Body) -> str:
    """Runs the body whatever the flag and the rank are."""
    if draft.chance(0.5):
        return calls.in_function(draft, scope, body)
    if draft.chance(0.3):
        return lines(suite("try", body(scope)), suite("finally", "logger.debug('done')"))
    return suite(draft.pick(("for _ in range(steps)", "with torch.no_grad()")), body(scope))


Decider = Callable[[Draft, Scope, Condition, Body], str]
DECIDERS: tuple[Decider, ...] = (
    *[gate] * 3,
    branches,
    loop_with_exit,
    function_with_exit,
    counted_loop,
)
