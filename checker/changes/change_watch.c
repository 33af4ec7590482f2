#include "checker/changes/change_watch.h"

#include "checker/binlog/images.h"
#include "checker/changes/binlog_tail.h"
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "meta/records/logged_writes.h"
#include "stream/events/query.h"
#include "stream/events/table_maps.h"

enum {
    MAX_CACHED_MAPS = 10000,
    MAX_XA_CHANGES = 10000,
};

/* A change of the transaction that is being read. If that turns out to be a prepared XA
 * transaction, the change shows only from its XA COMMIT on, and counts again there. */
typedef struct {
    TableName table;
    GBytes *key; /* NULL for the whole table */
} WatchedChange;

struct ChangeWatch {
    WatchOptions options;
    BinlogPos at;
    char server_uuid[SERVER_UUID_SIZE];
    TableMaps *maps; /* of TableName: routed, or zeroed */

    ChangedKeys *keys;
    GHashTable *tables; /* a source table's name to its CheckTable */
    GHashTable *parts;  /* and to its TablePart */
    ImageReader *images;

    bool has_rows; /* this and the next two are the transaction's */
    bool is_writers;
    GArray *changes;      /* WatchedChange; it stops growing past the limit */
    GHashTable *prepared; /* an XID to its changes */
    Doubts announced;     /* the tables that the writer has written outside its transactions */
};

static void change_clear(WatchedChange *change)
{
    table_name_clear(&change->table);
    g_clear_pointer(&change->key, g_bytes_unref);
}

ChangeWatch *change_watch_new(const WatchOptions *options, const BinlogPoint *start)
{
    ChangeWatch *watch = g_new(ChangeWatch, 1);
    *watch = (ChangeWatch){.options = *options,
                           .at = start->pos,
                           .maps = table_maps_new((GDestroyNotify)table_name_free),
                           .tables = table_name_index_new(),
                           .parts = table_name_index_new(),
                           .changes = ARRAY_CLEARED_BY(WatchedChange, change_clear),
                           .prepared = string_map_new((GDestroyNotify)g_array_unref),
                           .announced = doubts_none()};
    g_strlcpy(watch->server_uuid, start->server_uuid, sizeof watch->server_uuid);
    return watch;
}

void change_watch_free(ChangeWatch *watch)
{
    g_clear_pointer(&watch->images, image_reader_free);
    table_maps_free(watch->maps);
    g_hash_table_unref(watch->tables);
    g_hash_table_unref(watch->parts);
    g_array_unref(watch->changes);
    g_hash_table_unref(watch->prepared);
    doubts_clear(&watch->announced);
    g_free(watch);
}

/* key may be NULL. */
static bool note_change(ChangeWatch *watch, const TableName *table, const Slice *key,
                        GError **error)
{
    if (watch->changes->len <= MAX_XA_CHANGES) {
        WatchedChange change = {.key = key ? g_bytes_new(key->data, key->size) : NULL};
        table_name_set(&change.table, table->schema, table->table);
        g_array_append_val(watch->changes, change);
    }
    if (key && watch->keys)
        return changed_keys_add(watch->keys, table, *key, error);
    doubts_add(watch->options.doubts, table);
    return true;
}

static bool find_part(void *data, const TableName *name, const CheckTable **table,
                      const TablePart **part, G_GNUC_UNUSED GError **error)
{
    const ChangeWatch *watch = data;
    *table = g_hash_table_lookup(watch->tables, name);
    *part = g_hash_table_lookup(watch->parts, name);
    return true;
}

static bool collect_row(void *watch, const RowChange *change, GError **error)
{
    const TableName *table = &change->table->name;
    if (change->lost)
        return note_change(watch, table, NULL, error);
    return (!change->before.row || note_change(watch, table, &change->before.row->key, error)) &&
           (!change->after.row || note_change(watch, table, &change->after.row->key, error));
}

