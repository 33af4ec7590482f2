#include "master/web/redact.h"

#include <stdbool.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/sql/lex/lexer.h"

static const char CODE_START[] = "[code=";
static const char ROW_START[] = "the row (";
static const char ROW_END[] = ") of `";

/* Sluice's errors that quote only definitions, files and settings. */
static const ErrorCode CODES_WITHOUT_VALUES[] = {
    ERROR_SHARD_CONFLICT, ERROR_CONFIG,       ERROR_PATTERN,
    ERROR_RELAY_POSITION, ERROR_META_CORRUPT, ERROR_RELAY_SOURCE_CHANGED,
};

/* In any message, what comes before a quoted part of a definition, or the name of a rule. */
static const char *const BEFORE_DEFINITION[] = {" enum(", " set(", "rule ", "filter ", "mapping "};

static const char *const DDL_VERBS[] = {"ALTER",    "CREATE", "DROP", "RENAME",
                                        "TRUNCATE", "USE",    NULL};
/* With one of these, DDL holds rows or a password. */
static const char *const WORDS_BEFORE_VALUES[] = {"INSERT", "ROW", "IDENTIFIED", NULL};

const char *redact_skip_quoted(const char *at)
{
    const char *end = strchr(at + 1, *at);
    return end ? end + 1 : NULL;
}

const char *redact_find_only(const char *text, const char *delimiter)
{
    const char *found = strstr(text, delimiter);
    return found && !strstr(found + 1, delimiter) ? found : NULL;
}

/* Past the name in backquotes that starts there, or NULL. */
static const char *skip_name(const char *at)
{
    return *at == '`' ? redact_skip_quoted(at) : NULL;
}

static bool is_one_of(Token token, const char *const *words)
{
    while (*words && !token_is(token, *words))
        words++;
    return *words != NULL;
}

static bool starts_values(Token previous, Token token, bool in_view)
{
    return is_one_of(token, WORDS_BEFORE_VALUES) || (token_is(token, "SELECT") && !in_view) ||
           (token_is(previous, "VALUES") && token_is(token, "(")) ||
           (token_is(previous, "CONNECTION") &&
            (token_is(token, "=") || token.kind == TOKEN_STRING));
}

/* Whether every statement is DDL that holds no row. Clears *lexes if a quote is left open. */
static bool reads_as_ddl(Slice sql, uint64_t sql_mode, bool *lexes)
{
    Lexer lexer = lexer_of(sql, &(SqlContext){.sql_mode = sql_mode});
    bool ddl = true, in_table = false, in_view = false;
    Token previous = {slice_of_string(";"), TOKEN_SYMBOL, false}, token;
    while ((*lexes = lexer_next(&lexer, &token, NULL)) && token.kind != TOKEN_END) {
        bool first = token_is(previous, ";");
        in_table = !first && (in_table || token_is(token, "TABLE"));
        in_view = !first && !in_table && (in_view || token_is(token, "VIEW"));
        ddl &= first ? is_one_of(token, DDL_VERBS) : !starts_values(previous, token, in_view);
        previous = token;
    }
    return ddl;
}

/* The text does not say whether a backslash escapes, so each reading that lexes has to agree. */
static bool is_ddl(Slice sql)
{
    bool lexes = false, lexes_plainly = false;
    bool ddl = reads_as_ddl(sql, 0, &lexes);
    bool ddl_plainly = reads_as_ddl(sql, SQL_MODE_NO_BACKSLASH_ESCAPES, &lexes_plainly);
    return (lexes || lexes_plainly) && (ddl || !lexes) && (ddl_plainly || !lexes_plainly);
}

char *redact_sql(const char *sql)
{
    if (is_ddl(slice_of_string(sql)))
        return g_strdup(sql);
    const char *at = sql;
    while (*at && (skip_name(at) || g_ascii_isalpha(*at) || strchr(" _.,:", *at)))
        at = skip_name(at) ? skip_name(at) : at + 1;
    return g_strdup_printf("%.*s%s", (int)(at - sql), sql, *at ? REDACTED : "");
}

