#include "target/tidb/ddl_warnings.h"

void ddl_warnings_read(Db *db, GPtrArray *notes)
{
    if (db_can(db, REFUSES_UNSUPPORTED_DDL) || db_warning_count(db) == 0)
        return;
    g_autoptr(DbResult) list = db_query(db, NULL, "SHOW WARNINGS");
    while (list && db_result_next(list))
        if (g_strcmp0(db_result_text(list, 0), "Note") != 0)
            g_ptr_array_add(notes,
                            g_strdup_printf("the target warns: %s", db_result_text(list, 2)));
}
