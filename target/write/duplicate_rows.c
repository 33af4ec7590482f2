#include "target/write/duplicate_rows.h"

#include "lib/db/quote.h"

char *duplicate_rows_from(const TableName *target, const TableDef *now, const TableDef *next,
                          const KeyDef *key)
{
    g_autoptr(GString) values = g_string_new(NULL), order = g_string_new(NULL);
    g_autoptr(GString) join = g_string_new(NULL);
    for (guint i = 0; i < key->parts->len; i++) {
        KeyPart part = g_array_index(key->parts, KeyPart, i);
        const char *name =
            part.column < 0 ? "" : table_def_column(next, (unsigned)part.column)->name;
        if (table_def_find_column(now, name) < 0)
            return NULL;
        g_autofree char *value = part.prefix
                                     ? sql_format("LEFT(t.%n,%u)", name, (uint64_t)part.prefix)
                                     : sql_format("t.%n", name);
        sql_append(values, "%s AS v%u,", value, (uint64_t)i);
        sql_append(order, "%s%u", i ? "," : "", (uint64_t)i + 1);
        sql_append(join, "%s%s=twins.v%u", i ? " AND " : "", value, (uint64_t)i);
    }
    /* The copy goes by the primary key, so it has most likely kept the first of each. */
    const KeyDef *primary = table_def_primary_key(now);
    int column =
        primary && primary->parts->len == 1 ? g_array_index(primary->parts, KeyPart, 0).column : -1;
    const char *id = column < 0 ? NULL : table_def_column(now, (unsigned)column)->name;
    sql_append(values, id ? "MIN(t.%n) AS kept" : "0", id);
    if (id)
        sql_append(join, " AND t.%n<>twins.kept", id);
    return sql_format(
        "FROM %t t JOIN (SELECT %s FROM %t t GROUP BY %s HAVING COUNT(*)>1) twins ON %s",
        target->schema, target->table, values->str, target->schema, target->table, order->str,
        join->str);
}

char **duplicate_rows_delete(const TableName *target, const char *from)
{
    /* A DELETE that names its table by an alias needs a default schema. */
    g_autofree char *use = sql_format("USE %n", target->schema);
    g_autofree char *removal = g_strconcat("DELETE t ", from, NULL);
    return g_strdupv((char *[]){use, "SET foreign_key_checks=0", removal,
                                "SET foreign_key_checks=DEFAULT", NULL});
}
