/* The table maps that rows events refer to. Each distinct map is decoded once. One thread uses a
 * cache. */
#pragma once
#include "lib/binlog/rows.h"
#include "lib/sql/table_name.h"

/* One source table in one encoding. It lives until the cache is emptied. */
typedef struct {
    Slice bytes; /* of its event; the cache's key */
    TableMap *map;
    TableName name;
    void *data; /* the caller's; NULL at first */
} MappedTable;

typedef struct TableMaps TableMaps;
/* free_data may be NULL. */
TableMaps *table_maps_new(GDestroyNotify free_data);
void table_maps_free(TableMaps *maps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableMaps, table_maps_free)
void table_maps_empty(TableMaps *maps);
/* How many maps and table IDs it holds, and how many columns the maps have together. */
unsigned table_maps_count(const TableMaps *maps);
size_t table_maps_columns(const TableMaps *maps);

/* Table IDs mean something within one transaction only. */
void table_maps_begin_transaction(TableMaps *maps);
MappedTable *table_maps_read(TableMaps *maps, const Event *map_event, GError **error);
/* Opens a rows event, and returns its table. */
MappedTable *table_maps_open_rows(const TableMaps *maps, const Event *event, RowsEvent *rows,
                                  GError **error);
