/*
 * Writes and reads receipts. Every later release must go on reading version 1, which is ASCII:
 *
 *   # patch-executor receipt 1: ...    The last such comment in the file starts the receipt.
 *   # original sha256 HEX              Of the file before any edit.
 *   # added the last newline           The original did not end with a line break.
 *   # recipe NAME [--force] KEY="V"    A built-in recipe; one from a file has `recipe-file`.
 *   #   step ID                        Made on the result of the one before; at most 512.
 *   #     LINE:COLUMN "OLD" -> "NEW"   In the text as it was after this step, in bytes from 1.
 *   #     LINE:COLUMN "OLD" -> N bytes, sha256 HEX     For a long text, with 16 digits of its hash.
 *
 * Inside quotes, \" is a quote, \\ is a backslash and \xNN is any other byte.
 *

 * A receipt is never taken on trust. Reading one undoes its steps, the last first, and each edit's
 * new text must be found where the receipt places it. What is left must have the original's hash.
 * Only then is the receipt valid, so a revert gives the original byte for byte or nothing at all.
 *
 *     p = profile(with_stack=True)
 *     # patch-executor receipt 1: ...
 *     #     1:13 "" -> "with_stack=True"
 *
 * Here line 1 must have that text at column 13. Putting "" in its place gives `p = profile()`.
 */
#include "patch/edit/receipt.h"

#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <nettle/sha2.h>
#include <nettle/version.h>
#include <stdlib.h>

Sha256 sha256_of(Str bytes) {
    struct sha256_ctx context;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&context);
    sha256_update(&context, bytes.len, (const uint8_t *)bytes.data);
#if NETTLE_VERSION_MAJOR >= 4
    sha256_digest(&context, digest);
#else
    sha256_digest(&context, sizeof digest, digest);
#endif
    Sha256 hash = {0};
    for (size_t i = 0; i < sizeof digest; i++) {
        hash.hex[2 * i] = "0123456789abcdef"[digest[i] >> 4];
        hash.hex[2 * i + 1] = "0123456789abcdef"[digest[i] & 15];
    }
    return hash;
}

#define HEADER "# patch-executor receipt "
#define ORIGINAL "# original sha256 "
#define ADDED_NEWLINE "# added the last newline"

enum {
    RECEIPT_FORMAT = 1,
    LONGEST_SHOWN = 100, // A longer new text is in the file anyway, so its hash stands for it.
    SHORT_HASH = 16,
};

static void add_quoted(Buffer *out, Str text) {
    buffer_add_char(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte == '"' || byte == '\\') {
            buffer_format(out, "\\%c", byte);
        } else if (byte < ' ' || byte > '~') {
            buffer_format(out, "\\x%02x", byte);
        } else {
            buffer_add_char(out, (char)byte);
        }
    }
    buffer_add_char(out, '"');
}

/** Reads two hexadecimal digits. */
static bool take_hex_byte(Str *rest, char *byte) {
    if (rest->len < 2 || !isxdigit((uint8_t)rest->data[0]) || !isxdigit((uint8_t)rest->data[1])) {
        return false;
    }
    char digits[] = {rest->data[0], rest->data[1], '\0'};
    *byte = (char)strtol(digits, NULL, 16);
    *rest = str_from(*rest, 2);
    return true;
}

/** Reads one byte of a quoted text, which may be escaped. */
static bool take_byte(Str *rest, char *byte) {
    if (str_take(rest, "\\x")) {
        return take_hex_byte(rest, byte);
    }
    str_take(rest, "\\");
    if (!rest->len) {
        return false;
    }
    *byte = rest->data[0];
    *rest = str_from(*rest, 1);
    return true;
}

/** Reads what add_quoted wrote. */
static bool take_quoted(Arena *arena, Str *rest, Str *text) {
    if (!str_take(rest, "\"")) {
        return false;
    }
    Buffer out = {.arena = arena};
    while (!str_take(rest, "\"")) {
        char byte;
        if (!take_byte(rest, &byte)) {
            return false;
        }
        buffer_add_char(&out, byte);
    }
    *text = buffer_str(&out);
    return true;
}

