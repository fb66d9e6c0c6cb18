#include "cli/print/terminal.h"

#include "base/text.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define BOLD "\x1b[1m"
#define RED "\x1b[31m"
#define GREEN "\x1b[32m"
#define YELLOW "\x1b[33m"
#define CYAN "\x1b[36m"
#define CLEAR_LINE "\x1b[K"
#define PLAIN "\x1b[0m"

enum { DIFF_HEADER_LINES = 2, PROGRESS_INTERVAL_MS = 100 };

static const char *color_choice;
static bool quiet, progress_visible;
static volatile sig_atomic_t had_sigpipe;

void terminal_configure(const Invocation *invocation) {
    color_choice = option_value(invocation, OPTION_COLOR);
    quiet = option_given(invocation, OPTION_QUIET);
}

static void note_sigpipe(int number) {
    (void)number;
    had_sigpipe = true;
}

void terminal_defer_sigpipe(void) {
    signal(SIGPIPE, note_sigpipe);
}

bool terminal_reader_has_left(void) {
    // The signal does not say which pipe it was. Asked for no event, poll reports only a broken
    // one.
    return had_sigpipe && poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, 0) > 0;
}

static bool uses_color(FILE *stream) {
    if (color_choice && !same(color_choice, "auto")) {
        return same(color_choice, "always");
    }
    const char *disabled = getenv("NO_COLOR");
    if (disabled && disabled[0]) {
        return false;
    }
    const char *terminal = getenv("TERM");
    if (terminal && same(terminal, "dumb")) {
        return false;
    }
    return isatty(fileno(stream));
}

size_t terminal_width(int fd) {
    enum { NARROWEST = 60, WIDEST = 1000 };
    const char *given = getenv("COLUMNS");
    struct winsize size = {0};
    int64_t width = ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
    if (given) {
        str_to_int(str(given), &width);
    }
    return width <= 0 ? 0
                      : (size_t)(width < NARROWEST ? NARROWEST
                                 : width < WIDEST  ? width
                                                   : WIDEST);
}

static void print_escaped(FILE *stream, const char *pattern, va_list arguments) {
    AUTO_ARENA arena = {0};
    Buffer line = {.arena = &arena};
    buffer_vformat(&line, pattern, arguments);
    fprintf(stream, "%s\n", text_printable(&arena, buffer_str(&line), ""));
}

void print_line(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    print_escaped(stdout, pattern, arguments);
    va_end(arguments);
}

void print_remark(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    if (!quiet) {
        print_escaped(stderr, pattern, arguments);
    }
    va_end(arguments);
}

/** Adds the line at fault, and under it a caret at the column. */
static void add_excerpt(Buffer *out, const Error *error) {
    const char *before = text_printable(out->arena, (Str){error->excerpt, error->caret}, "\t");
    buffer_format(out, "%5zu | %s\n      | ", error->line,
                  text_printable(out->arena, str(error->excerpt), "\t"));
    for (; *before; before++) {
        bool continues_a_character = (*before & 0xC0) == 0x80;
        if (!continues_a_character) {
            buffer_add_char(out, *before == '\t' ? '\t' : ' ');
        }
    }
    buffer_add(out, str("^\n"));
}

static void print_diagnostic(const Error *error, const char *label, const char *color) {
    if (terminal_reader_has_left()) {
        return; // Any other tool would have ended by now.
    }
    AUTO_ARENA arena = {0};
    Buffer out = {.arena = &arena};
    bool colored = uses_color(stderr);
    buffer_add(&out, str(error->file[0] ? text_printable(&arena, str(error->file), "")
                                        : "patch-executor"));
    if (error->line) {
        buffer_format(&out, ":%zu:%zu", error->line, error->column);
    }
    buffer_format(&out, ": %s%s:%s %s\n", colored ? color : "", label, colored ? PLAIN : "",
                  text_printable(&arena, str(error->message), ""));
    if (error->excerpt[0]) {
        add_excerpt(&out, error);
    }
    if (error->help[0]) {
        buffer_format(&out, "help: %s\n", text_printable(&arena, str_trim(str(error->help)), ""));
    }
    fputs(buffer_str(&out).data, stderr);
}

void print_error(const Error *error) {
    print_diagnostic(error, "error", BOLD RED);
}

void print_warning(const Error *error) {
    print_diagnostic(error, "warning", BOLD YELLOW);
}

void print_bytes(Str bytes) {
    fwrite(bytes.data, 1, bytes.len, stdout);
}

static const char *color_of_diff_line(Str line, size_t number) {
    if (number < DIFF_HEADER_LINES) {
        return BOLD;
    }
    switch (line.data[0]) {
    case '-':
        return RED;
    case '+':
        return GREEN;
    case '@':
        return CYAN;
    default:
        return "";
    }
}

void json_print_report(Json *json, const Error *error) {
    print_bytes(json_close_report(json, error));
}

void print_diff(Str diff) {
    if (!uses_color(stdout)) {
        print_bytes(diff);
        return;
    }
    for (size_t number = 0; diff.len; number++) {
        Str line = str_cut(&diff, '\n');
        fputs(color_of_diff_line(line, number), stdout);
        print_bytes(line);
        puts(PLAIN);
    }
}

void progress_show(const char *pattern, ...) {
    static int64_t next_ms;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (quiet || now_ms < next_ms) {
        return;
    }
    next_ms = now_ms + PROGRESS_INTERVAL_MS;
    if (isatty(STDERR_FILENO)) {
        va_list arguments;
        va_start(arguments, pattern);
        vfprintf(stderr, pattern, arguments);
        va_end(arguments);
        fputs(CLEAR_LINE "\r", stderr);
        progress_visible = true;
    }
}

void progress_end(void) {
    if (progress_visible) {
        fputs(CLEAR_LINE, stderr);
    }
    progress_visible = false;
}
