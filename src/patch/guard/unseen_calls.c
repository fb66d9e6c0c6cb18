/*
 * Follows a callee back through its origins, until each is a def of this file or an imported name.
 * The attributes, items and calls that were passed on the way make up an access path:
 *
 *   out = Path(folder) / name
 *   out.parent.mkdir()          is `pathlib.Path(...).parent.mkdir`, which is listed as harmless
 *   self.save()                 is a def of this file, whose own calls are checked in their turn
 *   flush()                     is `helpers.flush`, which is not listed: unseen
 *   engine.stop()               leads to a parameter that no caller in this file fills: unseen
 *
 * Whatever cannot be followed is unseen. So is a callee for which the file has only None or an
 * empty list, since another module must supply its value.
 */
#include "patch/guard/unseen_calls.h"

#include "patch/guard/harmless.h"
#include "patch/python/mentions.h"
#include "patch/python/words.h"

enum { LONGEST_PATH = 12, DEEPEST_SEARCH = 200 };

/** What is done to a value before the result is called. With NULL, the value itself is called. */
typedef struct Path {
    enum { PATH_FIELD, PATH_ITEM, PATH_CALL } kind;
    Str text;    ///< The name of a field; else `[]`, `()`, or `(...)` for a call with arguments.
    bool is_key; ///< The field is written as `["name"]`, so any item that was put in may be it.
    const struct Path *next;
} Path;

/** What a search has found. The zero value is that of None: nothing that could be called. */
typedef struct {
    bool has_code;
    bool is_unseen;
    const char *name; ///< If it is unseen: the outermost name on the way there.
    Str callbacks;    ///< As in HarmlessCall.
} Found;

static const Found SEEN = {.has_code = true}, UNSEEN = {.is_unseen = true};

typedef struct {
    NodeRef ref;
    const Path *path;
    bool may_be_absent; ///< It is a keyword that `**options` need not have.
} Callee;

typedef struct {
    Program *program;
    HarmlessCalls harmless;
    Strings vouched, profilers;
    VEC(Callee) callees; ///< All that must be checked. It grows while they are.
    Map queued;
    Map searched;                ///< A location and a path.
    VEC(Found) results;          ///< By their number there.
    Map functions;               ///< The calls whose callees were searched.
    VEC(Found) function_results; ///< By their number there.
    int depth;
} Search;

static Found follow(Search *search, NodeRef ref, const Path *path);

static Found join(Found a, Found b) {
    if (a.is_unseen || b.is_unseen) {
        return a.is_unseen ? a : b;
    }
    if (a.callbacks.len && b.callbacks.len && !str_equal(a.callbacks, b.callbacks)) {
        return UNSEEN;
    }
    return (Found){.has_code = a.has_code || b.has_code,
                   .callbacks = a.callbacks.len ? a.callbacks : b.callbacks};
}

static size_t path_length(const Path *path) {
    size_t length = 0;
    for (; path; path = path->next) {
        length++;
    }
    return length;
}

/** Writes the path after `root`: as `a(...).b`, or with only its fields as `a.b`. */
static Str spell(Search *search, Str root, const Path *path, bool only_fields) {
    Buffer text = {.arena = search->program->arena};
    buffer_add(&text, root);
    for (; path; path = path->next) {
        if (path->kind == PATH_FIELD) {
            buffer_add_char(&text, '.');
        }
        if (path->kind == PATH_FIELD || !only_fields) {
            buffer_add(&text, path->text);
        }
    }
    return buffer_str(&text);
}

static Path item_path(const Path *next) {
    return (Path){.kind = PATH_ITEM, .text = str("[]"), .next = next};
}

static void add_callee(Search *search, Callee callee) {
    const void *key[] = {callee.ref.node, callee.path};
    if (map_add_copy(&search->queued, KEY_OF(key)) == search->callees.count) {
        VEC_PUSH(search->program->arena, search->callees, callee);
    }
}

/** Queues a field of the value at `ref`. */
static void add_field_callee(Search *search, NodeRef ref, Str name, bool may_be_absent) {
    Path *path = NEW(search->program->arena, Path);
    *path = (Path){.kind = PATH_FIELD, .text = name};
    add_callee(search, (Callee){.ref = ref, .path = path, .may_be_absent = may_be_absent});
}

