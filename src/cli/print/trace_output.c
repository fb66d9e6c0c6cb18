#include "cli/print/trace_output.h"

#include "cli/print/terminal.h"
#include "fs/path.h"
#include "fs/write.h"

#include <pthread.h>

void show_reading_progress(size_t more_bytes) {
    enum { MEGABYTE = 1000000 };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static size_t bytes;
    pthread_mutex_lock(&lock);
    bytes += more_bytes;
    progress_show("read %zu MB", bytes / MEGABYTE);
    pthread_mutex_unlock(&lock);
}

void print_file_warnings(const char *path, Strings warnings) {
    VEC_EACH (text, warnings) {
        Error warning;
        error_set(&warning, "", "%s", *text);
        error_in_file(&warning, path);
        print_warning(&warning);
    }
}

void print_trace_warnings(const Reports *reports) {
    VEC_EACH (report, reports->traces) {
        print_file_warnings(report->path, report->warnings);
    }
}

bool deliver_result(const Invocation *invocation, Str result, Strings inputs, Error *error) {
    const char *output = option_path(invocation, OPTION_OUTPUT);
    if (!output || same(output, "-")) {
        print_bytes(result);
        return true;
    }
    VEC_EACH (input, inputs) {
        if (path_is_same_file(*input, output)) {
            return FAIL_IN(error, output, "name another file", "the output is an input");
        }
    }
    Write write = {.path = path_resolve(invocation->arena, NULL, output, error),
                   .content = result,
                   .denied = file_denied_modes(inputs.items, inputs.count)};
    return write.path && write_files(&write, 1, error);
}
