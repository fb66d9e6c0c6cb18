#include "patch/edit/keyword_use.h"

#include "base/text.h"
#include "patch/edit/receipt.h"
#include "patch/python/arguments.h"
#include "patch/python/calls.h"
#include "patch/python/expression.h"

static KeywordState state_of(const Document *document, Passing passing) {
    if (!passing.value) {
        return passing.may_hold_it ? KEYWORD_RUN_TIME : KEYWORD_OFF;
    }
    Str value = node_text(document, node_ungroup(passing.value));
    if (str_among(value, "True 1")) {
        return KEYWORD_ON;
    }
    if (str_among(value, "False None 0")) {
        return KEYWORD_OFF;
    }
    return KEYWORD_RUN_TIME;
}

bool keyword_uses_find(Arena *arena, Str text, Strings callees, const char *keyword,
                       KeywordUses *uses, Error *error) {
    if (!calls_may_occur(text, callees)) {
        return true;
    }
    AUTO_DOCUMENT *document = document_open(text, error);
    Calls found;
    if (!document || !calls_find(document, callees, NULL, &found, error)) {
        return false;
    }
    bool has_receipt = found.calls.count && receipt_find(document) != NOT_FOUND;
    Cursor cursor = {0};
    VEC_EACH (call, found.calls) {
        const char *function =
            definition_path(document, statement_scope(document, call->statement));
        KeywordUse use = {
            .line = cursor_advance(&cursor, text, call->node->start),
            .offset = call->node->start,
            .callee = call->callee,
            .function = str_copy(arena, str(function)),
            .state = state_of(document, arguments_read(document, call->node, keyword)),
            .has_receipt = has_receipt,
        };
        VEC_PUSH(arena, *uses, use);
    }
    return true;
}
