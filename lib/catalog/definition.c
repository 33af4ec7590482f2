#include "lib/catalog/definition.h"

#include "lib/base/error.h"

enum {
    SERVER_UNKNOWN_DATABASE = 1049,
    SERVER_UNKNOWN_TABLE = 1146,
};

bool definition_is_absent(const GError *error)
{
    unsigned code = error_server_code(error);
    return code == SERVER_UNKNOWN_DATABASE || code == SERVER_UNKNOWN_TABLE;
}

char *definition_read_text(Db *db, const TableName *name, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) result =
        db_query(db, &cause, "SHOW CREATE %s %t", name->table ? "TABLE" : "DATABASE", name->schema,
                 name->table);
    if (result && db_result_next(result))
        return g_strdup(db_result_text(result, 1));

    g_autofree char *label = table_name_format(name);
    if (!cause)
        error_report(&cause, ERROR_NOT_FOUND, "it does not exist");
    else if (definition_is_absent(cause))
        cause->code = ERROR_NOT_FOUND;
    g_prefix_error(&cause, "read the definition of %s: ", label);
    error_move(error, &cause);
    return NULL;
}

bool definition_find_text(Db *db, const TableName *name, char **text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *text = definition_read_text(db, name, &cause);
    return *text || error_is(cause, ERROR_NOT_FOUND) || error_move(error, &cause);
}

TableDef *definition_read(Db *db, const TableName *name, GError **error)
{
    g_autofree char *text = definition_read_text(db, name, error);
    return text ? table_def_parse(text, db_is_mariadb(db), error) : NULL;
}

char *definition_read_charset(Db *db, const char *schema, GError **error)
{
    TableName name = {.schema = (char *)schema};
    g_autofree char *text = definition_read_text(db, &name, error);
    if (!text)
        return NULL;
    SqlContext context = {.mariadb = db_is_mariadb(db)};
    g_autoptr(Statement) statement = statement_parse(slice_of_string(text), &context, error);
    if (!statement)
        return NULL;
    char *charset = statement_database_charset(statement);
    if (!charset)
        error_report(error, ERROR_NOT_FOUND, "schema %s shows no character set", schema);
    return charset;
}

bool table_has_rows(Db *db, const TableName *name, bool *has_rows, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) row =
        db_query(db, &cause, "SELECT 1 FROM %t LIMIT 1", name->schema, name->table);
    *has_rows = row && db_result_next(row);
    return row || definition_is_absent(cause) || error_move(error, &cause);
}
