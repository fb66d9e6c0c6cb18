// Reaching definitions by Python's scope rules, for one name in one scope at a time, remembered.
//
//     x = 1; x = 2              `x = 2` dominates the use, and so hides `x = 1`
//     while busy:
//         use(x); x = 3         `x` may be 2, or 3 from the previous iteration
//
// Only the statements of the scope that mention the name are parsed. The outline decides which of
// the bindings reach a use: the nearest that every path to the use passes hides all earlier ones,
// and a loop around the use brings in the later ones that it holds.
#include "patch/python/names.h"

#include "patch/python/words.h"

#include <assert.h>

/** With more parts than this, one search of the whole file beats a search of each part. */
enum { MOST_MODULE_PARTS = 128 };

/** What one scope does with one name. */
typedef struct ScopeName {
    Bindings own;     ///< In source order.
    Bindings foreign; ///< By inner functions, through `global` or `nonlocal`, at any time.
    bool declared_global, declared_nonlocal;
} ScopeName;

Names names_open(Document *document, Strings known_paths) {
    Names names = {.document = document,
                   .known_paths = known_paths,
                   .words = {.arena = &document->arena},
                   .scope_keys = {.arena = &document->arena}};
    VEC_EACH (id, document->outline.imports) {
        if (str_ends(statement_code(document, *id), "*")) {
            // If it cannot be parsed, asking about any name of the module fails with the cause.
            if (!bindings_of(document, *id, &names.star_imports, IGNORE_ERROR)) {
                names.unreadable_import = *id;
            }
        }
    }
    return names;
}

/** Whether the statement has the word on its own. A link of `a.b.c` binds only in an import. */
static bool mentions_alone(const Document *document, StatementId id, Str name) {
    Str code = statement_code(document, id);
    bool imports = statement_get(document, id)->kind == STATEMENT_IMPORT;
    for (size_t at = 0; (at = word_find(code, at, name)) != NOT_FOUND; at++) {
        bool linked =
            code_byte_before(code, at) == '.' || code_byte_after(code, at + name.len) == '.';
        if (imports || !linked) {
            return true;
        }
    }
    return false;
}

