/* bench-decode BINLOG [NAME CREATE_TABLE]...: prints a statement for each row change, with the
 * syncer's own decoder and SQL. It verifies checksums, as the relay's reader does. */
#include <stdio.h>

#include "lib/base/error.h"
#include "target/row/row_sql.h"

enum {
    OUTPUT_BYTES = 128 * 1024
};

typedef struct {
    TargetTable *target;
    TableMap *map; /* this and the rest are NULL until its first table map */
    Binding *binding;
    Cell *cells;
} Table;

typedef struct {
    GHashTable *by_name;
    GHashTable *by_id;
    GString *sql;
} Decoder;

static void table_free(Table *table)
{
    g_free(table->cells);
    binding_free(table->binding);
    table_map_free(table->map);
    target_table_free(table->target);
    g_free(table);
}

static bool define(Decoder *decoder, const char *name, const char *create, GError **error)
{
    TableDef *def = table_def_parse(create, false, error);
    if (!def)
        return false;
    Table *table = g_new0(Table, 1);
    table->target = target_table_new(&(TableName){"sbtest", (char *)name}, def, 0, (FkGroup){0});
    g_hash_table_insert(decoder->by_name, (gpointer)name, table);
    return true;
}

static bool read_map(Decoder *decoder, const Event *event, GError **error)
{
    uint64_t id = 0;
    Slice rest;
    if (!table_map_peek(event, &id, &rest, error))
        return false;
    if (g_hash_table_contains(decoder->by_id, &id))
        return true;
    g_autoptr(TableMap) map = table_map_decode(event, error);
    if (!map)
        return false;
    Table *table = g_hash_table_lookup(decoder->by_name, map->table);
    if (!table)
        return error_set(error, ERROR_NOT_FOUND, "%s has no definition", map->table);
    g_hash_table_insert(decoder->by_id, g_memdup2(&id, sizeof id), table);
    if (table->map)
        return true;
    table->map = g_steal_pointer(&map);
    table->cells = g_new0(Cell, (size_t)table->map->column_count * 2);
    table->binding = binding_new(table->map, table->target->def, table->target, DB_MYSQL, error);
    return table->binding != NULL;
}

static bool append_change(GString *sql, const Binding *binding, RowKind kind, const Cell *before,
                          const Cell *after, GError **error)
{
    static const char *const VERBS[] = {"INSERT INTO ", "UPDATE ", "DELETE FROM "};
    g_string_append(g_string_append(sql, VERBS[kind]), binding->target->quoted_name);
    if (kind == ROW_INSERT)
        return row_sql_append_values(
            g_string_append(g_string_append(sql, binding->column_list), " VALUES "), binding, after,
            0, error);
    return (kind == ROW_DELETE ||
            row_sql_append_assignments(g_string_append(sql, " SET "), binding, after, error)) &&
           row_sql_append_match(g_string_append(sql, " WHERE "), binding, before, error);
}

static bool read_rows(Decoder *decoder, const Event *event, GError **error)
{
    RowsEvent rows;
    if (!rows_open(event, &rows, error))
        return false;
    const Table *table = g_hash_table_lookup(decoder->by_id, &rows.table_id);
    if (!table)
        return error_set(error, ERROR_BINLOG_CORRUPT, "a rows event comes without its table map");
    Cell *before = table->cells;
    Cell *after = before + table->map->column_count;
    while (rows_remain(&rows)) {
        if (!rows_next(&rows, table->map, before, after, error) ||
            !append_change(decoder->sql, table->binding, rows.kind, before, after, error))
            return false;
        g_string_append(decoder->sql, ";\n");
    }
    return true;
}

static bool flush(GString *sql, GError **error)
{
    bool written = fwrite(sql->str, 1, sql->len, stdout) == sql->len;
    g_string_truncate(sql, 0);
    return written || error_set(error, ERROR_IO, "cannot write the SQL");
}

static bool read_events(Decoder *decoder, Slice file, GError **error)
{
    BinlogFormat format = {0};
    for (size_t at = strlen(BINLOG_MAGIC); at + EVENT_HEADER_SIZE <= file.size;) {
        Slice raw = slice_of(file.data + at, MIN(event_size(file.data + at), file.size - at));
        Event event;
        if (!event_parse(raw, &format, &event, error) || !event_verify_checksum(&event, error) ||
            (event.type == EVENT_TABLE_MAP && !read_map(decoder, &event, error)) ||
            (event_is_rows(&event) && !read_rows(decoder, &event, error)) ||
            (decoder->sql->len >= OUTPUT_BYTES && !flush(decoder->sql, error)))
            return false;
        at += raw.size;
    }
    return flush(decoder->sql, error);
}

static bool decode(const char *path, char **definitions, GError **error)
{
    g_autoptr(GHashTable) by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)table_free);
    g_autoptr(GHashTable) by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GString) sql = g_string_new(NULL);
    Decoder decoder = {by_name, by_id, sql};
    for (; definitions[0] && definitions[1]; definitions += 2)
        if (!define(&decoder, definitions[0], definitions[1], error))
            return false;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
    return file &&
           read_events(&decoder,
                       slice_of(g_mapped_file_get_contents(file), g_mapped_file_get_length(file)),
                       error);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (argc > 1 && decode(argv[1], argv + 2, &error))
        return 0;
    g_printerr("%s\n",
               error ? error->message : "usage: bench-decode BINLOG [NAME CREATE_TABLE]...");
    return 1;
}
