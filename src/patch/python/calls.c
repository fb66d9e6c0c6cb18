// Finds the calls of some functions, and each *escape*: a place where one of them is stored or
// passed on, so that its calls cannot be seen. For `torch.profiler.profile`:
//
//     from torch import profiler as tp      `tp` is a root
//     make = tp.profile                     an alias, so `make` is a root too
//     make(); register(make)                a call, and an escape
//
// A *root* is a name through which a function can be reached. The search has two passes:
//  1. For each root, collect the statements that mention it. One that makes an alias gives another
//     root. This ends because an assignment becomes an alias only once.
//  2. Judge each dotted name in those statements. If it leads to a function, it is a call, an
//     alias, a mere inspection, or else an escape. What is not known to be harmless is an escape.
#include "patch/python/calls.h"

#include "base/dict.h"
#include "base/text.h"
#include "patch/python/names.h"
#include "patch/python/words.h"

#include <assert.h>

/** One thing that a dotted name may stand for. */
typedef struct {
    const char *path;    ///< Such as `torch.profiler`; NULL if it is not known.
    const Node *binding; ///< The name in the import or assignment that gives it; may be NULL.
    bool is_rebound;     ///< A later binding replaces it, but a function may run before that.
} Target;

typedef VEC(Target) Targets;

/** The aliases of one document that lead to some functions. */
typedef struct {
    Names names;          ///< Its `known_paths` are the functions.
    Map offsets;          ///< Of the name that each alias binds.
    VEC(Targets) targets; ///< By the number of the offset.
} Aliases;

// An alias is an assignment `name = a.b.c` that is the only binding of its name. Wherever the name
// has a value at all, it is then the one that `a.b.c` had, whichever way the program ran.
//
// An alias keeps the targets that its value had when it was added. So resolving a name never
// recurses, and a circle of aliases has no target at all.

/** Starts with no alias known. */
static Aliases aliases_open(Document *document, Strings functions) {
    return (Aliases){.names = names_open(document, functions),
                     .offsets = {.arena = &document->arena}};
}

static bool is_receiver(Str name) {
    return str_is(name, "self") || str_is(name, "cls");
}

/** Whether `path` is one of the functions, or a module or object that holds one. */
static bool aliases_lead_to_function(const Aliases *aliases, const char *path) {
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

/** Whether the binding was added as an alias. */
static bool aliases_have(Aliases *aliases, const Binding *binding) {
    return map_has(&aliases->offsets, key_of(binding));
}

static bool is_none(const Node *value) {
    while (value && value->kind == NODE_ASSIGNMENT) {
        value = node_part(value, ROLE_RIGHT);
    }
    return value && value->kind == NODE_NONE;
}

/** Adds what the name of `binding` stands for, followed by `attributes` such as `.b.c`. */
static void add_targets(Aliases *aliases, const Binding *binding, const char *attributes,
                        bool is_rebound, Targets *targets) {
    // `except ImportError: profile = None` leaves nothing else to call.
    if (binding->kind == BINDING_NO_VALUE || is_none(binding->value)) {
        return;
    }
    Arena *arena = &aliases->names.document->arena;
    Target own = {.path = binding->path, .binding = binding->target};
    Targets sources = {.items = &own, .count = 1};
    size_t number = map_find(&aliases->offsets, key_of(binding));
    if (number != NOT_FOUND) {
        sources = aliases->targets.items[number];
    }
    VEC_EACH (source, sources) {
        Target target = *source;
        if (target.path) {
            target.path = format(arena, "%s%s", target.path, attributes);
        }
        target.is_rebound |= is_rebound;
        VEC_PUSH(arena, *targets, target);
    }
}

/** A function may run before the scope around it has made its last binding of a name. */
static bool add_rebound(Aliases *aliases, StatementId id, const Binding *reaching,
                        const char *attributes, Targets *targets, Error *error) {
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
            add_targets(aliases, binding, attributes, true, targets);
        }
    }
    return true;
}

/** All that `chain`, such as `a.b.c`, may stand for in statement `id`, by the aliases so far. */
static bool aliases_resolve(Aliases *aliases, StatementId id, const Node *chain, Targets *targets,
                            Error *error) {
    Document *document = aliases->names.document;
    *targets = (Targets){0};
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
        VEC_PUSH(&document->arena, *targets, (Target){.path = dotted});
        return true;
    }
    VEC_EACH (binding, resolution.bindings) {
        add_targets(aliases, *binding, attributes, false, targets);
    }
    return !resolution.bindings.count ||
           add_rebound(aliases, id, resolution.bindings.items[0], attributes, targets, error);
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

