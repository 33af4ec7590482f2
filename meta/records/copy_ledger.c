/* The row with no names holds the stage. The progress rows carry the format's version. */
#include "meta/records/copy_ledger.h"

#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "meta/schema/meta_internal.h"

enum {
    LOCK_WAIT_SECONDS = 30,
    LOCK_DIGEST_LENGTH = 40,
};

#define FINISHED "finished"

static const char *const STAGES[] = {"absent", "under way", FINISHED, NULL};
static const char *const ANCHORS[] = {"no binlog", "binlog", NULL};
static const char *const STATES[] = {"schema",    "view",    "counted",   "patching",
                                     "cut short", "patched", "unsettled", NULL};
static const char *const FINDINGS[] = {"created", "found empty", "found rows", NULL};

static void chunk_clear(CopyChunk *chunk)
{
    key_range_clear(&chunk->range);
}

static GArray *chunk_array_new(void)
{
    GArray *chunks = ARRAY_CLEARED_BY(CopyChunk, chunk_clear);
    return chunks;
}

static void entry_free(LedgerEntry *entry)
{
    table_name_clear(&entry->name);
    table_name_clear(&entry->target);
    g_free(entry->fingerprint);
    g_array_unref(entry->chunks);
    g_free(entry);
}

Ledger *ledger_new(void)
{
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->entries =
        g_hash_table_new_full(table_name_hash, table_name_equal, NULL, (GDestroyNotify)entry_free);
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    g_hash_table_unref(ledger->entries);
    g_free(ledger);
}

LedgerEntry *ledger_add(Ledger *ledger, const TableName *name, const TableName *target,
                        EntryState state)
{
    LedgerEntry *entry = g_new0(LedgerEntry, 1);
    table_name_set(&entry->name, name->schema, name->table);
    table_name_set(&entry->target, target->schema, target->table);
    entry->state = state;
    entry->chunks = chunk_array_new();
    g_hash_table_replace(ledger->entries, &entry->name, entry);
    return entry;
}

static TableName name_at(const DbResult *row, unsigned column)
{
    const char *table = db_result_text(row, column + 1);
    return (TableName){(char *)db_result_text(row, column), table && *table ? (char *)table : NULL};
}

static bool read_word(const DbResult *row, unsigned column, const char *const *words,
                      unsigned *index, GError **error)
{
    const char *text = db_result_text(row, column);
    for (*index = 0; words[*index]; ++*index)
        if (g_strcmp0(text, words[*index]) == 0)
            return true;
    return error_set(error, ERROR_META_CORRUPT, "the copy's record holds the unknown word \"%s\"",
                     text ? text : "");
}

static bool read_entry(Ledger *ledger, const DbResult *row, GError **error)
{
    TableName name = name_at(row, 0);
    TableName target = name_at(row, 2);
    bool is_stage = !*name.schema;
    unsigned state = 0;
    unsigned origin = 0;
    if (!read_word(row, 4, is_stage ? STAGES : STATES, &state, error) ||
        !read_word(row, 5, is_stage ? ANCHORS : FINDINGS, &origin, error))
        return false;
    if (is_stage) {
        ledger->stage = (CopyStage)state;
        ledger->anchored = origin;
        return true;
    }
    if (!target.schema)
        return error_set(error, ERROR_META_CORRUPT, "the copy's record lacks a target's name");
    LedgerEntry *entry = ledger_add(ledger, &name, &target, (EntryState)state);
    entry->found = (Found)origin;
    entry->fingerprint = g_strdup(db_result_text(row, 6));
    return true;
}

static bool load_chunks(Ledger *ledger, const Meta *meta, Db *db, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT source_schema, source_table, number, after_key, through_key, row_count "
                 "FROM %s WHERE %s ORDER BY 1, 2, 3",
                 meta->chunk, meta->scope);
    while (rows && db_result_next(rows)) {
        TableName name = name_at(rows, 0);
        LedgerEntry *entry = g_hash_table_lookup(ledger->entries, &name);
        if (!entry)
            return error_set(error, ERROR_META_CORRUPT, "%s has chunks of a table that %s lacks",
                             meta->chunk, meta->copy);
        CopyChunk chunk = {db_result_number(rows, 2),
                           {g_strdup(db_result_text(rows, 3)), g_strdup(db_result_text(rows, 4))},
                           db_result_number(rows, 5)};
        g_array_append_val(entry->chunks, chunk);
    }
    return rows != NULL;
}

