/** What an expression's value is used for, by its parent node. */
#pragma once

#include "patch/guard/origins.h"

/** The order matters: from USE_FIELD_SET on, a use can raise, or can run a profiler. */
typedef enum {
    USE_NONE,     ///< It is dropped, or becomes the value of the node around it.
    USE_TESTED,   ///< For its truth, or to be shown as text. No value can fail here.
    USE_COMPARED, ///< By `is`, `==` or on the left of `in`.
    USE_STORED,   ///< In a location or a parameter.
    USE_PACKED,   ///< In a container, from where it may go anywhere.
    USE_FIELD_SET,
    USE_READ,     ///< Iterated over, measured, or asked by a method that cannot fail on it.
    USE_FILLED,   ///< A container that gets an item.
    USE_RUN,      ///< Called, or entered by `with`.
    USE_COMPUTED, ///< In arithmetic or ordering.
    USE_PASSED,   ///< Given to another module's function.
    USE_TAKEN,    ///< An item is taken that must be there.
    USE_OTHER,    ///< Anything may go wrong if it is not what it was.
} Use;

/** The use of the expression at `ref`. */
Use use_of(Program *program, NodeRef ref);
