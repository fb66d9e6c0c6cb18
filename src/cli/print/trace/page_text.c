// Draws a page for a terminal, with no line wider than PAGE_WIDTH.
#include "base/text.h"
#include "cli/print/trace/page.h"

#include <assert.h>

#define CUT_MARK ".."

enum {
    COLUMN_GAP = 2,
    NARROWEST_NAME = 8,
    FIRST_WIDE_CHARACTER = 0x2E80, // From here on, most take two columns: CJK, and emoji.
};

/** Drops the first character of `text`, which is UTF-8, and returns its width. */
static size_t take_character(Str *text) {
    uint32_t character = 0;
    size_t len = utf8_decode(*text, &character);
    assert(len > 0);
    *text = str_from(*text, len);
    return character >= FIRST_WIDE_CHARACTER ? 2 : 1;
}

static size_t width_of(Str text) {
    size_t width = 0;
    while (text.len) {
        width += take_character(&text);
    }
    return width;
}

/** Drops and returns the longest start of `text` that is no wider than `width`. */
static Str take_width(Str *text, size_t width) {
    Str whole = *text;
    for (Str rest = whole; rest.len; *text = rest) {
        size_t next = take_character(&rest);
        if (next > width) {
            break;
        }
        width -= next;
    }
    return (Str){whole.data, whole.len - text->len};
}

static Str printable(Arena *arena, const char *text) {
    return str(text_printable(arena, str(text), ""));
}

/** Cuts from the middle, since names that are alike often differ only at their ends. */
static Str cut_to(Arena *arena, Str text, size_t width) {
    if (width_of(text) <= width) {
        return text;
    }
    size_t room = width - strlen(CUT_MARK);
    size_t end_width = room / 3;
    Str start = take_width(&text, room - end_width);
    for (size_t left = width_of(text); left > end_width;) {
        left -= take_character(&text);
    }
    return str(format(arena, "%.*s" CUT_MARK "%.*s", STR_ARG(start), STR_ARG(text)));
}

static void add_wrapped(Buffer *out, Str text) {
    while (text.len) {
        Str rest = text;
        Str line = take_width(&rest, PAGE_WIDTH);
        const char *space = memrchr(line.data, ' ', line.len);
        if (rest.len && rest.data[0] != ' ' && space) {
            line.len = (size_t)(space - line.data);
        }
        buffer_add(out, line);
        buffer_add_char(out, '\n');
        text = str_trim(str_from(text, line.len));
    }
}

/** The text of a cell; in line 0 stand the titles. */
static Str text_at(const Table *table, size_t line, size_t column) {
    return printable(table->arena, line ? table_at(table, line - 1, column).text
                                        : table->columns.items[column].title);
}

/** The widest column of names that can still give way, or NOT_FOUND. */
static size_t widest_name(const Table *table, const size_t *widths) {
    size_t widest = NOT_FOUND;
    for (size_t column = 0; column < table->columns.count; column++) {
        size_t to_beat = widest == NOT_FOUND ? NARROWEST_NAME : widths[widest];
        if (table->columns.items[column].kind == COLUMN_NAME && widths[column] > to_beat) {
            widest = column;
        }
    }
    return widest;
}

/** Gives each column what it needs, and then narrows the widest names until the table fits. */
static const size_t *choose_widths(const Table *table) {
    size_t *widths = NEW_ARRAY(table->arena, size_t, table->columns.count);
    size_t total = 0;
    for (size_t column = 0; column < table->columns.count; column++) {
        for (size_t line = 0; line <= table_rows(table); line++) {
            size_t width = width_of(text_at(table, line, column));
            widths[column] = width > widths[column] ? width : widths[column];
        }
        total += widths[column] + (column ? COLUMN_GAP : 0);
    }
    for (; total > PAGE_WIDTH; total--) {
        size_t widest = widest_name(table, widths);
        if (widest == NOT_FOUND) {
            break;
        }
        widths[widest]--;
    }
    return widths;
}

static void add_line(Buffer *out, const Table *table, size_t line, const size_t *widths) {
    size_t blanks = 0; // They are held back, so that no line ends with any.
    for (size_t column = 0; column < table->columns.count; column++) {
        Str text = cut_to(out->arena, text_at(table, line, column), widths[column]);
        size_t spare = widths[column] - width_of(text);
        size_t before = table->columns.items[column].kind == COLUMN_NUMBER ? spare : 0;
        blanks += before;
        if (text.len) {
            buffer_format(out, "%*s%.*s", (int)blanks, "", STR_ARG(text));
            blanks = 0;
        }
        blanks += spare - before + COLUMN_GAP;
    }
    buffer_add_char(out, '\n');
}

static void add_table(Buffer *out, Table table) {
    const size_t *widths = choose_widths(&table);
    for (size_t line = 0; line <= table_rows(&table); line++) {
        add_line(out, &table, line, widths);
    }
}

Str page_as_text(const Page *page) {
    Buffer out = {.arena = page->arena};
    for (size_t i = 0; i < page->blocks.count; i++) {
        const Block *block = &page->blocks.items[i];
        bool continues_text = i && block->kind == BLOCK_PARAGRAPH && block[-1].kind != BLOCK_TABLE;
        if (i && !continues_text) {
            buffer_add_char(&out, '\n');
        }
        if (block->kind == BLOCK_TABLE) {
            add_table(&out, table_without_empty_columns(block->table));
        } else {
            add_wrapped(&out, printable(page->arena, block->text));
        }
    }
    return buffer_str(&out);
}
