// Draws a page in GitHub's Markdown.
#include "base/text.h"
#include "trace/render/page.h"

#include <ctype.h>

/** Whether the byte at `at` could be markup, or make a link of an address. */
static bool needs_escape(Str text, size_t at) {
    const char *here = text.data + at;
    switch (*here) {
    case '_': // Inside a word it is no emphasis, and names are full of them.
        return at == 0 || !isalnum((uint8_t)here[-1]) || !isalnum((uint8_t)here[1]);
    case ':':
        return here[1] == '/';
    case '.':
        return str_ends((Str){text.data, at}, "www");
    default:
        return strchr("\\`*[]<>|&~#$@", *here) != NULL;
    }
}

static void add_escaped(Buffer *out, const char *raw) {
    Str text = str(text_printable(out->arena, str(raw), ""));
    for (size_t at = 0; at < text.len; at++) {
        if (needs_escape(text, at)) {
            buffer_add_char(out, '\\');
        }
        buffer_add_char(out, text.data[at]);
    }
}

static void add_cell(Buffer *out, const char *text) {
    buffer_add(out, str("| "));
    add_escaped(out, text);
    buffer_add_char(out, ' ');
}

static void add_table(Buffer *out, Table table) {
    VEC_EACH (column, table.columns) {
        add_cell(out, column->title);
    }
    buffer_add(out, str("|\n"));
    VEC_EACH (column, table.columns) {
        buffer_add(out, str(column_is_number(column->kind) ? "| ---: " : "| --- "));
    }
    buffer_add(out, str("|\n"));
    for (size_t row = 0; row < table_rows(&table); row++) {
        for (size_t column = 0; column < table.columns.count; column++) {
            add_cell(out, table_at(&table, row, column).text);
        }
        buffer_add(out, str("|\n"));
    }
}

Str page_as_markdown(const Page *page) {
    Buffer out = {.arena = page->arena};
    VEC_EACH (block, page->blocks) {
        if (out.len) {
            buffer_add_char(&out, '\n');
        }
        if (block->kind == BLOCK_TABLE) {
            add_table(&out, table_without_empty_columns(block->table));
        } else {
            buffer_add(&out, str(block->kind == BLOCK_HEADING ? "## " : ""));
            add_escaped(&out, block->text);
            buffer_add_char(&out, '\n');
        }
    }
    return buffer_str(&out);
}
