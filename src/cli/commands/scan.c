// The command scan: every profiler call in some trees.
#include "cli/print/json.h"
#include "cli/print/terminal.h"
#include "fs/file.h"
#include "fs/path.h"
#include "fs/walk.h"
#include "patch/survey.h"
#include "recipe/plan.h"

#include <pthread.h>
#include <unistd.h>

/** Its first step says which calls to look for. */
#define RECIPE "with-stack"

static const char *const STATE_WORDS[] = {"off", "on", "run-time"};
static const char *const STATE_PHRASES[] = {"off", "on", "decided at run time"};

typedef struct {
    Strings callees;
    const char *keyword;
    pthread_mutex_t lock; ///< For all below.
    Arena *arena;
    size_t files;
    Findings findings;
    VEC(Error) warnings;
} Scan;

static bool is_python(const char *name) {
    return str_ends(str(name), ".py");
}

static void warn(void *context, const Error *error) {
    Scan *scan = context;
    pthread_mutex_lock(&scan->lock);
    VEC_PUSH(scan->arena, scan->warnings, *error);
    pthread_mutex_unlock(&scan->lock);
}

static void visit(void *context, const char *path) {
    Scan *scan = context;
    AUTO_ARENA scratch = {0};
    Findings found = {0};
    Error error;
    Str text;
    if (!file_read(&scratch, path, LARGEST_SOURCE, &text, &error) ||
        !survey(&scratch, text, scan->callees, scan->keyword, &found, &error)) {
        error_in_file(&error, path);
        warn(scan, &error);
    }
    pthread_mutex_lock(&scan->lock);
    VEC_EACH (finding, found) {
        finding->file = str_copy(scan->arena, str(path));
        finding->function = str_copy(scan->arena, str(finding->function));
        VEC_PUSH(scan->arena, scan->findings, *finding);
    }
    progress_show("scanned %zu files", ++scan->files);
    pthread_mutex_unlock(&scan->lock);
}

static int compare_findings(const void *left, const void *right) {
    const Finding *a = left, *b = right;
    return same(a->file, b->file) ? COMPARE(a->offset, b->offset) : strcmp(a->file, b->file);
}

static int compare_warnings(const void *a, const void *b) {
    return strcmp(((const Error *)a)->file, ((const Error *)b)->file);
}

static void print_json(const Scan *scan, const Error *error) {
    Json *json = json_open_report(scan->arena);
    json_array(json, "calls");
    VEC_EACH (finding, scan->findings) {
        json_object(json, NULL);
        json_string(json, "file", finding->file);
        json_int(json, "line", (int64_t)finding->line, true);
        json_string(json, "callee", finding->callee);
        json_string(json, "function", finding->function);
        json_string(json, "stacks", STATE_WORDS[finding->state]);
        json_bool(json, "receipt", finding->has_receipt);
        json_end(json);
    }
    json_end(json);
    json_array(json, "warnings");
    VEC_EACH (warning, scan->warnings) {
        json_error(json, NULL, warning);
    }
    json_end(json);
    json_print_report(json, error);
}

static bool scan_paths(Scan *scan, Strings operands, Error *error) {
    const Recipe *recipe = recipe_load(scan->arena, RECIPE, error);
    Job job;
    if (!recipe || !job_build(scan->arena, recipe, (Settings){0}, &job, error)) {
        return false;
    }
    const Value *arguments = job.steps.items[0].alternatives.items[0].arguments;
    scan->callees = value_strings(scan->arena, arguments, "call");
    scan->keyword = value_text(arguments, "name");
    Strings paths = {0};
    bool ok = true;
    VEC_EACH (operand, operands) {
        const char *path = path_expand_home(scan->arena, *operand);
        if (!same(path, "-") && access(path, F_OK) != 0) {
            ok = ok && FAIL_ERRNO(error, "scan it", path);
        } else {
            VEC_PUSH(scan->arena, paths, path);
        }
    }
    walk(paths, &(Visitor){is_python, visit, warn, scan});
    progress_end();
    VEC_SORT_UNIQUE(scan->findings, compare_findings); // The paths may overlap.
    VEC_SORT(scan->warnings, compare_warnings);
    return ok;
}

static Exit run_scan(const Invocation *invocation) {
    Scan scan = {.lock = PTHREAD_MUTEX_INITIALIZER, .arena = invocation->arena};
    Error error;
    bool ok = scan_paths(&scan, invocation->operands, &error);
    VEC_EACH (warning, scan.warnings) {
        print_warning(warning);
    }
    if (option_is(invocation, "format", "json")) {
        print_json(&scan, ok ? NULL : &error);
    } else {
        VEC_EACH (finding, scan.findings) {
            print_line("%s:%zu: %s in %s: stacks %s, %s", finding->file, finding->line,
                       finding->callee, finding->function, STATE_PHRASES[finding->state],
                       finding->has_receipt ? "has a receipt" : "no receipt");
        }
    }
    print_remark("profiler calls: %zu; files read: %zu", scan.findings.count, scan.files);
    if (!ok) {
        print_error(&error);
    }
    return ok ? EXIT_DONE : EXIT_FAILED;
}

const Command SCAN_COMMAND = {
    "scan",
    "List the profiler calls in files and trees",
    "PATH... [OPTION]...",
    "scan .venv/lib/python3.12/site-packages",
    {FORMAT_OPTIONS},
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run_scan,
};
