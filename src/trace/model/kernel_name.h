/** Short names for demangled kernel names. */
#pragma once

#include "base/str.h"

/**
 * The name without its return type, namespace, template and parameters; for one of PyTorch's
 * elementwise kernels, that of its functor. `*known` is false if that cannot be found.
 */
Str kernel_short_name(Str name, bool *known);
