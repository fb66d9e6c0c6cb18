/** Which of a stack's levels are shown for the work under it. */
#pragma once

#include "trace/model/trace.h"

/** Each is the innermost level of its sort, or NO_STACK. */
typedef struct {
    StackId code;   ///< A frame outside PyTorch, Triton, generated code and the standard library.
    StackId frame;  ///< Any frame of a Python function.
    StackId module; ///< An nn.Module that someone wrote.
    StackId layer;  ///< Such a module, or a layer's range.
    StackId op;
    StackId range;
} Shown;

/** For each stack of the trace, by its id. */
const Shown *shown_levels(Arena *arena, const Trace *trace);

/** `a/b/file.py(12): f` as `file.py:12 f`. Any other name stays. */
const char *frame_short_name(Arena *arena, Str frame);

typedef struct {
    Str class;
    Str instance; ///< Such as `DecoderLayer_7`.
} Layer;

/** Reads the name of a module's frame or of a layer's range. */
Layer layer_read(Arena *arena, Str name);
