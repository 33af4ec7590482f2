#include "syncer/writers/loop_watch.h"

#include "lib/base/error.h"
#include "lib/catalog/binlog_status.h"
#include "lib/config/task_tables.h"
#include "meta/records/logged_writes.h"
#include "syncer/writers/loop.h"

struct LoopWatch {
    const Registration *registration;
    Author author;
    GPtrArray *feeders;   /* NULL until they are needed, and again when the record has changed */
    GHashTable *harmless; /* a set of "task/source/table" */
    char *source_id;      /* writers_server_id, as is the next */
    char *target_id;
    char target_uuid[SERVER_UUID_SIZE];
};

LoopWatch *loop_watch_new(const Registration *registration)
{
    LoopWatch *watch = g_new0(LoopWatch, 1);
    watch->registration = registration;
    watch->harmless = string_map_new(NULL);
    return watch;
}

void loop_watch_begin_transaction(LoopWatch *watch)
{
    if (watch->author.task)
        author_clear(&watch->author);
}

static void forget_feeders(LoopWatch *watch)
{
    g_clear_pointer(&watch->feeders, g_ptr_array_unref);
    g_clear_pointer(&watch->source_id, g_free);
    g_clear_pointer(&watch->target_id, g_free);
    g_hash_table_remove_all(watch->harmless);
}

void loop_watch_free(LoopWatch *watch)
{
    if (!watch)
        return;
    loop_watch_begin_transaction(watch);
    forget_feeders(watch);
    g_hash_table_unref(watch->harmless);
    g_free(watch);
}

const GPtrArray *loop_watch_feeders(const LoopWatch *watch)
{
    return watch->feeders;
}

static bool learn_feeders(LoopWatch *watch, GError **error)
{
    const Registration *registration = watch->registration;
    if (watch->feeders)
        return true;
    forget_feeders(watch);
    Db *target = registration->checkpoint->db;
    watch->target_id = writers_server_id(target, error);
    if (!watch->target_id ||
        (db_can(target, HAS_BINLOG) && !source_read_uuid(target, watch->target_uuid, error)))
        return false;
    g_autoptr(Db) source =
        db_connect(&registration->options->source->from, registration->cancel, error);
    watch->source_id = source ? writers_server_id(source, error) : NULL;
    watch->feeders = watch->source_id ? writers_read(source, NULL, error) : NULL;
    if (!watch->feeders)
        g_prefix_error(error, "source: ");
    return watch->feeders != NULL;
}

/* With no record of the author, only UUIDs are left, and MariaDB's are often alike. */
static bool loops_by_uuid(const LoopWatch *watch, const TableName *name, const char *server_uuid,
                          bool mariadb)
{
    const SyncerOptions *options = watch->registration->options;
    const Author *author = &watch->author;
    if (!g_str_equal(author->read_from, server_uuid))
        return *author->read_from && g_str_equal(author->read_from, watch->target_uuid);
    return g_str_equal(author->task, options->task->name) &&
           g_str_equal(author->source_id, options->source->source_id) &&
           (!mariadb || g_str_equal(watch->source_id, watch->target_id)) &&
           loop_is_in_routes(options->task, options->instance->rules, name);
}

static bool loops(const LoopWatch *watch, const TableName *name, const char *server_uuid,
                  bool mariadb)
{
    const SyncerOptions *options = watch->registration->options;
    const Rules *rules = options->instance->rules;
    g_autofree char *wanted = writers_table_id("", name);
    const Writer *any = NULL;
    bool is_on_record = false;
    FOR_EACH (const Writer, feeder, watch->feeders) {
        if (!writer_is_subtask(feeder, watch->author.task, watch->author.source_id))
            continue;
        if (g_str_equal(feeder->origin, watch->source_id) &&
            writer_is_subtask(feeder, options->task->name, options->source->source_id))
            return loop_is_in_routes(options->task, rules, name);
        any = feeder;
        g_autofree char *id = writers_table_id("", &feeder->routed);
        if (!g_str_equal(id, wanted))
            continue;
        if (loop_is_closed_by(options->task, rules, feeder, watch->target_id))
            return true;
        is_on_record = true;
    }
    if (!any)
        return loops_by_uuid(watch, name, server_uuid, mariadb);
    return !is_on_record && g_str_equal(any->origin, watch->target_id);
}

static bool judge(LoopWatch *watch, const TableName *name, const char *what, const TableMap *map,
                  const char *server_uuid, GError **error)
{
    const SyncerOptions *options = watch->registration->options;
    g_autofree char *table = table_name_format(name);
    g_autofree char *key = g_strjoin("/", watch->author.task, watch->author.source_id,
                                     watch->author.read_from, table, NULL);
    if (g_hash_table_contains(watch->harmless, key))
        return true;
    g_auto(TableName) routed = {0};
    if (!task_route(options->instance->rules, options->task->meta_schema, name, &routed, error) ||
        (routed.schema && !learn_feeders(watch, error)))
        return false;
    if (!routed.schema || !loops(watch, name, server_uuid, map->mariadb)) {
        g_hash_table_add(watch->harmless, g_steal_pointer(&key));
        return true;
    }
    error_report(error, ERROR_REPLICATION_LOOP,
                 "replication loop: %s %s is task %s's, which brought it from this task's target",
                 what, table, watch->author.task);
    return error_set_hint(error,
                          "end one of the two tasks, and start this one with --remove-meta from a "
                          "position after the other's last change. If they share no table, let the "
                          "source's account read the other task's meta schema");
}

static bool read_intent(LoopWatch *watch, const Event *event, const TableMap *map,
                        const char *server_uuid, GError **error)
{
    g_autoptr(Statement) next = NULL;
    if (!logged_write_read_intent(event, map, &next, error))
        return false;
    const TableName *written = next ? statement_dml_table(next) : NULL;
    if (written)
        return judge(watch, written, "the change that comes next for", map, server_uuid, error);
    for (unsigned i = 0; next && i < statement_part_count(next); i++)
        if (!judge(watch, &statement_part(next, i)->table, "the DDL that comes next for", map,
                   server_uuid, error))
            return false;
    return true;
}

bool loop_watch_read_rows(LoopWatch *watch, const Event *event, const TableMap *map,
                          const char *server_uuid, GError **error)
{
    if (!watch->author.task)
        return logged_write_read_author(event, map, &watch->author, error);
    if (logged_write_is_of_writers(map))
        forget_feeders(watch);
    if (!read_intent(watch, event, map, server_uuid, error))
        return false;
    return judge(watch, &(TableName){map->schema, map->table}, "this change of", map, server_uuid,
                 error);
}
