// In each program the seed is `bool(path)`, and the one collective is `barrier`.
#include "patch/guard/constant_propagation.h"
#include "patch/guard/taint_propagation.h"
#include "source.h"

/** Its parts point at each other, so it stays where it was started. */
typedef struct {
    Document *document;
    Error error;
    Names names;
    Program program;
    Influence influence;
} Analysis;

static void analysis_close(Analysis *analysis) {
    document_close(&analysis->document);
}
#define AUTO_ANALYSIS CLEANUP(analysis_close) Analysis

/** Runs the influence analysis on a method that sets `flag` and goes on with `rest`. */
static void analyse(Analysis *analysis, const char *rest) {
    static char source[1024];
    int length = snprintf(source, sizeof source,
                          "import dist\nclass Engine:\n def run(self, path, other):\n"
                          "  flag = bool(path)\n%s\n",
                          rest);
    cr_assert_lt((size_t)length, sizeof source);
    Document *document = source_open(source);
    analysis->document = document;
    analysis->names = names_open(document, (Strings){0});
    analysis->program = program_open(&analysis->names, &analysis->error);
    Influence *influence = &analysis->influence;
    *influence = (Influence){.program = &analysis->program};
    VEC_PUSH(&document->arena, influence->seeds, source_spot(document, "bool(path)", "path"));
    VEC_PUSH(&document->arena, influence->collectives, "barrier");
    influence_find(influence);
}

static bool influences_a_collective(const char *rest) {
    AUTO_ANALYSIS analysis = {0};
    analyse(&analysis, rest);
    cr_assert_not(analysis.program.failed, "%s", rest);
    return analysis.influence.collective.node != NULL;
}

Test(influence, reaches_a_collective_through_values) {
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
        cr_expect(influences_a_collective(programs[i]), "%s", programs[i]);
    }
}

Test(influence, reaches_a_collective_through_calls_and_exits) {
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
        cr_expect(influences_a_collective(programs[i]), "%s", programs[i]);
    }
}

Test(influence, leaves_a_collective_that_all_ranks_reach) {
    const char *programs[] = {
        "  if flag: print(1)\n  dist.barrier()",
        "  a, b = other, flag\n  if a: dist.barrier()",
        "  self.on = flag\n  if self.ready: dist.barrier()",
        "  for a in other:\n   if flag: continue\n  dist.barrier()",
        "  if flag: self.say()\n  dist.barrier()\n def say(self): print(1)",
        " def stop(self, flag):\n  if flag: dist.barrier()",
    };
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        cr_expect_not(influences_a_collective(programs[i]), "%s", programs[i]);
    }
}

Test(influence, tells_the_kinds_of_mark_and_sway_apart) {
    AUTO_ANALYSIS analysis = {0};
    analyse(&analysis, "  copy = flag\n  items = []\n  plain = 1\n"
                       "  if flag:\n   items.append(1)\n   self.say()\n"
                       "  print(copy, items, plain)\n"
                       " def say(self): print('said')");
    Document *document = analysis.document;
    const Influence *influence = &analysis.influence;
    cr_expect(marks_of(influence, source_spot(document, "print(copy", "copy")) & MARK_VALUE);
    cr_expect(marks_of(influence, source_spot(document, "print(copy", "items")) & MARK_CONTENTS);
    cr_expect_eq(marks_of(influence, source_spot(document, "print(copy", "plain")), 0);
    const Standing *standings = influence->standings;
    cr_expect(standings[source_statement(document, "items.append")].sway == SWAY_BY_TEST);
    cr_expect(standings[source_statement(document, "print('said')")].sway == SWAY_BY_CALL);
    cr_expect(standings[source_statement(document, "print(copy")].sway == 0);
}

Test(influence, fails_on_a_statement_that_does_not_parse_only_if_it_matters) {
    AUTO_ANALYSIS matters = {0};
    analyse(&matters, "  copy = = flag");
    cr_assert(matters.program.failed);
    cr_assert_eq(matters.error.line, 5);
    AUTO_ANALYSIS apart = {0};
    analyse(&apart, "  copy = = unrelated");
    cr_assert_not(apart.program.failed);
}

/** Whether the call `probe()` can still be made where the seed is false. */
static bool probe_is_live(const char *rest) {
    AUTO_ANALYSIS analysis = {0};
    analyse(&analysis, rest);
    OffRun run = off_run_find(&analysis.influence);
    cr_assert_not(analysis.program.failed, "%s", rest);
    Spot probe = source_spot(analysis.document, "probe()", "probe()");
    Progress progress = run.progress[probe.statement];
    return !progress.is_involved || (progress.is_live && outlook_is_reached(&run, probe));
}

Test(off_run, finds_dead_what_needs_the_flag) {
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
        cr_expect_not(probe_is_live(programs[i]), "%s", programs[i]);
    }
}

Test(off_run, keeps_live_what_has_another_way_in) {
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
        cr_expect(probe_is_live(programs[i]), "%s", programs[i]);
    }
}

Test(off_run, a_place_holds_only_what_live_stores_put_there) {
    AUTO_ANALYSIS analysis = {0};
    analyse(&analysis, "  a = None\n  if flag: a = 'on'\n  print(a, flag)");
    OffRun run = off_run_find(&analysis.influence);
    Outlook a = outlook_of(&run, source_spot(analysis.document, "print", "a"));
    cr_expect_eq(a.value & ALL_SORTS, MAY_BE_NONE);
    cr_expect(a.value & IS_CHANGED);
    Outlook flag = outlook_of(&run, source_spot(analysis.document, "print", "flag"));
    cr_expect(outlook_may_be_false(flag));
    cr_expect_not(outlook_may_be_true(flag));
}
