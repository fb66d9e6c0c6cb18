/** Writing JSON. Pass a NULL key for an item of an array, or for the outermost value. */
#pragma once

#include "base/error.h"

/** The `format` field of every report. Fields may be added within a version, but never changed. */
enum { REPORT_FORMAT = 1 };

typedef struct Json Json;

/** Adds `text` in quotes, safe for a terminal, with U+FFFD for each byte that is not UTF-8. */
void json_add_quoted(Buffer *out, Str text);

/** Starts a document. */
Json *json_open(Arena *arena);

/** Ends the document, and returns its text. */
Str json_close(Json *json);

/** Starts a document that is a report: an object with its `format`. */
Json *json_open_report(Arena *arena);

/** Ends a report with `error`, unless that is NULL, and returns its text. */
Str json_close_report(Json *json, const Error *error);

/** Starts an object or an array; json_end ends the innermost. */
void json_object(Json *json, const char *key);
void json_array(Json *json, const char *key);
void json_end(Json *json);

/** Adds text, with U+FFFD for each byte that is not UTF-8. */
void json_str(Json *json, const char *key, Str text);

/** Adds text, or null for NULL. */
void json_string(Json *json, const char *key, const char *text);

/** Adds an array of texts. */
void json_strings(Json *json, const char *key, Strings texts);

/** Adds a whole number, or null unless it is `known`. */
void json_int(Json *json, const char *key, int64_t number, bool known);

/** Adds a number in the fewest digits that give it back, or null if it is not finite. */
void json_double(Json *json, const char *key, double number);

/** Adds a value that is JSON already, or null for NULL. */
void json_raw(Json *json, const char *key, const char *value);

/** Adds true or false. */
void json_bool(Json *json, const char *key, bool value);

/** Adds an error as an object. */
void json_error(Json *json, const char *key, const Error *error);
