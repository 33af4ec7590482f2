#include "checker/binlog/binlog_slice.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/binlog/rows.h"
#include "stream/events/query.h"
#include "stream/events/scan.h"
#include "stream/events/table_maps.h"

enum {
    PAGE_BYTES = 4 << 20,
    MAX_EVENT_BYTES = 8 << 20,
    PAGE_MS = 2000,
    FORMAT_CHECKSUMS = 1,
    FORMAT_MARIADB = 2,
};

void binlog_slice_clear(BinlogSlice *slice)
{
    g_clear_pointer(&slice->events, g_byte_array_unref);
    binlog_point_clear(&slice->next);
}

/* name may be a schema's, or zeroed. */
static bool is_among(const TableName *name, const GPtrArray *tables)
{
    for (guint i = 0; name->schema && i < tables->len; i++) {
        const TableName *table = g_ptr_array_index(tables, i);
        if (name->table ? table_name_equal(name, table) : g_str_equal(name->schema, table->schema))
            return true;
    }
    return false;
}

bool ddl_names_any(const Statement *statement, const GPtrArray *tables)
{
    for (unsigned i = 0; i < statement_part_count(statement); i++)
        if (is_among(&statement_part(statement, i)->table, tables) ||
            is_among(&statement_part(statement, i)->other, tables))
            return true;
    return false;
}

static bool drops_table(const Statement *statement)
{
    StatementKind kind = statement_kind(statement);
    bool drops = kind == STATEMENT_DROP_DATABASE || kind == STATEMENT_DROP_TABLE ||
                 kind == STATEMENT_RENAME_TABLE;
    for (unsigned i = 0; i < statement_part_count(statement); i++)
        drops |= statement_part(statement, i)->clause == CLAUSE_RENAME_TABLE;
    return drops;
}

EventReach event_reach(const Event *event, const GPtrArray *tables, bool fold_names)
{
    g_auto(Query) query = {0};
    if (event->type != EVENT_QUERY || !query_decode(event, fold_names, false, &query, NULL) ||
        !query.statement)
        return REACH_TABLES;
    const Statement *statement = query.statement;
    StatementKind kind = statement_kind(statement);
    const TableName *written = kind == STATEMENT_DML ? statement_dml_table(statement) : NULL;
    if ((kind == STATEMENT_DML && (!written || is_among(written, tables))) ||
        ddl_names_any(statement, tables) || kind == STATEMENT_XA_COMMIT ||
        kind == STATEMENT_UNKNOWN)
        return REACH_TABLES;
    return drops_table(statement) ? REACH_DROPS : REACH_NONE;
}

typedef struct {
    const BinlogSliceRequest *request;
    BinlogSlice *slice;
    int64_t deadline_ms;
    TableMaps *maps;
    GHashTable *ids; /* the IDs of the request's tables, in this transaction */
} Copying;

static void append_number(GByteArray *bytes, uint64_t number)
{
    uint32_t stored = GUINT32_TO_LE((uint32_t)number);
    g_byte_array_append(bytes, (const guint8 *)&stored, sizeof stored);
}

static void append_event(BinlogSlice *slice, const Event *event)
{
    if (event->raw.size > MAX_EVENT_BYTES) {
        slice->doubtful = true;
        return;
    }
    append_number(slice->events, slice->transactions);
    append_number(slice->events, (event->format.checksums ? FORMAT_CHECKSUMS : 0) |
                                     (event->format.mariadb ? FORMAT_MARIADB : 0));
    append_number(slice->events, event->format.server_version);
    append_number(slice->events, event->raw.size);
    g_byte_array_append(slice->events, event->raw.data, (guint)event->raw.size);
}

static bool copy_map(Copying *copying, const Event *event, GError **error)
{
    uint64_t id = 0;
    Slice rest;
    if (!table_map_peek(event, &id, &rest, error))
        return false;
    const MappedTable *mapped = table_maps_read(copying->maps, event, error);
    if (!mapped)
        return false;
    bool wanted = is_among(&mapped->name, copying->request->tables);
    /* Each statement repeats its maps. */
    if (wanted && g_hash_table_add(copying->ids, GSIZE_TO_POINTER(id)))
        append_event(copying->slice, event);
    return true;
}

static bool copy_event(Copying *copying, const Event *event, GError **error)
{
    const BinlogSliceRequest *request = copying->request;
    RowsEvent rows;
    if (!event_is_rows(event)) {
        EventReach reach = event_reach(event, request->tables, request->fold_names);
        copying->slice->doubtful |= reach == REACH_TABLES;
        copying->slice->drops |= reach == REACH_DROPS;
        return true;
    }
    if (!rows_open(event, &rows, error))
        return false;
    if (g_hash_table_contains(copying->ids, GSIZE_TO_POINTER(rows.table_id)))
        append_event(copying->slice, event);
    return true;
}

static bool copy_transaction(void *data, TransactionReader *reader, const Transaction *transaction,
                             bool *stop, GError **error)
{
    Copying *copying = data;
    BinlogSlice *slice = copying->slice;
    *stop = slice->transactions > 0 && clock_now_ms() >= copying->deadline_ms;
    g_hash_table_remove_all(copying->ids);
    table_maps_begin_transaction(copying->maps);
    for (uint64_t number = 0; !*stop; number++) {
        const PlacedEvent *placed = NULL;
        if (!transaction_reader_next(reader, &placed, error))
            return false;
        if (!placed) {
            slice->skip = 0;
            slice->transactions += !transaction->is_marker;
            slice->doubtful |= transaction->prepared_xid[0] && g_hash_table_size(copying->ids);
            return true;
        }
        if (placed->event.type == EVENT_TABLE_MAP) {
            if (!copy_map(copying, &placed->event, error))
                return false;
        } else if (number >= slice->skip) {
            if (!copy_event(copying, &placed->event, error))
                return false;
            slice->skip = number + 1;
            *stop = slice->events->len >= PAGE_BYTES;
        }
    }
    return true;
}

bool binlog_slice_read(Relay *relay, const BinlogSliceRequest *request, BinlogSlice *slice,
                       Cancel *cancel, GError **error)
{
    g_autoptr(TableMaps) maps = table_maps_new(NULL);
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    Copying copying = {request, slice, clock_now_ms() + PAGE_MS, maps, ids};
    slice->events = g_byte_array_new();
    slice->skip = request->skip;
    binlog_point_copy(&slice->next, request->from);
    return scan_relay(relay, &slice->next, request->to, copy_transaction, &copying, cancel, error);
}

bool binlog_slice_visit(const BinlogSlice *slice, BinlogSliceVisit *visit, void *data,
                        GError **error)
{
    ByteReader reader = byte_reader_of(slice_of(slice->events->data, slice->events->len));
    while (reader.rest.size > 0) {
        uint64_t transaction = byte_reader_le(&reader, sizeof(uint32_t));
        uint64_t flags = byte_reader_le(&reader, sizeof(uint32_t));
        BinlogFormat format = {flags & FORMAT_CHECKSUMS, flags & FORMAT_MARIADB,
                               (unsigned)byte_reader_le(&reader, sizeof(uint32_t))};
        Slice raw = byte_reader_take(&reader, byte_reader_le(&reader, sizeof(uint32_t)));
        Event event;
        if (reader.failed)
            return error_set(error, ERROR_BINLOG_CORRUPT, "a binlog slice is cut short");
        if (!event_parse(raw, &format, &event, error) || !visit(data, &event, transaction, error))
            return false;
    }
    return true;
}
