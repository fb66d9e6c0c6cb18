#include "patch/guard/program.h"

#include <assert.h>

Program program_open(Names *names, Error *error) {
    Arena *arena = &names->document->arena;
    return (Program){
        .document = names->document,
        .arena = arena,
        .names = names,
        .graph = callgraph_open(names),
        .error = error,
        .stored = {.arena = arena},
        .referenced = {.arena = arena},
        .place_names = {.arena = arena},
        .place_keys = {.arena = arena},
    };
}

Error *program_error(Program *program) {
    static _Thread_local Error later_error;
    return program->failed ? &later_error : program->error;
}

const Facts *program_facts(Program *program, StatementId id) {
    static const Node EMPTY_TREE = {0};
    static const Facts NO_FACTS = {.root = &EMPTY_TREE};
    const Facts *facts = NULL;
    if (!program->failed) {
        facts = facts_of(program->document, id, program->error);
    }
    program->failed = !facts;
    return facts ? facts : &NO_FACTS;
}

Spots program_references(Program *program, StatementId definition) {
    size_t number = map_add_copy(&program->referenced, KEY_OF(definition));
    if (number < program->references.count) {
        return program->references.items[number];
    }
    Spots found = {0};
    Document *document = program->document;
    if (definition_is_special(document, definition)) {
        StatementId class = statement_scope(document, definition);
        program->failed |=
            !callgraph_references(&program->graph, class, &found, program_error(program));
    }
    program->failed |=
        !callgraph_references(&program->graph, definition, &found, program_error(program));
    assert(number == program->references.count);
    VEC_PUSH(program->arena, program->references, found);
    return found;
}

StatementId program_function(const Program *program, StatementId id) {
    return statement_enclosing(program->document, id, STATEMENT_DEF);
}

static bool decorator_is(Program *program, StatementId decorator, const char *names) {
    const Node *expression = program_facts(program, decorator)->root->child;
    return expression && str_among(node_last_name(program->document, expression), names);
}

bool program_is_decorated_with(Program *program, StatementId def, const char *names) {
    for (StatementId id = definition_first_decorator(program->document, def); id < def; id++) {
        if (decorator_is(program, id, names)) {
            return true;
        }
    }
    return false;
}

bool program_is_property(Program *program, StatementId def) {
    return program_is_decorated_with(program, def, "property cached_property");
}

bool program_is_plain_function(Program *program, StatementId def) {
    for (StatementId id = definition_first_decorator(program->document, def); id < def; id++) {
        if (!decorator_is(program, id, "staticmethod classmethod property cached_property")) {
            return false;
        }
    }
    return true;
}

bool node_is_self(const Document *document, const Node *node) {
    node = node_ungroup(node);
    return node->kind == NODE_IDENTIFIER && str_among(node_text(document, node), "self cls");
}
