#include "stream/events/table_maps.h"

#include "lib/base/error.h"
#include <xxhash.h>

struct TableMaps {
    GHashTable *tables; /* a set of MappedTable */
    GHashTable *ids;    /* those of the current transaction, to their MappedTable */
    size_t columns;
    GDestroyNotify free_data;
};

static guint hash_map_bytes(gconstpointer key)
{
    const Slice *bytes = key;
    return (guint)XXH3_64bits(bytes->data, bytes->size);
}

static gboolean equal_map_bytes(gconstpointer a, gconstpointer b)
{
    return slice_equal(*(const Slice *)a, *(const Slice *)b);
}

TableMaps *table_maps_new(GDestroyNotify free_data)
{
    TableMaps *maps = g_new(TableMaps, 1);
    *maps = (TableMaps){g_hash_table_new(hash_map_bytes, equal_map_bytes),
                        g_hash_table_new(NULL, NULL), 0, free_data};
    return maps;
}

void table_maps_empty(TableMaps *maps)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, maps->tables);
    for (MappedTable *table; g_hash_table_iter_next(&each, (void **)&table, NULL);) {
        if (table->data && maps->free_data)
            maps->free_data(table->data);
        table_name_clear(&table->name);
        table_map_free(table->map);
        g_free((void *)table->bytes.data);
        g_free(table);
    }
    g_hash_table_remove_all(maps->tables);
    table_maps_begin_transaction(maps);
    maps->columns = 0;
}

void table_maps_free(TableMaps *maps)
{
    table_maps_empty(maps);
    g_hash_table_unref(maps->tables);
    g_hash_table_unref(maps->ids);
    g_free(maps);
}

unsigned table_maps_count(const TableMaps *maps)
{
    return g_hash_table_size(maps->tables) + g_hash_table_size(maps->ids);
}

size_t table_maps_columns(const TableMaps *maps)
{
    return maps->columns;
}

void table_maps_begin_transaction(TableMaps *maps)
{
    g_hash_table_remove_all(maps->ids);
}

MappedTable *table_maps_read(TableMaps *maps, const Event *map_event, GError **error)
{
    uint64_t id = 0;
    Slice bytes;
    if (!table_map_peek(map_event, &id, &bytes, error))
        return NULL;
    MappedTable *table = g_hash_table_lookup(maps->tables, &bytes);
    if (!table) {
        TableMap *map = table_map_decode(map_event, error);
        if (!map)
            return NULL;
        table = g_new(MappedTable, 1);
        *table = (MappedTable){slice_of(g_memdup2(bytes.data, bytes.size), bytes.size), .map = map};
        table_name_set(&table->name, map->schema, map->table);
        maps->columns += map->column_count;
        g_hash_table_add(maps->tables, table);
    }
    g_hash_table_insert(maps->ids, GSIZE_TO_POINTER(id), table);
    return table;
}

MappedTable *table_maps_open_rows(const TableMaps *maps, const Event *event, RowsEvent *rows,
                                  GError **error)
{
    if (!rows_open(event, rows, error))
        return NULL;
    MappedTable *table = g_hash_table_lookup(maps->ids, GSIZE_TO_POINTER(rows->table_id));
    if (!table)
        error_report(error, ERROR_BINLOG_CORRUPT, "a rows event comes without its table map");
    return table;
}
