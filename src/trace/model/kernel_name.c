/** A name is shortened in two steps: find the function that does the work, then cut that. */
#include "trace/model/kernel_name.h"

#include "trace/model/symbol.h"

#include <ctype.h>

enum { LONGEST = 40, LONGEST_TAIL = 14 };

// In these tables, a list of patterns is separated by spaces. A `*` at either end stands for any
// text.

/** A generic kernel, and how to find what it runs among its template arguments. */
typedef struct {
    const char *kernels;
    const char *ignored; ///< These arguments only adapt or configure the work.
    const char *works;   ///< The first other argument that matches is what it runs,
    bool runs_lambdas;   ///< or else the function in which a lambda is written.
    bool says_nothing;   ///< In PyTorch, its own name gives no idea of the work.
} Wrapper;

static const Wrapper WRAPPERS[] = {
    {
        .kernels = "*elementwise_kernel*", // PyTorch
        .works = "*Functor* *functor*",
        .runs_lambdas = true,
        .ignored = "gpu_kernel* gpu_index_kernel UnaryFunctor AUnaryFunctor BUnaryFunctor "
                   "BinaryFunctor",
        .says_nothing = true,
    },
    {
        .kernels = "reduce_kernel multi_tensor_apply_kernel", // PyTorch and Apex
        .works = "*Functor* *functor* *Ops",
        .runs_lambdas = true,
        .ignored = "",
    },
    {
        .kernels = "device_kernel Kernel Kernel2 kentry", // CUTLASS and Composable Kernel
        .works = "*",
        .ignored = "enable_sm* gfx* int bool true false",
    },
    {.kernels = "trampoline_kernel", .works = "*_impl", .runs_lambdas = true, .ignored = ""},
};

/** Generated names, which list every parameter. Their parts are separated by underscores. */
typedef struct {
    const char *names;
    size_t leading;   ///< So many parts are kept from the start,
    const char *kept; ///< and after them only these.
} Family;

static const Family FAMILIES[] = {
    {.names = "Cijk_A*", .leading = 4, .kept = "MT*"}, // Tensile: layout, types and tile
    {.names = "Custom_Cijk_A*", .leading = 4, .kept = "MT*"},
    {.names = "*_xmma_*", .leading = 3, .kept = "nn nt tn tt tilesize*"}, // cuBLAS and cuDNN
    {.names = "igemm_*", .leading = 2, .kept = "nhwc nchw fp* bf* bt*"},  // MIOpen
    {.names = "cudnn_*", .leading = 1, .kept = "*cudnn *conv winograd *x* small medium large"},
    {.names = "nvjet_*", .leading = 5, .kept = "bias splitK T* N*"},
    {.names = "nccl*", .leading = 4, .kept = ""},
    {.names = "cutlass_*", .leading = 1, .kept = "*gemm *grad *fprop *x* nn nt tn tt"},
};

static const char MATRIX_MULTIPLICATIONS[] =
    "*gemm* *Gemm* *gemv* nvjet_* Cijk_A* Custom_Cijk_A* wvSplitK*";

static const char COLLECTIVES[] =
    "nccl* rccl* msccl* hcom_* Hccl* hccl* "
    "cross_device_reduce* "                             // vLLM, SGLang and AITER
    "*all_reduce* *allreduce* *AllReduce* *Allreduce* " // Also TensorRT-LLM and PyTorch
    "all_gather* *_all_gather* *allgather* *AllGather* *reduce_scatter* *ReduceScatter* "
    "*all_to_all* *alltoall* *AllToAll* moeA2A*";

static bool matches_one(Str word, Str pattern) {
    bool any_start = str_take(&pattern, "*"), any_end = str_ends(pattern, "*");
    pattern.len -= any_end;
    if (pattern.len > word.len) {
        return false;
    }
    if (any_start && any_end) {
        return str_find(word, 0, pattern) != NOT_FOUND;
    }
    if (any_start) {
        return str_equal(str_from(word, word.len - pattern.len), pattern);
    }
    return str_equal(any_end ? str_slice(word, (Span){0, pattern.len}) : word, pattern);
}

static bool matches(Str word, const char *patterns) {
    for (Str rest = str(patterns); rest.len;) {
        if (matches_one(word, str_cut(&rest, ' '))) {
            return true;
        }
    }
    return false;
}

