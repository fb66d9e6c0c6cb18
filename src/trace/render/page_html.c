// Draws a page as HTML elements.
#include "base/text.h"
#include "trace/render/page.h"

const char *html_escaped(Arena *arena, const char *text) {
    Buffer out = {.arena = arena};
    for (const char *byte = text_printable(arena, str(text), ""); *byte; byte++) {
        if (strchr("<>&\"", *byte)) {
            buffer_format(&out, "&#%d;", *byte);
        } else {
            buffer_add_char(&out, *byte);
        }
    }
    return buffer_str(&out).data;
}

static void add_cell(Buffer *out, const char *tag, ColumnKind kind, Cell cell) {
    buffer_format(out, "<%s%s", tag, column_is_number(kind) ? " class=\"number\"" : "");
    if (cell.full && !same(cell.full, cell.text)) {
        buffer_format(out, " title=\"%s\"", html_escaped(out->arena, cell.full));
    }
    buffer_format(out, ">%s</%s>", html_escaped(out->arena, cell.text), tag);
}

static void add_table(Buffer *out, Table table) {
    buffer_add(out, str("<table>\n<thead><tr>"));
    VEC_EACH (column, table.columns) {
        add_cell(out, "th", column->kind, (Cell){.text = column->title});
    }
    buffer_add(out, str("</tr></thead>\n<tbody>\n"));
    for (size_t row = 0; row < table_rows(&table); row++) {
        buffer_add(out, str("<tr>"));
        for (size_t column = 0; column < table.columns.count; column++) {
            add_cell(out, "td", table.columns.items[column].kind, table_at(&table, row, column));
        }
        buffer_add(out, str("</tr>\n"));
    }
    buffer_add(out, str("</tbody>\n</table>\n"));
}

Str page_as_html(const Page *page) {
    Buffer out = {.arena = page->arena};
    VEC_EACH (block, page->blocks) {
        if (block->kind == BLOCK_TABLE) {
            add_table(&out, table_without_empty_columns(block->table));
        } else {
            const char *tag = block->kind == BLOCK_HEADING ? "h2" : "p";
            buffer_format(&out, "<%s>%s</%s>\n", tag, html_escaped(page->arena, block->text), tag);
        }
    }
    return buffer_str(&out);
}
