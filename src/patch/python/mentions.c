// Finds the statements that have a word, so that only those need a parse. For `step`:
//
//     self.step()  # step       a mention, once
//     steps = "a step"          none
//     state["step"] = 1         one only for document_mentions_or_quotes
//
// A vector search is far quicker than indexing a file, so the first questions are each answered
// by a search. Once the searches have cost about as much as an index would, one is built, and it
// answers the rest. The total is then at most twice that of the better choice.
#include "patch/python/mentions.h"

#include "base/dict.h"
#include "patch/python/lexer.h"
#include "patch/python/words.h"

enum {
    SEARCHES_PER_INDEX = 64,  // Indexing a text costs about as much as searching it this often.
    BYTES_PER_CANDIDATE = 64, // To look at a place costs about as much as to search this far.
    SHORTEST_KEPT = 4,        // A shorter word is part of too many others to cache its offsets.
};

typedef struct {
    StatementIds in_code, in_code_or_quotes;
} Mentions;

typedef struct Searches {
    size_t bytes; ///< How much has been searched.
    bool is_indexed;
    StatementIds helpers;    ///< The defs that hold them.
    DICT(Mentions) mentions; ///< By word.
} Searches;

static Searches *searches_of(Document *document) {
    if (!document->searches) {
        document->searches = NEW(&document->arena, Searches);
        document->searches->mentions.keys.arena = &document->arena;
        VEC_EACH (id, document->outline.definitions) {
            if (statement_get(document, *id)->parent == MODULE &&
                str_starts(definition_name(document, *id), HELPER_PREFIX)) {
                VEC_PUSH(&document->arena, document->searches->helpers, *id);
            }
        }
    }
    return document->searches;
}

bool statement_is_in_helper(Document *document, StatementId id) {
    VEC_EACH (helper, searches_of(document)->helpers) {
        if (*helper <= id && id < statement_get(document, *helper)->after) {
            return true;
        }
    }
    return false;
}

static StatementIds without_helpers(Document *document, StatementIds ids) {
    if (!searches_of(document)->helpers.count) {
        return ids;
    }
    StatementIds kept = {0};
    VEC_EACH (id, ids) {
        if (!statement_is_in_helper(document, *id)) {
            VEC_PUSH(&document->arena, kept, *id);
        }
    }
    return kept;
}

size_t statement_ids_before(StatementIds ids, StatementId id) {
    return VEC_COUNT_LEADING(item, ids, *item < id);
}

bool statement_ids_contain(StatementIds ids, StatementId id) {
    VEC_EACH (item, ids) {
        if (*item == id) {
            return true;
        }
    }
    return false;
}

int statement_ids_compare(const void *a, const void *b) {
    return COMPARE(*(const StatementId *)a, *(const StatementId *)b);
}

Offsets document_word_offsets(Document *document, Str word) {
    Offsets offsets = {0};
    if (!word.len) {
        return offsets;
    }
    Str text = document->text, code = document->outline.code;
    size_t searched_before = document->occurrences.searched_bytes;
    Offsets candidates = occurrences_of(&document->occurrences, text, word);
    searches_of(document)->bytes += document->occurrences.searched_bytes - searched_before;
    searches_of(document)->bytes += candidates.count * BYTES_PER_CANDIDATE;
    VEC_EACH (at, candidates) {
        size_t end = *at + word.len;
        if (end > text.len || !str_equal(str_slice(text, (Span){*at, end}), word)) {
            continue;
        }
        // The code tells best where a name ends, but is blank in strings and comments.
        Str around = code.data[*at] == ' ' ? text : code;
        if ((*at == 0 || !is_word_byte(around.data[*at - 1])) &&
            (end == text.len || !is_word_byte(around.data[end]))) {
            VEC_PUSH(&document->arena, offsets, *at);
        }
    }
    return offsets;
}

static bool is_code(const Document *document, size_t offset) {
    return document->outline.code.data[offset] != ' ';
}

