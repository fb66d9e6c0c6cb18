#include "patch/python/document.h"
#include "random.h"

#include <criterion/criterion.h>

/** Each statement's code after the index of its parent. */
static void expect_outline(const char *source, const char *expected) {
    Error error;
    AUTO_DOCUMENT *document = document_open(str(source), &error);
    cr_assert_not_null(document, "%s: %s", source, error.message);
    Buffer shown = {.arena = &document->arena};
    for (StatementId id = 1; id < document->outline.statements.count; id++) {
        buffer_format(&shown, "%u<%.*s>", statement_get(document, id)->parent,
                      STR_ARG(statement_code(document, id)));
        cr_assert_not_null(document_parse(document, id, &error), "%s", source);
    }
    cr_assert_str_eq(buffer_str(&shown).data, expected);
}

Test(outline, splits_lines_into_statements) {
    expect_outline("if a: b; c;\nelse:\n\td # e\n", "0<if a:>1<b>1<c>0<else:>4<d>");
    expect_outline("if lambda: x: y\n", "0<if lambda: x:>1<y>");
    expect_outline("while x := f(): y: int\n", "0<while x := f():>1<y: int>");
    expect_outline("@a\nasync def f(x: int) -> T: ...", "0<@a>0<async def f(x: int) -> T:>2<...>");
}

Test(outline, tells_soft_keywords_from_names) {
    expect_outline("match x:\n case [a]: b\nmatch: int\ncase = 1\n",
                   "0<match x:>1<case [a]:>2<b>0<match: int>0<case = 1>");
}

Test(outline, blanks_what_is_not_code) {
    expect_outline("f(a, # b\r'c\\'', \\\n d)", "0<f(a,     '   ',    d)>");
    expect_outline("f'a{b['c']!r:>{d}}{{'", "0<f' {b[' ']!r: {d}}  '>");
    expect_outline("f'\\N{DASH}{x:=.2f}' rf'\\N{y}'", "0<f'        {x:    }' rf'  {y}'>");
    expect_outline("1 if'{'else 2", "0<1 if' 'else 2>");
}

Test(outline, a_trail_byte_is_no_backslash) {
    expect_outline("# coding: shift_jis\nx = '\x95\\'\n", "0<x = '  '>");
}

Test(outline, a_joined_line_gives_the_indent) {
    expect_outline("if a:\n\\\n\\\n  b\n  c\n", "0<if a:>1<b>1<c>");
}

static bool outlines_equal(const Outline *a, const Outline *b) {
    size_t count = a->statements.count;
    return str_equal(a->code, b->code) && count == b->statements.count &&
           memcmp(a->statements.items, b->statements.items, count * sizeof(Statement)) == 0;
}

Test(outline, an_update_gives_what_a_fresh_outline_gives) {
    static const char *const PIECES[] = {"",  "a",       ", b=1", "(",   ")",   "'", "#",
                                         ":", ";",       "\n",    "\r",  "\\",  " ", "f",
                                         "{", "lambda ", "=",     "'''", "\n  "};
    Str source =
        str("if a(b): c; d # e\nelse:\r  f(g, # h\r\n 'i') \nmatch j:\n case k: l = f'{m}'");
    uint64_t seed = 3;
    for (int round = 0; round < 20000; round++) {
        AUTO_ARENA arena = {0};
        EditList edits = {0};
        for (size_t at = random_below(&seed, 80); at + 2 <= source.len;
             at += 2 + random_below(&seed, 90)) {
            edit_list_replace(&arena, &edits, (Span){at, at + random_below(&seed, 3)},
                              str(PIECES[random_below(&seed, COUNT_OF(PIECES))]));
        }
        Error error;
        Str text = edit_list_apply(&arena, edits, source);
        AUTO_DOCUMENT *fresh = document_open(text, &error);
        AUTO_DOCUMENT *updated = document_open(source, &error);
        bool valid = document_edit(updated, edits, &error);
        cr_assert(str_equal(updated->text, text) && valid == (fresh != NULL) &&
                      (!fresh || outlines_equal(&fresh->outline, &updated->outline)),
                  "%s", text.data);
    }
}

Test(grammar, has_the_names_and_the_size_that_the_parser_assumes) {
    const TSLanguage *python = tree_sitter_python();
    Parser parser;
    cr_assert_leq(ts_language_symbol_count(python), sizeof parser.kinds);
    cr_assert_lt(ts_language_field_count(python), sizeof parser.roles);
#define QUOTED(name, grammar_name) #grammar_name,
    const char *kinds[] = {NODE_KINDS(QUOTED)}, *roles[] = {NODE_ROLES(QUOTED)};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        cr_assert(ts_language_symbol_for_name(python, kinds[i], strlen(kinds[i]), true), "%s",
                  kinds[i]);
    }
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        cr_assert(ts_language_field_id_for_name(python, roles[i], strlen(roles[i])), "%s",
                  roles[i]);
    }
}
