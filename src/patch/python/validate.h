/** Syntax errors that CPython reports and tree-sitter's grammar lets through. */
#pragma once

#include "base/error.h"
#include "patch/python/node.h"

/** Checks a parsed statement of `text`, whose outline has this `code`. */
bool validate_statement(Str text, Str code, const Node *statement, Error *error);
