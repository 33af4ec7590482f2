#include "syncer/route/row_count.h"

#include "stream/events/table_maps.h"

enum {
    NAMED_TABLES = 5
};

typedef struct {
    char *name;
    uint64_t rows;
} TableRows;

struct RowCount {
    const Scope *scope;
    TableMaps *maps;
    GArray *tables; /* TableRows, in the order in which they were met */
    bool has_unknown;
};

static void table_rows_clear(TableRows *table)
{
    g_free(table->name);
}

RowCount *row_count_new(const Scope *scope)
{
    RowCount *count = g_new0(RowCount, 1);
    count->scope = scope;
    count->maps = table_maps_new(NULL);
    count->tables = ARRAY_CLEARED_BY(TableRows, table_rows_clear);
    return count;
}

void row_count_free(RowCount *count)
{
    table_maps_free(count->maps);
    g_array_unref(count->tables);
    g_free(count);
}

static TableRows *find_table(RowCount *count, const TableName *table)
{
    g_autofree char *name = table_name_format(table);
    for (guint i = 0; i < count->tables->len; i++)
        if (g_str_equal(g_array_index(count->tables, TableRows, i).name, name))
            return &g_array_index(count->tables, TableRows, i);
    TableRows added = {g_steal_pointer(&name), 0};
    g_array_append_val(count->tables, added);
    return &g_array_index(count->tables, TableRows, count->tables->len - 1);
}

bool row_count_event(RowsEvent *rows, const TableMap *map, ImagesVisit *visit, void *data,
                     uint64_t *count)
{
    g_autofree Cell *cells = g_new(Cell, (size_t)map->column_count * 2);
    Cell *before = rows->kind == ROW_INSERT ? NULL : cells;
    Cell *after = rows->kind == ROW_DELETE ? NULL : cells + map->column_count;
    for (*count = 0; rows_remain(rows); ++*count) {
        if (!rows_next(rows, map, before, after, NULL))
            return false;
        if (visit)
            visit(data, before, after);
    }
    return true;
}

/* False if they cannot be counted. */
static bool add_rows(RowCount *count, const Event *event)
{
    RowsEvent rows;
    const MappedTable *mapped = table_maps_open_rows(count->maps, event, &rows, NULL);
    if (!mapped)
        return false;
    const TableMap *map = mapped->map;
    TableName name = mapped->name;
    TableRole role = TABLE_EXCLUDED;
    if (!scope_role(count->scope, &name, &role, NULL))
        return false;
    if (role != TABLE_INCLUDED)
        return true;
    uint64_t found = 0;
    if (!row_count_event(&rows, map, NULL, NULL, &found))
        return false;
    if (found > 0)
        find_table(count, &name)->rows += found;
    return true;
}

void row_count_add(RowCount *count, const Event *event)
{
    if (event->type == EVENT_TABLE_MAP)
        table_maps_read(count->maps, event, NULL);
    else if (!add_rows(count, event))
        row_count_add_unknown(count);
}

void row_count_add_unknown(RowCount *count)
{
    count->has_unknown = true;
}

static void append_rows(GString *text, uint64_t rows, const char *tables)
{
    g_string_append_printf(text, "%s%" G_GUINT64_FORMAT " %s of %s", text->len ? " and " : "", rows,
                           rows == 1 ? "row" : "rows", tables);
}

char *row_count_format(const RowCount *count)
{
    GString *text = g_string_new(NULL);
    uint64_t others = 0;
    for (guint i = 0; i < count->tables->len; i++) {
        const TableRows *table = &g_array_index(count->tables, TableRows, i);
        if (i < NAMED_TABLES)
            append_rows(text, table->rows, table->name);
        else
            others += table->rows;
    }
    if (others > 0)
        append_rows(text, others, "other tables");
    if (count->has_unknown)
        g_string_append_printf(text, "%san unknown number of rows", text->len ? " and " : "");
    return g_string_free(text, text->len == 0);
}
