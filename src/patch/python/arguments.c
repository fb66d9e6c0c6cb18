// Matches the arguments of a call with keywords and with parameters, as Python does:
//
//     def run(self, a, b=2, *rest): ...
//     engine.run(1)             `a` gets 1, `b` its default, and `rest` may get any argument
//     engine.run(**options)     any parameter may get its value from `options`
#include "patch/python/arguments.h"

#include "patch/python/expression.h"
#include "patch/python/facts.h"

/** Notes what the operand of a `**` passes. In a dictionary display, later entries win. */
static void read_mapping(const Document *document, const Node *mapping, const char *name,
                         CallArguments *passed) {
    mapping = node_ungroup(mapping);
    if (mapping->kind != NODE_DICTIONARY) {
        passed->may_unpack_keyword = true;
        return;
    }
    const Node *value = NULL;
    NODE_EACH_CHILD (entry, mapping) {
        Str key;
        if (entry->kind != NODE_PAIR || !node_string_value(document, entry->child, &key)) {
            passed->may_unpack_keyword = true;
            value = NULL;
        } else if (str_is(key, name)) {
            value = node_part(entry, ROLE_VALUE);
        }
    }
    if (value) {
        passed->value = value;
    }
}

CallArguments arguments_read(const Document *document, const Node *call, const char *name) {
    const Node *arguments = node_part(call, ROLE_ARGUMENTS);
    if (arguments->kind == NODE_GENERATOR) {
        return (CallArguments){.positionals = 1};
    }
    CallArguments passed = {0};
    NODE_EACH_CHILD (argument, arguments) {
        if (argument->kind == NODE_KEYWORD_ARGUMENT) {
            if (str_is(node_text(document, argument->child), name)) {
                passed.value = node_part(argument, ROLE_VALUE);
            }
        } else if (argument->kind == NODE_DICTIONARY_SPLAT) {
            passed.mappings++;
            passed.mapping = argument->child;
            read_mapping(document, argument->child, name, &passed);
        } else if (node_is_starred(document, argument)) {
            passed.unpacks = true;
        } else {
            passed.positionals++;
        }
    }
    return passed;
}

typedef struct {
    Document *document;
    const Node *first;
    BoundArguments bound_arguments;
} Matcher;

static const Node *argument_value(const Node *argument) {
    return argument->kind == NODE_KEYWORD_ARGUMENT ? node_part(argument, ROLE_VALUE) : argument;
}

/** Binds every argument to the parameter, since any of them may end up in it. */
static void bind_all(Matcher *matcher, const Node *name) {
    for (const Node *argument = matcher->first; argument; argument = argument->next) {
        VEC_PUSH(&matcher->document->arena, matcher->bound_arguments,
                 (BoundArgument){.parameter = name, .value = argument_value(argument)});
    }
}

/** The argument at `position`, or that with the parameter's name; NULL if there is neither. */
static const Node *find_argument(const Matcher *matcher, const Node *name, size_t position) {
    const Document *document = matcher->document;
    size_t index = 0;
    for (const Node *argument = matcher->first; argument; argument = argument->next, index++) {
        if (argument->kind != NODE_KEYWORD_ARGUMENT) {
            if (index == position) {
                return argument;
            }
        } else if (str_equal(node_text(document, argument->child), node_text(document, name))) {
            return argument_value(argument);
        }
    }
    return NULL;
}

static void bind_one(Matcher *matcher, const Node *parameter, size_t position) {
    BoundArgument bound = {.parameter = parameter_name(parameter), .is_exact = true};
    bound.value = find_argument(matcher, bound.parameter, position);
    if (!bound.value) {
        bound.value = node_part(parameter, ROLE_VALUE);
        bound.is_default = true;
    }
    if (bound.value) {
        VEC_PUSH(&matcher->document->arena, matcher->bound_arguments, bound);
    }
}

bool node_is_default(const Node *node) {
    const Node *list = node->role == ROLE_VALUE ? node->parent->parent : NULL;
    return list && list->role == ROLE_PARAMETERS;
}

const Node *parameter_default(const Node *name) {
    return name->parent->role == ROLE_PARAMETERS ? NULL : node_part(name->parent, ROLE_VALUE);
}

BoundArguments parameters_match(Document *document, const Node *def, const Node *first,
                                bool is_bound) {
    Matcher matcher = {.document = document, .first = first};
    bool unpacks = false;
    for (const Node *argument = first; argument; argument = argument->next) {
        unpacks |= node_is_starred(document, argument);
    }
    const Node *parameter = node_part(def, ROLE_PARAMETERS)->child;
    if (is_bound && parameter && !node_is_starred(document, parameter)) {
        parameter = parameter->next;
    }
    bool by_name_only = false;
    for (size_t position = 0; parameter; parameter = parameter->next) {
        const Node *name = parameter_name(parameter);
        bool collects = node_is_starred(document, parameter);
        by_name_only |= collects;
        if (name && (collects || unpacks)) {
            bind_all(&matcher, name);
        } else if (name) {
            bind_one(&matcher, parameter, by_name_only ? NOT_FOUND : position++);
        }
    }
    return matcher.bound_arguments;
}
