/**
 * Events are copied as they come, byte for byte but for their faults:
 *
 *   in:   {"rank": 0, "traceEvents": [{"name": "f("a")", "dur": inf}, {"name": "g", "d
 *   out:  {"rank": 0, "traceEvents": [{"name": "f(\"a\")", "dur": "inf"}]}
 *
 * The other members of the outermost object are held until they are whole, since damage may come in
 * the middle of one, and go out before the first event or after the last.
 */
#include "trace/analyse/repair.h"

#include "base/json_write.h"
#include "base/map.h"
#include "trace/read/chrome.h"

enum { FLUSH_SIZE = 128 << 10 };

typedef struct {
    RepairOutput output;
    size_t events;
    bool has_true_event; ///< And not just other values in an array.
    bool is_bare_array;
    Buffer unwritten;
    Map keys;               ///< Of the members that are whole. One that comes again is dropped.
    Strings waiting;        ///< The text of those that have not gone out.
    Buffer member;          ///< The container that is being read; empty if there is none.
    const char *member_key; ///< And its key.
} Copy;

/** All of the text that is at fault: for a string, with its quotes. */
static Str fault_extent(const Fault *fault) {
    bool is_string = fault->kind == FAULT_ODD_BYTES || fault->kind == FAULT_QUOTE ||
                     fault->kind == FAULT_BACKSLASH;
    return is_string ? (Str){fault->text.data - 1, fault->text.len + 2} : fault->text;
}

/** Adds what stands in the place of a fault. */
static void add_replacement(Buffer *out, const Fault *fault) {
    AUTO_ARENA scratch = {0};
    if (fault->kind == FAULT_ODD_BYTES) {
        Token string = {.text = fault->text, .has_escapes = true};
        json_add_quoted(out, token_text(&scratch, string));
    } else if (fault->kind == FAULT_NO_VALUE) {
        buffer_add(out, str("null"));
    } else if (fault->kind != FAULT_LAST_COMMA) {
        json_add_quoted(out, fault->text);
    }
}

static void add_repaired(Buffer *out, const ChromeItem *item) {
    const char *copied = item->text.data;
    for (size_t i = 0; i < item->fault_count; i++) {
        Str replaced = fault_extent(&item->faults[i]);
        buffer_add(out, (Str){copied, (size_t)(replaced.data - copied)});
        add_replacement(out, &item->faults[i]);
        copied = replaced.data + replaced.len;
    }
    buffer_add(out, (Str){copied, (size_t)(item->text.data + item->text.len - copied)});
}

static void flush(Copy *copy) {
    copy->output.write(copy->output.context, buffer_str(&copy->unwritten));
    copy->unwritten.len = 0;
}

static void start_document(Copy *copy) {
    if (copy->is_bare_array) {
        buffer_add_char(&copy->unwritten, '[');
        return;
    }
    buffer_add(&copy->unwritten, str("{\n"));
    VEC_EACH (member, copy->waiting) {
        buffer_format(&copy->unwritten, "%s,\n", *member);
    }
    copy->waiting.count = 0;
    buffer_add(&copy->unwritten, str("\"traceEvents\": ["));
}

static void end_document(Copy *copy) {
    buffer_add(&copy->unwritten, str("\n]"));
    VEC_EACH (member, copy->waiting) {
        buffer_format(&copy->unwritten, ",\n%s", *member);
    }
    buffer_add(&copy->unwritten, str(copy->is_bare_array ? "\n" : "\n}\n"));
    flush(copy);
}

static void copy_event(Copy *copy, const ChromeItem *item) {
    copy->member.len = 0;
    copy->has_true_event |= item->has_phase || item->event.kind != EVENT_OTHER;
    if (copy->events++) {
        buffer_add_char(&copy->unwritten, ',');
    } else {
        start_document(copy);
    }
    buffer_add_char(&copy->unwritten, '\n');
    add_repaired(&copy->unwritten, item);
    if (copy->unwritten.len >= FLUSH_SIZE) {
        flush(copy);
    }
}

static void finish_member(Copy *copy) {
    Arena *arena = copy->member.arena;
    if (!map_has(&copy->keys, str(copy->member_key))) {
        map_add(&copy->keys, str(copy->member_key));
        VEC_PUSH(arena, copy->waiting, str_copy(arena, buffer_str(&copy->member)));
    }
    copy->member.len = 0;
}

static void copy_member(Copy *copy, const ChromeItem *item) {
    if (item->depth == 1 && item->kind != ITEM_CLOSING) {
        copy->member_key = str_copy(copy->member.arena, item->key);
        add_repaired(&copy->member, item);
        if (item->kind == ITEM_VALUE) {
            finish_member(copy);
        }
    } else if (item->depth >= 2 && copy->member.len) {
        if (item->kind == ITEM_CLOSING) {
            buffer_add(&copy->member, item->text);
            if (item->depth == 2) {
                finish_member(copy);
            }
        } else {
            buffer_add(&copy->member, str(item->follows_comma ? ", " : ""));
            add_repaired(&copy->member, item);
        }
    }
}

static void copy_item(void *context, const ChromeItem *item) {
    Copy *copy = context;
    if (item->kind == ITEM_EVENT) {
        copy_event(copy, item);
    } else if (item->opens_events) {
        copy->is_bare_array |= item->depth == 0;
    } else if (!copy->is_bare_array) {
        copy_member(copy, item);
    }
}

bool repair_trace(Arena *arena, Source *source, const char *path, RepairOutput output,
                  Repair *repair, Error *error) {
    AUTO_ARENA scratch = {0};
    Copy copy = {.output = output,
                 .unwritten = {.arena = &scratch},
                 .keys = {.arena = &scratch},
                 .member = {.arena = &scratch}};
    map_add(&copy.keys, str("traceEvents"));
    TraceFacts facts;
    ItemSink sink = {.take = copy_item, .context = &copy, .progress = output.progress};
    ChromeOutcome outcome = chrome_read(arena, source, path, sink, &facts, error);
    if (outcome == CHROME_FAILED) {
        return false;
    }
    *repair = (Repair){
        .events = copy.events, .is_partial = outcome == CHROME_BROKEN, .warnings = facts.warnings};
    if (repair->is_partial && !copy.has_true_event) {
        return FAIL_IN(error, path, "capture again", "%s, and has no whole event", error->message);
    }
    if (repair->is_partial) {
        VEC_PUSH(arena, repair->warnings, str_copy(arena, str(error->message)));
    }
    if (!copy.events) {
        start_document(&copy);
    }
    end_document(&copy);
    return true;
}