/** Queues the arguments that a harmless function may call, such as the `target` of a thread. */
static void add_callbacks(Search *search, NodeRef call, Str callbacks) {
    const Document *document = search->program->document;
    while (callbacks.len) {
        Str wanted = str_cut(&callbacks, ' ');
        int64_t wanted_position = 0, position = 0;
        bool is_positional = str_to_int(wanted, &wanted_position);
        for (const Node *argument = call_argument(call.node, 0); argument;
             argument = argument->next, position++) {
            if (argument->kind == NODE_KEYWORD_ARGUMENT) {
                if (str_equal(node_text(document, argument->child), wanted)) {
                    add_callee(search, (Callee){.ref = ref_at(call, pair_value(argument))});
                }
            } else if (argument->kind == NODE_DICTIONARY_SPLAT) {
                if (!is_positional) {
                    add_field_callee(search, ref_at(call, argument->child), wanted, true);
                }
            } else if (is_positional &&
                       (position == wanted_position ||
                        (argument->kind == NODE_LIST_SPLAT && position < wanted_position))) {
                add_callee(search, (Callee){.ref = ref_at(call, argument)});
            }
        }
    }
}

static Found follow_import(Search *search, Str imported, const Path *path) {
    const HarmlessCall *entry =
        harmless_by_import(search->harmless, spell(search, imported, path, false));
    return entry ? (Found){.has_code = true, .callbacks = entry->callbacks} : UNSEEN;
}

static Found follow_location(Search *search, Location *location, StatementId class,
                             const Path *path);

/** Follows an attribute of an object that this file made. For a record, `class` is MODULE. */
static Found follow_member(Search *search, StatementId class, const Path *path) {
    if (path && path->kind != PATH_FIELD) {
        return UNSEEN;
    }
    Location *field = location_of_field(search->program, path ? path->text : str("__call__"));
    return follow_location(search, field, class, path ? path->next : NULL);
}

/** A base from another module may supply the constructor. */
static void add_bases(Search *search, StatementId class) {
    Program *program = search->program;
    ClassHeader header;
    program->failed |=
        !class_read_header(program->document, class, &header, program_error(program));
    VEC_EACH (base, header.bases) {
        add_callee(search, (Callee){.ref = {.statement = class, .node = *base}});
    }
}

static Found follow_definition(Search *search, StatementId definition, const Path *path) {
    Program *program = search->program;
    for (StatementId id = definition_first_decorator(program->document, definition);
         id < definition && !program->failed; id++) {
        const Node *decorator = program_facts(program, id)->root->child;
        if (decorator) {
            add_callee(search, (Callee){.ref = {.statement = id, .node = decorator}});
        }
    }
    if (statement_is_class(program->document, definition)) {
        if (!path) {
            add_bases(search, definition);
            return SEEN;
        }
        return follow_member(search, definition, path->kind == PATH_CALL ? path->next : path);
    }
    if (!program_is_property(program, definition)) {
        if (!path || path->kind != PATH_CALL) {
            return path ? UNSEEN : SEEN;
        }
        path = path->next;
    }
    if (path && str_is(path->text, "__enter__") &&
        program_is_decorated_with(program, definition, "contextmanager asynccontextmanager")) {
        return SEEN;
    }
    return follow_location(search, location_of_result(program, definition), MODULE, path);
}

/** Follows what an import, a def or a class binds. A method counts only in the given class. */
static Found follow_binding(Search *search, const Store *store, StatementId class,
                            const Path *path) {
    Program *program = search->program;
    if (store->binding == BINDING_DEFINITION) {
        StatementId owner = statement_scope(program->document, store->statement);
        bool applies = store->kind != LOCATION_FIELD ||
                       (class != MODULE && class_hierarchy(&program->graph, class) ==
                                               class_hierarchy(&program->graph, owner));
        return applies ? follow_definition(search, store->statement, path) : (Found){0};
    }
    VEC_EACH (binding, program_facts(program, store->statement)->binds) {
        if (binding->target == store->target && binding->path) {
            return follow_import(search, str(binding->path), path);
        }
    }
    return UNSEEN;
}

