/**
 * A cost is the least that an operator must do: it reads each input once and writes its result
 * once, and a multiplication and an addition are a FLOP each.
 */
#include "trace/analyse/cost.h"

#include "trace/analyse/inputs.h"
#include "trace/model/name_lists.h"

#include <math.h>

/** Each is NAN if it is not known. */
typedef struct {
    double flops, bytes;
} Work;

static const Work UNKNOWN_WORK = {NAN, NAN};

static double elements_of(const Input *input) {
    return input_elements(input, input->rank);
}

/** Of the tensors among the first `count` inputs. */
static double bytes_of(const Input *inputs, size_t count) {
    double bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += inputs[i].bytes;
    }
    return bytes;
}

// Matrix products. In each table, the numbers are positions among an operator's arguments.

typedef struct {
    const char *operators;
    uint8_t left;       ///< [..., M, K]. The right operand follows it: [..., K, N], or [K].
    uint8_t result;     ///< The result's tensor or its type, if the call gives either.
    bool is_transposed; ///< The right operand is [N, K], as a layer's weight is.
    bool is_packed;     ///< An element of either operand holds two numbers.
} Product;

/** An operator that only calls another, as `aten::linear` does, would count the work twice. */
static const Product PRODUCTS[] = {
    {"aten::mm aten::bmm aten::_int_mm", .result = 2},
    {"aten::addmm aten::addmm_ aten::baddbmm aten::baddbmm_ aten::addmv aten::addmv_", .left = 1,
     .result = 5},
    {"aten::_addmm_activation", .left = 1, .result = 6},
    {"aten::_scaled_mm", .result = 6},
    {"_C::cutlass_scaled_mm", .left = 1, .result = 0},
    {"_C::cutlass_scaled_fp4_mm", .left = 1, .result = 0, .is_transposed = true, .is_packed = true},
    {"_rocm_C::wvSplitK _rocm_C::LLMM1 vllm::rocm_unquantized_gemm*", .result = MOST_INPUTS - 1,
     .is_transposed = true},
    {"sgl_kernel::fp8_scaled_mm sgl_kernel::int8_scaled_mm sgl_kernel::fp8_blockwise_scaled_mm",
     .result = 4},
    {"trtllm::cublas_mm", .result = 3},
    {"trtllm::cublas_scaled_mm", .result = 5},
    {"aiter::gemm_a16w16", .result = 3, .is_transposed = true},
    {"aiter::gemm_a16w16_asm", .result = 2, .is_transposed = true},
    {"aiter::gemm_a8w8*", .result = 4, .is_transposed = true},
    {"aiter::gemm_a4w4*", .result = 4, .is_transposed = true, .is_packed = true},
};

/** A type is recorded as its number in c10::ScalarType. Quantised operands imply none. */
static double result_element_size(const Input *result, const Input *left) {
    if (str_is(result->value, "6")) {
        return sizeof(float);
    }
    if (result->value.len) {
        return str_among(result->value, "5 15") ? 2 : NAN;
    }
    return result->is_scalar || left->element_size == 1 ? NAN : left->element_size;
}

static Work product_work(const Product *product, const Input *inputs) {
    const Input *left = &inputs[product->left], *right = left + 1;
    if (left->rank == 0 || right->rank == 0) {
        return UNKNOWN_WORK;
    }
    size_t right_k = right->rank - (product->is_transposed || right->rank == 1 ? 1 : 2);
    double k = left->dims[left->rank - 1];
    if (right->dims[right_k] != k) {
        return UNKNOWN_WORK;
    }
    double n = right->rank == 1 ? 1 : right->dims[right->rank - (product->is_transposed ? 2 : 1)];
    double results = input_elements(left, left->rank - 1) * n;
    bool is_packed = product->is_packed || left->is_packed;
    Work work = {2 * results * k * (is_packed ? 2 : 1), bytes_of(inputs, MOST_INPUTS)};
    const Input *result = &inputs[product->result];
    if (result->is_tensor) { // It may be padded, or not have its size yet.
        work.bytes += results * result->element_size - result->bytes;
    } else {
        work.bytes += results * result_element_size(result, left);
    }
    return work;
}

// A linear layer in a graph, of which only the input and the parameters are known.

/** Whether a parameter in floating point, as the scales and the bias are, has this dimension. */
static bool has_floating_dim(const Input *inputs, double size) {
    for (const Input *input = inputs + 1; input < inputs + MOST_INPUTS; input++) {
        for (size_t i = 0; input->is_floating && i < input->rank; i++) {
            if (input->dims[i] == size) {
                return true;
            }
        }
    }
    return false;
}

