#include "lib/table/foreign_keys.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/table/catalog.h"
#include "lib/table/definition.h"

static void foreign_key_clear(ForeignKey *key)
{
    table_name_clear(&key->parent);
    table_name_clear(&key->child);
}

GArray *foreign_keys_new(void)
{
    GArray *keys = g_array_new(false, false, sizeof(ForeignKey));
    g_array_set_clear_func(keys, (GDestroyNotify)foreign_key_clear);
    return keys;
}

/* MariaDB hides referential_constraints from such an account, so the actions come from the table's
 * text. Where that cannot be read either, they are taken to cascade. */
static bool read_actions(Db *db, const char *constraint, ForeignKey *key, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = definition_read_text(db, &key->child, &cause);
    if (error_is_passing(cause) || error_is(cause, ERROR_CANCELLED))
        return error_move(error, &cause);
    g_autofree char *opening = sql_format("CONSTRAINT %n FOREIGN KEY", constraint);
    const char *start = text ? strstr(text, opening) : NULL;
    g_autofree char *line = start ? g_strndup(start, strcspn(start, "\n")) : NULL;
    key->on_update = !line || strstr(line, " ON UPDATE CASCADE") || strstr(line, " ON UPDATE SET ");
    key->clears = line && strstr(line, " ON DELETE SET ");
    key->on_delete = !line || key->clears || strstr(line, " ON DELETE CASCADE");
    return true;
}

static GArray *read_where(Db *db, const char *condition, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT referenced_table_schema, referenced_table_name, table_schema, table_name, "
                 "constraint_name "
                 "FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL "
                 "AND ordinal_position = 1 AND %s",
                 condition);
    if (!rows)
        return NULL;
    g_autoptr(GArray) keys = foreign_keys_new();
    while (db_result_next(rows)) {
        g_array_append_val(keys, (ForeignKey){0});
        ForeignKey *key = &g_array_index(keys, ForeignKey, keys->len - 1);
        table_name_set(&key->parent, db_result_text(rows, 0), db_result_text(rows, 1));
        table_name_set(&key->child, db_result_text(rows, 2), db_result_text(rows, 3));
        if (!read_actions(db, db_result_text(rows, 4), key, error))
            return NULL;
    }
    return g_steal_pointer(&keys);
}

GArray *foreign_keys_read(Db *db, GError **error)
{
    return read_where(db, "TRUE", error);
}

GArray *foreign_keys_read_of(Db *db, const TableName *child, GError **error)
{
    g_autoptr(TableName) stored =
        target_stored_name(child->schema, child->table, db_server(db)->lower_case_table_names == 1);
    g_autofree char *condition =
        sql_format("table_schema=%q AND table_name=%q", stored->schema, stored->table);
    return read_where(db, condition, error);
}
