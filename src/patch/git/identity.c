#include "patch/git/identity.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

/** The value of a variable such as GIT_AUTHOR_NAME, or NULL. */
static const char *variable(Arena *arena, const char *role, const char *part) {
    char *name = format(arena, "GIT_%s_%s", role, part);
    for (char *letter = name; *letter; letter++) {
        *letter = (char)toupper((unsigned char)*letter);
    }
    return getenv(name);
}

/** The role's "name" or "email": from its variable, else its own key, else the user's. Or NULL. */
static const char *identity_part(Arena *arena, const Config *config, const char *role,
                                 const char *part) {
    const char *value = variable(arena, role, part);
    if (value) {
        return value;
    }
    value = config_text(config, format(arena, "%s.%s", role, part));
    if (value && value[0]) {
        return value;
    }
    return config_text(config, format(arena, "user.%s", part));
}

/** The zone of this machine at that moment, in minutes east of UTC. */
static int local_offset(time_t moment) {
    struct tm local = {0};
    localtime_r(&moment, &local);
    return (int)(local.tm_gmtoff / 60);
}

/** Reads the time zone that ends a date, in minutes east of UTC. */
static bool read_zone(const char *text, int *offset) {
    struct tm zone = {0};
    const char *end = str_among(str(text), "UTC GMT") ? "" : strptime(text, "%z", &zone);
    *offset = (int)(zone.tm_gmtoff / 60);
    return end && !*end;
}

/** Reads a date in one of strptime's forms. Without a zone, it is local time. */
static bool read_calendar_date(const char *text, const char *form, git_time *when) {
    struct tm parts = {.tm_isdst = -1};
    const char *rest = strptime(text, form, &parts);
    if (!rest) {
        return false;
    }
    if (*rest == '.') {
        rest += strspn(rest, ".0123456789"); // Git drops a fraction of a second.
    }
    rest += strspn(rest, " ");
    if (!*rest) {
        when->time = mktime(&parts);
        when->offset = local_offset(when->time);
        return true;
    }
    if (!read_zone(rest, &when->offset)) {
        return false;
    }
    when->time = timegm(&parts) - when->offset * 60;
    return true;
}

/** Git's three documented forms: its own, ISO 8601 and RFC 2822; and what `git log` prints. */
static bool read_date(const char *text, git_time *when) {
    static const char *const FORMS[] = {"%Y-%m-%dT%T", "%Y-%m-%d %T", "%a, %d %b %Y %T",
                                        "%d %b %Y %T", "%a %b %d %T %Y"};
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        if (read_calendar_date(text, FORMS[i], when)) {
            return true;
        }
    }
    Str rest = str(text);
    str_take(&rest, "@");
    int64_t seconds;
    if (!str_take_number(&rest, &seconds)) {
        return false;
    }
    when->time = seconds;
    when->offset = local_offset(seconds);
    const char *zone = rest.data + strspn(rest.data, " ");
    return !*zone || read_zone(zone, &when->offset);
}

bool identity_read(const Config *config, const char *role, git_signature **signature,
                   Error *error) {
    AUTO_ARENA arena = {0};
    const char *name = identity_part(&arena, config, role, "name");
    const char *email = identity_part(&arena, config, role, "email");
    const char *date = variable(&arena, role, "date");
    bool config_only = false;
    if (!config_flag(config, "user.useconfigonly", &config_only, error)) {
        return false;
    }
    // Git turns to EMAIL only if the configuration has no address for either role.
    if (!email && !config_only && !config_text(config, "author.email") &&
        !config_text(config, "committer.email")) {
        email = getenv("EMAIL");
    }
    if (!name || !name[0] || !email || !email[0]) {
        return FAIL(error,
                    "set user.name and user.email with git config, or GIT_AUTHOR_NAME, "
                    "GIT_AUTHOR_EMAIL, GIT_COMMITTER_NAME and GIT_COMMITTER_EMAIL",
                    "git has no identity for the %s", role);
    }
    time_t now = time(NULL);
    git_time when = {.time = now, .offset = local_offset(now)};
    if (date && date[0] && !read_date(date, &when)) {
        return FAIL(error, "write it as 2026-01-31T12:00:00+00:00, or as @SECONDS +0000",
                    "cannot read the %s's date '%s'", role, date);
    }
    return git_succeeded(git.signature_new(signature, name, email, when.time, when.offset),
                         "use the git identity", error);
}