static Found follow_origins(Search *search, Location *location, StatementId class,
                            const Path *path) {
    Found found = {0};
    bool needs_caller = false;
    VEC_EACH (item, location->stores) {
        const Store *store = *item;
        if (store->binding == BINDING_IMPORT || store->binding == BINDING_DEFINITION) {
            found = join(found, follow_binding(search, store, class, path));
        } else {
            needs_caller |= !store->value && store->binding != BINDING_NO_VALUE;
        }
    }
    const Origins *origins = origins_of(search->program, location);
    if (needs_caller && !origins->is_complete) {
        return UNSEEN;
    }
    Path item = item_path(path);
    VEC_EACH (origin, origins->list) {
        if (found.is_unseen) {
            break;
        }
        if (origin->kind == ORIGIN_VALUE || origin->kind == ORIGIN_ITEM_OF) {
            found = join(found,
                         follow(search, origin->ref, origin->kind == ORIGIN_VALUE ? path : &item));
        } else if (path && (path->kind == PATH_ITEM || path->is_key)) {
            found = join(found, follow(search, origin->ref, path->next));
        }
    }
    return found;
}

/** Each location is searched once for each path. A cycle of assignments adds nothing. */
static Found follow_location(Search *search, Location *location, StatementId class,
                             const Path *path) {
    VersionId numbers[] = {location->any_version, class};
    size_t number = map_add(&search->searched, spell(search, KEY_OF(numbers), path, false));
    if (number == search->results.count) {
        VEC_PUSH(search->program->arena, search->results, (Found){0});
        Found found = follow_origins(search, location, class, path);
        search->results.items[number] = found;
    }
    return search->results.items[number];
}

/** A variable of a comprehension holds the items of what its clauses go through. */
static Found follow_loop_variable(Search *search, NodeRef variable, const Path *path) {
    const Document *document = search->program->document;
    Path item = item_path(path);
    for (const Node *outer = variable.node; outer && outer->kind != NODE_LAMBDA;
         outer = outer->parent) {
        for (const Node *clause = node_is_comprehension(outer) ? first_clause(outer) : NULL; clause;
             clause = clause->next) {
            if (clause->kind == NODE_FOR_IN &&
                str_equal(node_text(document, clause->child), node_text(document, variable.node))) {
                return follow(search, ref_at(variable, node_part(clause, ROLE_RIGHT)), &item);
            }
        }
    }
    return UNSEEN;
}

/** A name that nothing binds is a profiler from a `*` import, or else stands for itself. */
static Str unbound_name(Search *search, Str name) {
    VEC_EACH (star, search->program->names->star_imports) {
        Str imported = str(format(search->program->arena, "%s.%.*s", star->path, STR_ARG(name)));
        if (strings_contain(search->profilers, imported)) {
            return imported;
        }
    }
    return name;
}

static Found follow_variable(Search *search, NodeRef ref, const Path *path) {
    Program *program = search->program;
    Str variable = node_text(program->document, ref.node);
    Str name = spell(search, variable, path, true);
    VEC_EACH (vouched, search->vouched) {
        if (dotted_starts(name, str(*vouched))) {
            return SEEN;
        }
    }
    if (harmless_by_ending(search->harmless, name)) {
        return SEEN;
    }
    StatementId class = statement_enclosing(program->document, ref.statement, STATEMENT_CLASS);
    Found found;
    if (is_bound_in_expression(program->document, ref.node)) {
        found = follow_loop_variable(search, ref, path);
    } else if (class != MODULE && node_is_self(program->document, ref.node)) {
        found = follow_member(search, class, path);
    } else {
        Location *location = location_of(program, ref);
        found = location->stores.count
                    ? follow_location(search, location, MODULE, path)
                    : follow_import(search, unbound_name(search, variable), path);
    }
    found.name = name.data;
    return found;
}

/** Whether the file sets this very field, as `executor.profiler = ...` does. */
static bool is_set_here(Search *search, NodeRef field) {
    const Document *document = search->program->document;
    VEC_EACH (store, location_of(search->program, field)->stores) {
        if (str_equal(node_text(document, (*store)->target), node_text(document, field.node))) {
            return true;
        }
    }
    return false;
}

