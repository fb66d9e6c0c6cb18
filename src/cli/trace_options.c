#include "cli/trace_options.h"

Stage option_stage(const Invocation *invocation) {
    const char *word = option_value(invocation, OPTION_STAGE);
    for (Stage stage = 0; word && stage < STAGE_COUNT; stage++) {
        if (same(word, stage_name(stage))) {
            return stage;
        }
    }
    return ALL_STAGES;
}

bool option_top(const Invocation *invocation, size_t *top, Error *error) {
    const char *text = option_value(invocation, OPTION_TOP);
    if (!text) {
        return true;
    }
    int64_t number;
    if (!str_to_int(str(text), &number) || number < 1) {
        return FAIL(error, "give a whole number, such as 20", "--top must be 1 or more, not '%s'",
                    text);
    }
    *top = (size_t)number;
    return true;
}