/** Whether the word is all of a string, of which the outline's code keeps only the quotes. */
static bool is_quoted(const Document *document, Span word) {
    const char *code = document->outline.code.data;
    bool after_quote =
        word.start > 0 && (code[word.start - 1] == '"' || code[word.start - 1] == '\'');
    return after_quote && code[word.end] == code[word.start - 1];
}

static void add_once(Document *document, StatementIds *ids, StatementId id) {
    if (!ids->count || *VEC_LAST(*ids) != id) {
        VEC_PUSH(&document->arena, *ids, id);
    }
}

static void index_statement(Document *document, Searches *searches, StatementId id) {
    Str rest = str_slice(document->text, statement_span(document, id));
    for (Str word = word_take(&rest); word.len; word = word_take(&rest)) {
        size_t start = (size_t)(word.data - document->text.data);
        if (!is_code(document, start) && !is_quoted(document, (Span){start, start + word.len})) {
            continue;
        }
        Mentions *mentions = DICT_AT(searches->mentions, word, (Mentions){0});
        add_once(document, &mentions->in_code_or_quotes, id);
        if (is_code(document, start)) {
            add_once(document, &mentions->in_code, id);
        }
    }
}

/** Looks the word up in the index, if the searches so far have made one worth having. */
static bool look_up(Document *document, Str word, Mentions *mentions) {
    Searches *searches = searches_of(document);
    // Two-byte encodings can hide a word's end, which only the outline's code shows.
    if (searches->bytes <= SEARCHES_PER_INDEX * document->text.len ||
        encoding_has_ascii_trail_bytes(document->outline.encoding)) {
        return false;
    }
    for (StatementId id = 1; !searches->is_indexed && id < document->outline.statements.count;
         id++) {
        index_statement(document, searches, id);
    }
    searches->is_indexed = true;
    size_t number = map_find(&searches->mentions.keys, word);
    *mentions =
        number < searches->mentions.count ? searches->mentions.items[number] : (Mentions){0};
    return true;
}

/** How many of `ids` start before `offset`. */
static size_t starting_before(const Document *document, StatementIds ids, size_t offset) {
    return offset ? statement_ids_before(ids, statement_at(document, offset - 1) + 1) : 0;
}

static StatementIds search_whole_text(Document *document, Str word, bool with_quoted) {
    StatementIds ids = {0};
    Offsets offsets = document_word_offsets(document, word);
    VEC_EACH (at, offsets) {
        if (is_code(document, *at) ||
            (with_quoted && is_quoted(document, (Span){*at, *at + word.len}))) {
            add_once(document, &ids, statement_at(document, *at));
        }
    }
    return ids;
}

static StatementIds all_mentions(Document *document, Span span, Str word) {
    Mentions indexed;
    if (look_up(document, word, &indexed)) {
        size_t first = starting_before(document, indexed.in_code, span.start);
        size_t count = starting_before(document, indexed.in_code, span.end) - first;
        return count ? (StatementIds){.items = indexed.in_code.items + first, .count = count}
                     : (StatementIds){0};
    }
    if (span.start == 0 && span.end == document->text.len && word.len >= SHORTEST_KEPT) {
        return search_whole_text(document, word, false);
    }
    searches_of(document)->bytes += span.end - span.start;
    StatementIds ids = {0};
    Str code = {document->outline.code.data, span.end};
    for (size_t at = span.start; (at = word_find(code, at, word)) != NOT_FOUND;) {
        StatementId id = statement_at(document, at);
        VEC_PUSH(&document->arena, ids, id);
        at = statement_get(document, id)->end;
    }
    return ids;
}

StatementIds document_mentions(Document *document, Span span, Str word) {
    StatementIds ids = all_mentions(document, span, word);
    return span.start == 0 ? without_helpers(document, ids) : ids;
}

StatementIds document_mentions_or_quotes(Document *document, Str word) {
    Mentions indexed;
    if (!look_up(document, word, &indexed)) {
        indexed.in_code_or_quotes = search_whole_text(document, word, true);
    }
    return without_helpers(document, indexed.in_code_or_quotes);
}
