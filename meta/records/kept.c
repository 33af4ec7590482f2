#include "meta/records/kept.h"

#include "meta/schema/meta_internal.h"

enum {
    EVENTS_PER_QUERY = 8,
    CONTINUED = 2, /* in `checksums`: the next row has more of the event */
};

/* These are stored, and never change. */
static const char *const LABELS[] = {
    [KEPT_XA] = "xa ",
    [KEPT_DEFERRED_XA] = "parked xa ",
    [KEPT_SKIPPED] = "skipped ",
    [KEPT_SHADOW] = "shadow of ",
    [KEPT_RETIREMENT] = "retirement of ",
    [KEPT_RETIRED_DEFINITION] = "retired definition of ",
    [KEPT_ONLINE_STATE] = "online table ",
    [KEPT_ONLINE_FACTS] = "facts for online DDL",
    [KEPT_ROWS_KEPT] = "rows kept in ",
    [KEPT_CREATOR] = "creator of ",
    [KEPT_COLUMN_ORDER] = "column order of ",
    [KEPT_FILTERED_ROWS] = "rows filtered in ",
    [KEPT_FILTERS_RECORDED] = "filtered rows are recorded",
    [KEPT_BINLOG_FILES] = "binlog files entered",
    [KEPT_BINLOG_GAP] = "gap in the source's binlog",
    [KEPT_DM_DISOWNED] = "DM's checkpoint is removed",
    [KEPT_DM_REPLAY] = "end of DM's replay",
    [KEPT_NAME_FOLDING] = "source folds names",
    [KEPT_CASCADES] = "cascading foreign keys",
    [KEPT_TABLES_LISTED] = "tables listed",
    [KEPT_FOLLOWED_DEFINITION] = "followed definition",
    [KEPT_COPY_TOTALS] = "copy totals",
    [KEPT_PIECES] = "pieces committed",
};

char *kept_label(KeptKey key)
{
    g_autofree char *table = key.table ? table_name_format(key.table) : NULL;
    return g_strconcat(LABELS[key.kind], table ? table : key.id, NULL);
}

static void add_row(const Meta *meta, KeptKey key, uint64_t number, const Event *event, Slice part,
                    bool continued, MetaWrites *writes)
{
    g_autofree char *label = kept_label(key);
    GString *sql = g_string_new(NULL);
    sql_append(
        sql,
        "INSERT INTO %s (task, source_id, label, number, server_version, mariadb, checksums, "
        "event) VALUES (%s,%x,%u,%u,%u,%u,_binary",
        meta->kept_event, meta->key, label, number, (uint64_t)event->format.server_version,
        (uint64_t)event->format.mariadb,
        (uint64_t)(continued ? CONTINUED : event->format.checksums));
    quote_bytes(sql, part);
    meta_writes_take(writes, g_string_append_c(sql, ')'));
}

void kept_add_event(const Meta *meta, KeptKey key, uint64_t number, const Event *event,
                    MetaWrites *writes)
{
    add_row(meta, key, number, event, event->raw, false, writes);
}

void kept_add_parts(const Meta *meta, KeptKey key, uint64_t *last, const Event *event,
                    uint64_t limit, MetaWrites *writes)
{
    for (size_t done = 0, size = 0; done < event->raw.size; done += size) {
        size = MIN(event->raw.size - done, limit);
        add_row(meta, key, ++*last, event, slice_of(event->raw.data + done, size),
                done + size < event->raw.size, writes);
    }
}

void kept_set_note(const Meta *meta, KeptKey key, const char *text, MetaWrites *writes)
{
    kept_delete(meta, key, writes);
    if (text)
        kept_add_event(meta, key, 0, &(Event){.raw = slice_of_string(text)}, writes);
}

void kept_delete(const Meta *meta, KeptKey key, MetaWrites *writes)
{
    g_autofree char *label = kept_label(key);
    meta_writes_add(writes, "DELETE FROM %s WHERE %s AND label=%x", meta->kept_event, meta->scope,
                    label);
}

