#include "master/task/shared_tables.h"

#include "checker/plan/plan.h"
#include "lib/base/error.h"
#include "meta/records/writers.h"

typedef struct {
    GHashTable *tables;
    const char *task;
} SharedListing;

static bool list_table(void *data, const TableName *routed)
{
    const SharedListing *listing = data;
    g_hash_table_insert(listing->tables, table_name_format(routed), g_strdup(listing->task));
    return false;
}

static bool add_tables(const StoredTask *other, GHashTable *tables, Cancel *cancel, GError **error)
{
    PlanOptions options = {.task = other->config,
                           .sources = other->accounts,
                           .wants = list_table,
                           .wants_data = &(SharedListing){tables, other->config->name}};
    g_autoptr(CheckPlan) plan = check_plan_new(&options, cancel, error);
    if (!plan)
        g_prefix_error(error, "task %s has the same target: ", other->config->name);
    return plan != NULL;
}

/* If the other task's target does not answer while ours does, it is a different server. */
static bool has_target(const TaskConfig *other, Db *target, Cancel *cancel, bool *same,
                       GError **error)
{
    g_autofree char *ours = writers_server_id(target, error);
    g_autoptr(Db) db = ours ? db_connect(&other->target, cancel, NULL) : NULL;
    g_autofree char *theirs = db ? writers_server_id(db, NULL) : NULL;
    *same = theirs && g_str_equal(ours, theirs);
    return ours && cancel_check(cancel, error);
}

/* The other task's progress rows show that it has this target, under whatever address. */
static bool is_unrecorded(Db *target, const TaskConfig *other, Cancel *cancel, bool *unrecorded,
                          GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Meta) meta = meta_of_task(other, "");
    bool asked = writers_find_unlisted(meta, target, unrecorded, &cause);
    if (error_is(cause, ERROR_DB_REFUSED))
        return has_target(other, target, cancel, unrecorded, error);
    return asked || error_move(error, &cause);
}

GHashTable *shared_tables_find(Store *store, const TaskConfig *task, Cancel *cancel, GError **error)
{
    g_autoptr(Db) target = db_connect(&task->target, cancel, error);
    g_autoptr(Cluster) cluster = target ? cluster_load(store, error) : NULL;
    g_autoptr(GHashTable) tables = string_map_new(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(seen, task->name);
    for (guint i = 0; cluster && i < cluster->subtasks->len; i++) {
        char *name = ((const Pb__SubtaskSpec *)cluster->subtasks->pdata[i])->task;
        g_autoptr(StoredTask) other =
            g_hash_table_add(seen, name) ? stored_task_new(cluster, name, NULL) : NULL;
        bool unrecorded = false;
        if (other && (!is_unrecorded(target, other->config, cancel, &unrecorded, error) ||
                      (unrecorded && !add_tables(other, tables, cancel, error))))
            return NULL;
    }
    return cluster ? g_steal_pointer(&tables) : NULL;
}

/* The target's record of writers, as one task's account sees it. */
typedef struct {
    Db *db;
    const char *task;
    Meta *meta;
    char *server_id;
    GPtrArray *writers;
} View;

static void view_clear(View *view)
{
    g_clear_pointer(&view->db, db_close);
    g_clear_pointer(&view->meta, meta_free);
    g_clear_pointer(&view->server_id, g_free);
    g_clear_pointer(&view->writers, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(View, view_clear)

static bool view_read(View *view, const TaskConfig *task, Cancel *cancel, GError **error)
{
    view->task = task->name;
    view->meta = meta_of_task(task, "");
    view->db = meta_connect(&task->target, cancel, error);
    view->server_id = view->db ? writers_server_id(view->db, error) : NULL;
    view->writers = view->server_id ? writers_read(view->db, NULL, error) : NULL;
    return view->writers != NULL;
}

static bool copy_records(const View *from, const View *to, GError **error)
{
    g_autoptr(GHashTable) written = string_map_new(NULL);
    FOR_EACH (const Writer, writer, to->writers) {
        if (writer_is_of_task(writer, from->meta))
            return true;
        if (writer_is_of_task(writer, to->meta) && writer_names_a_table(writer))
            g_hash_table_add(written, writers_table_id("", &writer->routed));
    }
    g_autoptr(GArray) shared = ARRAY_OF(Writer);
    FOR_EACH (const Writer, writer, from->writers) {
        g_autofree char *id = writers_table_id("", &writer->routed);
        if (writer_is_of_task(writer, from->meta) && g_hash_table_contains(written, id))
            g_array_append_vals(shared, writer, 1);
    }
    g_autoptr(MetaWrites) writes = meta_writes_new();
    g_autoptr(Meta) meta = meta_new(meta_schema_name(to->meta), from->task, "");
    writers_add(meta, to->db, (const Writer *)shared->data, shared->len, writes);
    return meta_writes_run(writes, to->db, error);
}

bool shared_tables_exchange_records(Store *store, const TaskConfig *task, Cancel *cancel,
                                    GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(store, error);
    g_auto(View) ours = {0};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(seen, task->name);
    for (guint i = 0; cluster && i < cluster->subtasks->len; i++) {
        char *name = ((const Pb__SubtaskSpec *)cluster->subtasks->pdata[i])->task;
        g_autoptr(StoredTask) other =
            g_hash_table_add(seen, name) ? stored_task_new(cluster, name, NULL) : NULL;
        if (!other || g_str_equal(other->config->meta_schema, task->meta_schema))
            continue;
        if (!ours.writers && !view_read(&ours, task, cancel, error))
            return false;
        /* If the other task's target does not answer while ours does, it is a different server. */
        g_auto(View) theirs = {0};
        if (view_read(&theirs, other->config, cancel, NULL) &&
            g_str_equal(theirs.server_id, ours.server_id) &&
            (!copy_records(&ours, &theirs, error) || !copy_records(&theirs, &ours, error)))
            return false;
    }
    return cluster != NULL;
}
