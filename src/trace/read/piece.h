/**
 * A Chrome trace is read in pieces, each whole in memory: an event, or another item of the two
 * outermost containers, or one of their brackets.
 */
#pragma once

#include "base/json_scan.h"
#include "trace/read/event.h"
#include "trace/read/input.h"

typedef enum { PIECE_EVENT, PIECE_VALUE, PIECE_OPENING, PIECE_CLOSING } PieceKind;

/** Its texts are valid until the next piece is read. */
typedef struct {
    PieceKind kind;
    int depth; ///< How many containers are open before it.
    Str text;  ///< As it is written, with its key and without a comma.
    Str key;   ///< Empty in an array.
    Token value;
    Event event;
    bool has_phase;      ///< Only for an event; false if it is any other value in their array.
    bool opens_events;   ///< It is the opening of the array of events.
    const Fault *faults; ///< In order. That of a comma before a PIECE_CLOSING is not in `text`.
    size_t fault_count;
} Piece;

typedef enum {
    PIECE_READ,
    PIECE_CUT_SHORT,
    PIECE_DAMAGED,
    PIECE_TOO_LONG,
    PIECE_TOO_DEEP,
} PieceOutcome;

typedef struct {
    Window window;
    Scanner scanner;
    Arena scratch;     ///< Holds the texts of one piece.
    int depth;         ///< 0, 1 or 2: how many containers are open.
    bool is_in_events; ///< The innermost is the array of events.
    bool needs_comma;  ///< An item has ended, and no comma has come yet.
} PieceReader;

/** Reads the next piece and moves past it. If that fails, `scanner.failed_at` says where. */
PieceOutcome piece_read(PieceReader *reader, Piece *piece);

/** Whether a whole event starts just where the window stands, which is left there. */
bool piece_is_at_event(PieceReader *reader);
