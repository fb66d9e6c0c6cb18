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

void label_reader_close(LabelReader *reader);
