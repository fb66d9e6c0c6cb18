#include "ops/hazards.h"

#include "python/expression.h"
#include "python/flow.h"
#include "python/words.h"

static Map last_names(Arena *arena, Strings names) {
    Map map = {.arena = arena};
    VEC_EACH (name, names) {
        map_add(&map, dotted_last(str(*name)));
    }
    return map;
}

/** The entry of `functions` that the node calls: one that its dotted callee ends with. */
static const char *called_name(Document *document, const Node *node, Strings functions) {
    if (node->kind != NODE_CALL) {
        return NULL;
    }
    const Node *callee = node_ungroup(node->child);
    const char *dotted = node_dotted(document, callee);
    Str name = dotted ? str(dotted)
               : callee->kind == NODE_ATTRIBUTE
                   ? node_text(document, node_part(callee, ROLE_ATTRIBUTE))
                   : str("");
    VEC_EACH (function, functions) {
        size_t len = strlen(*function);
        if (str_ends(name, *function) &&
            (name.len == len || name.data[name.len - len - 1] == '.')) {
            return *function;
        }
    }
    return NULL;
}

static StatementIds mentions_in(Document *document, StatementId region, const Map *words) {
    StatementIds ids = {0};
    for (StatementId id = region + 1; id < statement_get(document, region)->after; id++) {
        if (words_mentioned(words, statement_code(document, id))) {
            VEC_PUSH(&document->arena, ids, id);
        }
    }
    return ids;
}

bool hazard_check_collectives(OpRun *run, const Site *site, Strings collectives) {
    Document *document = run->document;
    AUTO_ARENA scratch = {0};
    Map functions = last_names(&scratch, collectives);
    StatementIds mentions = mentions_in(document, site->function, &functions);
    if (!mentions.count) {
        return true;
    }
    Map flags = {.arena = run->arena};
    if (site->flag.len) {
        map_add(&flags, site->flag);
    }
    const bool *controlled = flow_controlled_by(document, site->function, &flags,
                                                site->is_if ? site->statement : MODULE);
    VEC_EACH (id, mentions) {
        bool guarded = controlled[*id - site->function];
        if (!guarded && !words_mentioned(&flags, statement_code(document, *id))) {
            continue;
        }
        const Node *root = document_parse(document, *id, &run->detail);
        NODE_EACH_WITHIN (node, root) {
            const char *name = called_name(document, node, collectives);
            if (name && (guarded || flow_is_conditional_on(document, node, &flags))) {
                return REFUSE(run, node->start,
                              "move the collective out of the guarded code, or leave the guard out",
                              "only some ranks would reach the collective `%s`, and the job would "
                              "hang",
                              name);
            }
        }
        if (!root) {
            return false;
        }
    }
    return true;
}

bool hazard_check_unbuilt(OpRun *run, const Site *site) {
    Document *document = run->document;
    const char *dotted = site->built ? node_dotted(document, site->built) : NULL;
    if (!dotted) {
        return true;
    }
    Str built = dotted_last(str(dotted));
    Map names = {.arena = run->arena};
    const bool *controlled = flow_controlled_by(document, site->function, &names, site->statement);
    StatementIds uses =
        document_mentions(document, statement_extent(document, site->function), built);
    VEC_EACH (id, uses) {
        // Where the first mention is not `built.something`, it is a test or an assignment.
        Str code = statement_code(document, *id);
        size_t first = word_find(code, 0, built);
        if (!controlled[*id - site->function] && code_byte_after(code, first + built.len) == '.') {
            return REFUSE(run, statement_get(document, *id)->start + first,
                          "test it for None there, or leave the guard out",
                          "%s would be used here even where the new condition kept it from being "
                          "built",
                          dotted);
        }
    }
    return true;
}

Paths hazard_read_paths(Document *document, StatementId region, Strings writers, Map *rank_names) {
    Map functions = last_names(&document->arena, writers);
    StatementIds mentions = mentions_in(document, region, &functions);
    if (!mentions.count) {
        return PATHS_NONE;
    }
    flow_spread(document, region, SPREAD_VALUES, rank_names);
    Paths paths = PATHS_NONE;
    VEC_EACH (id, mentions) {
        const Node *root = document_parse(document, *id, IGNORE_ERROR);
        NODE_EACH_WITHIN (node, root) {
            if (called_name(document, node, writers)) {
                if (!flow_value_uses(document, node_part(node, ROLE_ARGUMENTS), rank_names)) {
                    return PATHS_SHARED;
                }
                paths = PATHS_SEPARATE;
            }
        }
        if (!root) {
            return PATHS_SHARED;
        }
    }
    return paths;
}