/* If "Error N: " or "Warning N: " starts there, appends it with what is safe of the rest. */
static bool append_server_message(GString *kept, const char *at)
{
    if (!g_str_has_prefix(at, "Error ") && !g_str_has_prefix(at, "Warning ") &&
        !g_str_has_prefix(at, "Note "))
        return false;
    char *text = NULL;
    guint64 number = g_ascii_strtoull(strchr(at, ' '), &text, 10);
    if (!g_str_has_prefix(text, ": "))
        return false;
    text += strlen(": ");
    g_string_append_len(kept, at, text - at);
    redact_server_message(kept, number, text);
    return true;
}

/* The first bracket that may end a statement, so that it never takes in what follows one. */
static const char *find_closing_bracket(const char *at)
{
    while ((at = strchr(at + 1, ']')) && !strchr(" :,;.)\n", at[1]))
        continue;
    return at;
}

/* Appends the statement in the brackets that open there. Returns where they close, or NULL. */
static const char *append_statement(GString *kept, const char *at)
{
    const char *end = find_closing_bracket(at);
    /* DDL may be followed by more. Other SQL could have a bracket in a value. */
    if (!end || !is_ddl(slice_of(at + 1, (size_t)(end - at - 1))))
        end = redact_find_only(at, "]");
    g_autofree char *sql = end ? g_strndup(at + 1, (size_t)(end - at - 1)) : g_strdup("");
    g_autofree char *safe = redact_sql(sql);
    g_string_append_printf(kept, "[%s", safe);
    return end;
}

static bool opens_quote(const char *message, const char *at)
{
    bool possessive = at > message && g_ascii_isalpha(at[-1]) &&
                      (g_str_has_prefix(at, "'s ") || (at[-1] == 's' && at[1] == ' '));
    return *at == '"' || (*at == '\'' && !possessive);
}

static bool quotes_no_value(const char *message, const GString *kept)
{
    guint64 code = g_str_has_prefix(message, CODE_START)
                       ? g_ascii_strtoull(message + strlen(CODE_START), NULL, 10)
                       : 0;
    bool harmless = false;
    for (size_t i = 0; i < G_N_ELEMENTS(CODES_WITHOUT_VALUES); i++)
        harmless |= code == (guint64)CODES_WITHOUT_VALUES[i];
    for (size_t i = 0; i < G_N_ELEMENTS(BEFORE_DEFINITION); i++)
        harmless |= g_str_has_suffix(kept->str, BEFORE_DEFINITION[i]);
    return harmless;
}

/* Past the quoted text that starts there, and those that follow it as in 'a','b''c'; or NULL. */
static const char *skip_quoted_list(const char *at)
{
    char quote = *at;
    while ((at = redact_skip_quoted(at)) && (*at == quote || (*at == ',' && at[1] == quote)))
        at += *at == ',';
    return at;
}

/* Appends what is safe of the piece that starts there. Returns the next, or NULL to hide it all. */
static const char *append_piece(GString *kept, const char *message, const char *at)
{
    if (append_server_message(kept, at))
        return "";
    if (g_str_has_prefix(at, ROW_START)) {
        const char *end = redact_find_only(at, ROW_END);
        g_string_append_printf(kept, "%s%s", ROW_START, end ? REDACTED : "");
        return end;
    }
    if (*at == '[' && !g_str_has_prefix(at, CODE_START))
        return append_statement(kept, at);
    const char *next = skip_name(at) ? skip_name(at) : at + 1;
    if (opens_quote(message, at))
        next = quotes_no_value(message, kept) ? skip_quoted_list(at) : NULL;
    if (next)
        g_string_append_len(kept, at, next - at);
    return next;
}

char *redact_message(const char *message)
{
    GString *kept = g_string_new(NULL);
    const char *at = message;
    while (at && *at)
        at = append_piece(kept, message, at);
    if (!at)
        g_string_append(kept, REDACTED);
    return g_string_free(kept, false);
}
