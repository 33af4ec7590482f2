#include "syncer/guard/drop_schema.h"

#include "lib/catalog/definition.h"
#include "lib/catalog/listing.h"
#include "meta/records/writer_locks.h"

typedef struct {
    const SyncContext *sync;
    const char *source; /* the schema that is dropped */
    const char *target;
    GHashTable *own; /* names in the target's schema, to whether each is a view */
    unsigned others;
} Contents;

static char *stored_name(const Contents *contents, const char *name)
{
    return db_server(contents->sync->db)->lower_case_table_names ? name_fold(name) : g_strdup(name);
}

static bool add_recorded(Contents *contents, GError **error)
{
    const SyncContext *sync = contents->sync;
    g_autoptr(GPtrArray) writers =
        writers_read(contents->sync->db, &(TableName){.schema = (char *)contents->target}, error);
    FOR_EACH (const Writer, writer, writers)
        if (writer_names_a_table(writer) && writer_is_of_task(writer, sync->meta) &&
            g_str_equal(writer->source_id, sync->options->source->source_id) &&
            g_str_equal(writer->source.schema, contents->source))
            g_hash_table_insert(contents->own, stored_name(contents, writer->routed.table), NULL);
    return writers != NULL;
}

/* A schema that was dropped before the task listed its tables has left no record of those that
 * the task never wrote. Under its own name, they are the ones that the rules would take. But the
 * target's own look the same, so only those without rows go. */
static bool is_own_by_name(const Contents *contents, const char *table, bool is_view, bool *own,
                           GError **error)
{
    const SyncContext *sync = contents->sync;
    const TableName name = {(char *)contents->source, (char *)table};
    *own = false;
    if (!registration_is_ahead(&sync->registration, &sync->read) ||
        !g_str_equal(contents->source, contents->target) ||
        schema_tracker_record(sync->scope.tracker, &(TableName){.schema = name.schema}).text)
        return true;
    g_auto(TableName) routed = {0};
    if (!task_route(sync->scope.rules, sync->scope.meta_schema, &name, &routed, error))
        return false;
    if (!routed.schema || !table_name_equal(&routed, &name))
        return true;
    g_autofree char *reason = NULL;
    bool has_rows = false;
    bool read = writers_describe_other(sync->meta, sync->db, &name, &reason, error) &&
                (is_view || table_has_rows(sync->db, &name, &has_rows, error));
    *own = !reason && !has_rows;
    if (has_rows && !reason)
        sync_status_warn(
            sync->status,
            "`%s`.`%s` stays on the target after DROP DATABASE: it has rows, and the task has "
            "not seen the source have it. Drop it if it was the source's",
            name.schema, name.table);
    return read;
}

static bool list_target(Contents *contents, GError **error)
{
    Db *db = contents->sync->db;
    g_autofree char *schema = stored_name(contents, contents->target);
    g_autoptr(GPtrArray) rows =
        server_list(db, LIST_TABLES | LIST_VIEWS, (const char *[]){schema, NULL}, error);
    FOR_EACH (const ServerObject, object, rows) {
        g_autofree char *name = stored_name(contents, object->name.table);
        bool own = g_hash_table_contains(contents->own, name);
        if (!own && !is_own_by_name(contents, name, object->is_view, &own, error))
            return false;
        if (own)
            g_hash_table_insert(contents->own, g_steal_pointer(&name),
                                GINT_TO_POINTER(object->is_view));
        contents->others += !own;
    }
    /* Sluice makes none. In a schema of the source's own name they stand for the source's. */
    if (!rows || g_str_equal(contents->source, contents->target) || !db_can(db, HAS_PROGRAMS))
        return rows != NULL;
    g_autoptr(DbResult) programs =
        db_query(db, error,
                 "SELECT 1 FROM information_schema.routines WHERE routine_schema=%q UNION ALL "
                 "SELECT 1 FROM information_schema.events WHERE event_schema=%q",
                 schema, schema);
    while (programs && db_result_next(programs))
        contents->others++;
    return programs != NULL;
}

/* The tables come from the record, so an attempt after a crash has the same steps. */
static bool add_drop(const Contents *contents, bool views, DdlPlan *plan, GError **error)
{
    g_autoptr(GPtrArray) names = table_names_new();
    FOR_EACH_ENTRY (name, is_view, contents->own)
        if ((is_view != NULL) == views)
            g_ptr_array_add(names, table_name_copy(&(TableName){(char *)contents->target, name}));
    return ddl_plan_add_drop(plan, names, views, error);
}

/* A table of the task's that others write too is left to the guard of DROP TABLE. */
static bool count_shared(Contents *contents, GError **error)
{
    const SyncContext *sync = contents->sync;
    g_autoptr(GPtrArray) writers =
        writers_read(sync->db, &(TableName){.schema = (char *)contents->target}, error);
    for (guint i = 0; writers && i < writers->len && contents->others == 0; i++) {
        const Writer *writer = g_ptr_array_index(writers, i);
        g_autofree char *name =
            writer_names_a_table(writer) ? stored_name(contents, writer->routed.table) : NULL;
        if (!name || !g_hash_table_contains(contents->own, name))
            continue;
        bool shared = false;
        if (!writer_is_of_task(writer, sync->meta))
            shared = writers_find_other(writers, sync->meta, sync->db, &writer->routed) != NULL;
        else if (!writer_locks_find_unreadable(sync->db, &writer->routed, &shared, error))
            return false;
        contents->others += shared;
    }
    return writers != NULL;
}

bool drop_schema_confine(const SyncContext *sync, DdlPlan *plan, MetaWrites *closing,
                         GError **error)
{
    const DdlStep *step = plan->steps->len == 1 ? g_ptr_array_index(plan->steps, 0) : NULL;
    if (!step || !statement_drops_schema(step->statement))
        return true;
    g_autoptr(TableName) target = table_name_copy(g_ptr_array_index(step->tables, 0));
    g_autoptr(GHashTable) own = string_map_new(NULL);
    Contents contents = {sync, statement_part(step->statement, 0)->table.schema, target->schema,
                         own, 0};
    if (!add_recorded(&contents, error) || !list_target(&contents, error) ||
        !count_shared(&contents, error))
        return false;
    if (contents.others == 0) {
        writers_drop(sync->meta, sync->db, target, closing);
        return true;
    }
    sync_status_warn(
        sync->status,
        "DROP DATABASE of `%s` drops only the task's tables: `%s` on the target holds others",
        contents.source, contents.target);
    g_ptr_array_set_size(plan->steps, 0);
    return add_drop(&contents, false, plan, error) && add_drop(&contents, true, plan, error);
}