void change_watch_collect(ChangeWatch *watch, const CheckPlan *plan, const char *source_id,
                          ChangedKeys *keys)
{
    g_clear_pointer(&watch->images, image_reader_free);
    table_maps_empty(watch->maps);
    g_hash_table_remove_all(watch->tables);
    g_hash_table_remove_all(watch->parts);
    watch->keys = keys;
    if (!plan)
        return;
    watch->images = image_reader_new(find_part, collect_row, watch);
    FOR_EACH (CheckTable, table, plan->tables) {
        FOR_EACH (TablePart, part, table->parts[SIDE_SOURCE]) {
            bool is_comparable = table->method == METHOD_DIGEST || table->method == METHOD_ROWS;
            if (is_comparable && g_str_equal(part->server->name, source_id)) {
                g_hash_table_insert(watch->tables, &part->name, table);
                g_hash_table_insert(watch->parts, &part->name, part);
            }
        }
    }
}

static void begin_transaction(ChangeWatch *watch)
{
    watch->has_rows = watch->is_writers = false;
    g_array_set_size(watch->changes, 0);
    if (table_maps_count(watch->maps) > MAX_CACHED_MAPS) {
        table_maps_empty(watch->maps);
        if (watch->images)
            image_reader_forget(watch->images);
    }
    table_maps_begin_transaction(watch->maps);
}

static bool read_map(ChangeWatch *watch, const Event *event, GError **error)
{
    MappedTable *mapped = table_maps_read(watch->maps, event, error);
    if (mapped && !mapped->data) {
        mapped->data = g_new0(TableName, 1);
        watch->options.route(watch->options.data, &mapped->name, mapped->data);
    }
    return mapped && (!watch->images || image_reader_read(watch->images, event, error));
}

/* Each transaction of a task begins with its progress row. */
static bool read_writer(ChangeWatch *watch, const Event *event, const TableMap *map, GError **error)
{
    g_auto(Author) author = {0};
    g_autoptr(Statement) next = NULL;
    if (!watch->has_rows && !logged_write_read_author(event, map, &author, error))
        return false;
    watch->has_rows = true;
    watch->is_writers |= g_strcmp0(author.task, watch->options.writer) == 0;
    if (watch->is_writers && !logged_write_read_intent(event, map, &next, error))
        return false;
    if (next && statement_dml_table(next))
        doubts_add(&watch->announced, statement_dml_table(next));
    return true;
}

static bool read_rows(ChangeWatch *watch, const Event *event, GError **error)
{
    const WatchOptions *options = &watch->options;
    RowsEvent rows;
    const MappedTable *mapped = table_maps_open_rows(watch->maps, event, &rows, error);
    if (!mapped || (options->writer && !read_writer(watch, event, mapped->map, error)))
        return false;
    const TableName *routed = mapped->data;
    if (routed->schema && options->logged)
        g_hash_table_add(options->logged,
                         table_name_as_stored(routed->schema, routed->table, true));
    if (!routed->schema || watch->is_writers ||
        (options->only_certain && doubts_have(&watch->announced, &mapped->name)))
        return true;
    return g_hash_table_contains(watch->parts, &mapped->name)
               ? image_reader_read(watch->images, event, error)
               : note_change(watch, routed, NULL, error);
}

static bool hold_prepared(ChangeWatch *watch, const Event *event, GError **error)
{
    XaPrepareEvent prepare;
    if (!event_decode_xa_prepare(event, &prepare, error))
        return false;
    if (!prepare.one_phase && watch->changes->len <= MAX_XA_CHANGES) {
        g_hash_table_insert(watch->prepared, g_strdup(prepare.xid), watch->changes);
        watch->changes = ARRAY_CLEARED_BY(WatchedChange, change_clear);
    }
    return true;
}

static bool commit_prepared(ChangeWatch *watch, const char *xid, GError **error)
{
    const GArray *changes = g_hash_table_lookup(watch->prepared, xid);
    watch->options.doubts->all_tables |= !changes;
    FOR_EACH_ELEMENT (const WatchedChange, change, changes) {
        Slice key = {0};
        if (change->key)
            key.data = g_bytes_get_data(change->key, &key.size);
        if (!note_change(watch, &change->table, change->key ? &key : NULL, error))
            return false;
    }
    return true;
}

