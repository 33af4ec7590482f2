/* Sorting a key once is much cheaper than keeping it in order row by row. A key is recorded before
 * it is dropped, and under the target table's name, so that whichever copy fills the table owes it.
 */
#include "lib/base/fault.h"
#include "lib/base/thread.h"
#include "lib/catalog/definition.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/plain_keys.h"
#include "loader/steps/attempt.h"
#include "meta/records/deferred_index_records.h"
#include "meta/schema/connection_lock.h"
#include "target/ddl/ddl_session.h"
#include "target/ddl/metadata_lock.h"
#include "target/ddl/table_sql.h"
#include "target/table/target_table.h"

enum {
    FEWEST_ROWS = 20000, /* for fewer, two more DDLs cost more than they save */
};

/* Nobody else may miss the keys meanwhile, and a resumed copy must find each row without them. */
static bool may_defer(const CopyAttempt *attempt, const SourceObject *table)
{
    const SyncerOptions *subtask = &attempt->options->subtask;
    if (!table->holds_rows || table->rows < FEWEST_ROWS || syncer_is_secondary(subtask) ||
        subtask->task->instances->len > 1 || !db_can(attempt->target, SORTS_INDEX_BUILDS))
        return false;
    const LedgerEntry *entry = g_hash_table_lookup(attempt->ledger->entries, &table->name);
    return entry->found == FOUND_NOTHING && entry->chunks->len == 0 &&
           table_def_primary_key(table->def);
}

static bool drop_keys(CopyAttempt *attempt, const TableName *table, const GArray *keys,
                      GError **error)
{
    const Meta *meta = attempt->meta;
    g_autoptr(MetaWrites) records = meta_writes_new();
    g_autoptr(GString) drop = g_string_new(NULL);

    for (guint i = 0; i < keys->len; i++) {
        const PlainKey *key = &g_array_index(keys, PlainKey, i);
        deferred_index_add(meta, table, i, key->name, key->text, records);
        sql_append(drop, "%sDROP KEY %n", i > 0 ? "," : "", key->name);
    }
    if (!checkpoint_commit(&attempt->checkpoint, NULL, NULL, records, error))
        return false;
    fault_point("copy-before-drop-keys");
    /* A refusal, as for the only key of a counter, leaves the keys in place and nothing owed. */
    g_autoptr(GError) cause = NULL;
    g_autofree char *sql = target_sql_alter(table, drop->str);
    return db_exec(attempt->target, &cause, "%s", sql) || error_is(cause, ERROR_DB_REFUSED) ||
           error_move(error, &cause);
}

static bool defer_keys(CopyAttempt *attempt, const TargetTable *table, GError **error)
{
    if (table->fk_group.group != 0 || g_strcmp0(table->def->engine, "innodb") != 0)
        return true;
    g_autoptr(GPtrArray) owed =
        deferred_indexes_read(attempt->meta, attempt->target, &table->name, error);
    if (!owed || owed->len > 0)
        return owed != NULL;
    g_autofree char *text = definition_read_text(attempt->target, &table->name, error);
    g_autoptr(GArray) keys =
        text ? plain_keys_of(text, db_is_mariadb(attempt->target), error) : NULL;
    return keys && (keys->len == 0 || drop_keys(attempt, &table->name, keys, error));
}

bool attempt_defer_indexes(CopyAttempt *attempt, GError **error)
{
    g_autoptr(TargetCatalog) catalog = target_catalog_new(attempt->target);
    FOR_EACH (const SourceObject, object, attempt->snapshot->inventory->objects) {
        if (!may_defer(attempt, object))
            continue;
        const TargetTable *table = target_catalog_get(catalog, &object->target, error);
        if (!table || !defer_keys(attempt, table, error))
            return false;
    }
    return true;
}

