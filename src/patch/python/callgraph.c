// Resolves references to a file's own defs and classes, and works out how its classes inherit.
//
//     class Base:
//         def step(self): ...
//     class Engine(Base, metaclass=Meta):      its method resolution order is Engine, Base
//         def run(self, job): job.step()       may be Base.step, since `job` could be anything
//
// A variable is resolved by the scope rules. An attribute stands for every method of its name,
// unless its object is an import or was plainly made by none of the file's classes. A base is
// matched by its name.
#include "patch/python/callgraph.h"

#include "patch/python/words.h"

#include <assert.h>

/** Bases whose objects have no public data of their own, but for a module's `training`. */
#define BARE_BASES "object ABC Generic Protocol Module"

CallGraph callgraph_open(Names *names) {
    Document *document = names->document;
    CallGraph graph = {.names = names, .defined = {.arena = &document->arena}};
    VEC_EACH (id, document->outline.definitions) {
        if (statement_is_in_helper(document, *id)) {
            continue;
        }
        size_t number = map_add(&graph.defined, definition_name(document, *id));
        if (number == graph.by_name.count) {
            VEC_PUSH(&document->arena, graph.by_name, (StatementIds){0});
        }
        assert(number < graph.by_name.count);
        VEC_PUSH(&document->arena, graph.by_name.items[number], *id);
    }
    return graph;
}

static StatementIds defined_as(const CallGraph *graph, Str name) {
    size_t number = map_find(&graph->defined, name);
    return number < graph->by_name.count ? graph->by_name.items[number] : (StatementIds){0};
}

StatementId class_own_member(const Document *document, StatementId class, Str name) {
    for (StatementId id = class + 1; id < statement_get(document, class)->after;
         id = statement_get(document, id)->after) {
        if (statement_is_definition(document, id) &&
            str_equal(definition_name(document, id), name)) {
            return id;
        }
    }
    return MODULE;
}

bool definition_returns(Document *document, StatementId def, NodeRefs *values, Error *error) {
    StatementIds ids = document_mentions(document, statement_extent(document, def), str("return"));
    VEC_EACH (id, ids) {
        if (statement_scope(document, *id) != def) {
            continue;
        }
        const Node *root = document_parse(document, *id, error);
        if (!root) {
            return false;
        }
        VEC_PUSH(&document->arena, *values, (NodeRef){.statement = *id, .node = root->child});
    }
    return true;
}

bool definition_is_constructor(const Document *document, StatementId def) {
    return str_among(definition_name(document, def), "__new__ __init__ __post_init__");
}

bool definition_is_special(const Document *document, StatementId def) {
    Str name = definition_name(document, def);
    return str_starts(name, "__") && str_ends(name, "__") && statement_is_member(document, def);
}

StatementId definition_first_decorator(const Document *document, StatementId definition) {
    while (statement_get(document, definition - 1)->kind == STATEMENT_DECORATOR) {
        definition--;
    }
    return definition;
}

/** Whether the name holds something that none of this file's classes made, such as a dict. */
static bool holds_foreign_object(const CallGraph *graph, const Binding *binding) {
    if (binding->kind != BINDING_ASSIGNMENT) {
        return false;
    }
    const Node *value = binding->value;
    if (node_is_literal(value)) {
        return value->kind != NODE_NONE;
    }
    Str code = str_slice(graph->names->document->outline.code, node_span(value));
    return value->kind == NODE_CALL && !words_mentioned(&graph->defined, code);
}

/** Adds those of `named` that the attribute may be, given what its first name is bound to. */
static void add_members(const CallGraph *graph, const Node *attribute, Resolution object,
                        StatementIds named, StatementIds *targets) {
    Document *document = graph->names->document;
    const Binding *only = object.bindings.count == 1 ? object.bindings.items[0] : NULL;
    bool direct = attribute->child->kind == NODE_IDENTIFIER;
    if (only && (only->kind == BINDING_IMPORT || (direct && holds_foreign_object(graph, only)))) {
        return;
    }
    VEC_EACH (member, named) {
        if (only && direct && only->kind == BINDING_DEFINITION &&
            statement_scope(document, *member) == only->statement) {
            VEC_PUSH(&document->arena, *targets, *member); // `Class.method`: the class has its own.
            return;
        }
    }
    VEC_EACH (member, named) {
        if (statement_is_member(document, *member)) {
            VEC_PUSH(&document->arena, *targets, *member);
        }
    }
}