/** N, for an input of K features. */
static double output_features(const Input *inputs, const Input *weight, double k) {
    if (weight->element_size == 1 && weight->dims[1] * 2 == k &&
        (weight->is_packed || str_is(weight->type, "uint8"))) {
        return weight->dims[0];
    }
    if (weight->is_floating || weight->element_size == 1) {
        return weight->dims[1] == k   ? weight->dims[0]
               : weight->dims[0] == k ? weight->dims[1]
                                      : NAN;
    }
    // Each library packs its integers in another layout, so the scales must tell 4 bits from 8.
    double n_of_8_bits = weight->bytes / k;
    bool has_8_bits = has_floating_dim(inputs, n_of_8_bits);
    bool has_4_bits = has_floating_dim(inputs, 2 * n_of_8_bits);
    return has_4_bits == has_8_bits ? NAN : n_of_8_bits * (has_4_bits ? 2 : 1);
}

static Work linear_layer_work(const Input *inputs) {
    const Input *input = &inputs[0], *weight = &inputs[1];
    for (const Input *other = weight; other < inputs + MOST_INPUTS; other++) {
        weight = other->bytes > weight->bytes ? other : weight;
    }
    if (input->rank == 0 || weight->rank != 2 || !input->is_floating || input->is_packed) {
        return UNKNOWN_WORK;
    }
    double k = input->dims[input->rank - 1];
    double results = input_elements(input, input->rank - 1) * output_features(inputs, weight, k);
    double result_size = input->element_size == 1 ? NAN : input->element_size;
    return (Work){2 * results * k, bytes_of(inputs, MOST_INPUTS) + results * result_size};
}

// Attention over whole sequences. With a paged cache or packed sequences, the lengths are data.

typedef struct {
    const char *operators;
    uint8_t sequence_dim; ///< 1 in [batch, sequence, head, size]; 2 if the heads come first.
    uint8_t causal;
    uint8_t mask, lengths, window; ///< 0 if it has no such argument.
} Attention;

static const Attention ATTENTIONS[] = {
    {"aten::_flash_attention_forward", 1, .lengths = 3, .causal = 8, .window = 11},
    {"aten::_efficient_attention_forward", 1, .mask = 3, .lengths = 4, .causal = 9, .window = 13},
    {"aten::_cudnn_attention_forward", 2, .mask = 3, .lengths = 4, .causal = 10},
    {"aten::_scaled_dot_product_cudnn_attention", 2, .mask = 3, .causal = 6},
    {"aten::_scaled_dot_product_flash_attention_for_cpu", 2, .causal = 4, .mask = 5},
    {"flash_attn::_flash_attn_forward aiter::fmha_v3_fwd aiter::mha_fwd", 1, .causal = 5,
     .window = 6},
};

/** How many pairs of a query and a key each head compares. */
static double attended_pairs(Str causal, double queries, double keys) {
    if (str_among(causal, "False 0")) {
        return queries * keys;
    }
    // Libraries differ in which corner of an oblong they mask.
    return causal.len && queries == keys ? queries * (queries + 1) / 2 : NAN;
}

static Work attention_work(const Attention *attention, const Input *inputs) {
    const Input *query = &inputs[0], *key = &inputs[1], *value = &inputs[2];
    Str window = attention->window ? inputs[attention->window].value : str("");
    if (query->rank != 4 || key->rank != 4 || value->rank != 4 ||
        (attention->lengths && inputs[attention->lengths].is_tensor) ||
        (window.len && !str_is(window, "-1"))) {
        return UNKNOWN_WORK;
    }
    size_t sequence = attention->sequence_dim;
    double heads = query->dims[0] * query->dims[3 - sequence];
    double pairs =
        attended_pairs(inputs[attention->causal].value, query->dims[sequence], key->dims[sequence]);
    double result_bytes = input_elements(query, 3) * value->dims[3] * query->element_size;
    double mask_bytes = attention->mask ? inputs[attention->mask].bytes : 0;
    return (Work){2 * heads * pairs * (query->dims[3] + value->dims[3]),
                  bytes_of(inputs, 3) + mask_bytes + result_bytes};
}

// PyTorch's elementwise operators, which broadcast their operands and promote their types.

typedef struct {
    const char *operators; ///< Without `aten::`, and without the `_` of one that works in place.
    uint8_t operands;      ///< A tensor after these is the result's.
    bool gives_bool;
} Elementwise;

static const Elementwise ELEMENTWISE[] = {
    {"abs cos exp gelu log neg reciprocal rsqrt sigmoid silu sin sqrt tanh", .operands = 1},
    {"add sub mul div pow maximum minimum clamp_min clamp_max", .operands = 2},
    {"addcmul addcdiv clamp", .operands = 3},
    {"eq ne lt le gt ge", .operands = 2, .gives_bool = true},
};

static double broadcast_elements(const Input *operands, size_t count) {
    double elements = 1;
    for (size_t back = 1; back <= MOST_DIMS; back++) {
        double size = 1;
        for (const Input *operand = operands; operand < operands + count; operand++) {
            double own = operand->rank < back ? 1 : operand->dims[operand->rank - back];
            if (own != 1) {
                size = size == 1 || size == own ? own : NAN;
            }
        }
        elements *= size;
    }
    return elements;
}

