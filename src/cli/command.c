#include "cli/command.h"

const Command *const COMMANDS[] = {
    &APPLY_COMMAND,        &REVERT_COMMAND,       &STATUS_COMMAND,
    &CAPTURE_COMMAND,      &SCAN_COMMAND,         &LIST_COMMAND,
    &SHOW_COMMAND,         &TEST_COMMAND,         &SCHEMA_COMMAND,
    &TRACE_REPORT_COMMAND, &TRACE_DIFF_COMMAND,   &TRACE_REPAIR_COMMAND,
    &TRACE_CHECK_COMMAND,  &TRACE_LAYERS_COMMAND, NULL,
};

static void add_table(Arena *arena, const Option *table, Options *options) {
    for (const Option *option = table; option->id != OPTION_NONE; option++) {
        VEC_PUSH(arena, *options, *option);
    }
}

Options command_options(Arena *arena, const Command *command) {
    Options options = {0};
    for (size_t i = 0; i < MOST_OPTION_TABLES && command->option_tables[i]; i++) {
        add_table(arena, command->option_tables[i], &options);
    }
    add_table(arena, COMMON_OPTIONS, &options);
    return options;
}

Exit exit_for(Outcome outcome) {
    static const Exit EXITS[] = {
        [OUTCOME_DONE] = EXIT_DONE,
        [OUTCOME_FAILED] = EXIT_FAILED,
        [OUTCOME_BAD_OPTIONS] = EXIT_USAGE,
        [OUTCOME_WORK_TO_DO] = EXIT_WORK_TO_DO,
    };
    return EXITS[outcome];
}
