#include "target/ddl/partitions.h"

#include "lib/fit/fit.h"
#include "lib/sql/lex/cursor.h"

static bool names_text(Cursor names, const TableDef *def)
{
    for (Cursor item; cursor_item(&names, &item);) {
        g_autofree char *name = cursor_name(&item, NULL);
        int index = name ? table_def_find_column(def, name) : -1;
        if (index < 0 || fit_is_text(table_def_column(def, (unsigned)index)))
            return true;
    }
    return false;
}

/* KEY is a hash of each server's own. A server that takes LINEAR HASH for HASH shows it so too. */
bool partitions_may_differ(const char *text, const TableDef *def, const DbServer *target)
{
    g_autoptr(TokenList) list = token_list_new(slice_of_string(text), &(SqlContext){0});
    Cursor cursor = cursor_of(list), names;
    cursor_until(&cursor, "PARTITION BY");
    if (!cursor_accept(&cursor, "PARTITION BY"))
        return false;
    if (cursor_sees(&cursor, "HASH|LINEAR HASH"))
        return !server_can(target, HAS_LINEAR_PARTITIONS);
    if (cursor_accept(&cursor, "RANGE COLUMNS|LIST COLUMNS") && cursor_group(&cursor, &names))
        return !server_can(target, HAS_MYSQL_COLLATIONS) && names_text(names, def);
    return cursor_sees(&cursor, "KEY|LINEAR KEY");
}
