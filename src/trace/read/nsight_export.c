#include "trace/read/nsight_export.h"

#include "fs/path.h"

#include <errno.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPORT_AGAIN "export it again: nsys export --type sqlite REPORT" NSIGHT_REPORT_ENDING

static bool is_no_older(const char *path, const struct stat *report) {
    struct stat status;
    if (stat(path, &status) != 0) {
        return false;
    }
    if (status.st_mtim.tv_sec != report->st_mtim.tv_sec) {
        return status.st_mtim.tv_sec > report->st_mtim.tv_sec;
    }
    return status.st_mtim.tv_nsec >= report->st_mtim.tv_nsec;
}

static bool run_nsys(const char *report, const char *database, Error *error) {
    const char *words[] = {"nsys",     "export", "--type", "sqlite", "--force-overwrite=true",
                           "--output", database, report,   NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child;
    int code = posix_spawnp(&child, words[0], &actions, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0) {
        return FAIL_IN(error, report,
                       "put nsys on PATH, or export elsewhere and give the .sqlite file",
                       "cannot run nsys to export this report: %s", strerror(code));
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    if (status != 0 || !path_is_file(database)) {
        return FAIL_IN(error, report,
                       "see its messages above; delete any .sqlite file that it left",
                       "nsys could not export this report");
    }
    return true;
}

/** Turns the path of a report into that of an export that is up to date. */
static bool locate(NsightExport *export, Error *error) {
    Str path = str(export->path);
    struct stat status;
    if (stat(path.data, &status) != 0) {
        return FAIL_ERRNO(error, "open the file", path.data);
    }
    if (!S_ISREG(status.st_mode)) {
        return FAIL_IN(error, path.data, "give an .sqlite or " NSIGHT_REPORT_ENDING " file",
                       "this is not a file");
    }
    if (!str_ends(path, NSIGHT_REPORT_ENDING)) {
        return true;
    }
    const char *lead = path.data[0] == '-' ? "./" : ""; // Or nsys would take it for an option.
    export->path = format(export->arena, "%s%.*s.sqlite", lead,
                          (int)(path.len - strlen(NSIGHT_REPORT_ENDING)), path.data);
    return is_no_older(export->path, &status) ||
           run_nsys(format(export->arena, "%s%s", lead, path.data), export->path, error);
}

/** As immutable, SQLite makes no file beside it; but it would then miss a write-ahead log. */
static const char *uri_of(const NsightExport *export) {
    Buffer uri = {.arena = export->arena};
    buffer_add(&uri, str(export->path[0] == '/' ? "file://" : "file:./"));
    for (const char *at = export->path; *at; at++) {
        buffer_format(&uri, strchr("%?#", *at) ? "%%%02x" : "%c", *at);
    }
    bool logged = path_is_file(format(export->arena, "%s-wal", export->path));
    buffer_add(&uri, str(logged ? "" : "?immutable=1"));
    return buffer_str(&uri).data;
}

static bool fail_database(const NsightExport *export, Error *error) {
    int code = sqlite3_errcode(export->database);
    const char *cause = sqlite3_errmsg(export->database);
    if (code == SQLITE_NOTADB) {
        return FAIL_IN(error, export->path,
                       "give an .sqlite or " NSIGHT_REPORT_ENDING
                       " file; `trace check` reads Chrome traces",
                       "this is not an Nsight Systems export: %s", cause);
    }
    return FAIL_IN(error, export->path, EXPORT_AGAIN, "%s: %s",
                   code == SQLITE_CORRUPT ? "the database is damaged" : "cannot read the export",
                   cause);
}

Str nsight_row_text(sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return str(text ? text : "");
}

bool nsight_export_query(const NsightExport *export, const char *sql, NsightVisit *visit,
                         void *context, Error *error) {
    sqlite3_stmt *query = NULL;
    if (sqlite3_prepare_v2(export->database, sql, -1, &query, NULL) != SQLITE_OK) {
        return fail_database(export, error);
    }
    int code = sqlite3_step(query);
    while (code == SQLITE_ROW && visit(context, query, error)) {
        code = sqlite3_step(query);
    }
    if (code != SQLITE_ROW && code != SQLITE_DONE) {
        fail_database(export, error);
    }
    sqlite3_finalize(query);
    return code == SQLITE_DONE;
}

static bool add_table(void *context, sqlite3_stmt *row, Error *error) {
    (void)error;
    NsightExport *export = context;
    VEC_PUSH(export->arena, export->tables, str_copy(export->arena, nsight_row_text(row, 0)));
    return true;
}

bool nsight_export_open(Arena *arena, const char *path, NsightExport *export, Error *error) {
    *export = (NsightExport){.arena = arena, .path = path};
    if (!locate(export, error)) {
        return false;
    }
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(uri_of(export), &export->database, flags, NULL) != SQLITE_OK) {
        return fail_database(export, error);
    }
    // The file is anyone's, and a view could run for ever.
    sqlite3_db_config(export->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(export->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return nsight_export_query(export,
                               "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name",
                               add_table, export, error);
}

void nsight_export_close(NsightExport *export) {
    sqlite3_close(export->database);
    export->database = NULL;
}

bool nsight_export_has(const NsightExport *export, const char *table) {
    return strings_contain(export->tables, str(table));
}

bool nsight_export_has_column(const NsightExport *export, const char *table, const char *column) {
    int code = sqlite3_table_column_metadata(export->database, NULL, table, column, NULL, NULL,
                                             NULL, NULL, NULL);
    return code == SQLITE_OK;
}
