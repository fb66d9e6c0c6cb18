// An alias is an assignment `name = a.b.c` that is the only binding of its name. Wherever the name
// has a value at all, it is then the one that `a.b.c` had, whichever way the program ran.
//
// An alias keeps the meanings that its value had when it was added. So resolving a name never
// recurses, and a circle of aliases has no meaning at all.
#include "patch/python/aliases.h"

#include "patch/python/words.h"

#include <assert.h>

Aliases aliases_open(Document *document, Strings functions) {
    return (Aliases){.names = names_open(document, functions),
                     .targets = {.arena = &document->arena}};
}

static bool is_receiver(Str name) {
    return str_is(name, "self") || str_is(name, "cls");
}

bool aliases_lead_to_function(const Aliases *aliases, const char *path) {
    // `self` is another object in each method, so it is no path by itself.
    if (!path || is_receiver(str(path))) {
        return false;
    }
    VEC_EACH (function, aliases->names.known_paths) {
        if (dotted_starts(str(*function), str(path))) {
            return true;
        }
    }
    return false;
}

static Str key_of(const Binding *binding) {
    return KEY_OF(binding->target->start);
}

bool aliases_have(Aliases *aliases, const Binding *binding) {
    return map_has(&aliases->targets, key_of(binding));
}

static bool is_none(const Node *value) {
    while (value && value->kind == NODE_ASSIGNMENT) {
        value = node_part(value, ROLE_RIGHT);
    }
    return value && value->kind == NODE_NONE;
}

/** Adds what the name of `binding` stands for, followed by `attributes` such as `.b.c`. */
static void add_meanings(Aliases *aliases, const Binding *binding, const char *attributes,
                         bool is_superseded, Meanings *meanings) {
    // `except ImportError: profile = None` leaves nothing else to call.
    if (binding->kind == BINDING_NO_VALUE || is_none(binding->value)) {
        return;
    }
    Arena *arena = &aliases->names.document->arena;
    Meaning own = {.path = binding->path, .binding = binding->target};
    Meanings sources = {.items = &own, .count = 1};
    size_t number = map_find(&aliases->targets, key_of(binding));
    if (number != NOT_FOUND) {
        sources = aliases->meanings.items[number];
    }
    VEC_EACH (source, sources) {
        Meaning meaning = *source;
        if (meaning.path) {
            meaning.path = format(arena, "%s%s", meaning.path, attributes);
        }
        meaning.is_superseded |= is_superseded;
        VEC_PUSH(arena, *meanings, meaning);
    }
}

/** A function may run before the scope around it has made its last binding of a name. */
static bool add_superseded(Aliases *aliases, StatementId id, const Binding *reaching,
                           const char *attributes, Meanings *meanings, Error *error) {
    Document *document = aliases->names.document;
    StatementId scope = statement_scope(document, reaching->statement);
    if (reaching->kind == BINDING_PARAMETER ||
        statement_enclosing(document, id, STATEMENT_DEF) <= scope) {
        return true;
    }
    Bindings all;
    if (!names_in_scope(&aliases->names, scope, node_text(document, reaching->target), &all,
                        error)) {
        return false;
    }
    VEC_EACH (binding, all) {
        if (binding->statement < reaching->statement) {
            add_meanings(aliases, binding, attributes, true, meanings);
        }
    }
    return true;
}

bool aliases_resolve(Aliases *aliases, StatementId id, const Node *chain, Meanings *meanings,
                     Error *error) {
    Document *document = aliases->names.document;
    *meanings = (Meanings){0};
    const Node *root = node_chain_root(chain);
    if (!root || is_bound_in_expression(document, root)) {
        return true;
    }
    Str name = node_text(document, root);
    const char *dotted = node_dotted(document, chain);
    const char *attributes = dotted + name.len;
    Resolution resolution;
    if (!names_resolve(&aliases->names, id, name, &resolution, error)) {
        return false;
    }
    bool is_unbound = resolution.is_global && !resolution.bindings.count;
    bool is_named_global =
        resolution.is_global && !attributes[0] && strings_contain(aliases->names.known_paths, name);
    if (is_receiver(name) || is_unbound || is_named_global) {
        VEC_PUSH(&document->arena, *meanings, (Meaning){.path = dotted});
        return true;
    }
    VEC_EACH (binding, resolution.bindings) {
        add_meanings(aliases, *binding, attributes, false, meanings);
    }
    return !resolution.bindings.count ||
           add_superseded(aliases, id, resolution.bindings.items[0], attributes, meanings, error);
}

static bool is_other_value(const Binding *binding, const Binding *other) {
    return other->target != binding->target && other->kind != BINDING_NO_VALUE;
}

static bool check_bound_once(Names *names, const Binding *binding, bool *once, Error *error) {
    Str name = node_text(names->document, binding->target);
    StatementId scope = statement_scope(names->document, binding->statement);
    Bindings in_scope;
    Resolution visible; // Has those that other scopes make through `global` and `nonlocal`.
    if (!names_in_scope(names, scope, name, &in_scope, error) ||
        !names_resolve(names, binding->statement, name, &visible, error)) {
        return false;
    }
    *once = true;
    for (size_t i = 0; *once && i < in_scope.count; i++) {
        *once = !is_other_value(binding, &in_scope.items[i]);
    }
    for (size_t i = 0; *once && i < visible.bindings.count; i++) {
        *once = !is_other_value(binding, visible.bindings.items[i]);
    }
    return true;
}

bool aliases_consider(Aliases *aliases, const Binding *binding, bool *added, Error *error) {
    *added = false;
    if (binding->kind != BINDING_ASSIGNMENT || binding->target->kind != NODE_IDENTIFIER ||
        aliases_have(aliases, binding)) {
        return true;
    }
    Meanings meanings;
    if (!aliases_resolve(aliases, binding->statement, binding->value, &meanings, error)) {
        return false;
    }
    bool leads = false;
    VEC_EACH (meaning, meanings) {
        leads |= aliases_lead_to_function(aliases, meaning->path);
    }
    if (leads && !check_bound_once(&aliases->names, binding, added, error)) {
        return false;
    }
    if (*added) {
        map_add(&aliases->targets, key_of(binding));
        VEC_PUSH(&aliases->names.document->arena, aliases->meanings, meanings);
        assert(aliases->meanings.count == aliases->targets.keys.count);
    }
    return true;
}