static Found follow_field(Search *search, NodeRef ref, FieldAccess access, const Path *path) {
    Path field = {.kind = PATH_FIELD,
                  .text = access.name,
                  .is_key = ref.node->kind == NODE_SUBSCRIPT,
                  .next = path};
    Found found = follow(search, ref_at(ref, access.owner), &field);
    if (found.is_unseen && is_set_here(search, ref)) {
        const char *name = found.name;
        found = follow_member(search, MODULE, &field);
        found.name = name;
    }
    return access.fallback ? join(found, follow(search, ref_at(ref, access.fallback), path))
                           : found;
}

static Found follow_parts(Search *search, NodeRef whole, const Path *path) {
    const Node *node = whole.node;
    Found found = {0};
    NODE_EACH_CHILD (part, node) {
        // The left of an `and` is its value only when that is false.
        bool only_decides = node->kind == NODE_CONDITIONAL
                                ? part == conditional_test(node)
                                : node->kind == NODE_BOOLEAN && part == node->child &&
                                      node_is_and(search->program->document, node);
        if (!only_decides && !found.is_unseen) {
            found = join(found, follow(search, ref_at(whole, part), path));
        }
    }
    return found;
}

/** Follows a list, tuple, set or dict that is written out, or the arguments that make one. */
static Found follow_container(Search *search, NodeRef items, const Path *path) {
    if (!path || path->kind == PATH_CALL) {
        return UNSEEN;
    }
    if (path->kind == PATH_ITEM) {
        return node_is_comprehension(items.node)
                   ? follow(search, ref_at(items, items.node->child), path->next)
                   : follow_parts(search, items, path->next);
    }
    bool is_method = method_has_effect(path->text, ~0U) || method_only_reads(path->text);
    if (is_method) {
        return path->next ? UNSEEN : SEEN;
    }
    return items.node->kind == NODE_DICTIONARY || items.node->kind == NODE_ARGUMENT_LIST
               ? follow_member(search, MODULE, path)
               : UNSEEN;
}

/** Follows the callee of a call, once, which keeps a chain such as `a.b().c().d()` linear. */
static Found follow_function(Search *search, NodeRef call) {
    size_t number = map_add_copy(&search->functions, KEY_OF(call.node));
    if (number == search->function_results.count) {
        VEC_PUSH(search->program->arena, search->function_results, (Found){0});
        Found found = follow(search, ref_at(call, call.node->child), NULL);
        search->function_results.items[number] = found;
        add_callbacks(search, call, found.callbacks);
    }
    return search->function_results.items[number];
}

static Found follow_call(Search *search, NodeRef call, const Path *path) {
    const Document *document = search->program->document;
    NodeRef callee = ref_at(call, call.node->child);
    NodeRef arguments = ref_at(call, node_part(call.node, ROLE_ARGUMENTS));
    Str name = call_name(document, call.node);
    bool has_arguments = call_argument(call.node, 0);
    if (has_arguments && str_starts(name, HELPER_PREFIX)) { // Our wrapper stands for its function.
        return follow(search, ref_at(call, call_argument(call.node, 0)), path);
    }
    Found function = follow_function(search, call);
    Path result = {.kind = PATH_CALL, .text = str(has_arguments ? "(...)" : "()"), .next = path};
    Found found = follow(search, callee, &result);
    if (!found.is_unseen || function.is_unseen) {
        return found;
    }
    // The call itself is harmless, so these names are those of Python's own containers.
    if (call_receiver(call.node) && method_has_effect(name, METHOD_RETURNS_ITEMS)) {
        return follow(search, ref_at(call, call_receiver(call.node)), path);
    }
    bool copies_items = has_arguments && path && path->kind == PATH_ITEM;
    if (str_among(name, "list tuple set deque sorted reversed") && copies_items) {
        return follow(search, ref_at(call, call_argument(call.node, 0)), path);
    }
    if (str_among(name, "list tuple set deque sorted dict SimpleNamespace") && !copies_items) {
        return follow_container(search, arguments, path);
    }
    return found;
}

