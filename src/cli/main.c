/*
 * patch-executor has three parts: it patches a server's Python code, captures traces from the
 * running server, and reports on them. Each folder includes only those above it in this list, and
 * patch/ and trace/ do not include each other.
 *
 *   base/           memory, text, JSON, errors, and the files that are compiled in
 *   fs/             reading, safe writing, walking, finding packages
 *   patch/python/   the outline, tree-sitter, names and scopes
 *   patch/ops/      the operations that a recipe's steps are made of
 *   patch/guard/    the operation that guards a profiler by rank, and its proof of safety
 *   patch/recipe/   loading recipes, and filling in their parameters
 *   patch/edit/     running steps on one file, verification, receipts, diffs
 *   patch/git/      the commit; the only code that sees libgit2
 *   patch/search/   going through trees for profiler calls, receipts and definitions
 *   patch/run/      one run of apply or revert: its plan, its files, writing and committing
 *   trace/read/     Chrome JSON, gzip and Nsight Systems exports, as events
 *   trace/model/    one trace in memory
 *   trace/analyse/  what the trace commands work out
 *   trace/render/   the results as text, Markdown, JSON, folded stacks and HTML
 *   capture/        asking a running server for a trace, through the control folder
 *   cli/            the only code that reads arguments, prints or exits
 */
#include "base/arena.h"
#include "base/json_write.h"
#include "cli/command.h"
#include "cli/print/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/**
 * Fills closed standard descriptors, or a file that we open would take the place of one. Returns
 * whether standard output was open.
 */
static bool secure_descriptors(void) {
    bool has_output = true;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0) {
            if (fd == STDOUT_FILENO) {
                has_output = false;
            }
            open("/", O_RDONLY); // This takes the lowest free descriptor, which is `fd`.
        }
    }
    return has_output;
}

static Exit fail_output(int code) {
    Error error;
    errno = code;
    error_from_errno(&error, "write to standard output", "");
    print_error(&error);
    return EXIT_FAILED;
}

/** Ends as other tools do when their reader has left. Only a container's first process returns. */
static Exit end_by_sigpipe(void) {
    signal(SIGPIPE, SIG_DFL);
    raise(SIGPIPE);
    return EXIT_FAILED;
}

static Exit dispatch(Invocation *invocation, Strings words) {
    Error error;
    bool parsed = invocation_parse(invocation, words, &error);
    terminal_configure(invocation);
    if (option_given(invocation, OPTION_HELP)) {
        help_print(invocation->arena, invocation->command);
        return EXIT_DONE;
    }
    if (option_given(invocation, OPTION_VERSION)) {
        print_line("patch-executor " VERSION);
        return EXIT_DONE;
    }
    if (parsed) {
        return invocation->command->run(invocation);
    }
    print_error(&error);
    if (option_format(invocation) == FORMAT_JSON) {
        json_print_report(json_open_report(invocation->arena), &error);
    }
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    // As errors, these leave time to clean up and to say what happened.
    terminal_defer_sigpipe();
    signal(SIGXFSZ, SIG_IGN);
    if (!secure_descriptors()) {
        return fail_output(EBADF);
    }
    heap_prepare();
    AUTO_ARENA arena = {0};
    Strings words = {.items = (const char **)argv + 1, .count = argc > 0 ? (size_t)argc - 1 : 0};
    Exit exit = dispatch(&(Invocation){.arena = &arena}, words);
    bool is_written = fflush(stdout) == 0 && !ferror(stdout);
    if (terminal_reader_has_left()) {
        return end_by_sigpipe();
    }
    if (!is_written || fclose(stdout) != 0) {
        return fail_output(errno);
    }
    return exit;
}
