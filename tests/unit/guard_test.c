// In each program the source is `bool(path)`, and the one collective is `barrier`.
#include "patch/guard/constant_propagation.h"
#include "patch/guard/taint_propagation.h"
#include "source.h"

/** Its parts point at each other, so it stays where it was started. */
typedef struct {
    Document *document;
    Error error;
    Names names;
    Program program;
    TaintAnalysis analysis;
} Fixture;

static void fixture_close(Fixture *fixture) {
    document_close(&fixture->document);
}
#define AUTO_FIXTURE CLEANUP(fixture_close) Fixture

/** Runs the taint analysis on a method that sets `flag` and goes on with `rest`. */
static void analyse(Fixture *fixture, const char *rest) {
    static char source[1024];
    int length = snprintf(source, sizeof source,
                          "import dist\nclass Engine:\n def run(self, path, other):\n"
                          "  flag = bool(path)\n%s\n",
                          rest);
    cr_assert_lt((size_t)length, sizeof source);
    Document *document = source_open(source);
    fixture->document = document;
    fixture->names = names_open(document, (Strings){0});
    fixture->program = program_open(&fixture->names, &fixture->error);
    TaintAnalysis *analysis = &fixture->analysis;
    *analysis = (TaintAnalysis){.program = &fixture->program};
    VEC_PUSH(&document->arena, analysis->sources, source_ref(document, "bool(path)", "path"));
    VEC_PUSH(&document->arena, analysis->collectives, "barrier");
    taint_propagate(analysis);
}

static bool taints_a_collective(const char *rest) {
    AUTO_FIXTURE fixture = {0};
    analyse(&fixture, rest);
    cr_assert_not(fixture.program.failed, "%s", rest);
    return fixture.analysis.collective.node != NULL;
}

Test(taint, reaches_a_collective_through_values) {
    const char *programs[] = {
        "  if flag: dist.barrier()",
        "  flag and dist.barrier()",
        "  dist.barrier(flag)",
        "  (a, b) = 1, flag\n  if b: dist.barrier()",
        "  other['on'] = flag\n  if other['on']: dist.barrier()",
        "  self.on = flag\n def stop(self):\n  if self.on: dist.barrier()",
        "  a = []\n  if flag: a.append(1)\n  for b in a: dist.barrier()",
        "  a = []\n  b = a\n  if flag: b.append(1)\n  if a: dist.barrier()",
        "  a = False\n  while other:\n   if a: dist.barrier()\n   a = flag",
    };
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        cr_expect(taints_a_collective(programs[i]), "%s", programs[i]);
    }
}

Test(taint, reaches_a_collective_through_calls_and_exits) {
    const char *programs[] = {
        "  if flag: self.wait()\n def wait(self): dist.barrier()",
        "  self.wait(flag)\n def wait(self, on):\n  if on: dist.barrier()",
        "  def on(): return flag\n  if on(): dist.barrier()",
        "  wait = dist.barrier\n  if flag: wait()",
        "  if flag: other.callback(dist.barrier)",
        "  if not flag: return\n  dist.barrier()",
        "  for a in other:\n   if flag: continue\n   dist.barrier()",
        "  if flag: pass\n  elif other: dist.barrier()",
    };
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        cr_expect(taints_a_collective(programs[i]), "%s", programs[i]);
    }
}

Test(taint, leaves_a_collective_that_all_ranks_reach) {
    const char *programs[] = {
        "  if flag: print(1)\n  dist.barrier()",
        "  a, b = other, flag\n  if a: dist.barrier()",
        "  self.on = flag\n  if self.ready: dist.barrier()",
        "  for a in other:\n   if flag: continue\n  dist.barrier()",
        "  if flag: self.say()\n  dist.barrier()\n def say(self): print(1)",
        " def stop(self, flag):\n  if flag: dist.barrier()",
    };
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        cr_expect_not(taints_a_collective(programs[i]), "%s", programs[i]);
    }
}

