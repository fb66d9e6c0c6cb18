"""Ways to build, start, stop and export a profiler, with other code in between."""

from dataclasses import replace

from ranks import calls, conditions, control
from ranks.draft import Condition, Draft, Scope, Use, flag, lines, suite
from ranks.statements import block, sequence

BUILD = "torch.profiler.profile(record_shapes=True)"
GUARD = "§"  # Where the guard's condition belongs.


def holder(draft: Draft) -> str:
    return draft.variable("profiler") if draft.chance(0.7) else "self." + draft.name("profiler")


def export(draft: Draft, profiler: str) -> str:
    return f"{profiler}.export_chrome_trace({draft.trace_path})"


def finish(draft: Draft, profiler: str) -> str:
    return lines(f"{profiler}.stop()", export(draft, profiler))


def exists(draft: Draft, profiler: str) -> Condition:
    return flag(draft.pick((f"({profiler} is not None)", profiler)))


def weakened(draft: Draft, condition: Condition) -> Condition:
    """The condition of a step of the session, which a hazard lets other ranks pass."""
    if draft.hazard("step bypassed by or"):
        return conditions.either(condition, Condition(draft.wanted))
    if draft.hazard("step tests the inputs"):
        return Condition(draft.wanted)
    return condition


def when_on(draft: Draft, scope: Scope) -> Condition:
    return weakened(draft, conditions.the_flag(draft, scope))


def with_use(scope: Scope, profiler: str, *, may_be_unbound: bool) -> Scope:
    return replace(scope, uses=(*scope.uses, Use(f"{profiler}.step()", may_be_unbound)))


def then_finally(draft: Draft, work: str, ending: str) -> str:
    if draft.chance(0.25):
        return lines(suite("try", work), suite("finally", ending))
    return lines(work, ending)


def eager(draft: Draft, scope: Scope) -> str:
    """The profiler has no value at all unless the flag is on."""
    profiler = holder(draft)

    def step(code: str) -> str:
        return control.gate(draft, scope, when_on(draft, scope), lambda _: code, closure_only=True)

    build = control.plain_if(draft, scope, when_on(draft, scope), lambda _: f"{profiler} = {BUILD}")
    between, scope = sequence(draft, with_use(scope, profiler, may_be_unbound=True), 1)
    start = step(f"{profiler}.start()")
    ending = step(finish(draft, profiler))
    return lines(build, between, start, then_finally(draft, block(draft, scope), ending))


def optional(draft: Draft, scope: Scope) -> str:
    """The profiler is None unless the flag is on."""
    profiler, test = holder(draft), when_on(draft, scope)
    if draft.chance(0.3):
        build = f"{profiler} = {BUILD} if {test.text} else None"
    elif draft.chance(0.3):
        make = draft.name("_make")
        draft.methods.append(
            suite(f"def {make}(self, on)", suite("if not on", "return None"), f"return {BUILD}")
        )
        build = f"{profiler} = self.{make}({test.text})"
    else:
        assign = control.plain_if(draft, scope, test, lambda _: f"{profiler} = {BUILD}")
        build = lines(f"{profiler} = None", assign)
    scope = with_use(scope.knowing(exists(draft, profiler)), profiler, may_be_unbound=False)

    def step(code: str) -> str:
        test = exists(draft, profiler) if draft.chance(0.7) else conditions.the_flag(draft, scope)
        return control.gate(draft, scope, weakened(draft, test), lambda _: code)

    start, ending = step(f"{profiler}.start()"), step(finish(draft, profiler))
    return lines(build, start, then_finally(draft, block(draft, scope), ending))


def with_block(draft: Draft, scope: Scope) -> str:
    def profiled(inner: Scope) -> str:
        profiler = draft.variable("profiler")
        work = block(draft, with_use(inner, profiler, may_be_unbound=False))
        return lines(suite(f"with {BUILD} as {profiler}", work), export(draft, profiler))

    return control.gate(draft, scope, when_on(draft, scope), profiled)


