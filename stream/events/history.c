#include "stream/events/history.h"

#include "lib/binlog/rows.h"
#include "stream/events/query.h"
#include "stream/events/scan.h"
#include "stream/events/table_maps.h"

typedef struct {
    History *history;
    bool fold_names;
    TableMaps *maps; /* of the history's Touch */
} HistoryScan;

static void ddl_clear(void *ddl)
{
    statement_free(((PlacedDdl *)ddl)->statement);
}

History *history_new(void)
{
    History *history = g_new0(History, 1);
    history->touches = table_name_map_new(g_free);
    history->ddl = ARRAY_CLEARED_BY(PlacedDdl, ddl_clear);
    return history;
}

void history_free(History *history)
{
    g_hash_table_unref(history->touches);
    g_array_unref(history->ddl);
    g_free(history);
}

Touch *history_touch(History *history, const TableName *name)
{
    Touch *touch = g_hash_table_lookup(history->touches, name);
    if (!touch) {
        touch = g_new0(Touch, 1);
        g_hash_table_insert(history->touches, table_name_copy(name), touch);
    }
    return touch;
}

Touch history_of(const History *history, const TableName *name)
{
    const Touch *own = g_hash_table_lookup(history->touches, name);
    const Touch *schema =
        g_hash_table_lookup(history->touches, &(TableName){.schema = name->schema});
    Touch touch = own ? *own : (Touch){0};
    if (schema && schema->dropped &&
        (!touch_has_ddl(touch) || binlog_pos_compare(&schema->first_ddl, &touch.first_ddl) < 0))
        touch.first_ddl = schema->first_ddl;
    return touch;
}

bool history_keeps_rows(const History *history, const TableName *name)
{
    for (guint i = 0; i < history->ddl->len; i++) {
        const Statement *statement = g_array_index(history->ddl, PlacedDdl, i).statement;
        for (unsigned k = 0; k < statement_part_count(statement); k++) {
            const StatementPart *part = statement_part(statement, k);
            if (statement_kind(statement) != STATEMENT_CREATE_TABLE && part->other.schema &&
                (table_name_equal(&part->table, name) || table_name_equal(&part->other, name)))
                return false;
        }
    }
    return !history_of(history, name).changed;
}

typedef struct {
    GHashTable *settled; /* tables and schemas that are made later, or whose end has been met */
    GPtrArray *names;
} Departures;

static void settle(Departures *departures, const TableName *name, bool departs)
{
    bool is_open =
        !g_hash_table_contains(departures->settled, &(TableName){.schema = name->schema});
    if (g_hash_table_add(departures->settled, table_name_copy(name)) && is_open && departs)
        g_ptr_array_add(departures->names, table_name_copy(name));
}

static void settle_schema(Departures *departures, const History *history, const TableName *schema,
                          const char *usual, bool departs)
{
    FOR_EACH_KEY (const TableName, name, history->touches)
        if (name->table && g_str_equal(name->schema, schema->schema))
            settle(departures, name, departs);
    settle(departures, &(TableName){schema->schema, (char *)usual}, departs);
    settle(departures, schema, false);
}

GPtrArray *history_list_departing(const History *history, const BinlogPos *from, const char *usual)
{
    g_autoptr(GHashTable) settled = table_name_map_new(NULL);
    Departures departures = {settled, table_names_new()};
    FOR_EACH_ELEMENT (const PlacedDdl, ddl, history->ddl) {
        StatementKind kind = statement_kind(ddl->statement);
        bool is_ahead = binlog_pos_compare(&ddl->pos, from) >= 0;
        bool creates = (kind == STATEMENT_CREATE_TABLE || kind == STATEMENT_CREATE_DATABASE) &&
                       !statement_is_conditional(ddl->statement) &&
                       !statement_replaces(ddl->statement);
        for (unsigned k = 0; k < statement_part_count(ddl->statement); k++) {
            const StatementPart *part = statement_part(ddl->statement, k);
            bool renames = part->clause == CLAUSE_RENAME_TABLE;
            if (statement_drops_schema(ddl->statement))
                settle_schema(&departures, history, &part->table, usual, is_ahead);
            else if (creates || renames || kind == STATEMENT_DROP_TABLE)
                settle(&departures, &part->table, is_ahead && !creates);
            if (renames)
                settle(&departures, &part->other, false);
        }
    }
    return departures.names;
}

static void note_ddl(History *history, const TableName *name, const BinlogPos *pos, bool dropped)
{
    if (!name->schema)
        return;
    Touch *touch = history_touch(history, name);
    touch->dropped |= dropped;
    if (!touch_has_ddl(*touch))
        touch->first_ddl = *pos;
}

