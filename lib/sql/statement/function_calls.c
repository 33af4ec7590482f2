#include "lib/sql/statement/function_calls.h"

#include "lib/sql/lex/lexer.h"

/* Words that are not reserved, and take brackets without being functions. */
static const char *const KEYWORDS[] = {"VALUE",    "AGAINST", "ANY", "SOME", "COLUMNS",
                                       "DATETIME", "NCHAR",   "END", NULL};
/* What comes before them in an INSERT or a CREATE is the table and its columns. */
static const char *const BODIES[] = {"VALUES", "VALUE", "SELECT", "SET", NULL};

static bool is_one_of(Token token, const char *const *words)
{
    while (*words && !token_is(token, *words))
        words++;
    return *words != NULL;
}

static bool add_call(const Lexer *lexer, Token schema, Token name, GPtrArray *calls, GError **error)
{
    g_auto(TableName) call = {.table = lexer_name(lexer, name, error)};
    if (!call.table || (token_is_name(schema) && !(call.schema = lexer_name(lexer, schema, error))))
        return false;
    FOR_EACH (const TableName, known, calls)
        if (g_strcmp0(known->schema, call.schema) == 0 && g_str_equal(known->table, call.table))
            return true;
    g_ptr_array_add(calls, table_name_copy(&call));
    return true;
}

GPtrArray *function_calls_find(Slice sql, const SqlContext *context, GError **error)
{
    g_autoptr(GPtrArray) calls = table_names_new();
    Lexer lexer = lexer_of(sql, context);
    Token token, name = {0}, before = {0}, schema = {0};
    if (!lexer_next(&lexer, &token, error))
        return NULL;
    bool creates = token_is(token, "CREATE");
    bool in_body = !creates && !token_is(token, "INSERT") && !token_is(token, "REPLACE");
    while (token.kind != TOKEN_END) {
        if (in_body && token_is(token, "(") && token_is_name(name) && !token_is(before, "AS") &&
            !is_one_of(name, KEYWORDS) &&
            !add_call(&lexer, token_is(before, ".") ? schema : (Token){0}, name, calls, error))
            return NULL;
        in_body |= creates ? token_is(token, "SELECT") : is_one_of(token, BODIES);
        schema = before;
        before = name;
        name = token;
        if (!lexer_next(&lexer, &token, error))
            return NULL;
    }
    return g_steal_pointer(&calls);
}
