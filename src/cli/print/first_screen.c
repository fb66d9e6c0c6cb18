#include "cli/print/first_screen.h"

#include "cli/print/terminal.h"
#include "cli/print/trace_output.h"
#include "trace/render/render.h"

#include <unistd.h>

void print_first_screen(Strings paths) {
    AUTO_ARENA arena = {0};
    ReportRequest request = {.options = {.stage = ALL_STAGES}, .progress = show_reading_progress};
    Reports reports = {0};
    Error error;
    bool ok = reports_make(&arena, paths, request, &reports, &error);
    progress_end();
    if (!ok) {
        print_warning(&error);
        return;
    }
    Page page =
        screen_make(&arena, &reports,
                    (ScreenOptions){.width = terminal_width(STDERR_FILENO), .with_warnings = true});
    print_remark("%s", "");
    for (Str rest = page_as_text(&page); rest.len;) {
        Str line = str_cut(&rest, '\n');
        print_remark("%.*s", STR_ARG(line));
    }
}
