/** Names in code that has not been parsed: enough to decide which statements deserve a parse. */
#pragma once

#include "base/map.h"

/** The offset of the first whole `word` at or after `from`, or NOT_FOUND. */
size_t word_find(Str code, size_t from, Str word);

/** The word that `code` starts with; empty if it starts with something else. */
Str word_leading(Str code);

/** The word that `code` ends with; empty if it ends with something else. */
Str word_trailing(Str code);

/** Drops the next word, and all before it, from `code` and returns it; empty at the end. */
Str word_take(Str *code);

/** Whether `code` has one of `words`. */
bool words_mentioned(const Map *words, Str code);

/** The first byte at or after `offset` that is not blank; NUL at the end. */
char code_byte_after(Str code, size_t offset);

/** The last byte before `offset` that is not blank; NUL at the start. */
char code_byte_before(Str code, size_t offset);

/** `a` of `a.b.c`. */
Str dotted_first(Str name);

/** `c` of `a.b.c`. */
Str dotted_last(Str name);

/** Whether `name` is `prefix`, or `prefix` followed by a dot and more. */
bool dotted_starts(Str name, Str prefix);

/** Whether `name` is `suffix`, or more and a dot followed by `suffix`. */
bool dotted_ends(Str name, Str suffix);

/** Whether `text` is one Python name that is not a keyword. */
bool is_identifier(Str text);

/** Whether `text` is such names joined by dots. */
bool is_dotted_name(Str text);

/** The names of Python's built-in functions, types and common exceptions, separated by spaces. */
extern const char PYTHON_BUILTINS[];

/** Whether a module has the name without binding it: any built-in, or such as `__name__`. */
bool is_builtin_name(Str name);
