/** What the name of a frame says. This is the only code that takes one apart. */
#pragma once

#include "base/str.h"

/** How the name of a module's frame starts. */
#define MODULE_PREFIX "nn.Module: "

/** A range with this name, and then a number, marks a layer. */
#define LAYER_LABEL "layer_wise_benchmarks layer_idx "

/** Its texts lie in the name. A built-in function has none but `name`. */
typedef struct {
    Str name;
    Str path, function;
    int64_t line;        ///< Of the `def`, unless `is_at_call`.
    bool is_at_call;     ///< TensorPlay names the line of the call.
    Str class, instance; ///< Only for a module or a layer's range: `MLP` and `MLP_7`.
} Frame;

/** Reads `a/b.py(12): f`, TensorPlay's `a/b.py:12 (f)`, `nn.Module: MLP_7` or a layer's label. */
Frame frame_parse(Str name);

/** Whether it is no function, but the level `line 141` of a sampled stack. */
bool frame_is_line(const Frame *frame);

/** Whether it is built in, generated, or in PyTorch, Triton or the standard library. */
bool frame_is_library(const Frame *frame);

/** The same frame, with a name of its own in `arena`. */
Frame frame_copy(Arena *arena, const Frame *frame);

/** `a/b/file.py(12): f` as `file.py:12 f`. Any other name stays. */
const char *frame_short_name(Arena *arena, const Frame *frame);

/** The path without all but its last `folders` folders. */
Str frame_path_end(const Frame *frame, size_t folders);