/** That of the widest floating type. Whether integers stay integers depends on more than shapes. */
static double promoted_size(const Input *operands, size_t count) {
    const Input *widest = NULL;
    bool is_tied = false;
    for (const Input *operand = operands; operand < operands + count; operand++) {
        if (!operand->is_floating || operand->rank == 0) {
            continue;
        }
        if (!widest || operand->element_size > widest->element_size) {
            widest = operand;
            is_tied = false;
        } else if (operand->element_size == widest->element_size) {
            is_tied |= !str_equal(operand->type, widest->type); // half and bfloat16 give float
        }
    }
    return widest ? widest->element_size * (is_tied ? 2 : 1) : NAN;
}

static Work elementwise_work(const Elementwise *kind, bool is_in_place, const Input *inputs) {
    double size = kind->gives_bool ? 1 : promoted_size(inputs, kind->operands);
    size = is_in_place ? inputs[0].element_size : size;
    for (size_t i = kind->operands; i < MOST_INPUTS; i++) {
        size = inputs[i].is_tensor ? inputs[i].element_size : size;
    }
    double results = broadcast_elements(inputs, kind->operands);
    return (Work){results, bytes_of(inputs, kind->operands) + results * size};
}

// Norms, fused activations and copies, which pass once over each tensor that they are given.

typedef struct {
    const char *operators;
    uint8_t flops;  ///< For each element of the first tensor.
    uint8_t writes; ///< So many more like the first are written, as the result or in place.
} Pass;

static const Pass PASSES[] = {
    {"aten::copy_ aten::fill_", .flops = 0},
    {"aten::native_layer_norm aten::native_group_norm", .flops = 7, .writes = 1},
    {"aten::_fused_rms_norm", .flops = 4, .writes = 1},
    {"_C::rms_norm sgl_kernel::rmsnorm sgl_kernel::gemma_rmsnorm aiter::rmsnorm", .flops = 4},
    {"aiter::add_rmsnorm aiter::rmsnorm2d_fwd_with_add_ck", .flops = 5},
    {"_C::fused_add_rms_norm sgl_kernel::fused_add_rmsnorm sgl_kernel::gemma_fused_add_rmsnorm "
     "trtllm::flashinfer_fused_add_rmsnorm",
     .flops = 5, .writes = 2},
    {"trtllm::flashinfer_rmsnorm", .flops = 4, .writes = 1},
    {"_C::silu_and_mul _C::gelu_and_mul _C::gelu_tanh_and_mul sgl_kernel::silu_and_mul "
     "sgl_kernel::gelu_and_mul sgl_kernel::gelu_tanh_and_mul aiter::silu_and_mul",
     .flops = 2},
};

static Work pass_work(const Pass *pass, const Input *inputs) {
    double elements = elements_of(&inputs[0]);
    return (Work){elements * pass->flops,
                  bytes_of(inputs, MOST_INPUTS) + elements * inputs[0].element_size * pass->writes};
}

static Work operator_work(Str name, const Input *inputs) {
    if (str_is(name, LINEAR_LAYER)) {
        return linear_layer_work(inputs);
    }
    for (size_t i = 0; i < COUNT_OF(PRODUCTS); i++) {
        if (name_matches(name, str(PRODUCTS[i].operators))) {
            return product_work(&PRODUCTS[i], inputs);
        }
    }
    for (size_t i = 0; i < COUNT_OF(ATTENTIONS); i++) {
        if (str_among(name, ATTENTIONS[i].operators)) {
            return attention_work(&ATTENTIONS[i], inputs);
        }
    }
    for (size_t i = 0; i < COUNT_OF(PASSES); i++) {
        if (str_among(name, PASSES[i].operators)) {
            return pass_work(&PASSES[i], inputs);
        }
    }
    bool is_aten = str_take(&name, "aten::"), is_in_place = str_ends(name, "_");
    name.len -= is_in_place;
    for (size_t i = 0; i < COUNT_OF(ELEMENTWISE) && is_aten; i++) {
        if (str_among(name, ELEMENTWISE[i].operators)) {
            return elementwise_work(&ELEMENTWISE[i], is_in_place, inputs);
        }
    }
    return UNKNOWN_WORK;
}

/** Doubles are exact up to 2^53, which no real call reaches. */
static int64_t exact(double number) {
    return number >= 0 && number < 0x1p53 ? (int64_t)number : UNKNOWN;
}

Cost operator_cost(const Trace *trace, const Operator *op) {
    Input inputs[MOST_INPUTS];
    if (op->dims == NO_NAME || !inputs_read(trace, op, inputs)) {
        return (Cost){UNKNOWN, UNKNOWN};
    }
    Work work = operator_work(trace_name(trace, op->name), inputs);
    return (Cost){exact(work.flops), exact(work.bytes)};
}
