/**
 * A name is shortened in two steps: find the function that does the work, then cut that.
 *
 *   void at::native::vectorized_elementwise_kernel<8, at::native::CUDAFunctor_add<float>>(int, ...)
 *
 * Its function is a generic wrapper, so the work is among the template arguments: CUDAFunctor_add.
 */
#include "trace/model/kernel_name.h"

#include "trace/model/name_lists.h"

#include <ctype.h>

// The identifiers in the name of a C++ function, mangled or not.

typedef struct {
    Str text;
    bool is_scope;    ///< It only qualifies the next one, as a namespace does.
    bool is_template; ///< Template arguments follow it.
    bool is_function; ///< Among template arguments, this is the function that holds a lambda.
} Identifier;

/** What tells kernels apart comes early, so the rest of a longer name is not read. */
enum { MOST_IDENTIFIERS = 128 };

typedef struct {
    Identifier identifiers[MOST_IDENTIFIERS]; ///< In order. Their texts lie in the name.
    size_t count;
    size_t function; ///< The index of the function's own name.
} Symbol;

/**
 * A mangled name (Itanium C++ ABI) spells each identifier as its length and its letters. We pick
 * those out and step over all else, so types that a demangler does not know yet, such as `DF16b`,
 * do no harm. The only difficulty is to tell a length from the other numbers.
 */

/** The byte at an offset, or NUL past the end. */
static int byte_at(Str text, size_t at) {
    return at < text.len ? (uint8_t)text.data[at] : 0;
}

static size_t digits_end(Str text, size_t at) {
    while (isdigit(byte_at(text, at))) {
        at++;
    }
    return at;
}

static Str word_at(Str text, size_t at) {
    size_t end = at;
    while (isalnum(byte_at(text, end)) || byte_at(text, end) == '_') {
        end++;
    }
    return str_slice(text, (Span){at, end});
}

/** The length of the code that `rest` starts with, together with any number that is part of it. */
static size_t code_length(Str rest) {
    int first = byte_at(rest, 0), second = byte_at(rest, 1);
    if (first == 'L' && islower(second)) { // A literal: `Li128E`, or `Lin1E` for -1.
        return digits_end(rest, byte_at(rest, 2) == 'n' ? 3 : 2);
    }
    if (str_starts(rest, "DF") || str_starts(rest, "Dv")) { // A float or a vector: `DF16b`.
        return digits_end(rest, 2);
    }
    if (first == 'S' || first == 'T' || first == 'A') { // A reference back, or an array: `S1B_`.
        size_t end = 1;
        while (isdigit(byte_at(rest, end)) || isupper(byte_at(rest, end))) {
            end++;
        }
        return byte_at(rest, end) == '_' ? end + 1 : 1;
    }
    if (first == 'E') { // A lambda's number, `E0_`, or an enum's value, `E7E`, but not `E5Embed`.
        size_t end = digits_end(rest, 1);
        int next = byte_at(rest, end);
        if (next == '_' || (next == 'E' && !islower(byte_at(rest, end + 1)))) {
            return end;
        }
    }
    return 1;
}

static void read_mangled(Str rest, Symbol *symbol) {
    bool is_nested = str_starts(rest, "N"), in_function = false;
    while (rest.len && symbol->count < MOST_IDENTIFIERS) {
        int64_t length;
        if (!str_take_number(&rest, &length)) {
            in_function |= rest.data[0] == 'Z'; // What follows is local to a function.
            rest = str_from(rest, code_length(rest));
            continue;
        }
        Str text = word_at(rest, 0);
        if (length == 0 || (size_t)length > text.len) {
            continue;
        }
        text.len = (size_t)length;
        rest = str_from(rest, text.len);
        // An `L` before a name says that it is static.
        bool is_scope = isdigit(byte_at(rest, str_starts(rest, "L") ? 1 : 0)) &&
                        (is_nested || symbol->count > 0);
        if (!is_scope && symbol->function == NOT_FOUND) {
            symbol->function = symbol->count;
        }
        symbol->identifiers[symbol->count++] = (Identifier){
            .text = text,
            .is_scope = is_scope,
            .is_template = str_starts(rest, "I"),
            .is_function = in_function && !is_scope,
        };
        in_function &= is_scope;
    }
}

/** The function's name is the last one outside all brackets before the list of parameters. */
static void read_demangled(Str name, Symbol *symbol) {
    int angles = 0, parentheses = 0;
    for (size_t at = 0; at < name.len && symbol->count < MOST_IDENTIFIERS;) {
        Str word = word_at(name, at), after = str_from(name, at + word.len);
        bool is_outside = angles == 0 && parentheses == 0;
        if (word.len) {
            if (is_outside) {
                symbol->function = symbol->count;
            }
            if (is_outside || !isdigit(byte_at(word, 0))) {
                symbol->identifiers[symbol->count++] = (Identifier){
                    .text = word,
                    .is_scope = str_starts(after, "::"),
                    .is_template = str_starts(after, "<"),
                    .is_function = str_starts(after, "(") && !str_among(word, "lambda operator"),
                };
            }
            at += word.len;
        } else if (str_take(&after, "(anonymous namespace)") || str_take(&after, "<unnamed>")) {
            at = name.len - after.len;
        } else if (is_outside && name.data[at] == '(') {
            return;
        } else {
            char byte = name.data[at++];
            parentheses += (byte == '(') - (byte == ')');
            if (parentheses == 0) { // In `<(a > b)>` the first `>` closes nothing.
                angles += (byte == '<') - (byte == '>');
            }
        }
    }
}

/** In C++ a bracket follows a name directly, unlike in "Memcpy HtoD (Pageable -> Device)". */
static bool is_demangled(Str name) {
    for (size_t at = 1; at < name.len; at++) {
        if ((name.data[at] == '(' || name.data[at] == '<') && name.data[at - 1] != ' ') {
            return true;
        }
    }
    return false;
}

/** False if `name` is not that of a C++ function, as with Triton's kernels and memory copies. */
static bool symbol_read(Str name, Symbol *symbol) {
    symbol->count = 0;
    symbol->function = NOT_FOUND;
    if (str_take(&name, "_Z")) {
        read_mangled(name, symbol);
    } else if (is_demangled(name)) {
        read_demangled(name, symbol);
    }
    return symbol->function != NOT_FOUND;
}

// Finding the work among those identifiers, and cutting its name.

enum { LONGEST = 40, LONGEST_TAIL = 14 };

// These tables hold patterns for name_matches.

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

static bool matches(Str word, const char *patterns) {
    return name_matches(word, str(patterns));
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

Str kernel_work(Str name) {
    bool known;
    return find_work(name, &known);
}

Str kernel_family(Arena *arena, Str name) {
    Str work = kernel_work(name);
    if (name_is_in(work, "matrix products")) {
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

bool kernel_namespace_is_in(Str name, const char *list) {
    Symbol symbol;
    size_t at = symbol_read(name, &symbol) ? symbol.function : 0;
    while (at > 0 && symbol.identifiers[--at].is_scope) {
        if (name_is_in(symbol.identifiers[at].text, list)) {
            return true;
        }
    }
    return false;
}

bool kernel_is_collective(Str name) {
    Str work = kernel_work(name);
    // Inductor names a kernel after the operators around it, but leaves collectives to others.
    return (name_is_in(work, "collectives") && !str_starts(work, "triton_")) ||
           (name_is_in(name, "collective namespaces") &&
            name_is_in(work, "collectives by namespace"));
}