bool callgraph_targets(CallGraph *graph, NodeRef ref, StatementIds *targets, Error *error) {
    Document *document = graph->names->document;
    StatementIds named = defined_as(graph, node_last_name(document, ref.node));
    *targets = (StatementIds){0};
    if (!named.count) {
        return true;
    }
    const Node *root = node_chain_root(ref.node);
    Resolution resolution = {0};
    const Node *node = node_ungroup(ref.node);
    // `self.f` may be any method `f`, so resolving `self` would parse the method for nothing.
    bool is_of_self = root && root != node && str_is(node_text(document, root), "self");
    if (root && !is_of_self && !is_bound_in_expression(document, root) &&
        !names_resolve(graph->names, ref.statement, node_text(document, root), &resolution,
                       error)) {
        return false;
    }
    if (node->kind == NODE_ATTRIBUTE) {
        add_members(graph, node, resolution, named, targets);
    } else if (resolution.is_global) {
        // Every def of that name counts, since `f = decorate(f)` still leads to the old one.
        VEC_EACH (definition, named) {
            if (statement_scope(document, *definition) == MODULE) {
                VEC_PUSH(&document->arena, *targets, *definition);
            }
        }
    } else {
        VEC_EACH (binding, resolution.bindings) {
            if ((*binding)->kind == BINDING_DEFINITION) {
                VEC_PUSH(&document->arena, *targets, (*binding)->statement);
            }
        }
    }
    return true;
}

bool callgraph_references(CallGraph *graph, StatementId definition, NodeRefs *references,
                          Error *error) {
    Document *document = graph->names->document;
    Str name = definition_name(document, definition);
    StatementId region =
        statement_is_member(document, definition) ? MODULE : statement_scope(document, definition);
    StatementIds mentions = document_mentions(document, statement_extent(document, region), name);
    VEC_EACH (id, mentions) {
        const Facts *facts = facts_of(document, *id, error);
        if (!facts) {
            return false;
        }
        VEC_EACH (read, facts->reads) {
            NodeRef ref = {.statement = *id, .node = *read};
            StatementIds targets = {0};
            if (str_equal(node_last_name(document, *read), name) &&
                !callgraph_targets(graph, ref, &targets, error)) {
                return false;
            }
            if (statement_ids_contain(targets, definition)) {
                VEC_PUSH(&document->arena, *references, ref);
            }
        }
    }
    return true;
}

bool class_read_header(Document *document, StatementId class, ClassHeader *header, Error *error) {
    *header = (ClassHeader){0};
    const Node *root = document_parse(document, class, error);
    if (!root) {
        return false;
    }
    NODE_EACH_CHILD (list, root) {
        if (list->kind != NODE_ARGUMENT_LIST) {
            continue;
        }
        NODE_EACH_CHILD (item, list) {
            if (item->kind != NODE_KEYWORD_ARGUMENT) {
                VEC_PUSH(&document->arena, header->bases,
                         item->kind == NODE_SUBSCRIPT ? item->child : item);
            } else if (str_is(node_text(document, item->child), "metaclass")) {
                header->metaclass = node_part(item, ROLE_VALUE);
            }
        }
    }
    return true;
}

/** Adds the file's classes whose path ends with `dotted`. */
static void add_classes(const CallGraph *graph, const char *dotted, StatementIds *classes) {
    Document *document = graph->names->document;
    StatementIds named = defined_as(graph, dotted_last(str(dotted)));
    VEC_EACH (id, named) {
        if (statement_is_class(document, *id) && definition_is(document, *id, dotted)) {
            VEC_PUSH(&document->arena, *classes, *id);
        }
    }
}

