/** The arguments of an operator's call, read from the arrays that `--shapes` records. */
#pragma once

#include "trace/model/trace.h"

enum { MOST_INPUTS = 16, MOST_DIMS = 8 };

/** Numbers are doubles, so that no product overflows, and NAN stands for what is not known. */
typedef struct {
    Str type;
    bool is_tensor, is_scalar;
    bool is_floating;
    bool is_packed; ///< An element holds two numbers.
    size_t rank;
    double dims[MOST_DIMS];
    double element_size; ///< In bytes.
    double bytes;        ///< In memory, where a dimension with a stride of 0 takes no room.
    Str value;           ///< Of a scalar, such as `True`; empty for None, or if not recorded.
} Input;

/** Those past the last are as None is. False if shapes or types are missing or malformed. */
bool inputs_read(const Trace *trace, const Operator *op, Input inputs[MOST_INPUTS]);

/** The product of the first `count` dimensions. */
double input_elements(const Input *input, size_t count);

/** The blocks in a kernel's grid, such as `[132, 1, 1]`; NAN if it is missing or malformed. */
double grid_blocks(Str grid);
