#include "cli/print/trace/output.h"

#include "cli/print/terminal.h"
#include "fs/path.h"
#include "fs/write.h"

#include <sys/stat.h>

void show_reading_progress(size_t more_bytes) {
    enum { MEGABYTE = 1000000 };
    static size_t bytes;
    bytes += more_bytes;
    progress_show("read %zu MB", bytes / MEGABYTE);
}

void print_trace_warnings(const Reports *reports) {
    VEC_EACH (report, reports->traces) {
        VEC_EACH (text, report->warnings) {
            Error warning;
            error_set(&warning, "", "%s", *text);
            error_in_file(&warning, report->path);
            print_warning(&warning);
        }
    }
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool deliver_result(const Invocation *invocation, Str result, Strings inputs, Error *error) {
    const char *output = option_path(invocation, OPTION_OUTPUT);
    if (!output || same(output, "-")) {
        print_bytes(result);
        return true;
    }
    VEC_EACH (input, inputs) {
        if (is_same_file(*input, output)) {
            return FAIL_IN(error, output, "name another file", "the output is an input");
        }
    }
    Write write = {.path = path_resolve(invocation->arena, NULL, output, error), .content = result};
    return write.path && write_files(&write, 1, error);
}