/* Appends ALTER TABLE's clauses for the keys that are owed and missing. */
static bool list_missing(const Meta *meta, Db *db, const TableName *table, GString *clauses,
                         GError **error)
{
    g_autofree char *text = NULL;
    if (!definition_find_text(db, table, &text, error))
        return false;
    if (!text)
        return true;
    g_autoptr(TableDef) def = table_def_parse(text, db_is_mariadb(db), error);
    g_autoptr(GPtrArray) owed = def ? deferred_indexes_read(meta, db, table, error) : NULL;
    for (guint i = 0; owed && i < owed->len; i += 2)
        if (!table_def_find_key(def, owed->pdata[i]))
            sql_append(clauses, "%sADD %s", clauses->len ? "," : "", owed->pdata[i + 1]);
    return owed != NULL;
}

static bool build(const CopyAttempt *attempt, Db *db, const TableName *table, GError **error)
{
    g_autoptr(GString) clauses = g_string_new(NULL);
    if (!list_missing(attempt->meta, db, table, clauses, error))
        return false;
    g_autofree char *label = table_name_format(table);
    g_autoptr(MetaWrites) writes = meta_writes_new();
    deferred_indexes_forget(attempt->meta, table, writes);
    g_autofree char *forget = meta_writes_format(writes);
    if (clauses->len > 0) {
        meter_log(attempt->meter, "building the keys of %s", label);
        g_autofree char *sql = target_sql_alter(table, clauses->str);
        if (!metadata_lock_run_on(db, sql, table, attempt->halt, attempt->options->subtask.throttle,
                                  error)) {
            g_prefix_error(error, "build the keys of %s on the target: ", label);
            if (error_is(*error, ERROR_DB_REFUSED))
                error_set_hint(error,
                               "fix that, such as too little room in the target's tmpdir, "
                               "or do without the keys by %s; then resume-task",
                               forget);
            return false;
        }
    }
    fault_point("copy-after-build-keys");
    return meta_writes_run(writes, db, error);
}

typedef struct {
    const CopyAttempt *attempt;
    GAsyncQueue *tables; /* TableName, shared by all builders */
    int slot;
    pthread_t thread;
    GError *error;
} IndexBuilder;

static void *run_builder(void *data)
{
    IndexBuilder *builder = data;
    const CopyAttempt *attempt = builder->attempt;
    g_autoptr(Db) db =
        fence_connect(&attempt->checkpoint.fence, meta_connect, attempt->options->subtask.target,
                      attempt->halt, &builder->error);
    bool going = db && connection_lock_take(attempt->meta, db, builder->slot, &builder->error);
    /* As when the table was created. */
    going = going &&
            ddl_session_match_source(db, &attempt->snapshot->inventory->server, &builder->error);
    while (going) {
        const TableName *table = g_async_queue_try_pop(builder->tables);
        going = table && build(attempt, db, table, &builder->error);
    }
    return NULL;
}

bool attempt_build_indexes(CopyAttempt *attempt, GError **error)
{
    snapshot_let_go(attempt->snapshot); /* this may take hours */
    g_autoptr(GPtrArray) names =
        deferred_indexes_list_tables(attempt->meta, attempt->target, error);
    if (!names)
        return false;
    g_autoptr(GAsyncQueue) tables = g_async_queue_new();
    for (guint i = 0; i < names->len; i++)
        g_async_queue_push(tables, names->pdata[i]);
    unsigned count = MIN(attempt->threads, names->len);
    g_autofree IndexBuilder *builders = g_new0(IndexBuilder, count);
    g_autoptr(GError) cause = NULL;
    unsigned started = 0;
    for (; started < count; started++) {
        IndexBuilder *builder = &builders[started];
        *builder = (IndexBuilder){.attempt = attempt, .tables = tables, .slot = (int)started + 1};
        if (!thread_start(&builder->thread, run_builder, builder, &cause))
            break;
    }
    for (unsigned i = 0; i < started; i++) {
        pthread_join(builders[i].thread, NULL);
        if (!cause)
            cause = g_steal_pointer(&builders[i].error);
        g_clear_error(&builders[i].error);
    }
    return !cause || error_move(error, &cause);
}