void kept_delete_in_schema(const Meta *meta, KeptKey key, MetaWrites *writes)
{
    g_autofree char *label = kept_label(key);
    meta_writes_add(writes,
                    "DELETE FROM %s WHERE %s AND label>CONCAT(%x,'.') AND label<CONCAT(%x,'/')",
                    meta->kept_event, meta->scope, label, label);
}

void kept_delete_kind(const Meta *meta, KeptKind kind, MetaWrites *writes)
{
    meta_writes_add(writes, "DELETE FROM %s WHERE %s AND label LIKE '%s%%'", meta->kept_event,
                    meta->scope, LABELS[kind]);
}

void kept_move(const Meta *meta, KeptKey from, KeptKey to, MetaWrites *writes)
{
    g_autofree char *old_label = kept_label(from), *new_label = kept_label(to);
    meta_writes_add(writes, "UPDATE %s SET label=%x WHERE %s AND label=%x", meta->kept_event,
                    new_label, meta->scope, old_label);
}

bool kept_count(const Meta *meta, Db *db, KeptKey key, uint64_t *count, GError **error)
{
    g_autofree char *label = kept_label(key);
    return meta_number(db_query(db, error, "SELECT COUNT(*) FROM %s WHERE %s AND label=%x",
                                meta->kept_event, meta->scope, label),
                       count);
}

bool kept_read_events(const Meta *meta, Db *db, KeptKey key, KeptEventVisitor visit, void *data,
                      GError **error)
{
    g_autofree char *label = kept_label(key);
    g_autoptr(GByteArray) joined = g_byte_array_new();
    for (uint64_t last = 0, count = EVENTS_PER_QUERY; count == EVENTS_PER_QUERY;) {
        g_autoptr(DbResult) rows =
            db_query(db, error,
                     "SELECT number, server_version, mariadb, checksums, event FROM %s "
                     "WHERE %s AND label=%x AND number>%u ORDER BY number LIMIT %u",
                     meta->kept_event, meta->scope, label, last, (uint64_t)EVENTS_PER_QUERY);
        if (!rows)
            return false;
        for (count = 0; db_result_next(rows); count++) {
            last = db_result_number(rows, 0);
            Slice raw = db_result_bytes(rows, 4);
            bool continued = db_result_number(rows, 3) == CONTINUED;
            if (continued || joined->len > 0) {
                g_byte_array_append(joined, raw.data, (guint)raw.size);
                raw = slice_of(joined->data, joined->len);
            }
            if (continued)
                continue;
            BinlogFormat format = {.server_version = (unsigned)db_result_number(rows, 1),
                                   .mariadb = db_result_number(rows, 2),
                                   .checksums = db_result_number(rows, 3)};
            Event event;
            if (!event_parse(raw, &format, &event, error) || !visit(data, &event, error))
                return false;
            g_byte_array_set_size(joined, 0);
        }
    }
    return true;
}

bool kept_read_note(const Meta *meta, Db *db, KeptKey key, char **text, GError **error)
{
    g_autofree char *label = kept_label(key);
    g_autoptr(DbResult) row =
        db_query(db, error, "SELECT event FROM %s WHERE %s AND label=%x AND number=0",
                 meta->kept_event, meta->scope, label);
    *text = row && db_result_next(row) ? g_strdup(db_result_text(row, 0)) : NULL;
    return row != NULL;
}

bool kept_read_task_notes(const Meta *meta, Db *db, KeptKey key, uint64_t *notes, char **own,
                          GError **error)
{
    g_autofree char *label = kept_label(key);
    g_autoptr(DbResult) row = db_query(
        db, error, "SELECT COUNT(*), MAX(IF(%s, event, NULL)) FROM %s WHERE task=%s AND label=%x",
        meta->scope, meta->kept_event, meta->task, label);
    bool found = row && db_result_next(row);
    *notes = found ? db_result_number(row, 0) : 0;
    *own = found ? g_strdup(db_result_text(row, 1)) : NULL;
    return row != NULL;
}
