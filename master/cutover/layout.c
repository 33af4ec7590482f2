/* Where the target puts columns and rows: their order, their visibility and the partitions. */
#include "lib/db/quote.h"
#include "master/cutover/inspection.h"

/* Column names in lower case. */
static GHashTable *list_invisible(Db *db, const TableName *name, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT column_name FROM information_schema.columns WHERE table_schema=%q AND "
                 "table_name=%q AND extra LIKE '%%INVISIBLE%%'",
                 name->schema, name->table);
    GHashTable *names = rows ? string_map_new(NULL) : NULL;
    while (rows && db_result_next(rows))
        g_hash_table_add(names, name_fold(db_result_text(rows, 0)));
    return names;
}

static bool is_among(GHashTable *names, const ColumnDef *column)
{
    g_autofree char *folded = name_fold(column->name);
    return g_hash_table_contains(names, folded);
}

static bool inspect_visibility(const TablePair *pair, GError **error)
{
    g_autoptr(GHashTable) actual = list_invisible(pair->inspection->target, &pair->to->name, error);
    if (!actual || g_hash_table_size(actual) == 0)
        return actual != NULL;
    g_autoptr(GHashTable) wanted = list_invisible(pair->source->db, &pair->from->name, error);
    for (unsigned i = 0; wanted && i < pair->table->compared_count; i++) {
        const ColumnDef *from = pair->from->columns[i].def, *to = pair->to->columns[i].def;
        if (!from || !to || !is_among(actual, to) || is_among(wanted, from))
            continue;
        g_autofree char *name = sql_format("%n", to->name);
        inspection_object(pair->inspection, OBSTACLE_COLUMN, "make it visible on the target",
                          "the column %s of %s is INVISIBLE only on the target", name, pair->label);
    }
    return wanted != NULL;
}

static void inspect_order(const TablePair *pair)
{
    const TableDef *wanted = pair->from->shape.def, *actual = pair->to->shape.def;
    if (!table_def_same_order(wanted, actual))
        inspection_warn(pair->inspection,
                        "%s has its columns in another order than the source, which changes "
                        "SELECT * and an INSERT that names none",
                        pair->label);
}

/* Sets *bound to the values for which the table has a partition; NULL if it has one for any. */
static bool read_bound(Db *db, const TableName *name, char **bound, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT partition_method LIKE 'RANGE%%', partition_description FROM "
                 "information_schema.partitions WHERE table_schema=%q AND table_name=%q AND "
                 "partition_method REGEXP '^(RANGE|LIST)' AND "
                 "COALESCE(subpartition_ordinal_position, 1) = 1 ORDER BY "
                 "partition_ordinal_position",
                 name->schema, name->table);
    g_autoptr(GString) text = g_string_new(NULL);
    bool takes_any = false;
    while (rows && db_result_next(rows)) {
        const char *values = db_result_text(rows, 1) ? db_result_text(rows, 1) : "DEFAULT";
        takes_any |= g_str_has_prefix(values, "MAXVALUE") || g_str_equal(values, "DEFAULT");
        if (db_result_number(rows, 0))
            g_string_printf(text, "below %s", values);
        else
            g_string_append_printf(text, "%s%s", text->len ? "," : "among ", values);
    }
    *bound = takes_any || text->len == 0 ? NULL : g_strdup(text->str);
    return rows != NULL;
}

static bool inspect_partitions(const TablePair *pair, GError **error)
{
    g_autofree char *wanted = NULL, *actual = NULL;
    if (!read_bound(pair->inspection->target, &pair->to->name, &actual, error) ||
        (actual && !read_bound(pair->source->db, &pair->from->name, &wanted, error)))
        return false;
    if (g_strcmp0(wanted, actual) != 0)
        inspection_object(pair->inspection, OBSTACLE_PARTITION,
                          "add the partitions that are missing on the target",
                          "%s has partitions only for values %s, unlike the source", pair->label,
                          actual);
    return true;
}

bool inspect_layout(const TablePair *pair, GError **error)
{
    inspect_order(pair);
    return inspect_visibility(pair, error) && inspect_partitions(pair, error);
}
