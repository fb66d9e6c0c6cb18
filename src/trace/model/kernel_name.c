#include "trace/model/kernel_name.h"

#include <ctype.h>

/** These only adapt the functor that matters. */
#define ADAPTERS "UnaryFunctor AUnaryFunctor BUnaryFunctor BinaryFunctor"

static Str identifier_at(Str text, size_t at) {
    size_t end = at;
    while (end < text.len && (isalnum((uint8_t)text.data[end]) || text.data[end] == '_')) {
        end++;
    }
    return str_slice(text, (Span){at, end});
}

/** The last name outside all brackets that comes before the parameter list. */
static Str function_name(Str name) {
    Str last = name;
    int depth = 0, parentheses = 0;
    for (size_t at = 0; at < name.len; at++) {
        Str word = identifier_at(name, at);
        char byte = name.data[at];
        if (word.len) {
            last = depth == 0 ? word : last;
            at += word.len - 1;
        } else if (depth == 0 && byte == '(' && !str_starts(str_from(name, at), "(anonymous")) {
            break;
        } else {
            parentheses += (byte == '(') - (byte == ')');
            // In `<(a > b)>` the first `>` closes nothing.
            depth +=
                (byte == '(') - (byte == ')') + (parentheses ? 0 : (byte == '<') - (byte == '>'));
        }
    }
    return last;
}

static bool names_the_work(Str word, Str after) {
    if (str_starts(after, "::") || str_starts(word, "gpu_kernel") || str_among(word, ADAPTERS)) {
        return false;
    }
    // A lambda is known by the function that it is written in.
    return str_contains(word, "Functor") || str_contains(word, "functor") ||
           str_starts(after, "(") ||
           (str_starts(after, "<") && (str_contains(word, "_kernel") || str_ends(word, "_impl")));
}

Str kernel_short_name(Str name, bool *known) {
    *known = true;
    if (!str_contains(name, "(") && !str_contains(name, "<") && !str_contains(name, "::")) {
        str_take(&name, "void ");
        return name;
    }
    Str function = function_name(name);
    if (!str_contains(function, "elementwise_kernel") || !str_contains(name, "at::native::")) {
        return function;
    }
    for (size_t at = (size_t)(function.data - name.data) + function.len; at < name.len; at++) {
        Str word = identifier_at(name, at);
        at += word.len;
        if (word.len && !str_among(word, "lambda operator") &&
            names_the_work(word, str_from(name, at))) {
            return word;
        }
    }
    *known = false;
    return function;
}
