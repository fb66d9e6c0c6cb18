#include "patch/python/layout.h"

#include "base/text.h"

bool statement_is_simple(const Document *document, StatementId id) {
    StatementKind kind = statement_get(document, id)->kind;
    return kind == STATEMENT_SIMPLE || kind == STATEMENT_IMPORT;
}

bool statement_shares_line(const Document *document, StatementId id) {
    if (id <= 1 || id >= document->outline.statements.count) {
        return false;
    }
    Span gap = {statement_get(document, id - 1)->end, statement_get(document, id)->start};
    Str between = str_slice(document->outline.code, gap);
    return line_end(between, 0) == between.len;
}

StatementId statement_first_on_line(const Document *document, StatementId id) {
    while (statement_shares_line(document, id)) {
        id--;
    }
    return id;
}

bool layout_fit(Document *document, size_t offset, Str *text, Str *code, Error *error) {
    Arena *arena = &document->arena;
    *text = text_reflow(arena, *text, text_line_ending(document->text));
    if (!outline_fragment(arena, *text, code, error)) {
        return false;
    }
    EditList indents = {0};
    for (size_t at = 1; at < text->len; at++) {
        if (is_line_break(code->data[at - 1]) && !is_line_break(text->data[at])) {
            edit_list_replace(arena, &indents, (Span){at, at}, line_indent(document->text, offset));
        }
    }
    *text = edit_list_apply(arena, indents, *text);
    *code = edit_list_apply(arena, indents, *code);
    return true;
}
