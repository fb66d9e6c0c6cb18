/**
 * A pull parser for a Chrome trace. It gives items, each whole in memory: an event, another value
 * in the two outermost containers, or one of their brackets. The annotations can be long, so they
 * are split further in.
 */
#pragma once

#include "base/json_scan.h"
#include "trace/read/event.h"
#include "trace/read/input.h"

typedef enum { ITEM_EVENT, ITEM_VALUE, ITEM_OPENING, ITEM_CLOSING } ItemKind;

/** Its texts are valid until the next item is read. */
typedef struct {
    ItemKind kind;
    int depth; ///< How many containers are open before it.
    Str text;  ///< As it is written, with its key and without a comma.
    Str key;   ///< Empty in an array.
    Token value;
    Event event;
    bool has_phase;     ///< Only for an event; false if it is any other value in their array.
    bool opens_events;  ///< It is the opening of the array of events.
    bool is_annotation; ///< It is a part of the member ANNOTATIONS_KEY.
    bool follows_comma;
    const Fault *faults; ///< In order. That of a comma before an ITEM_CLOSING is not in `text`.
    size_t fault_count;
} ChromeItem;

typedef enum {
    ITEM_READ,
    ITEM_CUT_SHORT,
    ITEM_DAMAGED,
    ITEM_TOO_LONG,
    ITEM_TOO_DEEP,
} ItemOutcome;

typedef struct {
    Window window;
    Scanner scanner;
    Arena scratch;     ///< Holds the texts of one item.
    int depth;         ///< How many containers are open.
    bool is_in_events; ///< The innermost is the array of events.
    bool is_in_annotations;
    bool needs_comma; ///< A value has ended, and no comma has come yet.
} ItemReader;

/** Reads the next item and moves past it. If that fails, `scanner.failed_at` says where. */
ItemOutcome item_read(ItemReader *reader, ChromeItem *item);

/** Whether a whole event starts just where the window stands, which is left there. */
bool item_is_at_event(ItemReader *reader);