static void add_mentioned_classes(const CallGraph *graph, Str code, StatementIds *classes) {
    for (Str word; (word = word_take(&code)).len;) {
        add_classes(graph, str_copy(&graph->names->document->arena, word), classes);
    }
}

/** The file's classes that are the class's direct bases, or with `metaclass`, its metaclass. */
static StatementIds header_classes(const CallGraph *graph, StatementId class, bool metaclass) {
    Document *document = graph->names->document;
    StatementIds classes = {0};
    Str code = statement_code(document, class);
    str_cut(&code, '(');
    ClassHeader header;
    if (!words_mentioned(&graph->defined, code)) {
        return classes;
    }
    // Where the code does not name one class, as in `mixin(A)`, it may mean any that it mentions.
    if (!class_read_header(document, class, &header, IGNORE_ERROR)) {
        add_mentioned_classes(graph, code, &classes);
    }
    Nodes only_metaclass = {.items = &header.metaclass, .count = header.metaclass != NULL};
    Nodes nodes = metaclass ? only_metaclass : header.bases;
    VEC_EACH (node, nodes) {
        const char *dotted = node_dotted(document, *node);
        if (dotted) {
            add_classes(graph, dotted, &classes);
        } else {
            add_mentioned_classes(graph, str_slice(document->outline.code, node_span(*node)),
                                  &classes);
        }
    }
    return classes;
}

// The reverse of a postorder walk that takes the bases from right to left.
bool class_linearize(Arena *arena, uint32_t class, BasesOf *bases_of, void *context,
                     StatementIds *order) {
    typedef struct {
        uint32_t class;
        StatementIds unvisited_bases;
    } Frame;
    VEC(Frame) stack = {0};
    Map seen = {.arena = arena};
    *order = (StatementIds){0};
    do {
        if (!map_has(&seen, KEY_OF(class))) {
            map_add_copy(&seen, KEY_OF(class));
            VEC_PUSH(arena, stack, (Frame){.class = class});
            if (!bases_of(context, class, &VEC_LAST(stack)->unvisited_bases)) {
                return false;
            }
        }
        assert(stack.count); // The first class is always pushed, and an empty stack ends the loop.
        StatementIds *bases = &VEC_LAST(stack)->unvisited_bases;
        if (bases->count) {
            class = bases->items[--bases->count];
        } else {
            VEC_PUSH(arena, *order, stack.items[--stack.count].class);
        }
    } while (stack.count);
    for (size_t low = 0, high = order->count - 1; low < high; low++, high--) {
        uint32_t swapped = order->items[low];
        order->items[low] = order->items[high];
        order->items[high] = swapped;
    }
    return true;
}

static bool bases_in_file(void *graph, uint32_t class, StatementIds *bases) {
    *bases = header_classes(graph, class, false);
    return true;
}

StatementIds class_mro(const CallGraph *graph, StatementId class) {
    StatementIds order;
    class_linearize(&graph->names->document->arena, class, bases_in_file, (void *)graph, &order);
    return order;
}

static StatementId last_link(const StatementId *links, StatementId class) {
    while (links[class]) {
        class = links[class];
    }
    return class;
}

StatementId class_hierarchy(CallGraph *graph, StatementId class) {
    Document *document = graph->names->document;
    if (!graph->links) {
        graph->links = NEW_ARRAY(&document->arena, StatementId, document->outline.statements.count);
        VEC_EACH (id, document->outline.definitions) {
            StatementIds bases = statement_is_class(document, *id)
                                     ? header_classes(graph, *id, false)
                                     : (StatementIds){0};
            VEC_EACH (base, bases) {
                StatementId ours = last_link(graph->links, *id),
                            theirs = last_link(graph->links, *base);
                if (ours != theirs) {
                    graph->links[ours] = theirs;
                }
            }
        }
    }
    return last_link(graph->links, class);
}

