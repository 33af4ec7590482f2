#include "checker/changes/target_watch.h"

#include "checker/changes/binlog_tail.h"
#include "lib/base/error.h"
#include "lib/catalog/foreign_keys.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"
#include "relay/source/hidden_changes.h"
#include "relay/source/source.h"

struct TargetWatch {
    const TaskConfig *task;
    Doubts *doubts;
    Cancel *cancel;
    char *blindness;
    ChangeWatch *binlog;
    GHashTable *schemas;  /* a set, in lower case: the plan's, and those of its parents */
    GArray *foreign_keys; /* ForeignKey */
    GHashTable *times;    /* TableName to the text of its last update_time */
    /* The tables with rows in the binlog at this read and at the one before: a transaction is
     * logged a moment before it sets the time. */
    GHashTable *logged;
    GHashTable *logged_before;
};

static bool route(const void *data, const TableName *name, TableName *routed)
{
    const TargetWatch *watch = data;
    g_autofree char *schema = name_fold(name->schema);
    if (!g_hash_table_contains(watch->schemas, schema) ||
        name_is_meta(watch->task->meta_schema, name))
        return false;
    table_name_set(routed, name->schema, name->table);
    return true;
}

/* Fills *end, or sets the blindness. */
static bool open_binlog(TargetWatch *watch, Db *db, BinlogPoint *end, GError **error)
{
    const DbConfig *server = &watch->task->target;
    if (!db_can(db, HAS_BINLOG) || db_server(db)->logs_statements) {
        watch->blindness = g_strdup("it keeps no binlog of rows");
        return true;
    }
    g_autoptr(GError) cause = NULL;
    g_autoptr(GPtrArray) no_channels = strings_new();
    g_auto(SourceSettings) settings = {0};
    if (!source_read_end(db, end, &cause) || !binlog_tail_try(server, end, watch->cancel, &cause) ||
        !source_settings_read(&(SourceConfig){.from = *server, .ignored_channels = no_channels}, db,
                              &settings, &cause)) {
        watch->blindness = g_strconcat("its binlog cannot be read: ", cause->message, NULL);
        return !(error_is_transient(cause) || error_is(cause, ERROR_CANCELLED)) ||
               error_move(error, &cause);
    }
    if (*settings.binlog_do_db || *settings.binlog_ignore_db ||
        (replica_status_is_applying(settings.replica) && !settings.replica->logs_updates))
        watch->blindness = g_strdup("it keeps some changes out of its binlog");
    return true;
}

TargetWatch *target_watch_new(const TaskConfig *task, Db *db, const GArray *own_threads,
                              Doubts *doubts, Cancel *cancel, GError **error)
{
    g_autoptr(TargetWatch) watch = g_new(TargetWatch, 1);
    *watch = (TargetWatch){.task = task,
                           .doubts = doubts,
                           .cancel = cancel,
                           .schemas = string_map_new(NULL),
                           .times = table_name_map_new(g_free),
                           .logged = table_name_map_new(NULL),
                           .logged_before = table_name_map_new(NULL)};
    g_auto(BinlogPoint) end = {0};
    if (!open_binlog(watch, db, &end, error))
        return NULL;
    WatchOptions options = {
        &task->target,          route, watch, task->name, own_threads, .doubts = doubts,
        .logged = watch->logged};
    watch->binlog = watch->blindness ? NULL : change_watch_new(&options, &end);
    return g_steal_pointer(&watch);
}

void target_watch_free(TargetWatch *watch)
{
    g_clear_pointer(&watch->binlog, change_watch_free);
    g_clear_pointer(&watch->foreign_keys, g_array_unref);
    g_hash_table_unref(watch->schemas);
    g_hash_table_unref(watch->times);
    g_hash_table_unref(watch->logged);
    g_hash_table_unref(watch->logged_before);
    g_free(watch->blindness);
    g_free(watch);
}

const char *target_watch_blindness(const TargetWatch *watch)
{
    return watch->blindness;
}

