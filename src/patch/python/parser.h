/** Runs tree-sitter on a statement or a block of an outlined file. */
#pragma once

#include "base/map.h"
#include "patch/python/node.h"
#include "patch/python/outline.h"

#include <tree_sitter/api.h>

/** Zeroed, it is ready to use. */
typedef struct {
    TSParser *tree_sitter;
    Arena arena;
    Map programs;                ///< Each that a statement was made into.
    VEC(struct KnownTree) trees; ///< By the number of the program.
    uint8_t kinds[512];          ///< By grammar symbol: a NodeKind plus one, once looked up.
    uint8_t roles[64];           ///< Likewise by grammar field.
} Parser;

/** The grammar. */
const TSLanguage *tree_sitter_python(void);

/** Frees what the parser holds. */
void parser_free(Parser *parser);

/**
 * Parses one statement of `text`, without its body. NULL on a syntax error. The tree is in `arena`
 * or in the parser.
 */
const Node *parser_parse_statement(Parser *parser, Arena *arena, Str text, const Outline *outline,
                                   StatementId id, Error *error);

/** Parses whole lines of masked code. The tree may hold errors. */
TSTree *parser_parse_code(Parser *parser, Str code);

/** Deletes a tree, for CLEANUP. */
void tree_delete(TSTree **tree);