StatementId class_find_method(const CallGraph *graph, StatementId class, Str name) {
    StatementIds mro = class_mro(graph, class);
    VEC_EACH (owner, mro) {
        StatementId member = class_own_member(graph->names->document, *owner, name);
        if (member) {
            return member;
        }
    }
    return MODULE;
}

StatementIds callgraph_special_methods(const CallGraph *graph, StatementId class) {
    Document *document = graph->names->document;
    StatementIds methods = {0}, classes = class_mro(graph, class);
    VEC_EACH (owner, classes) {
        for (StatementId member = *owner + 1; member < statement_get(document, *owner)->after;
             member = statement_get(document, member)->after) {
            if (statement_get(document, member)->kind == STATEMENT_DEF &&
                definition_is_special(document, member)) {
                VEC_PUSH(&document->arena, methods, member);
            }
        }
        StatementIds metaclasses = header_classes(graph, *owner, true);
        VEC_EACH (metaclass, metaclasses) {
            StatementId call = class_find_method(graph, *metaclass, str("__call__"));
            if (call) {
                VEC_PUSH(&document->arena, methods, call);
            }
        }
    }
    return methods;
}

/** Whether the node is the name or the path of one of the classes. */
static bool names_one_of(Document *document, const Node *node, StatementIds classes) {
    Str text = node_text(document, node);
    VEC_EACH (class, classes) {
        if (str_equal(text, definition_name(document, *class)) ||
            str_is(text, definition_path(document, *class))) {
            return true;
        }
    }
    return false;
}

/** Appends the class, and then all that derive from it. A base stands above its subclasses. */
static void add_descendants(const CallGraph *graph, StatementId class, StatementIds *found) {
    Document *document = graph->names->document;
    VEC_PUSH(&document->arena, *found, class);
    VEC_EACH (id, document->outline.definitions) {
        if (*id <= class || !statement_is_class(document, *id) ||
            statement_is_in_helper(document, *id)) {
            continue;
        }
        StatementIds bases = header_classes(graph, *id, false);
        VEC_EACH (base, bases) {
            if (*base >= class && statement_ids_contain(*found, *base)) {
                VEC_PUSH(&document->arena, *found, *id);
                break;
            }
        }
    }
}

/** Whether the class has `super().name` or `Base.name`, for a `Base` among `family`. */
static bool calls_inherited(Document *document, StatementId class, Str name, StatementIds family,
                            bool *calls, Error *error) {
    StatementIds mentions = document_mentions(document, statement_extent(document, class), name);
    VEC_EACH (id, mentions) {
        const Facts *facts = facts_of(document, *id, error);
        if (!facts) {
            return false;
        }
        VEC_EACH (read, facts->reads) {
            const Node *object = node_receiver(*read);
            if (object && str_equal(node_last_name(document, *read), name)) {
                *calls |= object->kind == NODE_CALL ? str_is(call_name(document, object), "super")
                                                    : names_one_of(document, object, family);
            }
        }
    }
    return true;
}

static bool only_raises(const Document *document, StatementId def) {
    StatementId last = statement_get(document, def)->after - 1;
    Str before = statement_code(document, last - 1), code = statement_code(document, last);
    bool follows_docstring = last == def + 2 && (str_ends(before, "\"") || str_ends(before, "'")) &&
                             !str_contains(before, "=");
    return (last == def + 1 || follows_docstring) && str_is(word_take(&code), "raise") &&
           str_is(word_take(&code), "NotImplementedError");
}

typedef struct {
    bool anywhere, at_top_level;
} Instantiations;

/** Adds where objects of the class may be made: at any use but as a base or in an annotation. */
static bool find_instantiations(CallGraph *graph, StatementId class, Instantiations *found,
                                Error *error) {
    Document *document = graph->names->document;
    NodeRefs references = {0};
    if (!callgraph_references(graph, class, &references, error)) {
        return false;
    }
    VEC_EACH (reference, references) {
        const Node *node = reference->node;
        if (!statement_is_class(document, reference->statement) &&
            node->parent->kind != NODE_TYPE &&
            !str_contains(statement_code(document, reference->statement), HELPER_PREFIX)) {
            found->anywhere = true;
            found->at_top_level |= node->role == ROLE_FUNCTION &&
                                   statement_scope(document, reference->statement) == MODULE;
        }
    }
    return true;
}