Test(taint, tells_the_kinds_of_taint_and_dependence_apart) {
    AUTO_FIXTURE fixture = {0};
    analyse(&fixture, "  copy = flag\n  items = []\n  plain = 1\n"
                      "  if flag:\n   items.append(1)\n   self.say()\n"
                      "  print(copy, items, plain)\n"
                      " def say(self): print('said')");
    Document *document = fixture.document;
    const TaintAnalysis *analysis = &fixture.analysis;
    cr_expect(taint_of(analysis, source_ref(document, "print(copy", "copy")) & TAINT_VALUE);
    cr_expect(taint_of(analysis, source_ref(document, "print(copy", "items")) & TAINT_CONTENTS);
    cr_expect_eq(taint_of(analysis, source_ref(document, "print(copy", "plain")), 0);
    const StatementTaint *statements = analysis->statements;
    cr_expect(statements[source_statement(document, "items.append")].dependence == DEPENDS_ON_TEST);
    cr_expect(statements[source_statement(document, "print('said')")].dependence ==
              DEPENDS_ON_CALL);
    cr_expect(statements[source_statement(document, "print(copy")].dependence == 0);
}

Test(taint, fails_on_a_statement_that_does_not_parse_only_if_it_matters) {
    AUTO_FIXTURE matters = {0};
    analyse(&matters, "  copy = = flag");
    cr_assert(matters.program.failed);
    cr_assert_eq(matters.error.line, 5);
    AUTO_FIXTURE apart = {0};
    analyse(&apart, "  copy = = unrelated");
    cr_assert_not(apart.program.failed);
}

/** Whether the call `probe()` can still be made where the source is false. */
static bool probe_is_reachable(const char *rest) {
    AUTO_FIXTURE fixture = {0};
    analyse(&fixture, rest);
    AbstractState state = constants_propagate(&fixture.analysis);
    cr_assert_not(fixture.program.failed, "%s", rest);
    NodeRef probe = source_ref(fixture.document, "probe()", "probe()");
    StatementState statement = state.statements[probe.statement];
    return !statement.is_in_slice || (statement.is_reachable && is_evaluated(&state, probe));
}

Test(constants, finds_unreachable_what_needs_the_flag) {
    const char *programs[] = {
        "  if flag: probe()",
        "  if other and flag: probe()",
        "  flag and probe()",
        "  if not flag: return\n  probe()",
        "  a = None\n  if flag: a = make()\n  if a is not None: probe()",
        "  a = []\n  if flag: a.append(1)\n  for b in a: probe()",
        "  if flag: self.start()\n def start(self): probe()",
        "  self.start(flag)\n def start(self, on):\n  if on: probe()",
    };
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        cr_expect_not(probe_is_reachable(programs[i]), "%s", programs[i]);
    }
}

Test(constants, keeps_reachable_what_has_another_way_in) {
    const char *programs[] = {
        "  if not flag: probe()",
        "  if flag or other: probe()",
        "  if flag: pass\n  else: probe()",
        "  if other: flag = True\n  if flag: probe()",
        "  a = [0]\n  if flag: a.append(1)\n  for b in a: probe()",
        "  if flag: self.start()\n  if other: self.start()\n def start(self): probe()",
        "  self.start(flag)\n  self.start(True)\n def start(self, on):\n  if on: probe()",
    };
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        cr_expect(probe_is_reachable(programs[i]), "%s", programs[i]);
    }
}

Test(constants, a_location_holds_only_what_reachable_stores_put_there) {
    AUTO_FIXTURE fixture = {0};
    analyse(&fixture, "  a = None\n  if flag: a = 'on'\n  print(a, flag)");
    AbstractState state = constants_propagate(&fixture.analysis);
    AbstractValue a = eval_expression(&state, source_ref(fixture.document, "print", "a"));
    cr_expect_eq(a.bits & ALL_KINDS, MAY_BE_NONE);
    cr_expect(a.bits & IS_CHANGED);
    AbstractValue flag = eval_expression(&state, source_ref(fixture.document, "print", "flag"));
    cr_expect(may_be_falsy(flag));
    cr_expect_not(may_be_truthy(flag));
}
