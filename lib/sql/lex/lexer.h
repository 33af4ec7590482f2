/* SQL text as tokens, cut where the server would cut it.
 * Comments are passed over, and the inside of a version comment is read only if the server would
 * run it. A Lexer allocates nothing; it and its tokens borrow the text. */
#pragma once
#include "lib/base/bytes.h"
#include "lib/sql/context.h"
#include "lib/sql/lex/charset.h"

/* Bits of SqlContext's sql_mode. */
enum {
    SQL_MODE_REAL_AS_FLOAT = 1 << 0,
    SQL_MODE_ANSI_QUOTES = 1 << 2,
    SQL_MODE_NO_BACKSLASH_ESCAPES = 1 << 20,
};

typedef enum {
    TOKEN_END,
    TOKEN_WORD,   /* a keyword or a bare name */
    TOKEN_NAME,   /* never a keyword: in quotes, or joined to another name by a dot */
    TOKEN_STRING, /* also N'..'; an introducer such as _latin1 is a word of its own */
    TOKEN_NUMBER, /* without its sign */
    TOKEN_HEX,    /* x'1f' or 0x1f */
    TOKEN_BITS,   /* b'10' or 0b10 */
    TOKEN_VARIABLE,
    TOKEN_SYMBOL, /* punctuation, or a whole operator such as <=> */
} TokenKind;

typedef struct {
    Slice text; /* as written, quotes included */
    TokenKind kind;
    bool after_version_mark; /* a version comment opens or closes just before it */
} Token;

typedef struct {
    Slice rest;
    const Charset *charset;
    uint64_t sql_mode;
    unsigned server_version;
    bool mariadb;
    bool in_version_comment;
    Token previous;
} Lexer;

Lexer lexer_of(Slice text, const SqlContext *context);
/* Gives TOKEN_END for ever after the last token. An open quote or comment is ERROR_SQL_SYNTAX. */
bool lexer_next(Lexer *lexer, Token *token, GError **error);

/* Appends the bytes that a word, name, string, hex or bits token stands for. */
void lexer_append_value(const Lexer *lexer, Token token, GString *out);
/* A word, name or string as UTF-8. Fails for other tokens and for what no server takes as a name.
 */
char *lexer_name(const Lexer *lexer, Token token, GError **error);

/* Whether token is this symbol, or this keyword in any case. */
bool token_is(Token token, const char *text);
bool token_is_slice(Token token, Slice text);

static inline bool token_is_name(Token token)
{
    return token.kind == TOKEN_WORD || token.kind == TOKEN_NAME;
}
