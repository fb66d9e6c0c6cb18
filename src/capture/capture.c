#include "capture/capture.h"

#include "base/clock.h"
#include "capture/agreement.h"
#include "capture/collect.h"
#include "capture/presence.h"
#include "capture/review.h"
#include "fs/file.h"

static int compare_traces(const void *a, const void *b) {
    return status_compare(&((const Trace *)a)->status, &((const Trace *)b)->status);
}

static Trace collect_trace(Arena *arena, const Control *control, const Member *member,
                           const Output *output) {
    const Status *status = &member->process->status;
    Trace trace = {
        .status = {.host = str_copy(arena, str(status->host)),
                   .pid = status->pid,
                   .rank = status->rank,
                   .has_old_helper = status->has_old_helper,
                   .answer = member->result},
        .who = process_describe(arena, member->process),
        .raw = member->kept.raw,
    };
    Error error;
    if (!collect(arena, control, &member->kept, output, &trace.path, &trace.facts, &error)) {
        error_prefix(&error, "%s: ", trace.who);
        trace.error = NEW(arena, Error);
        *trace.error = error;
    }
    return trace;
}

static bool record_and_collect(Recording *recording, const Output *output, Capture *capture,
                               Error *error) {
    Arena *arena = recording->arena;
    Error absence;
    if (!review_has_all_ranks(recording, &(Capture){0}, &absence)) {
        // The others may hang without it, and the error would come only after the timeout.
        recording->watcher.tell(format(arena, "%s; asking the others", absence.message));
    }
    bool ok = recording_run(recording, error);
    agreement_note_differences(arena, recording->members, &capture->notes);
    VEC_EACH (member, recording->members) {
        if (member->kept.name) {
            VEC_PUSH(arena, capture->traces,
                     collect_trace(arena, recording->control, member, output));
        }
    }
    VEC_SORT(capture->traces, compare_traces);
    VEC_EACH (trace, capture->traces) {
        if (ok && trace->error) {
            *error = *trace->error;
            trace->error = error;
            ok = false;
        }
    }
    review_add_notes(recording, capture);
    if (review_has_all_ranks(recording, capture, &absence)) {
        return ok;
    }
    if (ok) {
        *error = absence;
    } else {
        VEC_PUSH(arena, capture->notes, str_copy(arena, str(absence.message)));
    }
    return false;
}

/** A process whose folder was deleted gets the time to register again. */
static bool find_wanted(Processes *processes, const Control *control, const Wish *wish,
                        Error *error) {
    if (presence_of(processes, control, wish, error) != PRESENCE_LACKING) {
        return true;
    }
    if (control->fd < 0) {
        return false;
    }
    clock_sleep_ms(REGISTERING_MS);
    return processes_refresh(processes, control, error) &&
           presence_of(processes, control, wish, error) != PRESENCE_LACKING;
}

bool capture_run(Arena *arena, const Control *control, const CaptureOptions *options,
                 Capture *capture, Error *error) {
    AUTO_FD lock = -1;
    AUTO_PROCESSES processes = {.arena = arena};
    if (control->fd >= 0) {
        if (!control_lock(control, &lock, error) || !processes_find(&processes, control, error)) {
            return false;
        }
        capture->notes = processes_describe_damage(arena, &processes, control);
        request_withdraw(control); // That of a capture that was killed.
    }
    bool are_there = find_wanted(&processes, control, &options->wish, error);
    if (control->fd >= 0) {
        kept_tidy(arena, control, &processes, &capture->notes);
    }
    if (!are_there) {
        return false;
    }
    Output output = {.fd = -1, .needs_frames = options->wish.stacks, .watcher = options->watcher};
    Recording recording = {
        .arena = arena,
        .control = control,
        .processes = &processes,
        .wish = &options->wish,
        .timeout = options->timeout,
        .watcher = options->watcher,
        .notes = &capture->notes,
    };
    bool ok = output_open(arena, options->output, &output, error) &&
              record_and_collect(&recording, &output, capture, error);
    fd_close(&output.fd);
    return ok;
}
