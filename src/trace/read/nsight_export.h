/** An Nsight Systems SQLite export, opened read-only. */
#pragma once

#include "base/error.h"

#include <sqlite3.h>

#define NSIGHT_REPORT_ENDING ".nsys-rep"
#define NSIGHT_CALLS_TABLE "CUPTI_ACTIVITY_KIND_RUNTIME"
#define NSIGHT_KERNELS_TABLE "CUPTI_ACTIVITY_KIND_KERNEL"
#define NSIGHT_GRAPHS_TABLE "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"

typedef struct {
    Arena *arena;
    const char *path;
    sqlite3 *database;
    Strings tables;
} NsightExport;

/** For an `.nsys-rep`, this opens the `.sqlite` beside it, which `nsys` makes if need be. */
bool nsight_export_open(Arena *arena, const char *path, NsightExport *export, Error *error);

/** Closes it, if it is open. */
void nsight_export_close(NsightExport *export);

/** Whether it has the table. */
bool nsight_export_has(const NsightExport *export, const char *table);

/** Whether the table has the column. Older releases lack some. */
bool nsight_export_has_column(const NsightExport *export, const char *table, const char *column);

typedef bool NsightVisit(void *context, sqlite3_stmt *row, Error *error);

/** Calls `visit` for each row of a query, until it fails. */
bool nsight_export_query(const NsightExport *export, const char *sql, NsightVisit *visit,
                         void *context, Error *error);

/** A column of a row as text; empty for NULL. */
Str nsight_row_text(sqlite3_stmt *row, int column);
