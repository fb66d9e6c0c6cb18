#include "patch/python/clause.h"

static inline StatementKind kind_if_word(const char *code, const char *word, StatementKind kind) {
    return starts_with_word(code, word) ? kind : STATEMENT_SIMPLE;
}

static StatementKind classify(const char *code) {
    switch (code[0]) {
    case '@':
        return STATEMENT_DECORATOR;
    case 'c':
        return kind_if_word(code, "class", STATEMENT_CLASS);
    case 'd':
        return kind_if_word(code, "def", STATEMENT_DEF);
    case 'e':
        if (starts_with_word(code, "else")) {
            return STATEMENT_ELSE;
        }
        if (starts_with_word(code, "elif")) {
            return STATEMENT_ELIF;
        }
        return kind_if_word(code, "except", STATEMENT_EXCEPT);
    case 'f':
        if (starts_with_word(code, "for")) {
            return STATEMENT_FOR;
        }
        if (starts_with_word(code, "from")) {
            return STATEMENT_IMPORT;
        }
        return kind_if_word(code, "finally", STATEMENT_FINALLY);
    case 'i':
        if (starts_with_word(code, "if")) {
            return STATEMENT_IF;
        }
        return kind_if_word(code, "import", STATEMENT_IMPORT);
    case 't':
        return kind_if_word(code, "try", STATEMENT_TRY);
    case 'w':
        if (starts_with_word(code, "with")) {
            return STATEMENT_WITH;
        }
        return kind_if_word(code, "while", STATEMENT_WHILE);
    default:
        return STATEMENT_SIMPLE;
    }
}

StatementKind clause_kind(const char *code, StatementKind parent) {
    if (parent == STATEMENT_MATCH && starts_with_word(code, "case")) {
        return STATEMENT_CASE;
    }
    if (starts_with_word(code, "async")) {
        code += strlen("async");
        code += strspn(code, " \t\f\\\r\n");
    }
    return classify(code);
}

bool clause_ends_in_lambda(Str header) {
    int depth = 0, open_lambdas = 0;
    for (size_t i = 1; i < header.len; i++) {
        char byte = header.data[i];
        depth += bracket_step(byte);
        if (depth == 0 && !is_word_byte(header.data[i - 1]) &&
            starts_with_word(header.data + i, "lambda")) {
            open_lambdas++;
        } else if (depth == 0 && byte == ':' && header.data[i + 1] != '=') {
            open_lambdas--;
        }
    }
    return open_lambdas >= 0;
}

bool clause_may_follow(StatementKind last, StatementKind next) {
    bool after_if = last == STATEMENT_IF || last == STATEMENT_ELIF;
    bool after_loop = last == STATEMENT_FOR || last == STATEMENT_WHILE;
    bool after_try = last == STATEMENT_TRY || last == STATEMENT_EXCEPT;
    switch (next) {
    case STATEMENT_ELIF:
        return after_if;
    case STATEMENT_ELSE:
        return after_if || after_loop || last == STATEMENT_EXCEPT;
    case STATEMENT_EXCEPT:
        return after_try;
    case STATEMENT_FINALLY:
        return after_try || last == STATEMENT_ELSE;
    default:
        return true;
    }
}
