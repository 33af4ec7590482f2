/* InnoDB updates a table's statistics only some time after a load, and until then the application's
 * first queries would be planned for an empty table. */
#include "lib/base/error.h"
#include "loader/steps/attempt.h"
#include "target/ddl/table_sql.h"

/* A table that had rows may be in use, and on some servers ANALYZE makes its queries wait for the
 * longest that is running. */
bool attempt_analyze_tables(CopyAttempt *attempt, GError **error)
{

    g_autoptr(GHashTable) done = table_name_index_new();
    FOR_EACH_VALUE (LedgerEntry, entry, attempt->ledger->entries) {
        if (entry->found == FOUND_ROWS || ledger_entry_rows(entry) == 0 ||
            !g_hash_table_add(done, &entry->target))
            continue;
        g_autoptr(GError) cause = NULL;
        g_autofree char *label = table_name_format(&entry->target);
        g_autofree char *sql = target_sql_analyze(&entry->target, db_server(attempt->target));
        if (db_exec(attempt->target, &cause, "%s", sql))
            continue;
        if (!error_is(cause, ERROR_DB_REFUSED) && !error_is(cause, ERROR_DB_BUSY))
            return error_move(error, &cause);
        meter_warn(attempt->meter, 0, "%s could not be analyzed: %s", label, cause->message);
    }
    return true;
}
