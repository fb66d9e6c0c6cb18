/**
 * Headings, paragraphs and tables, to be drawn as text, Markdown or HTML. Their texts may hold any
 * bytes: each way of drawing escapes what it must.
 */
#pragma once

#include "base/str.h"

/** Numbers are aligned to the right. The kinds differ in how they give way where text is too wide.
 */
typedef enum {
    COLUMN_NUMBER,       ///< Never cut.
    COLUMN_EXTRA_NUMBER, ///< Left out, before any name is cut.
    COLUMN_NAME, ///< Loses its middle, since names that are alike often differ at their ends.
    COLUMN_KEY,  ///< The same, but later than the others.
    COLUMN_CODE, ///< Loses its end, so that the file and the line stay.
} ColumnKind;

static inline bool column_is_number(ColumnKind kind) {
    return kind == COLUMN_NUMBER || kind == COLUMN_EXTRA_NUMBER;
}

typedef struct {
    const char *title;
    ColumnKind kind;
} Column;

typedef struct {
    const char *text;
    const char *full; ///< What `text` is short for, which HTML shows under the pointer; or NULL.
} Cell;

typedef struct {
    Arena *arena;
    VEC(Column) columns;
    VEC(Cell) cells; ///< Row after row.
} Table;

typedef enum { BLOCK_HEADING, BLOCK_PARAGRAPH, BLOCK_TABLE } BlockKind;

typedef struct {
    BlockKind kind;
    const char *text; ///< NULL for a table.
    Table *table;
} Block;

/** Set `arena` and leave the rest zero. */
typedef struct {
    Arena *arena;
    VEC(Block) blocks;
} Page;

/** No line of text is wider. */
enum { PAGE_WIDTH = 100 };

/** Adds a heading. */
PRINTF(2) void page_heading(Page *page, const char *pattern, ...);

/** Adds a paragraph. As text it is wrapped, and no blank line parts it from the next paragraph. */
PRINTF(2) void page_paragraph(Page *page, const char *pattern, ...);

/** Adds a table. Give it all its columns, and then its cells, row after row. */
Table *page_table(Page *page);

/** Adds a column. One whose cells all stay empty is not drawn. */
void table_column(Table *table, ColumnKind kind, const char *title);

/** Adds a cell, which is empty for NULL. */
void table_cell(Table *table, const char *text);

/** Adds a cell whose text is short for `full`. */
void table_short_cell(Table *table, const char *text, const char *full);

/** Fills the rest of a row that was begun with empty cells. */
void table_end_row(Table *table);

/** The number of rows, the titles apart. */
size_t table_rows(const Table *table);

/** The cell at this place. */
Cell table_at(const Table *table, size_t row, size_t column);

/** A copy without the columns that have only empty cells. */
Table table_without_empty_columns(const Table *table);

/** A copy without the columns of the kind COLUMN_EXTRA_NUMBER. */
Table table_without_extra_columns(const Table *table);

/** The page for a terminal. */
Str page_as_text(const Page *page);

/** The page in GitHub's Markdown. */
Str page_as_markdown(const Page *page);

/** The page as HTML elements, without a document around them. */
Str page_as_html(const Page *page);

/** `text` as it must be written in an HTML element, or in an attribute in double quotes. */
const char *html_escaped(Arena *arena, const char *text);
