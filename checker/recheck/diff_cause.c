/* Why rows differ, as far as the task has it on record. */
#include "checker/recheck/recheck_private.h"
#include "lib/db/quote.h"
#include "meta/records/definitions.h"
#include "meta/records/skipped_events.h"
#include "meta/records/writers.h"
#include "syncer/ddl/kept_rows.h"

typedef struct {
    const SourceSnapshot *source;
    const KeyIndex *keys;
    Verdict *verdicts;
    Arena *arena;
    ImageReader *images;
    const char *position; /* of the event being read */
} CauseSearch;

static void note_skipped_event(const CauseSearch *search, int number)
{
    if (number < 0 || !verdict_wants_repair(&search->verdicts[number]))
        return;
    g_autofree char *cause =
        g_strdup_printf("an event skipped by an operator, in the transaction at %s of %s",
                        search->position, search->source->server->name);
    search->verdicts[number].cause = arena_string(search->arena, slice_of_string(cause));
}

static bool explain_change(void *data, const RowChange *change, G_GNUC_UNUSED GError **error)
{
    const CauseSearch *search = data;
    if (change->before.row)
        note_skipped_event(search, key_index_find(search->keys, change->before.row->key));
    if (change->after.row)
        note_skipped_event(search, key_index_find(search->keys, change->after.row->key));
    return true;
}

static bool explain_event(void *data, const char *position, const Event *event, GError **error)
{
    CauseSearch *search = data;
    search->position = position;
    if (event->type != EVENT_QUERY)
        return image_reader_read(search->images, event, error);
    if (event_reach(event, search->source->names, search->source->fold_names) == REACH_TABLES)
        for (unsigned i = 0; i < key_index_count(search->keys); i++)
            note_skipped_event(search, (int)i);
    return true;
}

/* Extra rows may be the only copy of what was there. */
static void spare_extra_rows(const CheckTable *table, const CauseSearch *search, const char *cause)
{
    cause = arena_string(search->arena, slice_of_string(cause));
    for (unsigned i = 0; i < key_index_count(search->keys); i++) {
        Verdict *verdict = &search->verdicts[i];
        if (verdict->kind != VERDICT_EXTRA)
            continue;
        verdict->cause = verdict->cause ? verdict->cause : cause;
        if (!table->deletes_kept)
            verdict->obstacle =
                "the table holds rows that the task's sources do not; --delete-kept deletes them";
    }
}

static bool explain_source(const Recheck *recheck, const SnapshotPair *pair, CauseSearch *search,
                           GError **error)
{
    const CheckTable *table = pair->options.table;
    const TaskConfig *task = recheck->options.plan.task;
    const CheckServer *server = search->source->server;
    const Reader *target =
        readers_get(pair->options.readers, check_table_part(table, SIDE_TARGET, 0)->server, error);
    g_autoptr(ImageReader) images = search->images =
        image_reader_of_table(table, server, explain_change, search);
    g_autoptr(Meta) meta = meta_of_task(task, server->name);
    return target && skipped_events_read(meta, target->db, explain_event, search, error);
}

static bool is_read(const CheckTable *table, const char *source, const TableName *name)
{
    FOR_EACH (const TablePart, part, table->parts[SIDE_SOURCE])
        if (table_name_equal(&part->name, name) && g_str_equal(part->server->name, source))
            return true;
    return false;
}

/* A server does not list the tables that the account may not read, but their rows are replicated.
 */
static bool find_hidden_shard(const CheckTable *table, const InstanceConfig *instance,
                              const Meta *meta, Db *db, char **cause, GError **error)
{
    g_autoptr(GPtrArray) tracked = definitions_list(meta, db, NULL, error);
    for (guint i = 0; tracked && !*cause && i < tracked->len; i++) {
        TableName name = *(TableName *)tracked->pdata[i];
        g_auto(TableName) routed = {0};
        if (name.table &&
            !task_route(instance->rules, meta_schema_name(meta), &name, &routed, error))
            return false;
        if (routed.schema && table_name_equal(&routed, &table->name) &&
            !is_read(table, instance->source_id, &name))
            *cause = sql_format("the task replicates %t of %s, which the account cannot read",
                                name.schema, name.table, instance->source_id);
    }
    return tracked != NULL;
}

/* A source whose last shard has gone is not in the snapshot pair, so every source is asked. */
static bool find_kept_rows(const Recheck *recheck, const SnapshotPair *pair, char **cause,
                           GError **error)
{
    const CheckTable *table = pair->options.table;
    const TaskConfig *task = recheck->options.plan.task;
    const char *other = g_hash_table_lookup(recheck->options.shared_tables, table->label);
    *cause = other ? g_strdup_printf("task %s writes to this table too", other) : NULL;
    const Reader *target =
        readers_get(pair->options.readers, check_table_part(table, SIDE_TARGET, 0)->server, error);
    g_autoptr(Meta) own = meta_of_task(task, "");
    if (!target || (!*cause && target->db &&
                    !writers_describe_other(own, target->db, &table->name, cause, error)))
        return false;
    for (guint i = 0; pair->options.feed && !*cause && i < task->instances->len; i++) {
        const InstanceConfig *instance = g_ptr_array_index(task->instances, i);
        Meta *meta = meta_of_task(task, instance->source_id);
        g_autofree char *reason = NULL;
        bool read = kept_rows_read(meta, target->db, &table->name, &reason, error) &&
                    (reason || find_hidden_shard(table, instance, meta, target->db, cause, error));
        meta_free(meta);
        if (!read)
            return false;
        if (reason)
            *cause =
                g_strdup_printf("the task passed over the %s of %s", reason, instance->source_id);
    }
    return true;
}

bool diff_cause_find(const Recheck *recheck, const SnapshotPair *pair, const KeyIndex *keys,
                     Verdict *verdicts, Arena *arena, GError **error)
{
    CauseSearch search = {.keys = keys, .verdicts = verdicts, .arena = arena};
    for (guint i = 0; i < pair->sources->len; i++) {
        search.source = snapshot_pair_source(pair, i);
        if (!explain_source(recheck, pair, &search, error))
            return false;
    }
    bool has_extra = false;
    for (unsigned i = 0; i < key_index_count(keys); i++)
        has_extra |= verdicts[i].kind == VERDICT_EXTRA;
    g_autofree char *cause = NULL;
    if (has_extra && !find_kept_rows(recheck, pair, &cause, error))
        return false;
    if (cause)
        spare_extra_rows(pair->options.table, &search, cause);
    return true;
}