static Found follow_expression(Search *search, NodeRef ref, const Path *path) {
    const Node *node = ref.node;
    FieldAccess access;
    Path item = item_path(path);
    // A key counts as a field, which all dicts share. In a table, only its own entries matter.
    bool is_in_table = node->kind == NODE_SUBSCRIPT &&
                       is_table_of_functions(search->program, ref_at(ref, node->child));
    if (!is_in_table && field_access_read(search->program->document, node, &access)) {
        return follow_field(search, ref, access, path);
    }
    if (node_is_sequence(node) || node_is_comprehension(node) || node->kind == NODE_DICTIONARY) {
        return follow_container(search, ref, path);
    }
    switch (node->kind) {
    case NODE_IDENTIFIER:
        return follow_variable(search, ref, path);
    case NODE_CALL:
        return follow_call(search, ref, path);
    case NODE_SUBSCRIPT:
        return follow(search, ref_at(ref, node->child), &item);
    case NODE_PARENTHESIZED:
    case NODE_CONDITIONAL:
    case NODE_BOOLEAN:
    case NODE_ARGUMENT_LIST:
        return follow_parts(search, ref, path);
    case NODE_BINARY: // Text and paths keep the type of their left operand. Lists gain items.
        return path && path->kind == PATH_ITEM ? follow_parts(search, ref, path)
                                               : follow(search, ref_at(ref, node->child), path);
    case NODE_PAIR:
    case NODE_KEYWORD_ARGUMENT:
    case NODE_NAMED_EXPRESSION:
        return follow(search, ref_at(ref, node_last_child(node)), path);
    case NODE_LAMBDA: // The taint analysis lists the calls in its body.
        return path ? UNSEEN : SEEN;
    case NODE_STRING:
    case NODE_CONCATENATED_STRING:
        return path && path->kind == PATH_FIELD && method_only_reads(path->text) ? SEEN
                                                                                 : (Found){0};
    default:
        return node_is_literal(node) ? (Found){0} : UNSEEN;
    }
}

static Found follow(Search *search, NodeRef ref, const Path *path) {
    if (search->depth == DEEPEST_SEARCH || path_length(path) > LONGEST_PATH ||
        search->program->failed) {
        return UNSEEN;
    }
    search->depth++;
    Found found = follow_expression(search, ref, path);
    search->depth--;
    return found;
}

static int compare_calls(const void *a, const void *b) {
    const UnseenCall *left = a, *right = b;
    const Node *first = left->callee.node, *second = right->callee.node;
    return first->start != second->start ? COMPARE(first->start, second->start)
                                         : COMPARE(first->end, second->end);
}

UnseenCalls unseen_calls_find(Program *program, NodeRefs runs, Strings vouched, Strings profilers) {
    Arena *arena = program->arena;
    Search search = {.program = program,
                     .harmless = harmless_calls_read(arena, profilers),
                     .vouched = vouched,
                     .profilers = profilers,
                     .queued = {.arena = arena},
                     .searched = {.arena = arena},
                     .functions = {.arena = arena}};
    VEC_EACH (run, runs) {
        if (str_contains(statement_code(program->document, run->statement), HELPER_PREFIX)) {
            continue; // We wrote this statement, to wrap a function.
        }
        if (run->node->kind == NODE_CALL || run->node->kind == NODE_DECORATOR) {
            add_callee(&search, (Callee){.ref = ref_at(*run, run->node->child)});
        } else {
            const Node *value = run->node->child;
            value = value->kind == NODE_AS_PATTERN ? value->child : value;
            add_field_callee(&search, ref_at(*run, value), str("__enter__"), false);
        }
    }
    UnseenCalls unseen = {0};
    for (size_t i = 0; i < search.callees.count; i++) {
        Callee callee = search.callees.items[i];
        Found found = follow(&search, callee.ref, callee.path);
        bool may_be_absent = callee.may_be_absent || callee.ref.node->kind == NODE_NONE;
        if (found.is_unseen || (!found.has_code && !may_be_absent)) {
            VEC_PUSH(arena, unseen, (UnseenCall){.callee = callee.ref, .name = found.name});
        } else if (callee.ref.node->role == ROLE_FUNCTION) {
            add_callbacks(&search, ref_at(callee.ref, callee.ref.node->parent), found.callbacks);
        }
    }
    VEC_SORT(unseen, compare_calls);
    return unseen;
}