ReceiptEntry receipt_entry_start(Arena *arena, const Job *job, bool forced) {
    ReceiptEntry entry = {
        .recipe = job->recipe->name, .builtin = job->recipe->builtin, .forced = forced};
    VEC_EACH (param, job->params) {
        if (param->text) {
            VEC_PUSH(arena, entry.settings, (Setting){.key = param->name, .value = param->text});
        }
    }
    return entry;
}

static bool has_value(const ReceiptEntry *entry, const Param *param) {
    VEC_EACH (setting, entry->settings) {
        if (same(setting->key, param->name)) {
            return param->text && same(setting->value, param->text);
        }
    }
    return !param->text;
}

bool receipt_entry_has_identity(const ReceiptEntry *entry, const Job *job) {
    if (!same(entry->recipe, job->recipe->name)) {
        return false;
    }
    VEC_EACH (name, value_items(&job->recipe->root, "identity")) {
        const Param *param = params_find(job->params, str(name->text));
        assert(param); // Loading the recipe checked that.
        if (!has_value(entry, param)) {
            return false;
        }
    }
    return true;
}

bool receipt_entry_has_settings(const ReceiptEntry *entry, const Job *job) {
    VEC_EACH (param, job->params) {
        if (!has_value(entry, param)) {
            return false;
        }
    }
    return true;
}

bool receipt_entries_contain(ReceiptEntries entries, const ReceiptEntry *entry) {
    VEC_EACH (copy, entries) {
        if (copy->step_edits.items == entry->step_edits.items) {
            return true;
        }
    }
    return false;
}

void receipt_entry_add_step(Arena *arena, ReceiptEntry *entry, const char *id, EditList edits,
                            EditList inverse, Str after) {
    assert(edits.count == inverse.count);
    AUTO_ARENA scratch = {0};
    VEC_PUSH(arena, entry->step_edits, edits);
    VEC_PUSH(arena, entry->step_ids, id);
    VEC_PUSH(arena, entry->lines, format(arena, "#   step %s", id));
    Cursor cursor = {0};
    VEC_EACH (undo, inverse) {
        Buffer line = {.arena = &scratch};
        Str added = str_slice(after, undo->span);
        size_t number = cursor_advance(&cursor, after, undo->span.start);
        buffer_format(&line, "#     %zu:%zu ", number, cursor.offset - cursor.line_start + 1);
        add_quoted(&line, undo->text);
        buffer_add(&line, str(" -> "));
        if (added.len <= LONGEST_SHOWN) {
            add_quoted(&line, added);
        } else {
            Sha256 hash = sha256_of(added);
            buffer_format(&line, "%zu bytes, sha256 %.*s", added.len, SHORT_HASH, hash.hex);
        }
        VEC_PUSH(arena, entry->lines, str_copy(arena, buffer_str(&line)));
    }
}

Str receipt_write(Arena *arena, ReceiptEntries entries, Str original, Str body) {
    const char *ending = text_line_ending(body);
    bool open = text_ends_open(body);
    Sha256 hash = sha256_of(original);
    Buffer out = {.arena = arena};
    buffer_format(&out, "%s" HEADER "%d: `patch-executor revert` undoes these edits%s",
                  open ? ending : "", RECEIPT_FORMAT, ending);
    buffer_format(&out, ORIGINAL "%s%s", hash.hex, ending);
    if (open) {
        buffer_format(&out, ADDED_NEWLINE "%s", ending);
    }
    VEC_EACH (entry, entries) {
        buffer_format(&out, "# %s %s%s", entry->builtin ? "recipe" : "recipe-file", entry->recipe,
                      entry->forced ? " --force" : "");
        VEC_EACH (setting, entry->settings) {
            buffer_format(&out, " %s=", setting->key);
            add_quoted(&out, str(setting->value));
        }
        buffer_add(&out, str(ending));
        VEC_EACH (line, entry->lines) {
            buffer_format(&out, "%s%s", *line, ending);
        }
    }
    return buffer_str(&out);
}