/** Adds the binding if it is a new alias that leads to a function, and says so in `*added`. */
static bool aliases_consider(Aliases *aliases, const Binding *binding, bool *added, Error *error) {
    *added = false;
    if (binding->kind != BINDING_ASSIGNMENT || binding->target->kind != NODE_IDENTIFIER ||
        aliases_have(aliases, binding)) {
        return true;
    }
    Targets targets;
    if (!aliases_resolve(aliases, binding->statement, binding->value, &targets, error)) {
        return false;
    }
    bool leads = false;
    VEC_EACH (target, targets) {
        leads |= aliases_lead_to_function(aliases, target->path);
    }
    if (leads && !check_bound_once(&aliases->names, binding, added, error)) {
        return false;
    }
    if (*added) {
        map_add(&aliases->offsets, key_of(binding));
        VEC_PUSH(&aliases->names.document->arena, aliases->targets, targets);
        assert(aliases->targets.count == aliases->offsets.keys.count);
    }
    return true;
}

typedef struct {
    Document *document;
    Strings callees;
    const char *within;
    Aliases aliases;
    Map parts;         ///< The words of the callees.
    DICT(bool) roots;  ///< Whether each is queued.
    VEC(size_t) queue; ///< Numbers of roots.
    StatementIds candidates;
    Calls *found;
    Error *error;
} Finder;

bool calls_may_occur(Str text, Strings callees) {
    str_take(&text, UTF8_BOM); // Its bytes would pass for the start of the first word.
    VEC_EACH (callee, callees) {
        bool spelled = true;
        // From the end: the last parts are the rarest.
        for (Str rest = str(*callee); spelled && rest.len;) {
            Str part = dotted_last(rest);
            spelled = word_find(text, 0, part) != NOT_FOUND;
            rest.len = part.len < rest.len ? rest.len - part.len - 1 : 0;
        }
        if (spelled) {
            return true;
        }
    }
    return false;
}

static void queue_root(Finder *finder, Str name) {
    Arena *arena = &finder->document->arena;
    size_t number = DICT_INDEX(finder->roots, name, false);
    if (!finder->roots.items[number]) {
        finder->roots.items[number] = true;
        VEC_PUSH(arena, finder->queue, number);
    }
}

static void add_escape(Finder *finder, StatementId id, const Node *node, const char *path) {
    VEC_PUSH(&finder->document->arena, finder->found->escapes,
             (Escape){.statement = id, .node = node, .path = path});
}

static void queue_import(Finder *finder, const Binding *import) {
    if (!aliases_lead_to_function(&finder->aliases, import->path)) {
        return;
    }
    if (import->kind == BINDING_IMPORT) {
        queue_root(finder, node_text(finder->document, import->target));
        // A name that a class binds is also an attribute, and attributes are not followed.
        if (statement_is_member(finder->document, import->statement)) {
            add_escape(finder, import->statement, import->target, import->path);
        }
        return;
    }
    VEC_EACH (callee, finder->callees) {
        Str rest = str(*callee);
        if (str_take(&rest, import->path) && str_take(&rest, ".")) {
            queue_root(finder, dotted_first(rest)); // `import *` provides it.
        }
    }
}

static bool is_inner_attribute(Str name) {
    return str_starts(name, "__") && str_among(name, "__dict__ __getattribute__ __getattr__ "
                                                     "__call__ __init__ __new__ __wrapped__");
}

/** Whether the code after a root is attributes of which one is in no callee, as in `.empty`. */
static bool leads_elsewhere(const Finder *finder, Str after) {
    while (after.len && after.data[0] == '.') {
        Str attribute = word_leading(str_from(after, 1));
        if (!attribute.len || is_inner_attribute(attribute)) {
            return false;
        }
        if (!map_has(&finder->parts, attribute)) {
            return true;
        }
        after = str_from(after, 1 + attribute.len);
    }
    return false;
}

/** Whether the code before a string's text is like `import_module("` or `modules["`. */
static bool may_import_by_name(Str before) {
    if (!str_ends(before, "\"") && !str_ends(before, "'")) {
        return false;
    }
    before.len--;
    while (before.len && strchr(" \t([", before.data[before.len - 1])) {
        before.len--;
    }
    return str_among(word_trailing(before), "import_module __import__ modules");
}

/** The statement that must be parsed for the root at `word`; MODULE if its words rule that out. */
static StatementId candidate_at(const Finder *finder, Span word) {
    const Document *document = finder->document;
    Str code = document->outline.code;
    if (code.data[word.start] == ' ') { // In a comment or a string.
        if (!may_import_by_name((Str){code.data, word.start})) {
            return MODULE;
        }
    } else if (leads_elsewhere(finder, str_from(document->text, word.end))) {
        return MODULE;
    }
    return statement_at(document, word.start);
}