Ledger *ledger_load(const Meta *meta, Db *db, GError **error)
{
    g_autoptr(Ledger) ledger = ledger_new();
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT source_schema, source_table, target_schema, target_table, state, origin, "
                 "fingerprint FROM %s WHERE %s ORDER BY 1, 2",
                 meta->copy, meta->scope);
    while (rows && ledger->stage != COPY_FINISHED && db_result_next(rows))
        if (!read_entry(ledger, rows, error))
            return NULL;
    return rows && load_chunks(ledger, meta, db, error) ? g_steal_pointer(&ledger) : NULL;
}

uint64_t ledger_entry_rows(const LedgerEntry *entry)
{
    uint64_t rows = 0;
    FOR_EACH_ELEMENT (CopyChunk, chunk, entry->chunks)
        rows += chunk->rows;
    return rows;
}

GArray *ledger_entry_gaps(const LedgerEntry *entry)
{
    GArray *gaps = chunk_array_new();
    uint64_t number = 0;
    const char *covered = NULL;
    FOR_EACH_ELEMENT (const CopyChunk, chunk, entry->chunks) {
        if (g_strcmp0(covered, chunk->range.after) != 0)
            g_array_append_vals(
                gaps, &(CopyChunk){number, {g_strdup(covered), g_strdup(chunk->range.after)}, 0},
                1);
        number = chunk->number + 1;
        covered = chunk->range.through;
    }
    if (covered || entry->chunks->len == 0)
        g_array_append_vals(gaps, &(CopyChunk){number, {g_strdup(covered), NULL}, 0}, 1);
    return gaps;
}

bool ledger_has_all_of(const Ledger *ledger, const TableName *name)
{
    const LedgerEntry *entry = g_hash_table_lookup(ledger->entries, name);
    g_autoptr(GArray) gaps = entry ? ledger_entry_gaps(entry) : NULL;
    return gaps && gaps->len == 0 && !ledger_entry_is_cut_short(entry);
}

void ledger_entry_add_chunk(LedgerEntry *entry, const CopyChunk *chunk)
{
    guint at = entry->chunks->len;
    while (at > 0 && g_array_index(entry->chunks, CopyChunk, at - 1).number > chunk->number)
        at--;
    CopyChunk copy = {
        chunk->number, {g_strdup(chunk->range.after), g_strdup(chunk->range.through)}, chunk->rows};
    g_array_insert_val(entry->chunks, at, copy);
}

static const char *table_or_empty(const TableName *name)
{
    return name->table ? name->table : "";
}

static char *format_condition(const Meta *meta, const TableName *name)
{
    return sql_format("%s AND source_schema=%x AND source_table=%x", meta->scope, name->schema,
                      table_or_empty(name));
}

void ledger_write_stage(const Meta *meta, CopyStage stage, bool anchored, MetaWrites *writes)
{
    meta_writes_add(writes,
                    "REPLACE INTO %s (task, source_id, source_schema, source_table, state, origin) "
                    "VALUES (%s,'','',%q,%q)",
                    meta->copy, meta->key, STAGES[stage], ANCHORS[anchored]);
}

void ledger_write_entry(const Meta *meta, const LedgerEntry *entry, MetaWrites *writes)
{
    meta_writes_add(writes,
                    "REPLACE INTO %s (task, source_id, source_schema, source_table, target_schema, "
                    "target_table, state, origin, fingerprint) VALUES (%s,%x,%x,%x,%x,%q,%q,%q)",
                    meta->copy, meta->key, entry->name.schema, table_or_empty(&entry->name),
                    entry->target.schema, table_or_empty(&entry->target), STATES[entry->state],
                    FINDINGS[entry->found], entry->fingerprint);
}

void ledger_write_state(const Meta *meta, const TableName *name, EntryState state,
                        MetaWrites *writes)
{
    g_autofree char *condition = format_condition(meta, name);
    meta_writes_add(writes, "UPDATE %s SET state=%q WHERE %s", meta->copy, STATES[state],
                    condition);
}

void ledger_write_chunk(const Meta *meta, const TableName *name, const CopyChunk *chunk,
                        MetaWrites *writes)
{
    meta_writes_add(writes,
                    "REPLACE INTO %s (task, source_id, source_schema, source_table, number, "
                    "after_key, through_key, row_count) VALUES (%s,%x,%x,%u,%q,%q,%u)",
                    meta->chunk, meta->key, name->schema, name->table, chunk->number,
                    chunk->range.after, chunk->range.through, chunk->rows);
}

void ledger_recount(const Meta *meta, const LedgerEntry *entry, uint64_t rows, MetaWrites *writes)
{
    g_autofree char *condition = format_condition(meta, &entry->name);
    meta_writes_add(writes, "UPDATE %s SET row_count=IF(number=%u,%u,0) WHERE %s", meta->chunk,
                    g_array_index(entry->chunks, CopyChunk, 0).number, rows, condition);
}

