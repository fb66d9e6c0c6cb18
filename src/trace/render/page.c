#include "trace/render/page.h"

#include <assert.h>

static void add_text(Page *page, BlockKind kind, const char *pattern, va_list arguments) {
    Buffer text = {.arena = page->arena};
    buffer_vformat(&text, pattern, arguments);
    VEC_PUSH(page->arena, page->blocks, (Block){.kind = kind, .text = buffer_str(&text).data});
}

void page_heading(Page *page, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    add_text(page, BLOCK_HEADING, pattern, arguments);
    va_end(arguments);
}

void page_paragraph(Page *page, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    add_text(page, BLOCK_PARAGRAPH, pattern, arguments);
    va_end(arguments);
}

Table *page_table(Page *page) {
    Table *table = NEW(page->arena, Table);
    table->arena = page->arena;
    VEC_PUSH(page->arena, page->blocks, (Block){.kind = BLOCK_TABLE, .table = table});
    return table;
}

void table_column(Table *table, ColumnKind kind, const char *title) {
    assert(table->cells.count == 0);
    VEC_PUSH(table->arena, table->columns, (Column){.title = title, .kind = kind});
}

void table_cell(Table *table, const char *text) {
    table_short_cell(table, text, NULL);
}

void table_short_cell(Table *table, const char *text, const char *full) {
    VEC_PUSH(table->arena, table->cells, (Cell){.text = text ? text : "", .full = full});
}

void table_end_row(Table *table) {
    while (table->cells.count % table->columns.count) {
        table_cell(table, NULL);
    }
}

size_t table_rows(const Table *table) {
    if (!table->columns.count) {
        return 0;
    }
    assert(table->cells.count % table->columns.count == 0);
    return table->cells.count / table->columns.count;
}

Cell table_at(const Table *table, size_t row, size_t column) {
    assert(row < table_rows(table) && column < table->columns.count);
    return table->cells.items[row * table->columns.count + column];
}

static bool is_empty_column(const Table *table, size_t column) {
    for (size_t row = 0; row < table_rows(table); row++) {
        if (table_at(table, row, column).text[0]) {
            return false;
        }
    }
    return table_rows(table) > 0;
}

static bool is_extra_column(const Table *table, size_t column) {
    return table->columns.items[column].kind == COLUMN_EXTRA_NUMBER;
}

static Table without_columns(const Table *table, bool (*is_dropped)(const Table *, size_t)) {
    Table copy = {.arena = table->arena};
    Offsets kept = {0};
    for (size_t column = 0; column < table->columns.count; column++) {
        if (!is_dropped(table, column)) {
            VEC_PUSH(copy.arena, kept, column);
            VEC_PUSH(copy.arena, copy.columns, table->columns.items[column]);
        }
    }
    for (size_t row = 0; row < table_rows(table); row++) {
        VEC_EACH (column, kept) {
            VEC_PUSH(copy.arena, copy.cells, table_at(table, row, *column));
        }
    }
    return copy;
}

Table table_without_empty_columns(const Table *table) {
    return without_columns(table, is_empty_column);
}

Table table_without_extra_columns(const Table *table) {
    return without_columns(table, is_extra_column);
}
