/** Runs tree-sitter on a statement or a block of an outlined file. */
#pragma once

#include "base/dict.h"
#include "patch/python/node.h"
#include "patch/python/outline.h"

#include <tree_sitter/api.h>

/** Turns each byte beyond ASCII, in whatever encoding, into a letter. */
void mask_non_ascii(char *code, size_t len);

/** Respells the names that the grammar would not take for names. The tree stays true. */
void mask_names(char *code, size_t len);

/**
 * As mask_names, and turns a `*` that unpacks in a value into `+`. The tree then has the right
 * shape but a NODE_UNARY there. `code` is followed by a NUL, or by more code.
 */
void mask_names_and_unpacking(char *code, size_t len);

/** Whether the `*` at `at` has an operand after it, and none before it. */
bool star_unpacks(Str code, size_t at);

/** Checks a parsed statement of `text`, whose outline has this `code`. */
bool validate_statement(Str text, Str code, const Node *statement, Error *error);

/** Zeroed, it is ready to use. */
typedef struct {
    TSParser *tree_sitter;
    Arena arena;
    DICT(struct KnownTree) trees; ///< By the text of a statement, with its context.
    uint8_t kinds[512];           ///< By grammar symbol: a NodeKind plus one, once looked up.
    uint8_t roles[64];            ///< Likewise by grammar field.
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
