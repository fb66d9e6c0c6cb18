/** What a live process says of itself in status.json. */
#pragma once

#include "base/str.h"

/** Stands for a number that the status does not give. */
enum { NO_NUMBER = -1 };

/** In this time, a process sees a change and its status shows it. */
#define STATUS_DELAY_SECONDS 1.5

typedef enum {
    STATE_SILENT, ///< There is no answer.
    STATE_READY,
    STATE_WAITING,
    STATE_RECORDING,
    STATE_WRITING,
    STATE_DONE,
    STATE_FAILED,
} State;

/** A process's answer to a request. Its texts are "" where the status has none. */
typedef struct {
    const char *id;
    State state;
    int64_t next, first, last, recorded;
    double pause;
    const char *file;
    bool raw;
    bool attached; ///< CUPTI stays attached to the process.
    Strings notes;
    const char *waits_for; ///< What keeps a recording from stopping, though it is due to.
    const char *cause, *message;
} Answer;

typedef struct {
    const char *host, *boot;
    int64_t pid, rank, steps;
    int64_t world;       ///< The number of ranks, or NO_NUMBER.
    bool has_old_helper; ///< The first one, which can harm its server.
    Strings functions;
    bool idle;
    const char *problem; ///< NULL if there is none.
    Answer answer;
} Status;

/** Reads a status. False if it is not JSON, or lacks what every format has. */
bool status_parse(Arena *arena, Str text, Status *status);
