/** An Nsight Systems SQLite export, opened read-only. */
#pragma once

#include "base/error.h"

#include <sqlite3.h>

typedef struct {
    Arena *arena;
    const char *path;
    sqlite3 *database;
    Strings tables;
} Export;

/** Opens an export. For an `.nsys-rep` that is the `.sqlite` beside it, made by `nsys` if need be.
 */
bool export_open(Arena *arena, const char *path, Export *export, Error *error);

/** Closes it, if it is open. */
void export_close(Export *export);

/** Whether it has the table. */
bool export_has(const Export *export, const char *table);

/** `column` if the table has it, else `NULL`: older releases lack some. */
const char *export_column(const Export *export, const char *table, const char *column);

/** Calls `visit` for each row of a query. */
bool export_query(const Export *export, const char *sql,
                  void (*visit)(void *context, sqlite3_stmt *row), void *context, Error *error);

/** A column of a row as text; empty for NULL. */
Str row_text(sqlite3_stmt *row, int column);
