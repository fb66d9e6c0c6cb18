// A piece is scanned from its start with no state kept. If the scan meets the window's end, the
// window is extended and the scan starts over, so the result never depends on how the bytes arrive.
#include "trace/read/piece.h"

#include "trace/read/chrome_event.h"

static const char *scan_item(PieceReader *reader, const char *at, Piece *piece) {
    Scanner *scanner = &reader->scanner;
    if (reader->is_in_events && *at != ',') {
        piece->kind = PIECE_EVENT;
        return chrome_event_scan(scanner, at, &reader->scratch, &piece->event, &piece->has_phase);
    }
    if (reader->depth && scanner->closers[reader->depth - 1] == '}') {
        Token key;
        at = scan_key(scanner, at, &key);
        if (!at) {
            return NULL;
        }
        piece->key = token_text(&reader->scratch, key);
    }
    if (reader->depth < 2 && (*at == '{' || *at == '[')) {
        piece->kind = PIECE_OPENING;
        return at + 1;
    }
    piece->kind = PIECE_VALUE;
    return reader->depth ? scan_value(scanner, at, &piece->value) : scan_fail(scanner, at);
}

/** Scans the piece at the window's start, and the comma before it. Returns its end, or NULL. */
static const char *scan_piece(PieceReader *reader, bool doubts_quotes, Piece *piece) {
    Scanner *scanner = &reader->scanner;
    scanner->end = reader->window.end;
    scanner->depth = reader->depth;
    scanner->event_depth = reader->is_in_events ? reader->depth + 1 : 0;
    scanner->doubts_quotes = doubts_quotes;
    scanner->is_starved = scanner->is_too_deep = false;
    scanner->faults.count = 0;
    if (reader->scratch.blocks) {
        arena_free(&reader->scratch);
    }
    char closer = reader->depth ? scanner->closers[reader->depth - 1] : '\0';
    const char *start = reader->needs_comma ? scan_next(scanner, reader->window.at, closer)
                                            : scan_space(reader->window.at);
    if (!start) {
        return NULL;
    }
    piece->key = str("");
    piece->kind = PIECE_CLOSING;
    const char *end = closer && *start == closer ? start + 1 : scan_item(reader, start, piece);
    piece->text = (Str){start, end ? (size_t)(end - start) : 0};
    return end;
}

/** Whether an item is followed as it must be. If not, a quote in it may have ended it early. */
static bool is_followed_well(PieceReader *reader, const Piece *piece, const char *end) {
    if (piece->kind == PIECE_OPENING || piece->kind == PIECE_CLOSING) {
        return true;
    }
    Scanner *scanner = &reader->scanner;
    const char *next = scan_space(end);
    if (*next == ',' && piece->kind == PIECE_EVENT) {
        next = scan_space(next + 1);
        return *next == '{' || *next == ']' || scan_fail(scanner, next);
    }
    return *next == ',' || *next == scanner->closers[reader->depth - 1] || scan_fail(scanner, next);
}

/** Scans with as much of the stream as that takes. `fits` tells whether it is followed well. */
static const char *scan_whole(PieceReader *reader, bool doubts_quotes, Piece *piece, bool *fits) {
    for (;;) {
        const char *end = scan_piece(reader, doubts_quotes, piece);
        *fits = end && is_followed_well(reader, piece, end);
        Window *window = &reader->window;
        if (!reader->scanner.is_starved || window->has_ended ||
            window->end - window->at == WIDEST_WINDOW) {
            return end;
        }
        window_extend(window);
    }
}

/** Scans as JSON is meant, and only if that goes wrong, with doubts about its quotes. */
static PieceOutcome find_piece(PieceReader *reader, Piece *piece, const char **end) {
    Scanner *scanner = &reader->scanner;
    bool fits;
    *end = scan_whole(reader, false, piece, &fits);
    if (fits) {
        return PIECE_READ;
    }
    if (scanner->is_too_deep) {
        return PIECE_TOO_DEEP;
    }
    if (scanner->is_starved && !reader->window.has_ended) {
        return PIECE_TOO_LONG;
    }
    // What is valid and only followed by something unusual, such as `[1, 2]`, must stay as it is.
    if (!*end || (piece->text.data[0] == '{' && !scanner->is_starved) ||
        piece->kind != PIECE_EVENT) {
        *end = scan_whole(reader, true, piece, &fits);
        if (fits || (*end && piece->kind == PIECE_EVENT && scanner->is_starved)) {
            return PIECE_READ;
        }
    }
    bool doubts_ran_out = scanner->is_starved && reader->window.has_ended;
    *end = scan_whole(reader, false, piece, &fits);
    if (*end && (piece->kind == PIECE_EVENT || !scanner->is_starved)) {
        return PIECE_READ;
    }
    // A file that ends in a closing bracket was finished, and its fault is further up.
    Str rest = str_trim((Str){reader->window.at, (size_t)(scanner->end - reader->window.at)});
    bool looks_finished = str_ends(rest, "}") || str_ends(rest, "]");
    return scanner->is_starved || (doubts_ran_out && !looks_finished) ? PIECE_CUT_SHORT
                                                                      : PIECE_DAMAGED;
}

PieceOutcome piece_read(PieceReader *reader, Piece *piece) {
    const char *end;
    PieceOutcome outcome = find_piece(reader, piece, &end);
    if (outcome != PIECE_READ) {
        return outcome;
    }
    piece->depth = reader->depth;
    piece->faults = reader->scanner.faults.items;
    piece->fault_count = reader->scanner.faults.count;
    reader->window.at = end;
    reader->needs_comma = piece->kind != PIECE_OPENING;
    piece->opens_events = false;
    if (piece->kind == PIECE_OPENING) {
        bool is_array = end[-1] == '[';
        reader->is_in_events = is_array && (!reader->depth || str_is(piece->key, "traceEvents"));
        piece->opens_events = reader->is_in_events;
        reader->scanner.closers[reader->depth++] = is_array ? ']' : '}';
    } else if (piece->kind == PIECE_CLOSING) {
        reader->is_in_events = false;
        reader->depth--;
    }
    return PIECE_READ;
}

bool piece_is_at_event(PieceReader *reader) {
    Piece piece;
    const char *end;
    return find_piece(reader, &piece, &end) == PIECE_READ && piece.kind == PIECE_EVENT &&
           piece.has_phase;
}