static bool read_candidate(Finder *finder, StatementId id) {
    Document *document = finder->document;
    Bindings bindings = {0};
    if (!bindings_of(document, id, &bindings, finder->error)) {
        return false;
    }
    VEC_PUSH(&document->arena, finder->candidates, id);
    VEC_EACH (binding, bindings) {
        bool added = false;
        if (!aliases_consider(&finder->aliases, binding, &added, finder->error)) {
            return false;
        }
        if (added) {
            queue_root(finder, node_text(document, binding->target));
        }
    }
    return true;
}

static bool search_root(Finder *finder, Str root) {
    Document *document = finder->document;
    StatementId latest = MODULE;
    Offsets offsets = document_word_offsets(document, root);
    VEC_EACH (at, offsets) {
        StatementId id = candidate_at(finder, (Span){*at, *at + root.len});
        if (id == MODULE || id == latest || statement_get(document, id)->kind == STATEMENT_IMPORT ||
            statement_is_in_helper(document, id)) {
            continue;
        }
        if (!read_candidate(finder, id)) {
            return false;
        }
        latest = id;
    }
    return true;
}

static bool queue_first_roots(Finder *finder) {
    Document *document = finder->document;
    Map modules = {.arena = &document->arena};
    VEC_EACH (callee, finder->callees) {
        map_add(&modules, dotted_first(str(*callee)));
        queue_root(finder, dotted_first(str(*callee)));
        for (Str rest = str(*callee); rest.len;) {
            map_add(&finder->parts, str_cut(&rest, '.'));
        }
    }
    Bindings imports = {0};
    VEC_EACH (id, document->outline.imports) {
        if (words_mentioned(&modules, statement_code(document, *id)) &&
            !bindings_of(document, *id, &imports, finder->error)) {
            return false;
        }
    }
    VEC_EACH (import, imports) {
        queue_import(finder, import);
    }
    return true;
}

static bool collect_candidates(Finder *finder) {
    if (!queue_first_roots(finder)) {
        return false;
    }
    for (size_t next = 0; next < finder->queue.count; next++) {
        size_t number = finder->queue.items[next];
        finder->roots.items[number] = false;
        if (!search_root(finder, finder->roots.keys.keys.items[number])) {
            return false;
        }
    }
    VEC_SORT_UNIQUE(finder->candidates, statement_ids_compare);
    return true;
}

/** The whole `(a.b).c` that starts with this variable, up to an attribute such as `__dict__`. */
static const Node *chain_from(const Document *document, const Node *node) {
    for (const Node *outer; (outer = node->parent); node = outer) {
        // The grammar may find a `*a` at the bottom of `*a.b()`.
        bool is_misplaced_star =
            outer->kind == NODE_LIST_SPLAT && outer->parent->child == outer &&
            (outer->parent->kind == NODE_ATTRIBUTE || outer->parent->kind == NODE_CALL);
        bool is_link = outer->kind == NODE_ATTRIBUTE &&
                       !is_inner_attribute(node_text(document, node_last_child(outer)));
        if (!is_link && !is_misplaced_star && outer->kind != NODE_PARENTHESIZED) {
            break;
        }
    }
    return node;
}

/** The last name of the function that has `node` as an argument; else empty. */
static Str function_given(Document *document, const Node *node) {
    const Node *list = node->parent;
    if (!list || list->kind != NODE_ARGUMENT_LIST || !list->parent ||
        list->parent->kind != NODE_CALL) {
        return str("");
    }
    const char *function = node_dotted(document, list->parent->child);
    return function ? dotted_last(str(function)) : str("");
}

/** Whether the value of `chain` is looked at, but cannot be kept or called. */
static bool is_only_inspected(const Finder *finder, const Node *chain) {
    for (const Node *outer = chain; outer; outer = outer->parent) {
        if (outer->kind == NODE_TYPE) {
            return true;
        }
    }
    Str function = function_given(finder->document, chain);
    Str attribute;
    if (str_is(function, "getattr") && chain->next &&
        node_string_value(finder->document, chain->next, &attribute)) {
        return !map_has(&finder->parts, attribute) && !is_inner_attribute(attribute);
    }
    assert(chain->parent); // A name is at least in an expression statement.
    NodeKind holder = chain->parent->kind;
    return holder == NODE_COMPARISON || holder == NODE_NOT || chain->role == ROLE_CONDITION ||
           str_among(function, "hasattr isinstance issubclass");
}

