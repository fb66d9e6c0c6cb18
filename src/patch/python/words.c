#include "patch/python/words.h"

#include "base/text.h"
#include "patch/python/lexer.h"

#include <ctype.h>

const char PYTHON_BUILTINS[] =
    "abs all any ascii bin bool bytearray bytes callable chr classmethod compile complex delattr "
    "dict dir divmod enumerate eval exec filter float format frozenset getattr globals hasattr "
    "hash hex id input int isinstance issubclass iter len list locals map max memoryview min next "
    "object oct open ord pow print property range repr reversed round set setattr slice sorted "
    "staticmethod str sum super tuple type vars zip __import__ AttributeError BaseException "
    "Exception FileExistsError FileNotFoundError ImportError IndexError KeyError OSError "
    "RuntimeError StopIteration TypeError ValueError";

static const char RARER_BUILTINS[] =
    "ArithmeticError AssertionError BaseExceptionGroup BlockingIOError BrokenPipeError "
    "BufferError BytesWarning ChildProcessError ConnectionAbortedError ConnectionError "
    "ConnectionRefusedError ConnectionResetError DeprecationWarning EOFError Ellipsis "
    "EncodingWarning EnvironmentError ExceptionGroup FloatingPointError FutureWarning "
    "GeneratorExit IOError ImportWarning IndentationError InterruptedError IsADirectoryError "
    "KeyboardInterrupt LookupError MemoryError ModuleNotFoundError NameError NotADirectoryError "
    "NotImplemented NotImplementedError OverflowError PendingDeprecationWarning PermissionError "
    "ProcessLookupError RecursionError ReferenceError ResourceWarning RuntimeWarning "
    "StopAsyncIteration SyntaxError SyntaxWarning SystemError SystemExit TabError TimeoutError "
    "UnboundLocalError UnicodeDecodeError UnicodeEncodeError UnicodeError UnicodeTranslateError "
    "UnicodeWarning UserWarning Warning ZeroDivisionError aiter anext breakpoint copyright "
    "credits exit help license quit __name__ __file__ __doc__ __package__ __spec__";

static const char KEYWORDS[] =
    "False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield __debug__";

size_t word_find(Str code, size_t from, Str word) {
    for (size_t at = from; word.len && (at = str_find(code, at, word)) != NOT_FOUND; at++) {
        size_t end = at + word.len;
        if ((at == 0 || !is_word_byte(code.data[at - 1])) &&
            (end == code.len || !is_word_byte(code.data[end]))) {
            return at;
        }
    }
    return NOT_FOUND;
}

Str word_leading(Str code) {
    size_t len = 0;
    while (len < code.len && is_word_byte(code.data[len])) {
        len++;
    }
    return (Str){code.data, len};
}

Str word_trailing(Str code) {
    size_t start = code.len;
    while (start > 0 && is_word_byte(code.data[start - 1])) {
        start--;
    }
    return str_from(code, start);
}

Str word_take(Str *code) {
    while (code->len && !is_word_byte(code->data[0])) {
        *code = str_from(*code, 1);
    }
    Str word = word_leading(*code);
    *code = str_from(*code, word.len);
    return word;
}

bool words_mentioned(const Map *words, Str code) {
    for (size_t at = 0; at < code.len; at++) {
        if (is_word_byte(code.data[at])) {
            Str word = word_leading(str_from(code, at));
            if (map_has(words, word)) {
                return true;
            }
            at += word.len;
        }
    }
    return false;
}

char code_byte_after(Str code, size_t offset) {
    Str rest = str_trim(str_from(code, offset));
    return rest.len ? rest.data[0] : '\0';
}

char code_byte_before(Str code, size_t offset) {
    while (offset > 0 && isspace((unsigned char)code.data[offset - 1])) {
        offset--;
    }
    return offset ? code.data[offset - 1] : '\0';
}

Str dotted_first(Str name) {
    return str_cut(&name, '.');
}

Str dotted_last(Str name) {
    const char *dot = memrchr(name.data, '.', name.len);
    return dot ? str_from(name, (size_t)(dot + 1 - name.data)) : name;
}

bool dotted_starts(Str name, Str prefix) {
    return name.len >= prefix.len && str_equal((Str){name.data, prefix.len}, prefix) &&
           (name.len == prefix.len || name.data[prefix.len] == '.');
}

bool dotted_ends(Str name, Str suffix) {
    return name.len >= suffix.len && str_equal(str_from(name, name.len - suffix.len), suffix) &&
           (name.len == suffix.len || name.data[name.len - suffix.len - 1] == '.');
}

bool is_identifier(Str text) {
    return text.len && word_leading(text).len == text.len &&
           !isdigit((unsigned char)text.data[0]) && utf8_valid(text) && !str_among(text, KEYWORDS);
}

bool is_dotted_name(Str text) {
    bool valid = text.len && !str_ends(text, ".");
    while (valid && text.len) {
        valid = is_identifier(str_cut(&text, '.'));
    }
    return valid;
}

bool is_builtin_name(Str name) {
    return str_among(name, PYTHON_BUILTINS) || str_among(name, RARER_BUILTINS);
}
