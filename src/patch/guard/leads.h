/**
 * When swayed code calls or changes a value, the effect lands on whatever that value came from.
 * A lead is such a value, still to be followed back through the copies that made it.
 */
#pragma once

#include "patch/guard/influence.h"

typedef enum {
    LEAD_CALLED,             ///< It, or a function that it holds, may be called.
    LEAD_CALLED_WITH_CHANGE, ///< The same, with arguments that may differ.
    LEAD_PASSED,             ///< Another module gets it, and may call or change it.
    LEAD_MUTATED,
    LEAD_ITEM_MUTATED,
    LEAD_FIELD_SET,
    LEAD_FILLED, ///< Something that is followed is put into it.
} LeadKind;

typedef struct Lead {
    Spot spot;
    LeadKind kind;
    StatementId spared; ///< A def whose own objects do not outlive its call; else MODULE.
} Lead;

/** Adds a lead, unless it was added before. */
void lead_add(Influence *influence, Lead lead);

/** Takes one step back, which may add further leads. */
void lead_follow(Influence *influence, Lead lead);
