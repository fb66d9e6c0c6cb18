#include "trace/render/watch_screen.h"

#include "trace/render/sentences.h"
#include "trace/render/tables.h"

static void add_steps(Page *page, const Report *shown) {
    if (!shown->steps.count) {
        page_paragraph(page, "%s", totals_in_words(page->arena, shown));
        return;
    }
    add_verdict(page, "", shown, &shown->verdict);
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        const Verdict *other = &shown->verdicts[stage];
        if (stage != shown->verdict.stage && shown->stages[stage].steps && other->steps) {
            add_verdict(page, "", shown, other);
        }
    }
}

static void add_findings(Page *page, const Reports *reports, size_t top) {
    Arena *arena = page->arena;
    Table *table = page_table(page);
    table_column(table, COLUMN_TEXT, "Fix first");
    table_column(table, COLUMN_NUMBER, "Of the time");
    table_column(table, COLUMN_DETAIL, "Evidence and advice");
    for (size_t i = 0; i < reports->findings.count && i < top; i++) {
        const Finding *finding = reports->findings.items[i].finding;
        table_cell(table, format(arena, "%zu. %s", i + 1, finding->summary));
        table_cell(table, format(arena, "%.0f%%", finding->share * 100));
        table_cell(table, finding_details(arena, finding));
    }
    if (reports->findings.count > top) {
        table_cell(table, format(arena, "(%zu more; --top %zu shows all)",
                                 reports->findings.count - top, reports->findings.count));
        table_end_row(table);
    }
}

/** A watch cannot see inside that work. */
static void add_next_command(Page *page, const Reports *reports, const Report *shown) {
    const Verdict *all = &shown->all_steps;
    int64_t steps_ns = verdict_true_ns(all) - all->ns[CAUSE_REQUESTS];
    double share = (double)verdict_busy_ns(all) / (double)greater(1, steps_ns);
    bool is_explained = false;
    VEC_EACH (top, reports->findings) {
        is_explained |= top->finding->share > share;
    }
    if (shown->role != PROCESS_WORKER || !shown->steps.count || is_explained || share <= 0) {
        return;
    }
    Stage stage = shown->verdict.stage;
    page_paragraph(page,
                   "%.0f%% of the steps' time is their own work, on the device or in operators. To "
                   "see inside it, run: patch-executor capture%s%s",
                   share * 100, stage == STAGE_UNKNOWN ? "" : " --stage ",
                   stage == STAGE_UNKNOWN ? "" : stage_name(stage));
}

void add_watch_overview(Page *page, const Reports *reports, const Report *shown, size_t top) {
    page_paragraph(page, "%s", watch_in_words(page->arena, reports, shown));
    add_steps(page, shown);
    if (reports->findings.count) {
        add_findings(page, reports, top);
    } else if (shown->steps.count) {
        page_paragraph(page, "%s", no_finding_in_words(shown));
    }
    add_next_command(page, reports, shown);
}
