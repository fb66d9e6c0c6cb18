#include "trace/model/frame.h"

#include "trace/model/name_lists.h"

/** Looks for `mark`, a number and `after`, and takes what stands before them for the path. */
static bool split_at_line(Frame *frame, char mark, const char *after) {
    Str name = frame->name;
    for (size_t at = 1; at < name.len; at++) {
        const char *found = memchr(name.data + at, mark, name.len - at);
        if (!found) {
            break;
        }
        at = (size_t)(found - name.data);
        Str rest = str_from(name, at + 1);
        int64_t line;
        if (str_take_number(&rest, &line) &&
            (str_take(&rest, after) || (mark == ':' && !rest.len))) {
            *frame = (Frame){.name = name, .path = {name.data, at}, .function = rest, .line = line};
            return true;
        }
    }
    return false;
}

static Str without_number(Str instance) {
    const char *bar = memrchr(instance.data, '_', instance.len);
    int64_t number;
    bool is_numbered =
        bar && str_to_int(str_from(instance, (size_t)(bar + 1 - instance.data)), &number);
    return (Str){instance.data, is_numbered ? (size_t)(bar - instance.data) : instance.len};
}

Frame frame_parse(Str name) {
    Frame frame = {.name = name};
    if (str_take(&name, MODULE_PREFIX)) {
        frame.instance = name;
        frame.class = without_number(name);
    } else if (str_take(&name, LAYER_LABEL)) {
        frame.instance = name;
        frame.class = (Str){frame.name.data, strlen("layer")};
    } else if (!split_at_line(&frame, '(', "): ")) {
        frame.is_at_call = split_at_line(&frame, ':', " ");
    }
    return frame;
}

bool frame_is_line(const Frame *frame) {
    return !frame->path.len && str_starts(frame->name, "line ");
}

bool frame_is_library(const Frame *frame) {
    Str path = frame->path.len ? frame->path : frame->name;
    if (frame_is_line(frame) || name_is_in(path, "generated paths")) {
        return true;
    }
    size_t packages = str_find(path, 0, str("-packages/"));
    if (packages != NOT_FOUND) {
        path = str_from(path, packages + strlen("-packages/"));
    }
    if (str_starts(path, "/")) {
        return name_is_in(path, "library paths");
    }
    Str top = str_cut(&path, '/');
    return name_is_in(str_cut(&top, '.'), "library packages");
}

Frame frame_copy(Arena *arena, const Frame *frame) {
    Frame copy = *frame;
    copy.name.data = str_copy(arena, frame->name);
    Str *parts[] = {&copy.path, &copy.function, &copy.class, &copy.instance};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i]->data) {
            parts[i]->data = copy.name.data + (parts[i]->data - frame->name.data);
        }
    }
    return copy;
}

Str frame_path_end(const Frame *frame, size_t folders) {
    size_t start = frame->path.len;
    while (start > 0 && (frame->path.data[start - 1] != '/' || folders-- > 0)) {
        start--;
    }
    return start ? str_from(frame->path, start) : frame->path;
}

const char *frame_short_name(Arena *arena, const Frame *frame) {
    if (!frame->path.len || frame->is_at_call) {
        return str_copy(arena, frame->name);
    }
    return format(arena, "%.*s:%lld %.*s", STR_ARG(frame_path_end(frame, 0)),
                  (long long)frame->line, STR_ARG(frame->function));
}
