#include "python/names.h"

#include "python/words.h"

/** What one scope does with one name. */
typedef struct ScopeName {
    Bindings own;     ///< In source order.
    Bindings foreign; ///< By inner functions, through `global` or `nonlocal`, at any time.
    bool declared_global, declared_nonlocal;
} ScopeName;

Names names_open(Document *document, Strings known_paths) {
    Names names = {document, known_paths, .scope_keys = {.arena = &document->arena}};
    for (StatementId id = 1; id < document->outline.statements.count; id++) {
        if (statement_get(document, id)->kind == STATEMENT_IMPORT &&
            str_ends(statement_code(document, id), "*")) {
            // One that does not parse imports nothing.
            bindings_of(document, id, &names.star_imports, IGNORE_ERROR);
        }
    }
    return names;
}

/** Rules out most statements that only read `name`, so that they need no parse. */
static bool may_bind(const Document *document, StatementId id, Str name) {
    Str code = statement_code(document, id);
    StatementKind kind = statement_get(document, id)->kind;
    if (kind == STATEMENT_IMPORT ||
        (statement_is_definition(document, id) && str_equal(definition_name(document, id), name))) {
        return true;
    }
    if (kind == STATEMENT_SIMPLE && !str_contains(code, "=") && !str_contains(code, ":") &&
        !str_is(word_leading(code), "del")) {
        return false;
    }
    for (size_t at = 0; (at = word_find(code, at, name)) != NOT_FOUND; at++) {
        char next = code_byte_after(code, at + name.len);
        if (code_byte_before(code, at) != '.' && next != '.' && next != '(' && next != '[') {
            return true;
        }
    }
    return false;
}

static bool add_own(Document *document, StatementId scope, StatementId id, Str name, Bindings *own,
                    Error *error) {
    Bindings all = {0};
    if (may_bind(document, id, name) && !bindings_of(document, id, &all, error)) {
        return false;
    }
    VEC_EACH (binding, all) {
        if ((binding->kind == BINDING_PARAMETER) == (id == scope) &&
            str_equal(node_text(document, binding->target), name)) {
            VEC_PUSH(&document->arena, *own, *binding);
        }
    }
    return true;
}

static int compare_bindings(const void *a, const void *b) {
    return COMPARE(((const Binding *)a)->target->start, ((const Binding *)b)->target->start);
}

static void add_star_imports(Names *names, Str name, Bindings *own) {
    Arena *arena = &names->document->arena;
    VEC_EACH (star, names->star_imports) {
        Binding binding = *star;
        binding.path = format(arena, "%s.%.*s", star->path, STR_ARG(name));
        VEC_EACH (known, names->known_paths) {
            if (dotted_starts(str(*known), str(binding.path))) {
                VEC_PUSH(arena, *own, binding);
                break;
            }
        }
    }
    VEC_SORT(*own, compare_bindings);
}

static const ScopeName *scope_name(Names *names, StatementId scope, Str name, Error *error);

static bool read_scope(Names *names, StatementId scope, Str name, ScopeName *entry, Error *error) {
    Document *document = names->document;
    StatementIds mentions = document_mentions(document, statement_extent(document, scope), name);
    VEC_EACH (id, mentions) {
        StatementId holder = *id == scope ? scope : statement_scope(document, *id);
        Str keyword = statement_keyword(document, *id);
        if (holder == scope) {
            entry->declared_global |= scope != MODULE && str_is(keyword, "global");
            entry->declared_nonlocal |= str_is(keyword, "nonlocal");
            if (!add_own(document, scope, *id, name, &entry->own, error)) {
                return false;
            }
        } else if (str_is(keyword, scope == MODULE ? "global" : "nonlocal")) {
            const ScopeName *inner = scope_name(names, holder, name, error);
            if (!inner) {
                return false;
            }
            VEC_EACH (binding, inner->own) {
                VEC_PUSH(&document->arena, entry->foreign, *binding);
            }
        }
    }
    if (scope == MODULE) {
        add_star_imports(names, name, &entry->own);
    }
    return true;
}

static const ScopeName *scope_name(Names *names, StatementId scope, Str name, Error *error) {
    Arena *arena = &names->document->arena;
    Str key = str(format(arena, "%u %.*s", scope, STR_ARG(name)));
    size_t number = map_find(&names->scope_keys, key);
    if (number != NOT_FOUND) {
        return names->scope_names.items[number];
    }
    ScopeName *entry = NEW(arena, ScopeName);
    if (!read_scope(names, scope, name, entry, error)) {
        return NULL;
    }
    map_add(&names->scope_keys, key);
    VEC_PUSH(arena, names->scope_names, entry);
    return entry;
}

