#include "trace/render/page.h"

#include "base/dict.h"
#include "base/text.h"
#include "trace/analyse/units.h"

#include <assert.h>
#include <ctype.h>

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
    VEC_PUSH(table->arena, table->cells, text ? text : "");
}

void table_time(Table *table, int64_t ns) {
    table_cell(table, time_text(table->arena, ns));
}

void table_number(Table *table, int64_t number) {
    table_cell(table, number_text(table->arena, number));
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

static const char *table_at(const Table *table, size_t row, size_t column) {
    assert(row < table_rows(table) && column < table->columns.count);
    return table->cells.items[row * table->columns.count + column];
}

/** A set of ColumnKinds, with a bit for each. */
typedef unsigned Kinds;

static bool is_among(const Table *table, size_t column, Kinds kinds) {
    return kinds >> table->columns.items[column].kind & 1;
}

static bool is_empty_column(const Table *table, size_t column) {
    for (size_t row = 0; row < table_rows(table); row++) {
        if (table_at(table, row, column)[0]) {
            return false;
        }
    }
    return table_rows(table) > 0;
}

/** Empty columns are dropped too. */
static Table without_columns(const Table *table, Kinds dropped) {
    Table copy = {.arena = table->arena};
    Offsets kept = {0};
    for (size_t column = 0; column < table->columns.count; column++) {
        if (!is_among(table, column, dropped) && !is_empty_column(table, column)) {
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

// Draws a page for a terminal.

#define CUT_MARK ".."

enum {
    USUAL_WIDTH = 100,
    COLUMN_GAP = 2,
    NARROWEST_NAME = 8,
    READABLE_NAME = 24,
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
    if (kind == COLUMN_NAME && str_ends(text, "_kernel")) { // That says the least.
        text.len -= strlen("_kernel");
        return cut_to(arena, text, width, kind);
    }
    size_t room = width - strlen(CUT_MARK);
    Str end = end_to_keep(text, room);
    Str start = take_width(&text, room - width_of(end));
    return str(format(arena, "%.*s" CUT_MARK "%.*s", STR_ARG(start), STR_ARG(end)));
}

/** Drops and returns the whole words that fit, which may be none. */
static Str take_words(Str *text, size_t width) {
    Str rest = *text, line = take_width(&rest, width);
    if (rest.len && rest.data[0] != ' ') {
        const char *space = memrchr(line.data, ' ', line.len);
        line.len = space ? (size_t)(space - line.data) : 0;
    }
    *text = str_trim(str_from(*text, line.len));
    return line;
}

/** Only a word that is wider than the page is split. */
static void add_wrapped(Buffer *out, Str text, size_t indent, size_t width) {
    size_t room = width > indent + NARROWEST_NAME ? width - indent : NARROWEST_NAME;
    while (text.len) {
        Str line = take_words(&text, room);
        buffer_format(out, "%*s", (int)indent, "");
        buffer_add(out, line.len ? line : take_width(&text, room));
        buffer_add_char(out, '\n');
    }
}

/** The text of a cell; in line 0 stand the titles. */
static Str text_at(const Table *table, size_t line, size_t column) {
    return printable(table->arena,
                     line ? table_at(table, line - 1, column) : table->columns.items[column].title);
}

/** The widest of the columns that may give way, down to `narrowest`; or NOT_FOUND. */
static size_t next_to_narrow(const Table *table, const size_t *widths, size_t narrowest) {
    // A column of each kind counts as this much wider than it is. Other kinds do not give way.
    static const size_t HANDICAPS[COLUMN_DETAIL + 1] = {
        [COLUMN_TEXT] = 1, [COLUMN_NAME] = 4, [COLUMN_KEY] = 8};
    size_t chosen = NOT_FOUND;
    size_t to_beat = 0;
    for (size_t column = 0; column < table->columns.count; column++) {
        size_t handicap = HANDICAPS[table->columns.items[column].kind];
        if (handicap && widths[column] > narrowest && widths[column] + handicap > to_beat) {
            chosen = column;
            to_beat = widths[column] + handicap;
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

static bool fits(const Table *table, const size_t *widths, size_t width) {
    size_t total = 0;
    for (size_t column = 0; column < table->columns.count; column++) {
        total += widths[column] + (column ? COLUMN_GAP : 0);
    }
    return total <= width;
}

/** How a table is drawn. */
typedef struct {
    Table table; ///< The columns that stand side by side.
    size_t *widths;
    Kinds below; ///< Those that get a line of their own, below their row.
    bool fits;
} Layout;

static Layout try_layout(const Table *whole, size_t width, Kinds below, Kinds dropped,
                         size_t narrowest) {
    Layout layout = {without_columns(whole, below | dropped), .below = below};
    layout.widths = needed_widths(&layout.table);
    while (!(layout.fits = fits(&layout.table, layout.widths, width))) {
        size_t column = next_to_narrow(&layout.table, layout.widths, narrowest);
        if (column == NOT_FOUND) {
            break;
        }
        layout.widths[column]--;
    }
    return layout;
}

static Layout lay_out(const Table *whole, size_t width) {
    enum {
        DETAILS = 1 << COLUMN_DETAIL,
        SOURCES = DETAILS | 1 << COLUMN_SOURCE,
        PLACES = SOURCES | 1 << COLUMN_PLACE,
        EXTRAS = 1 << COLUMN_EXTRA_NUMBER | 1 << COLUMN_EXTRA_TEXT,
    };
    // The best comes first.
    static const struct {
        Kinds below, dropped;
        size_t narrowest;
    } TRIES[] = {
        {DETAILS, 0, SIZE_MAX}, {SOURCES, 0, SIZE_MAX},           {SOURCES, EXTRAS, READABLE_NAME},
        {PLACES, 0, SIZE_MAX},  {PLACES, EXTRAS, NARROWEST_NAME},
    };
    Layout layout = {0};
    for (size_t i = 0; i < COUNT_OF(TRIES) && !layout.fits; i++) {
        layout = try_layout(whole, width, TRIES[i].below, TRIES[i].dropped, TRIES[i].narrowest);
    }
    return layout;
}

/** Drops the number that tells a name from a namesake, and returns it; 1 if there is none. */
static int64_t take_namesake_number(Str *name) {
    const char *space = memrchr(name->data, ' ', name->len);
    size_t len = space ? (size_t)(space - name->data) : name->len;
    Str suffix = str_from(*name, len);
    int64_t number;
    if (!str_take(&suffix, NAMESAKE_MARK) || !str_to_int(suffix, &number) || number < 2 ||
        number > INT16_MAX) {
        return 1;
    }
    name->len = len;
    return number;
}

/** By what is shown of a name, the whole of it. */
typedef DICT(Str) ShownNames;

/** Two names must not be cut to one, so a later one gets the next number that is free. */
static Str cut_apart(ShownNames *shown, Str name, size_t width) {
    Arena *arena = shown->keys.arena;
    Str stem = name;
    for (int64_t number = take_namesake_number(&stem);; number++) {
        const char *mark = number > 1 ? format(arena, NAMESAKE_MARK "%lld", (long long)number) : "";
        if (width < strlen(mark) + strlen(CUT_MARK)) {
            return cut_to(arena, name, width, COLUMN_NAME);
        }
        Str cut = cut_to(arena, stem, width - strlen(mark), COLUMN_NAME);
        cut = str(format(arena, "%.*s%s", STR_ARG(cut), mark));
        if (str_equal(*DICT_AT(*shown, cut, name), name)) {
            return cut;
        }
    }
}

/** Returns the words that did not fit. */
static Str add_line(Buffer *out, const Layout *layout, size_t line, ShownNames *shown) {
    const Table *table = &layout->table;
    size_t blanks = 0; // They are held back, so that no line ends with any.
    Str rest = {0};
    for (size_t column = 0; column < table->columns.count; column++) {
        ColumnKind kind = table->columns.items[column].kind;
        size_t width = layout->widths[column];
        Str text = text_at(table, line, column);
        if (kind == COLUMN_TEXT) {
            rest = text;
            text = take_words(&rest, width);
        } else if (kind == COLUMN_NAME) {
            text = cut_apart(shown, text, width);
        } else {
            text = cut_to(out->arena, text, width, kind);
        }
        size_t spare = width - width_of(text);
        size_t before = column_is_number(kind) ? spare : 0;
        blanks += before;
        if (text.len) {
            buffer_format(out, "%*s%.*s", (int)blanks, "", STR_ARG(text));
            blanks = 0;
        }
        blanks += spare - before + COLUMN_GAP;
    }
    buffer_add_char(out, '\n');
    return rest;
}

static void add_table(Buffer *out, const Table *whole, size_t width) {
    Layout layout = lay_out(whole, width);
    bool starts_with_number =
        whole->columns.count && column_is_number(whole->columns.items[0].kind);
    size_t indent = starts_with_number ? layout.widths[0] + COLUMN_GAP : strlen("1. ");
    ShownNames shown = {.keys.arena = out->arena};
    for (size_t line = 0; line <= table_rows(whole); line++) {
        add_wrapped(out, add_line(out, &layout, line, &shown), indent, width);
        for (size_t column = 0; line && column < whole->columns.count; column++) {
            if (is_among(whole, column, layout.below)) {
                add_wrapped(out, text_at(whole, line, column), indent, width);
            }
        }
    }
}

Str page_as_text(const Page *page) {
    size_t width = page->width ? page->width : USUAL_WIDTH;
    Buffer out = {.arena = page->arena};
    for (size_t i = 0; i < page->blocks.count; i++) {
        const Block *block = &page->blocks.items[i];
        bool continues_text = i && block->kind == BLOCK_PARAGRAPH && block[-1].kind != BLOCK_TABLE;
        if (i && !continues_text) {
            buffer_add_char(&out, '\n');
        }
        if (block->kind == BLOCK_TABLE) {
            add_table(&out, block->table, width);
        } else {
            add_wrapped(&out, printable(page->arena, block->text), 0, width);
        }
    }
    return buffer_str(&out);
}

// Draws a page in GitHub's Markdown.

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

static void add_markdown_table(Buffer *out, Table table) {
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
            add_cell(out, table_at(&table, row, column));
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
            add_markdown_table(&out, without_columns(block->table, 0));
        } else {
            buffer_add(&out, str(block->kind == BLOCK_HEADING ? "## " : ""));
            add_escaped(&out, block->text);
            buffer_add_char(&out, '\n');
        }
    }
    return buffer_str(&out);
}
