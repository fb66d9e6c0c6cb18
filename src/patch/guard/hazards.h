/** What can go wrong once a condition turns some sites off: a hang, an exception, a stray trace. */
#pragma once

#include "patch/guard/abstract_value.h"
#include "patch/ops/site.h"

typedef struct {
    // The caller fills in these.
    OpRun *run;
    Program *program;
    Sites sites;
    bool is_rank_guard; ///< The ranks must go on alike. A plain condition is meant to change more.
    Strings profilers;  ///< Functions whose results only the kept ranks may use.
    NodeRefs writer_calls; ///< Calls that only the kept ranks may make.

    TaintAnalysis analysis;
    NodeRefs guarded; ///< The calls that profile, which the condition now keeps from running.
} Hazards;

/** Refuses unless turning the sites off can be shown to be safe, within this file. */
bool hazards_check(Hazards *hazards);

/** The calls of `functions` in the file, but for those in our own helpers. */
NodeRefs hazards_find_calls(Program *program, const char *within, Strings functions);