size_t receipt_find(const Document *document) {
    size_t found = NOT_FOUND;
    for (size_t at = 0; (at = str_find(document->text, at, str(HEADER))) != NOT_FOUND; at++) {
        // Only a real line break is still one in the outline: in a string it is a blank.
        if (at > 0 && document->outline.code.data[at - 1] == '\n') {
            found = at;
        }
    }
    return found;
}

bool receipt_is_in(Str text) {
    if (!str_contains(text, "\n" HEADER) && !str_contains(text, "\r" HEADER)) {
        return false;
    }
    AUTO_DOCUMENT *document = document_open(text, IGNORE_ERROR);
    return !document || receipt_find(document) != NOT_FOUND;
}

/** An edit as the receipt has it: placed in the text after its step. */
typedef struct {
    int64_t line, column;
    int64_t len; ///< Of the new text.
    Str old;
    Str added; ///< The new text, or the start of its hash.
    bool hashed;
} Record;

typedef VEC(Record) Records;

typedef struct {
    Arena *arena;
    Receipt *receipt;
    Str hash; ///< Of the original, as the receipt claims.
    bool added_newline;
    VEC(Records) steps; ///< Of all entries.
} Reader;

static bool read_entry(Reader *reader, Str rest, bool builtin) {
    Arena *arena = reader->arena;
    ReceiptEntry entry = {.recipe = str_copy(arena, str_cut(&rest, ' ')), .builtin = builtin};
    Str after_word = rest;
    if (str_is(str_cut(&after_word, ' '), "--force")) {
        entry.forced = true;
        rest = after_word;
    }
    while (rest.len) {
        Str key = str_cut(&rest, '=');
        Str value;
        if (!take_quoted(arena, &rest, &value) || (rest.len && !str_take(&rest, " "))) {
            return false;
        }
        VEC_PUSH(arena, entry.settings,
                 (Setting){.key = str_copy(arena, key), .value = value.data});
    }
    VEC_PUSH(arena, reader->receipt->entries, entry);
    return true;
}

/** Reads `LINE:COLUMN` and the space after it. */
static bool take_place(Str *rest, Record *record) {
    if (!str_take_number(rest, &record->line) || !str_take(rest, ":")) {
        return false;
    }
    if (!str_take_number(rest, &record->column) || !str_take(rest, " ")) {
        return false;
    }
    return record->column > 0;
}

/** Reads `"NEW"` or `N bytes, sha256 HEX`, which must be all of `rest`. */
static bool read_added(Arena *arena, Str rest, Record *record) {
    if (str_starts(rest, "\"")) {
        if (!take_quoted(arena, &rest, &record->added)) {
            return false;
        }
        record->len = (int64_t)record->added.len;
        return rest.len == 0;
    }
    if (!str_take_number(&rest, &record->len) || !str_take(&rest, " bytes, sha256 ")) {
        return false;
    }
    record->hashed = true;
    record->added = rest;
    return true;
}

static bool read_record(Reader *reader, Str rest) {
    Record record = {0};
    if (!take_place(&rest, &record) || !take_quoted(reader->arena, &rest, &record.old)) {
        return false;
    }
    if (!str_take(&rest, " -> ") || !read_added(reader->arena, rest, &record)) {
        return false;
    }
    VEC_PUSH(reader->arena, *VEC_LAST(reader->steps), record);
    return true;
}

static bool read_line(Reader *reader, Str line) {
    ReceiptEntries *entries = &reader->receipt->entries;
    Str rest = line;
    if (str_take(&rest, ORIGINAL)) {
        reader->hash = rest;
        return true;
    }
    if (str_is(line, ADDED_NEWLINE)) {
        reader->added_newline = true;
        return true;
    }
    bool builtin = str_take(&rest, "# recipe ");
    if (builtin || str_take(&rest, "# recipe-file ")) {
        return read_entry(reader, rest, builtin);
    }
    if (!entries->count) {
        return false;
    }
    ReceiptEntry *entry = VEC_LAST(*entries);
    VEC_PUSH(reader->arena, entry->lines, str_copy(reader->arena, line));
    if (str_take(&rest, "#   step ")) {
        VEC_PUSH(reader->arena, reader->steps, (Records){0});
        VEC_PUSH(reader->arena, entry->step_edits, (EditList){0});
        VEC_PUSH(reader->arena, entry->step_ids, str_copy(reader->arena, rest));
        return reader->steps.count <= MOST_RECEIPT_STEPS;
    }
    if (!entry->step_edits.count || !str_take(&rest, "#     ")) {
        return false;
    }
    return read_record(reader, rest);
}