static void note_statement(History *history, const Statement *statement, const BinlogPos *pos)
{
    StatementKind kind = statement_kind(statement);
    if ((kind == STATEMENT_CREATE_TABLE || kind == STATEMENT_CREATE_DATABASE) &&
        statement_is_conditional(statement)) {
        history_touch(history, &statement_part(statement, 0)->table)->ensured = true;
        return;
    }
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        note_ddl(history, &part->table, pos, statement_drops_schema(statement));
        if (kind != STATEMENT_CREATE_TABLE) /* whose model stays as it is */
            note_ddl(history, &part->other, pos, false);
    }
}

static bool scan_query(HistoryScan *scan, const Event *event, const Transaction *transaction,
                       GError **error)
{
    g_auto(Query) query = {0};
    if (!query_decode(event, scan->fold_names, transaction->event_count > 1, &query, error))
        return false;
    StatementKind kind = query.statement ? statement_kind(query.statement) : STATEMENT_UNKNOWN;
    /* The rows of an XA transaction may lie before the range, and wait on the target. */
    scan->history->opaque |=
        kind == STATEMENT_UNKNOWN || kind == STATEMENT_DML || kind == STATEMENT_XA_COMMIT;
    if (!query.statement)
        return true;
    note_statement(scan->history, query.statement, &transaction->start);
    if (kind <= STATEMENT_RENAME_TABLE && kind != STATEMENT_TRUNCATE_TABLE) {
        PlacedDdl ddl = {transaction->start, g_steal_pointer(&query.statement)};
        g_array_append_val(scan->history->ddl, ddl);
    }
    return true;
}

/* Rows that cannot be read may have done anything. */
static void note_columns(RowsEvent *rows, const TableMap *map, Touch *touch)
{
    g_autofree Cell *first = g_new(Cell, 2 * (size_t)map->column_count);
    Cell *before = rows->kind == ROW_INSERT ? NULL : first;
    Cell *after = rows->kind == ROW_DELETE ? NULL : before ? first + map->column_count : first;
    while (rows_remain(rows)) {
        if (!rows_next(rows, map, before, after, NULL)) {
            touch->assigned = touch->unlogged = UINT64_MAX;
            return;
        }
        for (unsigned i = 0; i < map->column_count; i++) {
            if (first[i].state == CELL_ABSENT)
                touch->unlogged |= column_mask_of(i);
            if (before && after && after[i].state != CELL_ABSENT &&
                !cell_equal(&before[i], &after[i]))
                touch->assigned |= column_mask_of(i);
        }
    }
}

/* Even with no rows, a map shows that its table exists. */
static bool scan_map(HistoryScan *scan, const Event *event, GError **error)
{
    MappedTable *mapped = table_maps_read(scan->maps, event, error);
    if (mapped && !mapped->data)
        mapped->data = history_touch(scan->history, &mapped->name);
    return mapped != NULL;
}

static bool scan_rows(HistoryScan *scan, const Event *event, GError **error)
{
    RowsEvent rows;
    MappedTable *mapped = table_maps_open_rows(scan->maps, event, &rows, error);
    if (!mapped)
        return false;

    Touch *touch = mapped->data;
    touch->changed = true;
    touch->updated |= rows.kind == ROW_UPDATE;
    touch->deleted |= rows.kind == ROW_DELETE;
    touch->partial |= rows.partial;
    if (scan->history->notes_columns && (rows.kind == ROW_UPDATE || rows.partial))
        note_columns(&rows, mapped->map, touch);
    return true;
}

static bool scan_transaction(void *data, TransactionReader *reader, const Transaction *transaction,
                             G_GNUC_UNUSED bool *stop, GError **error)
{
    HistoryScan *scan = data;
    table_maps_begin_transaction(scan->maps);
    scan->history->bytes += transaction->end_offset - transaction->start.offset;
    for (const PlacedEvent *placed = NULL; transaction_reader_next(reader, &placed, error);) {
        if (!placed)
            return true;
        const Event *event = &placed->event;
        bool read = true;
        if (event->type == EVENT_QUERY)
            read = scan_query(scan, event, transaction, error);
        else if (event->type == EVENT_TABLE_MAP)
            read = scan_map(scan, event, error);
        else if (event_is_rows(event))
            read = scan_rows(scan, event, error);
        else
            scan->history->opaque |= !transaction->is_marker;
        if (!read)
            break;
    }
    return false;
}

bool history_extend(History *history, Relay *relay, BinlogPoint *point, const BinlogPoint *to,
                    bool fold_names, Cancel *cancel, GError **error)
{
    g_autoptr(TableMaps) maps = table_maps_new(NULL);
    HistoryScan scan = {history, fold_names, maps};
    return scan_relay(relay, point, to, scan_transaction, &scan, cancel, error);
}

History *history_read(Relay *relay, const BinlogPoint *from, const BinlogPoint *to, bool fold_names,
                      Cancel *cancel, GError **error)
{
    g_autoptr(History) history = history_new();
    g_auto(BinlogPoint) at = {0};
    binlog_point_copy(&at, from);
    return history_extend(history, relay, &at, to, fold_names, cancel, error)
               ? g_steal_pointer(&history)
               : NULL;
}
