#include "trace/analyse/inputs.h"

#include "trace/model/name_lists.h"

#include <math.h>

/** PyTorch records the names of C++ types, which each compiler spells in its own way. The notes on
 * graphs have the names of dtypes. */
static const struct {
    const char *names; ///< Patterns for name_matches. The first that fits holds.
    double size;
    bool is_floating;
} TYPES[] = {
    {"c10::Float8* c10::Float4_e2m1fn_x2 float8* float4_e2m1fn_x2", 1, true},
    {"c10::BFloat16 c10::Half bfloat16 float16", 2, true},
    {"float float32", 4, true},
    {"double float64", 8, true},
    {"bool *char int8 uint8", 1, false},
    {"short* *short int16", 2, false},
    {"long* *long int64", 8, false},
    {"int unsigned* int32", 4, false},
};

/** What stands between the brackets of a JSON array; nothing if it is no array. */
static Str items_of(Str array) {
    bool is_array = str_take(&array, "[") && str_ends(array, "]");
    return is_array ? str_trim((Str){array.data, array.len - 1}) : str("");
}

/** Drops and returns the first of an array's items. A string loses its quotes. */
static Str take_item(Str *items) {
    size_t end = 0;
    for (int64_t depth = 0; end < items->len && (depth || items->data[end] != ','); end++) {
        depth += (items->data[end] == '[') - (items->data[end] == ']');
    }
    Str item = str_trim((Str){items->data, end});
    *items = str_from(*items, end + (end < items->len));
    if (str_take(&item, "\"")) {
        item.len -= str_ends(item, "\"");
    }
    return item;
}

static void read_type(Str type, Input *input) {
    input->type = type;
    input->is_scalar = str_is(type, "Scalar");
    input->is_tensor = type.len && !str_among(type, "Scalar ScalarList GenericList");
    input->is_packed = str_ends(type, "_x2");
    input->element_size = NAN;
    for (size_t i = 0; i < COUNT_OF(TYPES) && input->is_tensor; i++) {
        if (name_matches(type, str(TYPES[i].names))) {
            input->element_size = TYPES[i].size;
            input->is_floating = TYPES[i].is_floating;
            return;
        }
    }
}

static bool read_shape(Str dims, Str strides, Input *input) {
    if (!str_starts(dims, "[")) {
        return false;
    }
    input->bytes = input->element_size;
    for (dims = items_of(dims), strides = items_of(strides); dims.len;) {
        int64_t size;
        if (input->rank == MOST_DIMS || !str_to_int(take_item(&dims), &size) || size < 0) {
            return false;
        }
        input->dims[input->rank++] = (double)size;
        bool is_expanded = str_is(take_item(&strides), "0") && size > 0;
        input->bytes *= is_expanded ? 1 : (double)size;
    }
    return true;
}

bool inputs_read(const Trace *trace, const Operator *op, Input inputs[MOST_INPUTS]) {
    Str dims = items_of(trace_name(trace, op->dims));
    Str types = items_of(trace_name(trace, op->types));
    Str strides = items_of(trace_name(trace, op->strides));
    Str values = items_of(trace_name(trace, op->values));
    memset(inputs, 0, MOST_INPUTS * sizeof *inputs);
    for (size_t i = 0; i < MOST_INPUTS && (dims.len || types.len); i++) {
        if (!dims.len || !types.len) {
            return false;
        }
        Input *input = &inputs[i];
        read_type(take_item(&types), input);
        input->value = take_item(&values);
        Str own_dims = take_item(&dims), own_strides = take_item(&strides);
        if (input->is_tensor && !read_shape(own_dims, own_strides, input)) {
            return false;
        }
    }
    return inputs[0].is_tensor;
}

double input_elements(const Input *input, size_t count) {
    double elements = 1;
    for (size_t i = 0; i < count; i++) {
        elements *= input->dims[i];
    }
    return elements;
}

double grid_blocks(Str grid) {
    Input shape = {0};
    return read_shape(grid, str(""), &shape) && shape.rank ? input_elements(&shape, shape.rank)
                                                           : NAN;
}
