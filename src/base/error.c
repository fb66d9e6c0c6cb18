#include "base/error.h"

#include "base/text.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>

void error_set(Error *error, const char *help, const char *pattern, ...) {
    Error fresh = {0};
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(fresh.message, sizeof fresh.message, pattern, arguments);
    va_end(arguments);
    snprintf(fresh.help, sizeof fresh.help, "%s", help);
    *error = fresh;
}

void error_prefix(Error *error, const char *pattern, ...) {
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(message, sizeof message, pattern, arguments);
    va_end(arguments);
    strncat(message, error->message, sizeof message - strlen(message) - 1);
    memcpy(error->message, message, sizeof message);
}

void error_help(Error *error, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(error->help, sizeof error->help, pattern, arguments);
    va_end(arguments);
}

/** Characters, not bytes, as an editor counts them. */
static size_t column_of(Str before) {
    size_t column = 1;
    bool utf8 = utf8_valid(before);
    for (size_t i = 0; i < before.len; i++) {
        bool continues_character = utf8 && (before.data[i] & 0xC0) == 0x80;
        if (!continues_character) {
            column++;
        }
    }
    return column;
}

void error_locate(Error *error, Str text, size_t offset) {
    assert(offset <= text.len);
    Span line = {.start = line_start(text, offset), .end = line_end(text, offset)};
    if (line.start == 0 && offset >= strlen(UTF8_BOM) && str_starts(text, UTF8_BOM)) {
        line.start = strlen(UTF8_BOM);
    }
    error->line = text_line_of(text, offset);
    error->column = column_of(str_slice(text, (Span){line.start, offset}));
    // Of a line that is too long, the excerpt is the part around the offset.
    size_t room = sizeof error->excerpt - 1;
    if (offset - line.start > room * 3 / 4) {
        line.start = offset - room / 2;
    }
    error->caret = offset - line.start;
    size_t len = line.end - line.start < room ? line.end - line.start : room;
    memcpy(error->excerpt, text.data + line.start, len);
    error->excerpt[len] = '\0';
}

void error_in_file(Error *error, const char *path) {
    if (!error->file[0]) {
        snprintf(error->file, sizeof error->file, "%s", path);
    }
}

static const char *help_for_errno(int code) {
    switch (code) {
    case ENOENT:
    case ENOTDIR:
    case ELOOP:
    case ENAMETOOLONG:
        return "check the path, and any links in it";
    case EACCES:
    case EPERM:
        return "run as a user who may, or use another path";
    case EROFS:
        return "write an override elsewhere with --output, and mount it";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "free some space, or write elsewhere";
    case EISDIR:
        return "name a file, not a folder";
    default:
        return "mend the cause and run again";
    }
}

void error_from_errno(Error *error, const char *action, const char *path) {
    int code = errno;
    error_set(error, help_for_errno(code), "cannot %s: %s", action, strerror(code));
    error_in_file(error, path);
    errno = code;
}

void error_suggest(Error *error, const char *word, Strings known) {
    AUTO_ARENA arena = {0};
    const char *nearest = strings_nearest(known, word);
    if (nearest) {
        error_help(error, "did you mean %s?", nearest);
    } else if (known.count) {
        error_help(error, "choose from: %s", strings_join(&arena, known, ", "));
    }
}