bool class_find_overrides(CallGraph *graph, StatementId def, bool has_main_guard,
                          Overrides *overrides, Error *error) {
    Document *document = graph->names->document;
    StatementId class = statement_scope(document, def);
    Str name = definition_name(document, def);
    StatementIds family = {0};
    *overrides = (Overrides){.only_raises = only_raises(document, def)};
    // Python mangles `__name` with the class's name, so no subclass overrides it.
    if (str_starts(name, "__") && !str_ends(name, "__")) {
        return true;
    }
    add_descendants(graph, class, &family);
    Instantiations with = {0}, without = {0}; // Of classes that run the method, and of the rest.
    for (size_t i = 0; family.count > 1 && i < family.count; i++) {
        StatementId member = family.items[i];
        StatementId method = class_find_method(graph, member, name);
        bool runs_it = method == def || !method;
        if (!runs_it && !calls_inherited(document, statement_scope(document, method), name, family,
                                         &runs_it, error)) {
            return false;
        }
        if (!runs_it && statement_scope(document, method) == member) {
            VEC_PUSH(&document->arena, overrides->defs, method);
        }
        overrides->is_inherited |= runs_it && member != class;
        if (!find_instantiations(graph, member, runs_it ? &with : &without, error)) {
            return false;
        }
    }
    overrides->is_never_instantiated =
        !with.anywhere && (without.at_top_level || (without.anywhere && has_main_guard));
    return true;
}

/** Whether a class may give its objects attributes that are not written out in the file. */
static bool may_hide_attributes(Document *document, StatementId class, StatementIds mro, bool *may,
                                Error *error) {
    Str body = str_slice(document->outline.code, statement_extent(document, class));
    for (Str rest = str("__getattr__ __getattribute__ __dict__ setattr vars"); rest.len;) {
        *may |= word_find(body, 0, str_cut(&rest, ' ')) != NOT_FOUND;
    }
    ClassHeader header;
    if (!class_read_header(document, class, &header, error)) {
        return false;
    }
    VEC_EACH (base, header.bases) {
        *may |= !names_one_of(document, *base, mro) &&
                !str_among(node_last_name(document, *base), BARE_BASES);
    }
    return true;
}

/** Whether a statement that mentions `name` may give it to the objects of these classes. */
static bool may_set(Document *document, StatementId id, Str name, StatementIds family, bool *may,
                    Error *error) {
    const Facts *facts = facts_of(document, id, error);
    if (!facts) {
        return false;
    }
    // As a string it may go to setattr or register_buffer.
    *may |= word_find(statement_code(document, id), 0, name) == NOT_FOUND;
    bool is_in_family =
        statement_ids_contain(family, statement_enclosing(document, id, STATEMENT_CLASS));
    VEC_EACH (binding, facts->binds) {
        if (!str_equal(node_last_name(document, binding->target), name)) {
            continue;
        }
        const Node *object = node_receiver(binding->target);
        if (object) {
            *may |= is_in_family || !str_is(node_text(document, object), "self");
        } else if (binding->kind != BINDING_PARAMETER) {
            *may |= statement_ids_contain(family, statement_scope(document, id));
        }
    }
    return true;
}

bool class_never_sets(CallGraph *graph, StatementId class, Str name, bool *never, Error *error) {
    Document *document = graph->names->document;
    StatementIds family = class_mro(graph, class);
    bool may = str_starts(name, "__") || str_is(name, "training");
    VEC_EACH (member, family) {
        if (!may_hide_attributes(document, *member, family, &may, error)) {
            return false;
        }
    }
    add_descendants(graph, class, &family);
    StatementIds mentions = document_mentions_or_quotes(document, name);
    VEC_EACH (id, mentions) {
        if (!may_set(document, *id, name, family, &may, error)) {
            return false;
        }
    }
    *never = !may;
    return true;
}
