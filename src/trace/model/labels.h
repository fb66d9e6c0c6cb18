/** Recognises the ranges and functions that mark steps, by patches/step-labels.txt. */
#pragma once

#include "trace/model/trace.h"

enum { NO_WRITER = 0, FUNCTION_WRITER, FALLBACK_WRITER, FIRST_FRAMEWORK_WRITER };

/** patches/step-labels.txt explains these. */
typedef enum {
    ROLE_STEP,
    ROLE_VERIFY,
    ROLE_DRAFT,
    ROLE_DRAFT_EXTEND,
    ROLE_DUMMY,
    ROLE_COROUTINE,
} LabelRole;

typedef struct {
    uint8_t writer; ///< A number for each kind of label; NO_WRITER if the name is none.
    Stage stage : 8;
    LabelRole role : 8;
    int32_t requests; ///< Or UNKNOWN.
} Label;

typedef struct LabelReader LabelReader;

/** Compiles the patterns. Finish with label_reader_close. */
LabelReader *label_reader_open(Arena *arena);

/** What a range's name says. */
Label label_read(const LabelReader *reader, const char *name);

/** What a frame's name says. */
Label label_read_frame(const LabelReader *reader, Str name);

typedef struct {
    int64_t step;              ///< The first number in the label.
    int64_t prefills, decodes; ///< Requests.
} LabelNumbers;

/** Reads a `counted` label of the named writer. False if `name` is anything else. */
bool label_read_numbers(const LabelReader *reader, const char *writer, const char *name,
                        LabelNumbers *numbers);

void label_reader_close(LabelReader *reader);
