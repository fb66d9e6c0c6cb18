// The places, from best to worst: the end of the last import above the first definition, since the
// code before that import may prepare for it; the line of another simple statement; a blank line;
// a new line. None is ahead of a docstring, a `__future__` import, a shebang or a coding line.
#include "patch/ops/import_place.h"

#include "base/text.h"
#include "patch/python/layout.h"

bool import_place_is_docstring(Document *document, StatementId id) {
    if (id != 1 || statement_get(document, id)->kind != STATEMENT_SIMPLE) {
        return false;
    }
    // A statement that is not valid is no docstring.
    const Node *root = document_parse(document, id, IGNORE_ERROR);
    if (!root || root->kind != NODE_EXPRESSION_STATEMENT) {
        return false;
    }
    NodeKind kind = node_ungroup(root->child)->kind;
    return kind == NODE_STRING || kind == NODE_CONCATENATED_STRING;
}

/** The last top-level import before `limit` and before any definition; else MODULE. */
static StatementId last_leading_import(const Document *document, StatementId limit) {
    StatementId last = MODULE;
    for (StatementId id = 1; id < limit && !statement_is_definition(document, id);
         id = statement_get(document, id)->after) {
        if (statement_get(document, id)->kind == STATEMENT_IMPORT) {
            last = id;
        }
    }
    return last;
}

/** The first simple top-level statement up to `limit`; else MODULE. */
static StatementId first_simple(const Document *document, StatementId limit) {
    for (StatementId id = 1; id <= limit && id < document->outline.statements.count;
         id = statement_get(document, id)->after) {
        if (statement_is_simple(document, id)) {
            return id;
        }
    }
    return MODULE;
}

/** Finds a blank line above a top-level statement, where another statement could stand. */
static bool find_blank_above(const Document *document, StatementId id, Span *blank) {
    if (statement_previous_clause(document, id) ||
        statement_get(document, id - 1)->kind == STATEMENT_DECORATOR) {
        return false;
    }
    Str text = document->text, code = document->outline.code;
    size_t top = str_starts(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    size_t at =
        id == 1 ? top : line_next(text, line_end(code, statement_get(document, id - 1)->end));
    for (; at < statement_get(document, id)->start; at = line_next(text, at)) {
        *blank = (Span){at, line_end(text, at)};
        // A coding comment on the second line counts only if the first has no code.
        bool ends_coding = at == top && str_starts(str_trim(str_from(text, top)), "#");
        if (!str_trim(str_slice(text, *blank)).len && !ends_coding) {
            return true;
        }
    }
    return false;
}

static size_t add_on_own_line(OpRun *run, const char *import, StatementId limit) {
    Document *document = run->document;
    size_t count = document->outline.statements.count;
    for (StatementId id = 1; id <= limit && id < count; id = statement_get(document, id)->after) {
        Span blank;
        if (find_blank_above(document, id, &blank)) {
            edit_list_replace(run->arena, &run->edits, blank, str(import));
            return blank.start;
        }
    }
    const char *ending = text_line_ending(document->text);
    size_t offset = count > 1 ? statement_get(document, 1)->start : document->text.len;
    if (count > 1) {
        op_note(run, "no line could take the import, so the lines after it have moved");
    } else if (text_ends_open(document->text)) {
        op_insert(run, offset, ending);
    }
    op_insert(run, offset, format(run->arena, "%s%s", import, ending));
    return offset;
}

size_t import_place_add(OpRun *run, const char *import, StatementId limit) {
    Document *document = run->document;
    StatementId above = last_leading_import(document, limit);
    StatementId host = above ? above : first_simple(document, limit);
    if (!host) {
        return add_on_own_line(run, import, limit);
    }
    const Statement *statement = statement_get(document, host);
    if (above || import_place_is_docstring(document, host)) {
        op_insert(run, statement->end, format(run->arena, "; %s", import));
        return statement->end;
    }
    op_insert(run, statement->start, format(run->arena, "%s; ", import));
    return statement->start;
}
