#include "capture/request.h"

#include "capture/entry.h"
#include "fs/file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define REQUEST_NAME "request.json"
#define TEMPORARY_NAME ".request.new"

Request request_new(const Wish *wish) {
    // The id need only differ from the last, so the time will do where there is no randomness.
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    unsigned long long number = (unsigned long long)now.tv_sec * 1000000000 + now.tv_nsec;
    (void)!getrandom(&number, sizeof number, GRND_NONBLOCK);
    Request request = {.wish = wish};
    snprintf(request.id, sizeof request.id, "%016llx", number);
    return request;
}

bool wish_chooses(const Wish *wish, const Status *status) {
    if (wish->pid != NO_NUMBER && wish->pid != status->pid) {
        return false;
    }
    VEC_EACH (rank, wish->ranks.numbers) {
        if (*rank == status->rank) {
            return true;
        }
    }
    return wish->ranks.all;
}

static const char *boolean(bool value) {
    return value ? "true" : "false";
}

static const char *format_ranks(Arena *arena, Ranks ranks) {
    Strings numbers = {0};
    VEC_EACH (rank, ranks.numbers) {
        VEC_PUSH(arena, numbers, format(arena, "%lld", (long long)*rank));
    }
    return ranks.all ? "null" : format(arena, "[%s]", strings_join(arena, numbers, ", "));
}

/** No text here needs escaping: ids are plain names, and a stage is one of three words. */
static Str format_request(Arena *arena, const Request *request) {
    const Wish *wish = request->wish;
    Strings starts = {0};
    VEC_EACH (start, request->starts) {
        VEC_PUSH(arena, starts,
                 format(arena, "\"%s\": %lld", start->process_id, (long long)start->call));
    }
    Buffer text = {.arena = arena};
    buffer_format(&text, "{\"format\": 1, \"id\": \"%s\", \"beat\": %lld, \"needs\": [%s],\n",
                  request->id, (long long)request->beat, wish->detach ? "\"detach\"" : "");
    buffer_format(&text, " \"ranks\": %s, \"pid\": %s,\n", format_ranks(arena, wish->ranks),
                  wish->pid == NO_NUMBER ? "null" : format(arena, "%lld", (long long)wish->pid));
    buffer_format(&text, " \"steps\": %lld, \"seconds\": %.15g, \"stage\": %s,\n",
                  (long long)wish->steps, wish->seconds,
                  wish->stage ? format(arena, "\"%s\"", wish->stage) : "null");
    buffer_format(&text, " \"stacks\": %s, \"shapes\": %s, \"memory\": %s,\n",
                  boolean(wish->stacks), boolean(wish->shapes), boolean(wish->memory));
    buffer_format(&text, " \"megabytes\": %lld, \"detach\": %s,\n", (long long)wish->megabytes,
                  boolean(wish->detach));
    buffer_format(&text, " \"starts\": {%s}, \"finish\": %s}\n", strings_join(arena, starts, ", "),
                  boolean(request->finish));
    return buffer_str(&text);
}

static bool write_temporary(const Control *control, Str text) {
    entry_remove(control->fd, TEMPORARY_NAME);
    AUTO_FD fd = control_create(control, TEMPORARY_NAME, 0644);
    return fd >= 0 && fd_write_all(fd, text);
}

bool request_publish(Request *request, const Control *control, Error *error) {
    AUTO_ARENA arena = {0};
    request->beat++;
    if (write_temporary(control, format_request(&arena, request)) &&
        renameat(control->fd, TEMPORARY_NAME, control->fd, REQUEST_NAME) == 0) {
        return true;
    }
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    error_from_errno(error, "write " REQUEST_NAME, control->path);
    error_help(error, is_full ? "free some space on the control folder's disk"
                              : "capture must be able to create and replace that file");
    unlinkat(control->fd, TEMPORARY_NAME, 0);
    return false;
}

void request_withdraw(const Control *control) {
    entry_remove(control->fd, REQUEST_NAME);
}
