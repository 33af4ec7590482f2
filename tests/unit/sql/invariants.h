/* What must hold for any text at all. The mutation test and the fuzz target both check it. */
#pragma once
#include "lib/sql/definition/table_def.h"
#include "lib/sql/dialect/conditions.h"
#include "lib/sql/dialect/dialect.h"
#include "lib/sql/effect/effect.h"
#include "lib/sql/lex/lexer.h"

static bool survives_storing(const TableDef *def, bool mariadb)
{
    g_autofree char *stored = table_def_format(def, "t");
    g_autoptr(TableDef) read = table_def_parse(stored, mariadb, NULL);
    g_autofree char *again = read ? table_def_format(read, "t") : NULL;
    return g_strcmp0(stored, again) == 0;
}

static TableDef *definition_after(const Statement *statement, bool mariadb)
{
    if (statement_kind(statement) == STATEMENT_CREATE_TABLE)
        return table_def_create(statement, NULL, NULL);
    g_autoptr(TableDef) before = table_def_parse(
        "CREATE TABLE t (a INT PRIMARY KEY, b VARCHAR(9), c ENUM('x'), UNIQUE (b(3), c))", mariadb,
        NULL);
    return table_def_alter(before, statement, NULL);
}

static bool has_readable_effects(const Statement *statement)
{
    StatementKind kind = statement_kind(statement);
    if (kind != STATEMENT_ALTER_TABLE && kind != STATEMENT_CREATE_INDEX &&
        kind != STATEMENT_DROP_INDEX)
        return true;
    g_autoptr(GArray) effects = statement_effects(statement);
    for (guint i = 0; i < effects->len; i++)
        if (!g_utf8_validate(g_array_index(effects, Effect, i).meaning, -1, NULL))
            return false;
    return true;
}

static bool has_same_parts(const Statement *a, const Statement *b)
{
    if (statement_kind(a) != statement_kind(b) ||
        statement_part_count(a) != statement_part_count(b))
        return false;
    for (unsigned i = 0; i < statement_part_count(a); i++)
        if (!table_name_equal(&statement_part(a, i)->table, &statement_part(b, i)->table) ||
            !table_name_equal(&statement_part(a, i)->other, &statement_part(b, i)->other))
            return false;
    return true;
}

static bool read_any_table(G_GNUC_UNUSED void *data, const TableName *name, char **text,
                           G_GNUC_UNUSED GError **error)
{
    *text =
        g_strcmp0(name->table, "absent") == 0
            ? NULL
            : g_strdup("CREATE TABLE t (a INT, b INT, UNIQUE KEY b (b), CONSTRAINT c CHECK (a)) "
                       "PARTITION BY LIST (a) (PARTITION p VALUES IN (1))");
    return true;
}

static bool can_be_respelt(const GString *rewritten, const SqlContext *context)
{
    DbServer other = {.flavor = context->mariadb ? DB_MYSQL : DB_MARIADB, .version = 80400};
    Slice text = slice_of(rewritten->str, rewritten->len);
    g_autoptr(GError) error = NULL;
    g_autoptr(Statement) statement = statement_parse(text, context, &error);
    g_autoptr(GString) decided =
        statement
            ? conditions_resolve(statement, text, &(DefinitionReader){read_any_table, NULL}, &error)
            : NULL;
    g_autoptr(GString) translated = dialect_translate(text, context, &other, NULL, NULL);
    return translated && (decided || error);
}

/* The invariant that text breaks; NULL if none. The bits of variant choose the context. */
static const char *broken_invariant(Slice text, unsigned variant)
{
    static const char *const CHARSETS[] = {"utf8mb4", "latin1", "gbk", "big5"};
    SqlContext context = {.default_schema = "d",
                          .charset = CHARSETS[variant & 3],
                          .sql_mode = (variant & 4 ? SQL_MODE_ANSI_QUOTES : 0) |
                                      (variant & 8 ? SQL_MODE_NO_BACKSLASH_ESCAPES : 0),
                          .mariadb = variant & 16,
                          .legacy_timestamps = variant & 32,
                          .utf8mb4_is_0900 = variant & 64};
    g_autoptr(GError) error = NULL;
    g_autoptr(Statement) statement = statement_parse(text, &context, &error);
    if (!statement)
        return error ? NULL : "a failure has an error";
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        g_autofree char *part = statement_part_text(statement, i, NULL, PART_TEXT_WRAPPED, NULL);
        if (part && !g_utf8_validate(part, -1, NULL))
            return "the text of a part is UTF-8";
    }
    if (!has_readable_effects(statement))
        return "the meaning of a part is UTF-8";
    g_autoptr(TableDef) def = definition_after(statement, context.mariadb);
    if (def && !survives_storing(def, context.mariadb))
        return "a definition survives storing";

    g_autoptr(GString) rewritten = statement_rewrite(statement, NULL, NULL, NULL);
    if (!rewritten)
        return NULL;
    context.default_schema = "other";
    context.charset = statement_is_relabelled(statement) ? NULL : context.charset;
    g_autoptr(Statement) again =
        statement_parse(slice_of(rewritten->str, rewritten->len), &context, NULL);
    if (!again || !has_same_parts(statement, again))
        return "a rewritten statement names the same tables in any schema";
    return can_be_respelt(rewritten, &context) ? NULL : "it can be respelt for the other family";
}
