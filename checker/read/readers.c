#include "checker/server/reader.h"

#include "checker/row/value.h"
#include "lib/base/error.h"

enum {
    ARENA_BYTES = 128 * 1024,
    KEYS_PER_STATEMENT = 1000,
    KEY_BYTES_PER_STATEMENT = 64 * 1024,
};

struct Readers {
    Cancel *cancel;
    GHashTable *open; /* a server's DbConfig, which the plans of one task share, to Reader */
    Arena *arena;     /* for the rows being visited */
};

static void close_reader(void *data)
{
    Reader *reader = data;
    reader->ops->close(reader);
}

Readers *readers_new(Cancel *cancel)
{
    Readers *readers = g_new(Readers, 1);
    *readers =
        (Readers){cancel, g_hash_table_new_full(NULL, NULL, NULL, close_reader), arena_new()};
    return readers;
}

void readers_free(Readers *readers)
{
    g_hash_table_unref(readers->open);
    arena_free(readers->arena);
    g_free(readers);
}

Reader *readers_get(Readers *readers, const CheckServer *server, GError **error)
{
    Reader *reader = g_hash_table_lookup(readers->open, server->config);
    if (reader)
        return reader;
    reader = (server->postgres_database ? postgres_reader_open
                                        : mysql_reader_open)(server, readers->cancel, error);
    if (reader)
        g_hash_table_insert(readers->open, (void *)server->config, reader);
    else
        g_prefix_error(error, "%s: ", server->name);
    return reader;
}

void readers_reset(Readers *readers)
{
    g_hash_table_remove_all(readers->open);
}

typedef struct {
    const CheckTable *table;
    const TablePart *part;
    unsigned count;
    unsigned lengths; /* that follow so many values */
    Arena *arena;
    RowVisit *visit;
    void *data;
} PartRead;

static bool visit_wire(void *data, const Slice *wire, GError **error)
{
    const PartRead *reading = data;
    if (arena_used(reading->arena) > ARENA_BYTES)
        arena_reset(reading->arena);
    Row *row =
        row_from_wire(reading->table, reading->part, wire, reading->count, reading->arena, error);
    for (unsigned i = reading->count; row && i < reading->count + reading->lengths; i++)
        row->size += wire[i].data ? (size_t)value_as_double(wire[i]) : 0;
    return row && reading->visit(reading->data, row, error);
}

bool readers_read(Readers *readers, const CheckTable *table, const TablePart *part,
                  const Selection *selection, RowVisit *visit, void *data, GError **error)
{
    Reader *reader = readers_get(readers, part->server, error);
    PartRead reading = {table, part, selection_width(selection, table), 0, readers->arena,
                        visit, data};
    for (unsigned i = 0; i < table->column_count; i++)
        reading.lengths += selection_weighs(selection, table, part, i);
    if (!reader || reader->ops->read(reader, table, part, selection, visit_wire, &reading, error))
        return reader != NULL;
    g_autofree char *name = table_part_format(part);
    return error_prefix(error, "read %s: ", name);
}

/* One statement's share of the keys. A server may also return rows of the other shares. */
typedef struct {
    const KeyIndex *keys;
    int first;
    int end;
    RowList *lists;
    Arena *arena;
} LookUp;

static bool collect(void *data, const Row *row, G_GNUC_UNUSED GError **error)
{
    const LookUp *lookup = data;
    int number = key_index_find(lookup->keys, row->key);
    if (number >= lookup->first && number < lookup->end)
        row_list_add(&lookup->lists[number], row, lookup->arena);
    return true;
}

static bool look_up_part(Readers *readers, const CheckTable *table, const TablePart *part,
                         const KeyIndex *keys, RowList *lists, Arena *arena, GError **error)
{
    int count = (int)key_index_count(keys);
    LookUp lookup = {keys, 0, count, lists, arena};
    if (check_table_is_keyless(table))
        return count == 0 || readers_read(readers, table, part, &(Selection){.whole = true},
                                          collect, &lookup, error);
    for (; lookup.first < count; lookup.first = lookup.end) {
        Slice share[KEYS_PER_STATEMENT];
        Selection selection = {.keys = share, .whole = true};
        size_t bytes = 0;
        for (lookup.end = lookup.first;
             lookup.end < count && selection.key_count < KEYS_PER_STATEMENT &&
             bytes < KEY_BYTES_PER_STATEMENT;
             lookup.end++) {
            share[selection.key_count] = key_index_at(keys, (unsigned)lookup.end);
            bytes += share[selection.key_count++].size;
        }
        if (!readers_read(readers, table, part, &selection, collect, &lookup, error))
            return false;
    }
    return true;
}

bool readers_look_up(Readers *readers, const CheckTable *table, Side side, const KeyIndex *keys,
                     RowList *lists, Arena *arena, GError **error)
{
    for (guint i = 0; i < table->parts[side]->len; i++)
        if (!look_up_part(readers, table, check_table_part(table, side, i), keys, lists, arena,
                          error))
            return false;
    return true;
}