/* Adds the children that a change to one of tables can reach. */
static void add_cascades(const TargetWatch *watch, Doubts *tables)
{
    for (bool grew = g_hash_table_size(tables->tables) > 0; grew;) {
        grew = false;
        FOR_EACH_ELEMENT (const ForeignKey, key, watch->foreign_keys)
            if ((key->on_delete || key->on_update) && doubts_have(tables, &key->parent))
                grew |= doubts_add(tables, &key->child);
    }
}

/* Adds to changed the tables whose time is another than at the last call. */
static bool read_times(TargetWatch *watch, Db *db, GPtrArray *changed, GError **error)
{
    g_autoptr(GString) schemas = g_string_new("NULL");
    FOR_EACH_KEY (const char, schema, watch->schemas)
        sql_append(schemas, ", %q", schema);
    if (db_can(db, CACHES_TABLE_STATISTICS) &&
        !db_exec(db, error, "SET information_schema_stats_expiry = 0"))
        return false;
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT table_schema, table_name, update_time FROM information_schema.tables "
                 "WHERE LOWER(table_schema) IN (%s) AND engine = 'InnoDB'",
                 schemas->str);
    while (rows && db_result_next(rows)) {
        TableName name = {(char *)db_result_text(rows, 0), (char *)db_result_text(rows, 1)};
        const char *time = db_result_text(rows, 2);
        if (!time || g_strcmp0(g_hash_table_lookup(watch->times, &name), time) == 0)
            continue;
        g_hash_table_insert(watch->times, table_name_copy(&name), g_strdup(time));
        g_ptr_array_add(changed, table_name_copy(&name));
    }
    return rows != NULL;
}

bool target_watch_set_plan(TargetWatch *watch, const CheckPlan *plan, Db *db, GError **error)
{
    if (watch->blindness)
        return true;
    bool is_first = !watch->foreign_keys;
    GArray *keys = foreign_keys_read(db, error);
    if (!keys)
        return false;
    g_clear_pointer(&watch->foreign_keys, g_array_unref);
    watch->foreign_keys = keys;
    FOR_EACH (const CheckTable, table, plan->tables)
        g_hash_table_add(watch->schemas, name_fold(table->name.schema));
    for (bool grew = true; grew;) {
        grew = false;
        FOR_EACH_ELEMENT (const ForeignKey, key, keys) {
            g_autofree char *child = name_fold(key->child.schema);
            if (g_hash_table_contains(watch->schemas, child))
                grew |= g_hash_table_add(watch->schemas, name_fold(key->parent.schema));
        }
    }
    change_watch_collect(watch->binlog, NULL, NULL, NULL);
    g_autoptr(GPtrArray) before_the_check = table_names_new();
    return !is_first || read_times(watch, db, before_the_check, error);
}

static void doubt_unlogged(TargetWatch *watch, const GPtrArray *changed)
{
    g_auto(Doubts) explained = doubts_none();
    FOR_EACH_KEY (const TableName, name, watch->logged_before)
        doubts_add(&explained, name);
    g_hash_table_remove_all(watch->logged_before);
    FOR_EACH_KEY (const TableName, name, watch->logged) {
        doubts_add(&explained, name);
        g_hash_table_add(watch->logged_before, table_name_copy(name));
    }
    g_hash_table_remove_all(watch->logged);
    add_cascades(watch, &explained);
    FOR_EACH (const TableName, name, changed)
        if (!doubts_have(&explained, name))
            doubts_add(watch->doubts, name);
}

bool target_watch_read(TargetWatch *watch, Db *db, BinlogPoint *end, GError **error)
{
    if (watch->blindness)
        return true;
    g_autoptr(GPtrArray) changed = table_names_new();
    bool read = read_times(watch, db, changed, error) && source_read_end(db, end, error) &&
                change_watch_read(watch->binlog, end, watch->cancel, error);
    doubt_unlogged(watch, changed);
    add_cascades(watch, watch->doubts);
    return read;
}