static bool add_own(Document *document, StatementId scope, StatementId id, Str name, Bindings *own,
                    Error *error) {
    Bindings all = {0};
    if (mentions_alone(document, id, name) && !bindings_of(document, id, &all, error)) {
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

static void find_module_code(Names *names) {
    Document *document = names->document;
    Span part = {0};
    for (StatementId id = 1; id < document->outline.statements.count;) {
        if (statement_is_definition(document, id)) {
            part.end = statement_span(document, id).end;
            VEC_PUSH(&document->arena, names->module_code, part);
            part.start = statement_extent(document, id).end;
            id = statement_get(document, id)->after;
        } else {
            id++;
        }
    }
    part.end = document->text.len;
    VEC_PUSH(&document->arena, names->module_code, part);
    names->globals = document_mentions(document, statement_extent(document, MODULE), str("global"));
}

/** The statements that mention `name` and could make it a variable of `scope`. */
static StatementIds find_mentions(Names *names, StatementId scope, Str name) {
    Document *document = names->document;
    if (scope == MODULE && !names->module_code.count) {
        find_module_code(names);
    }
    if (scope != MODULE || names->module_code.count + names->globals.count > MOST_MODULE_PARTS) {
        return document_mentions(document, statement_extent(document, scope), name);
    }
    StatementIds found = {0};
    VEC_EACH (part, names->module_code) {
        StatementIds mentions = document_mentions(document, *part, name);
        VEC_EACH (id, mentions) {
            VEC_PUSH(&document->arena, found, *id);
        }
    }
    VEC_EACH (id, names->globals) {
        if (word_find(statement_code(document, *id), 0, name) != NOT_FOUND) {
            VEC_PUSH(&document->arena, found, *id);
        }
    }
    return found;
}

static bool read_scope(Names *names, StatementId scope, Str name, ScopeName *entry, Error *error) {
    Document *document = names->document;
    if (scope == MODULE && names->unreadable_import) {
        return document_parse(document, names->unreadable_import, error);
    }
    StatementIds mentions = find_mentions(names, scope, name);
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
    uint32_t parts[] = {scope, (uint32_t)map_add_copy(&names->words, name)};
    Str key = {(const char *)parts, sizeof parts};
    size_t number = map_find(&names->scope_keys, key);
    if (number != NOT_FOUND) {
        assert(number < names->scope_names.count);
        return names->scope_names.items[number];
    }
    ScopeName *entry = NEW(arena, ScopeName);
    if (!read_scope(names, scope, name, entry, error)) {
        return NULL;
    }
    map_add_copy(&names->scope_keys, key);
    VEC_PUSH(arena, names->scope_names, entry);
    return entry;
}

bool names_in_scope(Names *names, StatementId scope, Str name, Bindings *bindings, Error *error) {
    const ScopeName *entry = scope_name(names, scope, name, error);
    *bindings = entry ? entry->own : (Bindings){0};
    return entry;
}

bool names_bound_from_inside(Names *names, StatementId scope, Str name, Bindings *bindings,
                             Error *error) {
    const ScopeName *entry = scope_name(names, scope, name, error);
    *bindings = entry ? entry->foreign : (Bindings){0};
    return entry;
}

bool names_owner(Names *names, StatementId id, Str name, StatementId *owner, Error *error) {
    Document *document = names->document;
    StatementId first = statement_scope(document, id);
    for (*owner = first; *owner != MODULE; *owner = statement_scope(document, *owner)) {
        if (*owner != first && statement_is_class(document, *owner)) {
            continue; // Functions do not see the names of the class around them.
        }
        const ScopeName *entry = scope_name(names, *owner, name, error);
        if (!entry) {
            return false;
        }
        if (entry->declared_global) {
            *owner = MODULE;
            break;
        }
        if (entry->own.count && !entry->declared_nonlocal) {
            break;
        }
    }
    return true;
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
        if (kind == STATEMENT_WHILE || (kind == STATEMENT_FOR && id != use)) {
            loop = id;
        }
    }
    return loop;
}

static size_t count_before(Bindings bindings, StatementId use) {
    return VEC_COUNT_LEADING(item, bindings, item->statement < use);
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

/** Whether one of the bindings is made at run time, as none under `if TYPE_CHECKING:` is. */
static bool has_value(const Document *document, Resolution resolution) {
    VEC_EACH (binding, resolution.bindings) {
        Str header =
            statement_code(document, statement_get(document, (*binding)->statement)->parent);
        if (!str_is(header, "if TYPE_CHECKING:") && !str_is(header, "if typing.TYPE_CHECKING:")) {
            return true;
        }
    }
    return false;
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
        bool provided = names->star_imports.count || is_builtin_name(name);
        if (!has_value(names->document, resolution) && (resolution.is_local || !provided)) {
            return FAIL(error, "use only names that the code has there",
                        "the name '%.*s' has no value here", STR_ARG(name));
        }
    }
    return true;
}

bool names_find_uses(Names *names, StatementId scope, Str name, StatementIds *uses, Error *error) {
    Document *document = names->document;
    StatementIds mentions = document_mentions(document, statement_extent(document, scope), name);
    VEC_EACH (id, mentions) {
        const Node *root = document_parse(document, *id, error);
        StatementId owner;
        if (!root || !names_owner(names, *id, name, &owner, error)) {
            return false;
        }
        // A class reads the outer variable until it has bound its own.
        bool is_inner = owner > scope && statement_get(document, owner)->kind == STATEMENT_DEF;
        if (*id == scope || is_inner || statement_get(document, *id)->kind == STATEMENT_IMPORT) {
            continue;
        }
        NODE_EACH_WITHIN (node, root) {
            if (node_is_variable(node) && str_equal(node_text(document, node), name) &&
                !is_bound_in_expression(document, node)) {
                VEC_PUSH(&document->arena, *uses, *id);
                break;
            }
        }
    }
    return true;
}