/* name may be a schema's, or zeroed. True if it matters. */
static bool doubt_named(const ChangeWatch *watch, const TableName *name)
{
    g_auto(TableName) routed = {0};
    if (!name->schema || !watch->options.route(watch->options.data, name, &routed))
        return false;
    if (routed.table)
        doubts_add(watch->options.doubts, &routed);
    return true;
}

static void doubt_statement(const ChangeWatch *watch, const Statement *statement)
{
    Doubts *doubts = watch->options.doubts;
    StatementKind kind = statement ? statement_kind(statement) : STATEMENT_UNKNOWN;
    if (kind == STATEMENT_UNKNOWN) {
        doubts_add_everything(doubts);
        return;
    }
    doubts->accounts |= kind == STATEMENT_ACCOUNT;
    if (kind == STATEMENT_PROGRAM)
        doubts->programs |=
            doubt_named(watch, &(TableName){(char *)statement_program_schema(statement), NULL});
    /* A trigger or a function may have taken it to any table. */
    if (kind == STATEMENT_DML)
        doubts->all_tables |=
            !statement_dml_table(statement) || doubt_named(watch, statement_dml_table(statement));
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        bool matters = doubt_named(watch, &part->table);
        matters |= doubt_named(watch, &part->other);
        doubts->definitions |= matters;
        doubts->all_tables |= matters && statement_drops_schema(statement);
    }
}

static bool is_own(const ChangeWatch *watch, uint32_t thread_id)
{
    FOR_EACH_ELEMENT (const uint64_t, own, watch->options.own_threads)
        if ((uint32_t)*own == thread_id)
            return true;
    return false;
}

static bool read_query(ChangeWatch *watch, const Event *event, GError **error)
{
    Slice sql;
    if (event_query_sql(event, &sql, NULL) && slice_equal(sql, slice_of_string("BEGIN")))
        return true;
    g_auto(Query) query = {0};
    if (!query_decode(event, false, false, &query, error))
        return false;
    StatementKind kind = query.statement ? statement_kind(query.statement) : STATEMENT_UNKNOWN;
    if (kind == STATEMENT_XA_COMMIT &&
        !commit_prepared(watch, statement_subject(query.statement), error))
        return false;
    if (kind == STATEMENT_XA_COMMIT || kind == STATEMENT_XA_ROLLBACK)
        g_hash_table_remove(watch->prepared, statement_subject(query.statement));
    else if (!watch->options.only_certain && !is_own(watch, query.event.thread_id))
        doubt_statement(watch, query.statement);
    return true;
}

static bool read_event(void *data, const Event *event, GError **error)
{
    ChangeWatch *watch = data;
    if (event_is_gtid(event))
        begin_transaction(watch);
    if (event->type == EVENT_EXECUTE_LOAD_QUERY || event->type == EVENT_INCIDENT)
        watch->options.doubts->all_tables = true;
    if (event->type == EVENT_TABLE_MAP)
        return read_map(watch, event, error);
    if (event->type == EVENT_XA_PREPARE)
        return hold_prepared(watch, event, error);
    if (event->type == EVENT_QUERY)
        return read_query(watch, event, error);
    return !event_is_rows(event) || read_rows(watch, event, error);
}

bool change_watch_read(ChangeWatch *watch, const BinlogPoint *end, Cancel *cancel, GError **error)
{
    const DbConfig *server = watch->options.server;
    g_autoptr(GError) cause = NULL;
    if (g_str_equal(watch->server_uuid, end->server_uuid) &&
        binlog_pos_compare(&watch->at, &end->pos) <= 0 &&
        binlog_tail_read(server, &watch->at, end, read_event, watch, cancel, &cause))
        return true;
    if (error_is_transient(cause) || error_is(cause, ERROR_CANCELLED))
        return error_move(error, &cause);
    log_warn("the binlog of %s:%u does not tell what was written there: %s", server->host,
             server->port, cause ? cause->message : "it is another one now");
    doubts_add_everything(watch->options.doubts);
    watch->at = end->pos;
    g_strlcpy(watch->server_uuid, end->server_uuid, sizeof watch->server_uuid);
    return true;
}