void ledger_write_cut_short(const Meta *meta, const TableName *name, const CopyChunk *chunk,
                            uint64_t in_flight, MetaWrites *writes)
{
    g_autofree char *condition = format_condition(meta, name);
    ledger_write_chunk(meta, name, chunk, writes);
    ledger_write_state(meta, name, ENTRY_CUT_SHORT, writes);
    if (in_flight)
        ledger_write_chunk(meta, name, &(CopyChunk){CHUNK_IN_FLIGHT, .rows = in_flight}, writes);
    else
        meta_writes_add(writes, "DELETE FROM %s WHERE %s AND number=%u", meta->chunk, condition,
                        (uint64_t)CHUNK_IN_FLIGHT);
}

void ledger_forget_chunks(const Meta *meta, const TableName *name, MetaWrites *writes)
{
    g_autofree char *condition = name ? format_condition(meta, name) : g_strdup(meta->scope);
    meta_writes_add(writes, "DELETE FROM %s WHERE %s", meta->chunk, condition);
}

void ledger_forget_entry(const Meta *meta, const TableName *name, MetaWrites *writes)
{
    g_autofree char *condition = format_condition(meta, name);
    meta_writes_add(writes, "DELETE FROM %s WHERE %s", meta->copy, condition);
}

void ledger_finish(const Meta *meta, bool anchored, MetaWrites *writes)
{
    meta_writes_add(writes, "DELETE FROM %s WHERE %s", meta->chunk, meta->scope);
    meta_writes_add(writes, "UPDATE %s SET state=%q WHERE %s", meta->copy, FINISHED, meta->scope);
    ledger_write_stage(meta, COPY_FINISHED, anchored, writes);
}

void ledger_disown(const Meta *meta, const TableName *target, MetaWrites *writes)
{
    meta_writes_add(writes,
                    "DELETE FROM %s WHERE target_schema=%x AND target_table=%x AND state=%q",
                    meta->copy, target->schema, target->table, FINISHED);
}

static char *lock_name(const TableName *target)
{
    g_autofree char *digest = table_name_digest(target);
    return g_strdup_printf("sluice:copy:%.*s", LOCK_DIGEST_LENGTH, digest);
}

bool ledger_lock_target(Db *db, const TableName *target, GError **error)
{
    g_autofree char *name = lock_name(target);
    g_autoptr(DbResult) row =
        db_query(db, error, "SELECT GET_LOCK(%q, %u)", name, (uint64_t)LOCK_WAIT_SECONDS);
    return row && ((db_result_next(row) && db_result_number(row, 0)) ||
                   error_set(error, ERROR_DB_BUSY, "another copy is preparing the same table"));
}

bool ledger_unlock_target(Db *db, const TableName *target, GError **error)
{
    g_autofree char *name = lock_name(target);
    return db_exec(db, error, "DO RELEASE_LOCK(%q)", name);
}

bool ledger_target_is_shared(const Meta *meta, Db *db, const TableName *target,
                             const TableName *own, bool *shared, GError **error)
{
    g_autofree char *ours = own ? format_condition(meta, own) : g_strdup(meta->scope);
    return meta_found(
        db_query(db, error,
                 "SELECT 1 FROM %s WHERE target_schema=%x AND target_table=%x AND NOT (%s) LIMIT 1",
                 meta->copy, target->schema, target->table, ours),
        shared);
}

/* Of a finished copy's entries, those of tables have both a name and a fingerprint. */
bool ledger_count_finished_tables(const Meta *meta, Db *db, uint64_t *count, GError **error)
{
    return meta_number(db_query(db, error,
                                "SELECT COUNT(fingerprint) FROM %s WHERE %s AND source_table<>''",
                                meta->copy, meta->scope),
                       count);
}

bool ledger_is_under_way(const Meta *meta, Db *db, bool *under_way, GError **error)
{
    return meta_found(db_query(db, error,
                               "SELECT 1 FROM %s WHERE %s AND source_schema='' AND state=%q",
                               meta->copy, meta->scope, STAGES[COPY_UNDER_WAY]),
                      under_way);
}

GPtrArray *ledger_list_unrecorded_rows(const Meta *meta, Db *db, GError **error)
{
    return names_query(db, error,
                       "SELECT source_schema, source_table FROM %s WHERE %s AND origin=%q AND "
                       "source_table<>'' AND NOT EXISTS (SELECT 1 FROM %s WHERE %s)",
                       meta->copy, meta->scope, FINDINGS[FOUND_ROWS], meta->writer, meta->scope);
}
