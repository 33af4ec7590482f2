#include "target/write/row_repair.h"

#include "lib/db/quote.h"

static bool generates(const TableDef *def, bool not_null)
{
    FOR_EACH (const ColumnDef, column, def->columns)
        if (column->generated && !(not_null && column->nullable))
            return true;
    return false;
}

void row_repair_insert(GString *sql, const RepairedRow *row)
{
    sql_append(sql, "%s INTO %s (%s) ", row->displaces ? "REPLACE" : "INSERT", row->table,
               row->names);
    /* VALUES would refuse a NULL that is generated for a NOT NULL column. */
    bool selects = *row->values && generates(row->def, true);
    sql_append(sql, selects ? "SELECT %s FROM DUAL;\n" : "VALUES (%s);\n", row->values);
}

void row_repair_delete(GString *sql, const char *table, const char *where, uint64_t limit)
{
    sql_append(sql, limit ? "DELETE FROM %s%s LIMIT %u;\n" : "DELETE FROM %s%s;\n", table, where,
               limit);
}

void row_repair_update(GString *sql, const char *table, const char *assignments, const char *where)
{
    sql_append(sql, "UPDATE %s SET %s%s;\n", table, assignments, where);
}

/* Only a lenient session stores an ENUM's error value, or a generated value that a lax session on
 * the source has stored. */
void row_repair_append_writes(GString *sql, const TableDef *def, bool has_enum_error,
                              const char *writes)
{
    sql_append(sql,
               has_enum_error || generates(def, false) ? "SET sql_mode='" ROW_SQL_MODE_LENIENT
                                                         "';\n%sSET sql_mode='" ROW_SQL_MODE "';\n"
                                                       : "%s",
               writes);
}
