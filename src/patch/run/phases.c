#include "patch/run/phases.h"

#include "fs/path.h"
#include "patch/run/deliver.h"
#include "patch/run/placement.h"
#include "patch/run/planning.h"
#include "patch/run/target.h"

#include <assert.h>

/** Adds the one target of a run that is given a file. */
static bool add_source(Run *run) {
    const char *source = run->options.source;
    Target target = {.name = "<stdin>", .source = source};
    if (!same(source, "-")) {
        target.name = source;
        target.source = path_resolve(run->arena, NULL, source, &run->error);
        if (!target.source) {
            return false;
        }
    }
    target.installed = target.source;
    const char *output = run->options.in_place ? source : run->options.output;
    if (output && !target_set_output(run, &target, output)) {
        return false;
    }
    bool was_read = target_read(run, &target);
    if (was_read) {
        target_transform(run, &target, run->plan);
    }
    VEC_PUSH(run->arena, run->targets, target); // A report lists an unreadable file too.
    return was_read;
}

Outcome run_prepare(Run *run) {
    assert((run->options.source == NULL) != (run->options.package == NULL));
    const Recipe *package_recipe = NULL;
    if (!run->options.reverting) {
        Outcome outcome = planning_make_plan(run, &package_recipe);
        if (outcome != OUTCOME_DONE) {
            return outcome;
        }
    }
    bool ok;
    if (run->options.package) {
        ok = placement_add_targets(run, package_recipe);
    } else {
        ok = add_source(run);
    }
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}

Outcome run_deliver(Run *run) {
    VEC_EACH (target, run->targets) {
        if (!target->has_result) {
            run->error = target->result.error;
            return OUTCOME_FAILED;
        }
    }
    if (run->options.delivery == DELIVERY_CHECK) {
        return deliver_check(run);
    }
    if (run->options.delivery == DELIVERY_WRITE && !deliver_write(run)) {
        return OUTCOME_FAILED;
    }
    return OUTCOME_DONE;
}