/** Whether `found` is the new text that the record shows, or has its hash. */
static bool record_added(const Record *record, Str found) {
    if (!record->hashed) {
        return str_equal(record->added, found);
    }
    Sha256 hash = sha256_of(found);
    return str_equal(record->added, (Str){hash.hex, SHORT_HASH});
}

/** Turns one step's records into the edits that undo it, if `text` still has what they added. */
static bool records_to_undo(Arena *arena, Records records, Str text, EditList *undo) {
    int64_t line = 1;
    size_t start = 0; // Of that line.
    size_t done = 0;  // The end of the edit before, which the next must not overlap.
    VEC_EACH (record, records) {
        for (; line < record->line && start < text.len; line++) {
            start = line_next(text, start);
        }
        Span span = {.start = start + (size_t)record->column - 1};
        span.end = span.start + (size_t)record->len;
        if (line != record->line || span.start < done || span.end > text.len) {
            return false;
        }
        if (!record_added(record, str_slice(text, span))) {
            return false;
        }
        edit_list_replace(arena, undo, span, record->old);
        done = span.end;
    }
    return true;
}

/** Undoes all steps, last first, and gives each entry its edits. */
static bool rewind_steps(Reader *reader, Str *text) {
    AUTO_ARENA latest = {0}; // Holds one version at a time. Only the original outlives the call.
    size_t step = reader->steps.count;
    for (size_t i = reader->receipt->entries.count; i-- > 0;) {
        ReceiptEntry *entry = &reader->receipt->entries.items[i];
        for (size_t j = entry->step_edits.count; j-- > 0;) {
            EditList undo = {0};
            if (!records_to_undo(&latest, reader->steps.items[--step], *text, &undo)) {
                return false;
            }
            entry->step_edits.items[j] = edit_list_invert(reader->arena, undo, *text);
            edit_list_copy_texts(reader->arena, entry->step_edits.items[j]);
            Arena earlier = {0};
            *text = edit_list_apply(step ? &earlier : reader->arena, undo, *text);
            arena_free(&latest);
            latest = earlier;
        }
    }
    assert(step == 0); // read_line adds each step to both lists.
    return true;
}

static ReceiptState read_all(Arena *arena, Str text, Receipt *receipt) {
    Reader reader = {.arena = arena, .receipt = receipt, .hash = str("")};
    Str header = str_from(text, receipt->offset + strlen(HEADER));
    int64_t version;
    if (!str_take_number(&header, &version) || version != RECEIPT_FORMAT) {
        return str_starts(header, ":") ? RECEIPT_NEWER : RECEIPT_STALE;
    }
    for (size_t at = line_next(text, receipt->offset); at < text.len; at = line_next(text, at)) {
        if (!read_line(&reader, str_slice(text, (Span){at, line_end(text, at)}))) {
            return RECEIPT_STALE;
        }
    }
    receipt->body = (Str){text.data, receipt->offset};
    if (reader.added_newline) {
        receipt->body.len -= strlen(text_line_ending(receipt->body));
    }
    receipt->original = receipt->body;
    if (!rewind_steps(&reader, &receipt->original)) {
        return RECEIPT_STALE;
    }
    receipt->undone_hash = sha256_of(receipt->original);
    return str_is(reader.hash, receipt->undone_hash.hex) ? RECEIPT_VALID : RECEIPT_STALE;
}

Receipt receipt_read(Arena *arena, const Document *document) {
    Receipt receipt = {.offset = receipt_find(document)};
    if (receipt.offset != NOT_FOUND) {
        receipt.state = read_all(arena, document->text, &receipt);
    }
    receipt.listed = receipt.entries;
    if (receipt.state != RECEIPT_VALID) {
        receipt.body = document->text;
        receipt.original = document->text;
        receipt.entries = (ReceiptEntries){0};
    }
    return receipt;
}