def null_context(draft: Draft, scope: Scope) -> str:
    context, profiler = draft.variable("context"), draft.variable("profiler")
    test = when_on(draft, scope).text
    forms = (
        f"{context} = {BUILD} if {test} else contextlib.nullcontext()",
        f"{context} = contextlib.nullcontext()\nif {test}:\n    {context} = {BUILD}",
    )
    scope = with_use(scope, profiler, may_be_unbound=False)
    work = suite(f"with {context} as {profiler}", block(draft, scope))
    written = exists(draft, profiler) if draft.chance(0.5) else conditions.the_flag(draft, scope)
    ending = control.gate(draft, scope, weakened(draft, written), lambda _: export(draft, profiler))
    return lines(draft.pick(forms), work, ending)


def listed(draft: Draft, scope: Scope) -> str:
    profilers = draft.variable("profilers")

    def for_each(inner: Scope, *, stopping: bool) -> str:
        each = draft.variable("each")
        code = finish(draft, each) if stopping else f"{each}.start()"
        more = block(draft, inner.where(flag(profilers))) if draft.chance(0.3) else ""
        return suite(f"for {each} in {profilers}", code, more)

    add = f"{profilers}.append({BUILD})"
    build = control.gate(draft, scope, when_on(draft, scope), lambda _: add)
    scope = with_use(scope.knowing(flag(profilers)), f"{profilers}[0]", may_be_unbound=False)
    start, work = for_each(scope, stopping=False), block(draft, scope)
    if draft.chance(0.3):
        ending = calls.in_function(draft, scope, lambda inner: for_each(inner, stopping=True))
    else:
        ending = for_each(scope, stopping=True)
    return lines(f"{profilers} = []", build, start, then_finally(draft, work, ending))


def session(draft: Draft, scope: Scope) -> str:
    """A session under the flag `enable_torch_trace`, perhaps deep in other code."""
    if draft.hazard("session for some ranks"):
        code, test = conditions.carry(draft, conditions.of_rank(draft))
        return lines(code, control.gate(draft, scope, test, lambda inner: session(draft, inner)))
    if draft.chance(0.2):
        return control.unconditional(draft, scope.deeper(), lambda inner: session(draft, inner))
    return draft.pick((eager, eager, optional, optional, with_block, null_context, listed))(
        draft, scope
    )


def lazy_session(draft: Draft, scope: Scope, value: str) -> tuple[str, Scope]:
    """The lazy manager's shape. Here the flag is whether the guarded `if` made a profiler."""
    profiler, active = holder(draft), "active_enable_torch_trace"
    build = f"{profiler} = {BUILD}"
    if draft.chance(0.5):
        build = suite(f"if {profiler} is None", build)
    made = exists(draft, profiler)
    after = with_use(scope.knowing(made), profiler, may_be_unbound=False)
    inside = block(draft, after.where(made).deeper()) if draft.chance(0.6) else ""
    begin = lines(
        f"{active} = {value}", suite(f"if {active}{GUARD}", build, f"{profiler}.start()", inside)
    )
    work, known = sequence(draft, after, draft.pick((1, 2, 3)))
    test = conditions.the_flag(draft, known)
    if draft.chance(0.5):
        test = conditions.both(Condition(active), test)
    ending = control.gate(draft, known, weakened(draft, test), lambda _: finish(draft, profiler))
    if draft.chance(0.5):
        return lines(f"{profiler} = None", begin, work, ending), known

    step = draft.variable("step")
    shared = active if profiler.startswith("self.") else f"{active}, {profiler}"
    closure = suite(
        f"def {step}(iteration)",
        f"nonlocal {shared}",
        suite("if iteration == 0", begin),
        work,
        suite("if iteration == steps - 1", ending),
    )
    loop = suite("for number in range(steps)", f"{step}(number)")
    return lines(f"{profiler} = None", f"{active} = False", closure, loop), after
