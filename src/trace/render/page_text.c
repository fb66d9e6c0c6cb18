// Draws a page for a terminal, with no line wider than PAGE_WIDTH.
#include "base/text.h"
#include "trace/render/page.h"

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

/** The end that stays when `text` is cut: its last word, or else half of the room. */
static Str end_to_keep(Str text, size_t room) {
    size_t word = text.len;
    while (word && text.data[word - 1] != '_' && !str_ends((Str){text.data, word}, CUT_MARK)) {
        word--;
    }
    if (width_of(str_from(text, word)) <= room * 2 / 3) {
        return str_from(text, word);
    }
    for (size_t left = width_of(text); left > room / 2;) {
        left -= take_character(&text);
    }
    return text;
}

static Str cut_to(Arena *arena, Str text, size_t width, ColumnKind kind) {
    if (width_of(text) <= width) {
        return text;
    }
    size_t room = width - strlen(CUT_MARK);
    Str end = kind == COLUMN_CODE ? str("") : end_to_keep(text, room);
    Str start = take_width(&text, room - width_of(end));
    return str(format(arena, "%.*s" CUT_MARK "%.*s", STR_ARG(start), STR_ARG(end)));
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

/** The column that is to give way next, which is the widest of the names; or NOT_FOUND. */
static size_t next_to_narrow(const Table *table, const size_t *widths) {
    // A column of each kind counts as this much wider than it is.
    static const size_t HANDICAPS[] = {[COLUMN_NAME] = 14, [COLUMN_CODE] = 8, [COLUMN_KEY] = 0};
    size_t chosen = NOT_FOUND;
    size_t to_beat = 0;
    for (size_t column = 0; column < table->columns.count; column++) {
        ColumnKind kind = table->columns.items[column].kind;
        size_t pressure = widths[column] + HANDICAPS[kind];
        if (!column_is_number(kind) && widths[column] > NARROWEST_NAME && pressure > to_beat) {
            chosen = column;
            to_beat = pressure;
        }
    }
    return chosen;
}

/** What each column needs for its widest cell. */
static size_t *needed_widths(const Table *table) {
    size_t *widths = NEW_ARRAY(table->arena, size_t, table->columns.count);
    for (size_t column = 0; column < table->columns.count; column++) {
        for (size_t line = 0; line <= table_rows(table); line++) {
            size_t width = width_of(text_at(table, line, column));
            widths[column] = width > widths[column] ? width : widths[column];
        }
    }
    return widths;
}

static bool fits(const Table *table, const size_t *widths) {
    size_t total = 0;
    for (size_t column = 0; column < table->columns.count; column++) {
        total += widths[column] + (column ? COLUMN_GAP : 0);
    }
    return total <= PAGE_WIDTH;
}

static void add_line(Buffer *out, const Table *table, size_t line, const size_t *widths) {
    size_t blanks = 0; // They are held back, so that no line ends with any.
    for (size_t column = 0; column < table->columns.count; column++) {
        ColumnKind kind = table->columns.items[column].kind;
        Str text = cut_to(out->arena, text_at(table, line, column), widths[column], kind);
        size_t spare = widths[column] - width_of(text);
        size_t before = column_is_number(kind) ? spare : 0;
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
    size_t *widths = needed_widths(&table);
    if (!fits(&table, widths)) {
        table = table_without_extra_columns(&table);
        widths = needed_widths(&table);
    }
    while (!fits(&table, widths)) {
        size_t column = next_to_narrow(&table, widths);
        if (column == NOT_FOUND) {
            break;
        }
        widths[column]--;
    }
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
