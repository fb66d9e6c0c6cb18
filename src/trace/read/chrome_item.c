/**
 * Splits a trace into items, so that a file of any size is read in a window of a few megabytes.
 *
 *   {  "rank": 0,  "traceEvents": [  {"name": "mm", "args": {}},  ]        }
 *   |  |           |                 |                            |        |
 *   |  VALUE       OPENING           EVENT                        CLOSING  CLOSING
 *   OPENING
 *
 * An item is scanned from its start with no state kept. If the scan meets the window's end, the
 * window is extended and the scan starts over, so the result never depends on how the bytes arrive.
 *
 * Profilers do not always escape the quotes in a name: `"name": "print("a")"`. An item that is not
 * valid JSON is therefore scanned again with `doubts_quotes`, under which a quote ends a string
 * only if what follows fits the grammar.
 */
#include "trace/read/chrome_item.h"

#include "trace/read/chrome_event.h"

/** How many containers are opened. In the annotations, the fifth is that of a graph's nodes. */
enum { USUAL_SPLIT_DEPTH = 2, ANNOTATIONS_SPLIT_DEPTH = 5 };

static const char *scan_member(ItemReader *reader, const char *at, ChromeItem *item) {
    Scanner *scanner = &reader->scanner;
    if (reader->is_in_events && *at != ',') {
        item->kind = ITEM_EVENT;
        return chrome_event_scan(scanner, at, &reader->scratch, &item->event, &item->has_phase);
    }
    if (reader->depth && scanner->closers[reader->depth - 1] == '}') {
        Token key;
        at = scan_key(scanner, at, &key);
        if (!at) {
            return NULL;
        }
        item->key = token_text(&reader->scratch, key);
    }
    int split_depth = reader->is_in_annotations ? ANNOTATIONS_SPLIT_DEPTH : USUAL_SPLIT_DEPTH;
    if (reader->depth < split_depth && (*at == '{' || *at == '[')) {
        item->kind = ITEM_OPENING;
        return at + 1;
    }
    item->kind = ITEM_VALUE;
    return reader->depth ? scan_value(scanner, at, &item->value) : scan_fail(scanner, at);
}

/** Scans the item at the window's start, and the comma before it. Returns its end, or NULL. */
static const char *scan_item(ItemReader *reader, bool doubts_quotes, ChromeItem *item) {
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
    item->key = str("");
    item->kind = ITEM_CLOSING;
    const char *end = closer && *start == closer ? start + 1 : scan_member(reader, start, item);
    item->text = (Str){start, end ? (size_t)(end - start) : 0};
    return end;
}

/** Whether an item is followed as it must be. If not, a quote in it may have ended it early. */
static bool has_valid_successor(ItemReader *reader, const ChromeItem *item, const char *end) {
    if (item->kind == ITEM_OPENING || item->kind == ITEM_CLOSING) {
        return true;
    }
    Scanner *scanner = &reader->scanner;
    const char *next = scan_space(end);
    if (*next == ',' && item->kind == ITEM_EVENT) {
        next = scan_space(next + 1);
        return *next == '{' || *next == ']' || scan_fail(scanner, next);
    }
    return *next == ',' || *next == scanner->closers[reader->depth - 1] || scan_fail(scanner, next);
}

/** Scans with as much of the stream as that takes. `fits`: see has_valid_successor. */
static const char *scan_whole(ItemReader *reader, bool doubts_quotes, ChromeItem *item,
                              bool *fits) {
    for (;;) {
        const char *end = scan_item(reader, doubts_quotes, item);
        *fits = end && has_valid_successor(reader, item, end);
        Window *window = &reader->window;
        if (!reader->scanner.is_starved || window->has_ended ||
            window->end - window->at == WIDEST_WINDOW) {
            return end;
        }
        window_extend(window);
    }
}

/** Scans as strict JSON, and only if that fails, allowing for unescaped quotes. */
static ItemOutcome find_item(ItemReader *reader, ChromeItem *item, const char **end) {
    Scanner *scanner = &reader->scanner;
    bool fits;
    *end = scan_whole(reader, false, item, &fits);
    if (fits) {
        return ITEM_READ;
    }
    if (scanner->is_too_deep) {
        return ITEM_TOO_DEEP;
    }
    if (scanner->is_starved && !reader->window.has_ended) {
        return ITEM_TOO_LONG;
    }
    // What is valid and only followed by something unusual, such as `[1, 2]`, must stay as it is.
    if (!*end || (item->text.data[0] == '{' && !scanner->is_starved) || item->kind != ITEM_EVENT) {
        *end = scan_whole(reader, true, item, &fits);
        if (fits || (*end && item->kind == ITEM_EVENT && scanner->is_starved)) {
            return ITEM_READ;
        }
    }
    bool retry_ran_out = scanner->is_starved && reader->window.has_ended;
    *end = scan_whole(reader, false, item, &fits);
    if (*end && (item->kind == ITEM_EVENT || !scanner->is_starved)) {
        return ITEM_READ;
    }
    // A file that ends in a closing bracket was finished, and its fault is further up.
    Str rest = str_trim((Str){reader->window.at, (size_t)(scanner->end - reader->window.at)});
    bool looks_finished = str_ends(rest, "}") || str_ends(rest, "]");
    return scanner->is_starved || (retry_ran_out && !looks_finished) ? ITEM_CUT_SHORT
                                                                     : ITEM_DAMAGED;
}

ItemOutcome item_read(ItemReader *reader, ChromeItem *item) {
    const char *end;
    ItemOutcome outcome = find_item(reader, item, &end);
    if (outcome != ITEM_READ) {
        return outcome;
    }
    item->depth = reader->depth;
    item->faults = reader->scanner.faults.items;
    item->fault_count = reader->scanner.faults.count;
    reader->window.at = end;
    item->follows_comma = reader->needs_comma && item->kind != ITEM_CLOSING;
    reader->needs_comma = item->kind != ITEM_OPENING;
    item->is_annotation =
        reader->is_in_annotations || (item->depth == 1 && str_is(item->key, ANNOTATIONS_KEY));
    item->opens_events = false;
    if (item->kind == ITEM_OPENING) {
        bool is_array = end[-1] == '[';
        reader->is_in_events =
            is_array &&
            (!reader->depth || (reader->depth == 1 && str_is(item->key, "traceEvents")));
        item->opens_events = reader->is_in_events;
        reader->scanner.closers[reader->depth++] = is_array ? ']' : '}';
    } else if (item->kind == ITEM_CLOSING) {
        reader->is_in_events = false;
        reader->depth--;
    }
    reader->is_in_annotations = item->is_annotation && reader->depth > 1;
    return ITEM_READ;
}

bool item_is_at_event(ItemReader *reader) {
    ChromeItem item;
    const char *end;
    return find_item(reader, &item, &end) == ITEM_READ && item.kind == ITEM_EVENT && item.has_phase;
}