bool names_in_scope(Names *names, StatementId scope, Str name, Bindings *bindings, Error *error) {
    const ScopeName *entry = scope_name(names, scope, name, error);
    *bindings = entry ? entry->own : (Bindings){0};
    return entry;
}

/** Whether every way to statement `use` passes the binding, which hides all earlier ones. */
static bool dominates(const Document *document, const Binding *binding, StatementId scope,
                      StatementId use) {
    if (statement_encloses(document, binding->statement, use) &&
        binding->kind != BINDING_NO_VALUE) {
        return true;
    }
    StatementId block = statement_get(document, binding->statement)->parent;
    return binding->kind != BINDING_POSSIBLE && binding->kind != BINDING_NO_VALUE &&
           (block == scope || statement_encloses(document, block, use));
}

/** The outermost loop in `scope` that holds `use` but not `since`; MODULE if there is none. */
static StatementId loop_around(const Document *document, StatementId scope, StatementId use,
                               StatementId since) {
    StatementId loop = MODULE;
    for (StatementId id = use; id > scope && id > since && id < document->outline.statements.count;
         id = statement_get(document, id)->parent) {
        StatementKind kind = statement_get(document, id)->kind;
        loop = kind == STATEMENT_WHILE || (kind == STATEMENT_FOR && id != use) ? id : loop;
    }
    return loop;
}

static size_t count_before(Bindings bindings, StatementId use) {
    size_t low = 0, high = bindings.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bindings.items[middle].statement < use) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void reach(Arena *arena, const Binding *binding, Resolution *resolution) {
    if (binding->kind != BINDING_NO_VALUE) {
        VEC_PUSH(arena, resolution->bindings, binding);
    }
}

/** Adds the bindings of `scope` that can be the latest at `use`. */
static void add_reaching(Document *document, const ScopeName *entry, StatementId scope,
                         StatementId use, Resolution *resolution) {
    size_t earlier = count_before(entry->own, use);
    StatementId since = MODULE;
    for (size_t i = earlier; i-- > 0 && since == MODULE;) {
        const Binding *binding = &entry->own.items[i];
        reach(&document->arena, binding, resolution);
        since = dominates(document, binding, scope, use) ? binding->statement : MODULE;
    }
    StatementId loop = loop_around(document, scope, use, since);
    for (size_t i = earlier; loop && i < entry->own.count &&
                             statement_encloses(document, loop, entry->own.items[i].statement);
         i++) {
        reach(&document->arena, &entry->own.items[i], resolution);
    }
    VEC_EACH (binding, entry->foreign) {
        reach(&document->arena, binding, resolution);
    }
}

bool names_resolve(Names *names, StatementId id, Str name, Resolution *resolution, Error *error) {
    Document *document = names->document;
    StatementId end = (StatementId)document->outline.statements.count;
    StatementId first = id < end ? statement_scope(document, id) : MODULE;
    *resolution = (Resolution){0};
    for (StatementId scope = first, use = id;;) {
        StatementKind kind = statement_get(document, scope)->kind;
        StatementId outer = statement_scope(document, scope);
        // Functions do not see the names of the class around them.
        if (kind != STATEMENT_CLASS || scope == first) {
            const ScopeName *entry = scope_name(names, scope, name, error);
            if (!entry) {
                return false;
            }
            if (entry->declared_global) {
                outer = MODULE;
            } else if (!entry->declared_nonlocal) {
                add_reaching(document, entry, scope, use, resolution);
                resolution->is_local = kind == STATEMENT_DEF && entry->own.count;
                resolution->is_global = scope == MODULE;
                if (resolution->is_local || resolution->is_global ||
                    (kind == STATEMENT_CLASS && resolution->bindings.count)) {
                    return true;
                }
                resolution->bindings.count = 0;
            }
        }
        // A function runs later, when the scope around it has made all its bindings.
        use = kind == STATEMENT_DEF ? end : use;
        scope = outer;
    }
}

bool names_require_defined(Names *names, StatementId id, Expression expression, Strings given,
                           Error *error) {
    NODE_EACH_WITHIN (node, expression.node) {
        Str name = node_text(expression.document, node);
        if (!node_is_variable(node) || is_bound_in_expression(expression.document, node) ||
            strings_contain(given, name)) {
            continue;
        }
        Resolution resolution;
        if (!names_resolve(names, id, name, &resolution, error)) {
            return false;
        }
        bool provided = names->star_imports.count || str_among(name, PYTHON_BUILTINS) ||
                        str_among(name, "__name__ __file__");
        if (!resolution.bindings.count && (resolution.is_local || !provided)) {
            return FAIL(error, "use only names that the code has there",
                        "the name '%.*s' has no value here", STR_ARG(name));
        }
    }
    return true;
}
