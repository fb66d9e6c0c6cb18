/**
 * Headings, paragraphs and tables, to be drawn as text or Markdown. Their texts may hold any
 * bytes: each way of drawing escapes what it must.
 */
#pragma once

#include "base/str.h"

/** Numbers are aligned to the right. The kinds differ in how they give way in a narrow page. */
typedef enum {
    COLUMN_NUMBER,       ///< Never cut.
    COLUMN_EXTRA_NUMBER, ///< Left out, before any name is cut.
    COLUMN_EXTRA_TEXT,   ///< Likewise.
    COLUMN_TEXT,         ///< The words that do not fit go below the row.
    COLUMN_NAME,   ///< Loses its middle, since names that are alike often differ at their ends.
    COLUMN_KEY,    ///< The same, but sooner.
    COLUMN_PLACE,  ///< Goes below its row, before the names get too short to read.
    COLUMN_SOURCE, ///< Goes below its row, before any other gives way.
    COLUMN_DETAIL, ///< Is always below its row.
} ColumnKind;

/** Stands between a name and the number that tells it from another. */
#define NAMESAKE_MARK " #"

static inline bool column_is_number(ColumnKind kind) {
    return kind == COLUMN_NUMBER || kind == COLUMN_EXTRA_NUMBER;
}

typedef struct {
    const char *title;
    ColumnKind kind;
} Column;

typedef struct {
    Arena *arena;
    VEC(Column) columns;
    Strings cells; ///< Row after row.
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
    size_t width; ///< No line of text is wider; 0 for 100.
    VEC(Block) blocks;
} Page;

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

/** Adds a cell with a time. */
void table_time(Table *table, int64_t ns);

/** Adds a cell with a whole number. */
void table_number(Table *table, int64_t number);

/** Fills the rest of a row that was begun with empty cells. */
void table_end_row(Table *table);

/** The number of rows, the titles apart. */
size_t table_rows(const Table *table);

/** The page for a terminal. */
Str page_as_text(const Page *page);

/** The page in GitHub's Markdown. */
Str page_as_markdown(const Page *page);