/** Whether `chain` is what a statement binds, or the value of an alias that is followed. */
static bool is_accounted_for(Finder *finder, Bindings bindings, const Node *chain) {
    VEC_EACH (binding, bindings) {
        if (binding->target == node_ungroup(chain)) {
            return true;
        }
        if (binding->value == chain && aliases_have(&finder->aliases, binding)) {
            return !statement_is_member(finder->document, binding->statement);
        }
    }
    return false;
}

static const char *callee_at(const Finder *finder, const char *path) {
    VEC_EACH (callee, finder->callees) {
        if (path && same(*callee, path)) {
            return *callee;
        }
    }
    return NULL;
}

static void judge_call(Finder *finder, StatementId id, const Node *node, Targets targets) {
    Call call = {.statement = id, .node = node};
    const char *rebound = NULL;
    VEC_EACH (target, targets) {
        const char *callee = callee_at(finder, target->path);
        if (!callee) {
            call.other_binding = target->binding;
        } else if (target->is_rebound) {
            rebound = callee;
        } else {
            call.callee = callee;
        }
    }
    if (!statement_is_in(finder->document, id, finder->within)) {
        return;
    }
    if (call.callee) {
        VEC_PUSH(&finder->document->arena, finder->found->calls, call);
    } else if (rebound) {
        add_escape(finder, id, node, rebound);
    }
}

static bool judge_chain(Finder *finder, StatementId id, Bindings bindings, const Node *chain) {
    bool is_called = chain->parent->kind == NODE_CALL && chain->role == ROLE_FUNCTION;
    if (!is_called &&
        (is_accounted_for(finder, bindings, chain) || is_only_inspected(finder, chain))) {
        return true;
    }
    Targets targets;
    if (!aliases_resolve(&finder->aliases, id, chain, &targets, finder->error)) {
        return false;
    }
    if (is_called) {
        judge_call(finder, id, chain->parent, targets);
        return true;
    }
    VEC_EACH (target, targets) {
        if (aliases_lead_to_function(&finder->aliases, target->path)) {
            add_escape(finder, id, chain, target->path);
            break;
        }
    }
    return true;
}

/** Such as `import_module("torch.profiler")` and `sys.modules["torch"]`. */
static void judge_string(Finder *finder, StatementId id, const Node *string) {
    Document *document = finder->document;
    const char *table = NULL;
    if (string->parent->kind == NODE_SUBSCRIPT) {
        table = node_dotted(document, string->parent->child);
    }
    bool names_module = str_among(function_given(document, string), "import_module __import__") ||
                        (table && str_is(dotted_last(str(table)), "modules"));
    Str value;
    if (names_module && node_string_value(document, string, &value)) {
        const char *path = str_copy(&document->arena, value);
        if (aliases_lead_to_function(&finder->aliases, path)) {
            add_escape(finder, id, string, path);
        }
    }
}

static bool judge_statement(Finder *finder, StatementId id) {
    Document *document = finder->document;
    if (str_among(statement_keyword(document, id), "global nonlocal")) {
        return true;
    }
    Bindings bindings = {0};
    const Node *statement = document_parse(document, id, finder->error);
    if (!statement || !bindings_of(document, id, &bindings, finder->error)) {
        return false;
    }
    NODE_EACH_WITHIN (node, statement) {
        if (node->kind == NODE_STRING) {
            judge_string(finder, id, node);
        } else if (node_is_variable(node) &&
                   map_has(&finder->roots.keys, node_text(document, node)) &&
                   !judge_chain(finder, id, bindings, chain_from(document, node))) {
            return false;
        }
    }
    return true;
}

static int compare_escapes(const void *a, const void *b) {
    return COMPARE(((const Escape *)a)->node->start, ((const Escape *)b)->node->start);
}

bool calls_find(Document *document, Strings callees, const char *within, Calls *found,
                Error *error) {
    *found = (Calls){0};
    if (!calls_may_occur(document->text, callees)) {
        return true;
    }
    Finder finder = {.document = document,
                     .callees = callees,
                     .within = within,
                     .aliases = aliases_open(document, callees),
                     .parts = {.arena = &document->arena},
                     .roots.keys.arena = &document->arena,
                     .found = found,
                     .error = error};
    if (!collect_candidates(&finder)) {
        return false;
    }
    VEC_EACH (id, finder.candidates) {
        if (!judge_statement(&finder, *id)) {
            return false;
        }
    }
    VEC_SORT(found->escapes, compare_escapes);
    return true;
}
