#include "target/write/generated_check.h"

#include "lib/db/quote.h"
#include "target/row/generated.h"
#include "target/row/row_sql.h"

enum {
    /* The server tries each row's condition on each row that it reads. */
    ROWS_PER_QUERY = 200,
};

/* One statement may write a row several times, and only its last image is in the table. */
static GPtrArray *list_last_changes(const GArray *changes, GError **error)
{
    g_autoptr(GPtrArray) last = g_ptr_array_new();
    g_autoptr(GHashTable) seen = string_map_new(NULL);
    for (guint i = changes->len; i > 0; i--) {
        Change *change = &g_array_index(changes, Change, i - 1);
        g_autoptr(GString) key = g_string_new(NULL);
        bool keyed = changes->len > 1 && row_sql_has_identity(change->binding, change->after);
        if (keyed && !row_sql_append_match(key, change->binding, change->after, error))
            return NULL;
        if (!keyed || g_hash_table_add(seen, g_strdup(key->str)))
            g_ptr_array_add(last, change);
    }
    return g_steal_pointer(&last);
}

/* With partial JSON, a generated document is logged as a diff too. With partial images, MariaDB
 * logs a virtual column of an update even if it has not read what that is computed from. */
static bool has_source_value(const Change *change, unsigned cell)
{
    const ColumnDef *source = binding_column(change->binding, cell)->source;
    bool is_unread = change->binding->map->mariadb && change->partial && change->before &&
                     source->generated && !source->stored;
    return !is_unread && change->after[cell].state != CELL_ABSENT &&
           change->after[cell].state != CELL_JSON_DIFF;
}

static bool compare_column(Script *script, const GPtrArray *changes, unsigned cell,
                           const Change *culprit, GError **error)
{
    const Binding *binding = ((const Change *)changes->pdata[0])->binding;
    unsigned rows = 0;
    FOR_EACH (const Change, change, changes) {
        if (!has_source_value(change, cell))
            continue;
        if (rows++ == 0)
            sql_append(script_open_for(script, binding), "SELECT 1 FROM %s WHERE ",
                       binding->target->quoted_name);
        else
            g_string_append(script->sql, " OR ");
        if (!generated_append_differs(script->sql, change->binding, cell, change->before,
                                      change->after, error))
            return false;
        if (rows < ROWS_PER_QUERY && !script_statement_is_full(script))
            continue;
        rows = 0;
        g_string_append(script->sql, " LIMIT 1");
        if (!script_close_comparison(script, binding, cell, culprit, error))
            return false;
    }
    if (rows > 0)
        g_string_append(script->sql, " LIMIT 1");
    return rows == 0 || script_close_comparison(script, binding, cell, culprit, error);
}

bool generated_check_write(Script *script, const GArray *changes, const Change *culprit,
                           GError **error)
{
    const Binding *binding = g_array_index(changes, Change, 0).binding;
    g_autoptr(GPtrArray) last = list_last_changes(changes, error);
    for (unsigned cell = 0; last && cell < binding->columns->len; cell++)
        if (binding_column(binding, cell)->compared &&
            !compare_column(script, last, cell, culprit, error))
            return false;
    return last != NULL;
}
