/** Recognises the ranges that mark steps, by the patterns in patches/step-labels.txt. */
#pragma once

#include "trace/model/trace.h"

enum { NO_WRITER = 0, FALLBACK_WRITER = 1 };

typedef struct {
    uint8_t writer; ///< A number for each kind of label; NO_WRITER if the name is none.
    Stage stage : 8;
} Label;

typedef struct LabelReader LabelReader;

/** Compiles the patterns. Finish with label_reader_close. */
LabelReader *label_reader_open(Arena *arena);

/** What a range's name says. */
Label label_read(const LabelReader *reader, const char *name);

typedef struct {
    int64_t step;              ///< The first number in the label.
    int64_t prefills, decodes; ///< Requests.
} LabelNumbers;

/** Reads a `counted` label of the named writer. False if `name` is anything else. */
bool label_read_numbers(const LabelReader *reader, const char *writer, const char *name,
                        LabelNumbers *numbers);

void label_reader_close(LabelReader *reader);