static bool names_the_work(const Wrapper *wrapper, const Identifier *identifier) {
    if (identifier->is_scope || matches(identifier->text, wrapper->ignored)) {
        return false;
    }
    bool is_function =
        identifier->is_function ||
        (identifier->is_template && matches(identifier->text, "*_kernel* *_impl *KernelImpl*"));
    return matches(identifier->text, wrapper->works) || (wrapper->runs_lambdas && is_function);
}

/** For a name that is not C++. */
static Str drop_decoration(Str name) {
    Str bare = name;
    str_take(&bare, "void ");
    if (str_ends(bare, ".kd")) { // ROCm's kernel descriptor
        bare.len -= strlen(".kd");
    }
    size_t numbers = str_find(bare, 0, str("__"));
    if (str_starts(bare, "hcom_") && numbers != NOT_FOUND) { // HCCL's `hcom_allReduce__586_0_1`
        bare.len = numbers;
    }
    return bare.len ? bare : name;
}

static Str find_work(Str name, bool *known) {
    *known = true;
    Symbol symbol;
    if (!symbol_read(name, &symbol)) {
        return drop_decoration(name);
    }
    const Identifier *function = &symbol.identifiers[symbol.function];
    for (size_t i = 0; i < COUNT_OF(WRAPPERS) && function->is_template; i++) {
        if (!matches(function->text, WRAPPERS[i].kernels)) {
            continue;
        }
        for (size_t at = symbol.function + 1; at < symbol.count; at++) {
            if (names_the_work(&WRAPPERS[i], &symbol.identifiers[at])) {
                return symbol.identifiers[at].text;
            }
        }
        *known = !WRAPPERS[i].says_nothing || !matches(name, "*at::native::* _ZN2at6native*");
    }
    // In `gemvx::kernel`, the namespace says more.
    if (str_is(function->text, "kernel") && symbol.function > 0 && function[-1].is_scope) {
        return function[-1].text;
    }
    return function->text;
}

static Str keep_parts(Arena *arena, Str name, const Family *family) {
    Buffer kept = {.arena = arena};
    for (size_t index = 0; name.len; index++) {
        Str part = str_cut(&name, '_');
        if (index < family->leading || matches(part, family->kept)) {
            str_take(&part, "tilesize");
            buffer_format(&kept, "%s%.*s", index ? "_" : "", STR_ARG(part));
        }
    }
    return buffer_str(&kept);
}

static bool is_inside_character(char byte) {
    return ((uint8_t)byte & 0xC0) == 0x80;
}

/** Keeps the last parts too, since they often hold a number or a variant. */
static Str drop_middle(Arena *arena, Str name) {
    size_t tail = str_find(name, name.len - LONGEST_TAIL, str("_"));
    tail = tail == NOT_FOUND ? name.len : tail + 1;
    size_t head = LONGEST - strlen("...") - (name.len - tail);
    while (head > 0 && is_inside_character(name.data[head])) {
        head--;
    }
    return str(format(arena, "%.*s...%.*s", (int)head, name.data, STR_ARG(str_from(name, tail))));
}

Str kernel_short_name(Arena *arena, Str name, bool *known) {
    bool is_known;
    Str work = find_work(name, &is_known);
    if (known) {
        *known = is_known;
    }
    for (size_t i = 0; i < COUNT_OF(FAMILIES) && work.len > LONGEST; i++) {
        if (matches(work, FAMILIES[i].names)) {
            work = keep_parts(arena, work, &FAMILIES[i]);
        }
    }
    return work.len > LONGEST ? drop_middle(arena, work) : work;
}

Str kernel_family(Arena *arena, Str name) {
    bool known;
    Str work = find_work(name, &known);
    if (matches(work, MATRIX_MULTIPLICATIONS)) {
        return str("gemm");
    }
    Buffer family = {.arena = arena};
    for (size_t i = 0; i < work.len; i++) {
        if (!isdigit((uint8_t)work.data[i])) {
            buffer_add_char(&family, work.data[i]);
        }
    }
    return buffer_str(&family);
}

bool kernel_is_collective(Str name) {
    bool known;
    Str work = find_work(name, &known);
    // Inductor names a kernel after the operators around it, but leaves collectives to others.
    return matches(work, COLLECTIVES) && !str_starts(work, "triton_");
}
