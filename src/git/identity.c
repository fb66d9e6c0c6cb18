#include "git/identity.h"

#include "base/value.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

const char *config_text(const git_config *config, const char *key) {
    AUTO_ARENA arena = {0};
    const char *count = getenv("GIT_CONFIG_COUNT"), *value = NULL;
    int64_t left = 0;
    for (bool given = count && str_to_int(str(count), &left); given && left-- > 0;) {
        const char *name = getenv(format(&arena, "GIT_CONFIG_KEY_%lld", (long long)left));
        given = name;
        if (name && strcasecmp(name, key) == 0) {
            return getenv(format(&arena, "GIT_CONFIG_VALUE_%lld", (long long)left));
        }
    }
    return git.config_get_string(&value, config, key) == 0 ? value : NULL;
}

bool config_flag(const git_config *config, const char *key, bool fallback) {
    const char *text = config_text(config, key);
    bool value = fallback;
    int stored = 0;
    // A key with no value has no text to read, and is true.
    return text && parse_bool(text, &value)                 ? value
           : git.config_get_bool(&stored, config, key) == 0 ? stored
                                                            : fallback;
}

static const char *variable(Arena *arena, const char *role, const char *part) {
    char *name = format(arena, "GIT_%s_%s", role, part);
    for (char *letter = name; *letter; letter++) {
        *letter = (char)toupper((unsigned char)*letter);
    }
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static const char *setting(Arena *arena, const git_config *config, const char *role,
                           const char *part) {
    const char *value = variable(arena, role, part);
    value = value ? value : config_text(config, format(arena, "%s.%s", role, part));
    return value ? value : config_text(config, format(arena, "user.%s", part));
}

static int local_offset(time_t moment) {
    struct tm local = {0};
    localtime_r(&moment, &local);
    return (int)(local.tm_gmtoff / 60);
}

/** Reads the time zone that may end a date; `*given` tells whether there was one. */
static bool read_zone(const char *rest, git_time *when, bool *given) {
    struct tm zone = {0};
    rest += strspn(rest, " ");
    *given = *rest;
    const char *end = !*rest || str_among(str(rest), "UTC GMT") ? "" : strptime(rest, "%z", &zone);
    when->offset = (int)(zone.tm_gmtoff / 60);
    return end && !*end;
}

/** Git's three documented forms: its own, ISO 8601 and RFC 2822; and what `git log` prints. */
static bool read_date(const char *text, git_time *when) {
    static const char *const FORMS[] = {"%Y-%m-%dT%T", "%Y-%m-%d %T", "%a, %d %b %Y %T",
                                        "%d %b %Y %T", "%a %b %d %T %Y"};
    bool zoned = false;
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        struct tm parts = {.tm_isdst = -1};
        const char *rest = strptime(text, FORMS[i], &parts);
        if (rest &&
            read_zone(rest + (*rest == '.' ? strspn(rest, ".0123456789") : 0), when, &zoned)) {
            when->time = zoned ? timegm(&parts) - when->offset * 60 : mktime(&parts);
            when->offset = zoned ? when->offset : local_offset(when->time);
            return true;
        }
    }
    Str rest = str(text);
    str_take(&rest, "@");
    int64_t seconds;
    if (!str_take_number(&rest, &seconds) || !read_zone(rest.data, when, &zoned)) {
        return false;
    }
    when->time = seconds;
    when->offset = zoned ? when->offset : local_offset(seconds);
    return true;
}

bool identity_read(const git_config *config, const char *role, git_signature **signature,
                   Error *error) {
    AUTO_ARENA arena = {0};
    const char *name = setting(&arena, config, role, "name");
    const char *email = setting(&arena, config, role, "email");
    const char *date = variable(&arena, role, "date");
    email = email ? email : getenv("EMAIL");
    if (!name || !email) {
        return FAIL(error,
                    "set user.name and user.email with git config, or GIT_AUTHOR_NAME, "
                    "GIT_AUTHOR_EMAIL, GIT_COMMITTER_NAME and GIT_COMMITTER_EMAIL",
                    "git has no identity for the %s", role);
    }
    git_time when = {time(NULL), local_offset(time(NULL))};
    if (date && !read_date(date, &when)) {
        return FAIL(error, "write it as 2026-01-31T12:00:00+00:00, or as @SECONDS +0000",
                    "cannot read the %s's date '%s'", role, date);
    }
    return git_succeeded(git.signature_new(signature, name, email, when.time, when.offset),
                         "use the git identity", error);
}
