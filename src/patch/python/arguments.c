#include "patch/python/arguments.h"

#include "patch/python/expression.h"

/** Notes what the operand of a `**` passes. In a dictionary display, later entries win. */
static void read_mapping(const Document *document, const Node *mapping, const char *name,
                         Passing *passing) {
    mapping = node_ungroup(mapping);
    if (mapping->kind != NODE_DICTIONARY) {
        passing->may_hold_it = true;
        return;
    }
    const Node *value = NULL;
    NODE_EACH_CHILD (entry, mapping) {
        Str key;
        if (entry->kind != NODE_PAIR || !node_string_value(document, entry->child, &key)) {
            passing->may_hold_it = true;
            value = NULL;
        } else if (str_is(key, name)) {
            value = node_part(entry, ROLE_VALUE);
        }
    }
    if (value) {
        passing->value = value;
    }
}

Passing arguments_read(const Document *document, const Node *call, const char *name) {
    const Node *arguments = node_part(call, ROLE_ARGUMENTS);
    if (arguments->kind == NODE_GENERATOR) {
        return (Passing){.positionals = 1};
    }
    Passing passing = {0};
    NODE_EACH_CHILD (argument, arguments) {
        if (argument->kind == NODE_KEYWORD_ARGUMENT) {
            if (str_is(node_text(document, argument->child), name)) {
                passing.value = node_part(argument, ROLE_VALUE);
            }
        } else if (argument->kind == NODE_DICTIONARY_SPLAT) {
            passing.mappings++;
            passing.mapping = argument->child;
            read_mapping(document, argument->child, name, &passing);
        } else if (document->text.data[argument->start] == '*') {
            passing.unpacks = true;
        } else {
            passing.positionals++;
        }
    }
    return passing;
}
