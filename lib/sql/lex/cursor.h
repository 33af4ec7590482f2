/* Reading one statement's tokens by phrase, bracket and comma.
 * A TokenList lexes only as far as its cursors look, and ends where lexing fails. Once completed it
 * never changes, so threads may share it. A Cursor is a range of it, and is copied to look ahead.
 * "Phrases" are keywords and symbols with spaces between them, and bars between alternatives, of
 * which the first that fits is taken: "DROP INDEX|DROP KEY". */
#pragma once
#include "lib/sql/lex/lexer.h"

enum {
    SQL_MAX_TOKENS = 1 << 20,
    SQL_MAX_NESTING = 500,
    SQL_MAX_CLAUSES = 1 << 15, /* of ALTER TABLE, or in the list of CREATE TABLE */
};

typedef struct {
    Lexer lexer;
    GArray *tokens;
    GError *error; /* why it ends early */
} TokenList;

typedef struct {
    TokenList *list;
    unsigned at;
    unsigned end;
} Cursor;

/* Borrows text. */
TokenList *token_list_new(Slice text, const SqlContext *context);
void token_list_free(TokenList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TokenList, token_list_free)
/* Lexes the rest, and checks the brackets and the limits. */
bool token_list_complete(TokenList *list, GError **error);
/* TOKEN_END past the end. */
Token token_list_at(TokenList *list, unsigned index);

Cursor cursor_of(TokenList *list);
Token cursor_peek(const Cursor *cursor, unsigned ahead);
Token cursor_next(Cursor *cursor);
bool cursor_done(const Cursor *cursor);
bool cursor_sees(const Cursor *cursor, const char *phrases);
bool cursor_accept(Cursor *cursor, const char *phrases);
/* Whether one of phrases is anywhere ahead, inside brackets too. */
bool cursor_contains(Cursor cursor, const char *phrases);
/* The same outside brackets. */
bool cursor_has(Cursor cursor, const char *phrases);
/* Passes over one token, or over a pair of brackets and all that is inside. */
void cursor_skip(Cursor *cursor);
/* If a bracket opens here, passes over the pair and sets *inside. */
bool cursor_group(Cursor *cursor, Cursor *inside);
/* Moves to the first of phrases outside brackets, or to the end. Returns what it passed over. */
Cursor cursor_until(Cursor *cursor, const char *phrases);
/* Takes the next item of a list with commas; false at the end. */
bool cursor_item(Cursor *cursor, Cursor *item);
/* The next token as lexer_name gives it. */
char *cursor_name(Cursor *cursor, GError **error);
/* The next token as a length. Like the server, it drops a fraction. */
bool cursor_number(Cursor *cursor, uint32_t *number, GError **error);
/* Reports ERROR_SQL_SYNTAX, quoting the next token: not for text that may hold a password. */
bool cursor_expected(const Cursor *cursor, const char *what, GError **error);
