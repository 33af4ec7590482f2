#include "tests/unit/binlog/decode_all.h"

#include "lib/base/error.h"
#include "lib/binlog/boundary.h"
#include "lib/binlog/inflate.h"
#include "lib/binlog/json/json.h"
#include "lib/binlog/value.h"

enum {
    MAP_SLOTS = 16,
};

typedef struct {
    TableMap *maps[MAP_SLOTS]; /* by table ID */
    GString *text;
    GError *error;
    unsigned failures;
} Run;

static bool check(Run *run, bool succeeded)
{
    g_assert(succeeded ? !run->error
                       : error_is(run->error, ERROR_BINLOG_CORRUPT) ||
                             error_is(run->error, ERROR_UNSUPPORTED));
    g_clear_error(&run->error);
    run->failures += !succeeded;
    return succeeded;
}

static void decode_cell(Run *run, const MapColumn *column, const Cell *cell)
{
    GString *text = g_string_truncate(run->text, 0);
    Slice value = cell_bytes(cell);
    if (cell->state == CELL_JSON_DIFF)
        check(run, json_diff_append_sql(text, "c", value, false, &run->error));
    else if (cell->state != CELL_PRESENT)
        g_assert(cell->size == 0);
    else if (column->type == CELL_JSON)
        check(run, json_append_sql(text, value, &run->error));
    else if (column->compressed)
        check(run, value_append_inflated(text, value, &run->error));
    else if (column->type <= CELL_TIMESTAMP || column->type == CELL_ENUM ||
             column->type == CELL_SET)
        check(run, value_append_text(text, column, column->is_unsigned, value, &run->error));
    else
        g_string_append_len(text, (const char *)value.data, (gssize)value.size);
}

static void decode_rows(Run *run, const Event *event)
{
    RowsEvent rows;
    if (!check(run, rows_open(event, &rows, &run->error)))
        return;
    const TableMap *map = run->maps[rows.table_id % MAP_SLOTS];
    if (!map)
        return;
    g_autofree Cell *before = g_new0(Cell, map->column_count);
    g_autofree Cell *after = g_new0(Cell, map->column_count);
    while (rows_remain(&rows) && check(run, rows_next(&rows, map, before, after, &run->error))) {
        for (unsigned i = 0; i < map->column_count; i++) {
            if (rows.kind != ROW_INSERT)
                decode_cell(run, &map->columns[i], &before[i]);
            if (rows.kind != ROW_DELETE)
                decode_cell(run, &map->columns[i], &after[i]);
        }
    }
}

static void decode_map(Run *run, const Event *event)
{
    uint64_t table_id = 0;
    if (!check(run, table_map_peek(event, &table_id, &(Slice){0}, &run->error)))
        return;
    TableMap **map = &run->maps[table_id % MAP_SLOTS];
    table_map_free(*map);
    *map = table_map_decode(event, &run->error);
    check(run, *map);
}

static void decode_plain(Run *run, const Event *event)
{
    GError **error = &run->error;
    if (event_is_rows(event)) {
        decode_rows(run, event);
    } else if (event_is_gtid(event)) {
        check(run, event_decode_gtid(event, &(Gtid){0}, error));
    } else if (event->type == EVENT_TABLE_MAP) {
        decode_map(run, event);
    } else if (event->type == EVENT_QUERY || event->type == EVENT_EXECUTE_LOAD_QUERY) {
        check(run, event_decode_query(event, &(QueryEvent){0}, error));
    } else if (event->type == EVENT_ROTATE) {
        check(run, event_decode_rotate(event, &(RotateEvent){0}, error));
    } else if (event->type == EVENT_XA_PREPARE) {
        check(run, event_decode_xa_prepare(event, &(XaPrepareEvent){0}, error));
    } else if (event->type == EVENT_PREVIOUS_GTIDS || event->type == EVENT_MARIADB_GTID_LIST) {
        g_autoptr(GtidSet) set = event_decode_gtid_set(event, error);
        if (!check(run, set))
            return;
        g_autofree char *text = gtid_set_format(set);
        g_autoptr(GtidSet) parsed = gtid_set_parse(text, NULL);
        g_assert(parsed && gtid_set_covers(parsed, set) && gtid_set_covers(set, parsed));
    }
}

static void decode_compressed(Run *run, const Event *event)
{
    g_autoptr(Inflater) inflater = inflater_new();
    Event inner;
    bool found = check(run, inflater_start(inflater, event, &run->error));
    while (found && check(run, inflater_next(inflater, &inner, &found, &run->error)) && found)
        decode_plain(run, &inner);
}

unsigned decode_all(Slice events)
{
    g_autoptr(GString) text = g_string_new(NULL);
    Run run = {.text = text};
    BinlogFormat format = {0};
    Boundary boundary = {0};
    for (ByteReader reader = byte_reader_of(events); reader.rest.size >= EVENT_HEADER_SIZE;) {
        Slice raw = byte_reader_take(&reader, MIN(event_size(reader.rest.data), reader.rest.size));
        /* In memory of its own, so that a sanitizer sees a read past its end. */
        g_autofree uint8_t *copy = g_memdup2(raw.data, raw.size);
        Event event;
        if (!check(&run, event_parse(slice_of(copy, raw.size), &format, &event, &run.error)))
            break;
        check(&run, boundary_advance(&boundary, &event, &run.error));
        if (event_is_compressed(&event))
            decode_compressed(&run, &event);
        else
            decode_plain(&run, &event);
    }
    for (size_t i = 0; i < MAP_SLOTS; i++)
        table_map_free(run.maps[i]);
    return run.failures;
}
