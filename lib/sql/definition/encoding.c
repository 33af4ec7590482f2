/* What CHARACTER SET and COLLATE mean together, for a schema, a table or a column. */
#include "lib/sql/definition/table_internal.h"

void encoding_clear(Encoding *encoding)
{
    g_clear_pointer(&encoding->charset, g_free);
    g_clear_pointer(&encoding->collation, g_free);
}

void encoding_set(Encoding *encoding, const char *charset, const char *collation)
{
    bool binary = g_strcmp0(charset, "binary") == 0; /* which has one collation */
    Encoding copy = {g_strdup(g_strcmp0(charset, "utf8") == 0 ? "utf8mb3" : charset),
                     g_strdup(binary || !charset ? NULL : collation)};
    encoding_clear(encoding);
    *encoding = copy;
}

/* Leaves *name NULL for an absent token and for DEFAULT. */
static bool read_name(const Lexer *lexer, Token token, char **name, GError **error)
{
    if (token.kind == TOKEN_END || token_is(token, "DEFAULT"))
        return true;
    g_autofree char *written = lexer_name(lexer, token, error);
    *name = written ? g_ascii_strdown(written, -1) : NULL;
    return *name != NULL;
}

static void apply_collation(Encoding *encoding, const char *collation)
{
    size_t size = strcspn(collation, "_");
    /* MariaDB's UCA 14 collations may leave their character set out. */
    bool relative = g_str_has_prefix(collation, "uca1400_");
    if (!relative) {
        g_autofree char *charset = g_strndup(collation, size);
        encoding_set(encoding, charset, NULL);
    }
    if (!encoding->charset)
        return;
    g_autofree char *whole = relative ? g_strconcat(encoding->charset, "_", collation, NULL)
                                      : g_strconcat(encoding->charset, collation + size, NULL);
    encoding_set(encoding, encoding->charset, whole);
}

bool encoding_apply(Encoding *encoding, const Lexer *lexer, const Options *options,
                    const char *fallback, GError **error)
{
    g_auto(Encoding) given = {0};
    if (!read_name(lexer, options->charset, &given.charset, error) ||
        !read_name(lexer, options->collation, &given.collation, error))
        return false;
    if (options->charset.kind != TOKEN_END)
        encoding_set(encoding, given.charset ? given.charset : fallback, NULL);
    if (given.collation)
        apply_collation(encoding, given.collation);
    else if (options->collation.kind != TOKEN_END)
        encoding_set(encoding, encoding->charset, NULL);
    if (g_strcmp0(encoding->charset, UNKNOWN_CHARSET) == 0)
        encoding_clear(encoding);
    return true;
}

char *statement_database_charset(const Statement *statement)
{
    if (statement->kind != STATEMENT_CREATE_DATABASE && statement->kind != STATEMENT_ALTER_DATABASE)
        return NULL;
    Cursor tokens = statement_part_at(statement, 0)->tokens;
    if (!statement->object.schema)
        cursor_next(&tokens);
    Options options = {0};
    options_read(tokens, &options);
    g_auto(Encoding) encoding = {0};
    encoding_apply(&encoding, &statement->list->lexer, &options, NULL, NULL);
    return g_steal_pointer(&encoding.charset);
}
