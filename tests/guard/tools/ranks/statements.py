"""Blocks, and the collectives, raises and uses of built values that stand in them."""

from dataclasses import replace
from functools import partial

from ranks import calls, conditions, control, imported
from ranks.calls import Function
from ranks.draft import Draft, Scope, Use, lines, suite

COLLECTIVES = (
    Function("dist.barrier"),
    Function("torch.distributed.barrier"),
    Function("self.dist.barrier"),
    Function("barrier"),
    Function("sync"),
    Function("dist.all_reduce", ("torch.ones(1)",)),
    Function("self.dist.broadcast", ("steps", "root=0")),
    Function("self.dist.tp_allgather", ("steps",)),
    Function("torch.distributed.new_group"),
    Function("mpi_comm().gather", ("steps", "root=0")),
    Function("mpi_comm().Ibarrier"),
    Function("MPI.COMM_WORLD.reduce", ("steps",)),
    Function("MPI.COMM_WORLD.Allgatherv", ("steps", "steps")),
    Function("MPI.COMM_WORLD.Split_type", ("0",)),
)
HARMLESS = (
    "logger.info('working')",
    "logger.info(f'rank {self.dist.rank} of {steps} steps')",
    "print(path)",
    "torch.ones(4)",
    "torch.ones(4).gather(0, steps)",
    "torch.cuda.synchronize()",
    "note('working')",
    "self._note('working')",
)
# What stands before, what is built under the flag, and a use that raises if it was not.
BUILT = (
    ("", "$label = 'a'", "logger.info($label)"),
    ("", "$first, $last = 1, steps", "print($last - $first)"),
    ("", "import json as $json", "$json.dumps(steps)"),
    ("", "def $report():\n    logger.info('report')", "$report()"),
    ("$label = None", "$label = 'a'", "print($label.upper())"),
    ("$report = None", "$report = lambda: 1", "$report()"),
    ("$items = []", "$items.append(1)", "print($items[0])"),
    ("$state = {}", "$state['a'] = 1", "print($state['a'])"),
    ("$count = 0", "$count = 2", "print(steps / $count)"),
    ("", "self.@label = 'a'", "logger.info(self.@label)"),
    ("self.@label = None", "self.@label = 'a'", "print(self.@label.upper())"),
)


def collective(draft: Draft) -> str:
    return calls.invoke(draft, draft.pick(COLLECTIVES))


def collective_by_value(draft: Draft, test: str) -> str:
    forms = (
        f"{test} and dist.barrier()",
        f"{test} or self.dist.barrier()",
        f"(dist.barrier if {test} else print)()",
        f"[sync() for _ in range(2) if {test}]",
        f"[print, barrier][bool({test})]()",
        f"self.dist.broadcast(steps, root=1 if {test} else 0)",
    )
    return draft.pick(forms)


def check_of_inputs(draft: Draft) -> str:
    return draft.pick(("assert steps > 0", "if steps > 2 and not path:\n    raise ValueError"))


def raise_by_value(draft: Draft, test: str) -> str:
    """The test is true just when the flag is on."""
    forms = (
        f"assert {test} or not {draft.wanted}",
        f"if {draft.wanted} and not {test}:\n    raise ValueError('no trace')",
        f"if bool({test}) != bool({draft.wanted}):\n    sys.exit(1)",
    )
    return draft.pick(forms)


def stray_profiler(draft: Draft) -> str:
    stray = draft.variable("stray")
    return lines(
        suite(f"with torch.profiler.profile() as {stray}", "torch.ones(4)"),
        f"{stray}.export_chrome_trace({draft.trace_path})",
    )


def hazard(draft: Draft, scope: Scope) -> str:
    """The statement that makes this program unsafe, if this is its place."""
    of_flag = [known for known in scope.conditions if known.by_flag]
    if scope.by_flag and draft.hazard("collective under the flag"):
        return collective(draft)
    if scope.by_flag and draft.hazard("imported collective"):
        return imported.with_collective(draft)
    if scope.by_flag and draft.hazard("raise under the flag"):
        return suite(f"if {draft.wanted}", draft.pick(("raise RuntimeError", "assert not steps")))
    if scope.flag_is_on or not of_flag:
        return ""
    if draft.hazard("collective chosen by a value"):
        return collective_by_value(draft, of_flag[-1].text)
    if draft.hazard("imported collective by a value"):
        return imported.collective_by_value(draft, of_flag[-1].text)
    if draft.hazard("raise chosen by a value"):
        return raise_by_value(draft, conditions.the_flag(draft, scope).text)
    if scope.uses and draft.hazard("use without the flag"):
        return suite(f"if {draft.wanted}", draft.pick(scope.uses).text)
    if draft.hazard("profiler without the flag"):
        return stray_profiler(draft)
    return ""


def leaf(draft: Draft, scope: Scope) -> str:
    if unsafe := hazard(draft, scope):
        return unsafe
    if scope.flag_is_on and scope.uses and draft.chance(0.5):
        return draft.pick(scope.uses).text
    if not scope.by_flag and draft.chance(0.6):
        return collective(draft) if draft.chance(0.7) else imported.with_collective(draft)
    if draft.chance(0.15):
        return imported.without_collective(draft, scope)
    if not scope.by_flag and not scope.by_rank and draft.chance(0.2):
        return check_of_inputs(draft)
    if scope.conditions and draft.chance(0.15):
        return f"logger.info(f\"state: {{bool({draft.pick(scope.conditions).text})}}\")"
    return draft.pick(HARMLESS)


def build_under_flag(draft: Draft, scope: Scope) -> tuple[str, Scope]:
    before, build, use = conditions.expand(draft, *draft.pick(BUILT))
    code = control.plain_if(draft, scope, conditions.the_flag(draft, scope), lambda _: build)
    uses = (*scope.uses, Use(use, may_be_unbound=not before))
    return lines(before, code), replace(scope, uses=uses)


def statement(draft: Draft, scope: Scope) -> tuple[str, Scope]:
    """Some code, and what is known after it."""
    roll = draft.random.random()
    if roll < 0.25:
        code, carried = conditions.carry(draft, conditions.any_condition(draft, scope))
        scope = scope.knowing(carried)
        more, scope = statement(draft, scope)
        return lines(code, more), scope
    if roll < 0.31 and any(known.when_on for known in scope.conditions[:1]):
        return build_under_flag(draft, scope)
    if roll < 0.55 or scope.depth <= 0:
        return leaf(draft, scope), scope
    body = partial(block, draft)
    if roll < 0.63:
        return control.unconditional(draft, scope.deeper(), body), scope
    condition = conditions.any_condition(draft, scope)
    return draft.pick(control.DECIDERS)(draft, scope.deeper(), condition, body), scope


def sequence(draft: Draft, scope: Scope, count: int) -> tuple[str, Scope]:
    parts = []
    for _ in range(count):
        code, scope = statement(draft, scope)
        parts.append(code)
    return lines(*parts), scope


def block(draft: Draft, scope: Scope) -> str:
    return sequence(draft, scope, draft.pick((1, 1, 1, 2)))[0]
