/** Short names for kernels. */
#pragma once

#include "base/str.h"

/**
 * The name without its mangling, return type, namespace, template and parameters; for a generic
 * wrapper, such as one of PyTorch's elementwise kernels, that of what it runs. `*known` is false if
 * that cannot be found; `known` may be NULL. The result has at most 40 bytes, and lies in `name` or
 * in `arena`.
 */
Str kernel_short_name(Arena *arena, Str name, bool *known);

/** The same, but not cut to a length. It lies in `name`. */
Str kernel_work(Str name);

/** Equal for kernels that differ only in their tuning, as all matrix multiplications do. */
Str kernel_family(Arena *arena, Str name);

/** Whether one of the namespaces around the kernel's function is in a list of name_lists.h. */
bool kernel_namespace_is_in(Str name, const char *list);

/** Whether the kernel is a collective, or a send or receive between ranks. */
bool kernel_is_collective(Str name);
