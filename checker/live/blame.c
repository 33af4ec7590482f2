/* Why rows differ, as far as the task has it on record. */
#include "checker/live/court_private.h"
#include "lib/db/quote.h"
#include "meta/records/definitions.h"
#include "meta/records/skipped_events.h"
#include "meta/records/writers.h"
#include "syncer/ddl/kept_rows.h"

typedef struct {
    const Strand *strand;
    const KeyIndex *keys;
    Verdict *verdicts;
    Arena *arena;
    ImageReader *images;
    const char *position; /* of the event being read */
} Blaming;

static void blame(const Blaming *blaming, int number)
{
    if (number < 0 || !verdict_wants_repair(&blaming->verdicts[number]))
        return;
    g_autofree char *cause =
        g_strdup_printf("an event skipped by an operator, in the transaction at %s of %s",
                        blaming->position, blaming->strand->server->name);
    blaming->verdicts[number].cause = arena_string(blaming->arena, slice_of_string(cause));
}

static bool blame_change(void *data, const RowChange *change, G_GNUC_UNUSED GError **error)
{
    const Blaming *blaming = data;
    if (change->before.row)
        blame(blaming, key_index_find(blaming->keys, change->before.row->key));
    if (change->after.row)
        blame(blaming, key_index_find(blaming->keys, change->after.row->key));
    return true;
}

static bool blame_event(void *data, const char *position, const Event *event, GError **error)
{
    Blaming *blaming = data;
    blaming->position = position;
    if (event->type != EVENT_QUERY)
        return image_reader_read(blaming->images, event, error);
    if (event_reach(event, blaming->strand->names, blaming->strand->fold_names) == REACH_TABLES)
        for (unsigned i = 0; i < key_index_count(blaming->keys); i++)
            blame(blaming, (int)i);
    return true;
}

/* Extra rows may be the only copy of what was there. */
static void spare_extra_rows(const CheckTable *table, const Blaming *blaming, const char *cause)
{
    cause = arena_string(blaming->arena, slice_of_string(cause));
    for (unsigned i = 0; i < key_index_count(blaming->keys); i++) {
        Verdict *verdict = &blaming->verdicts[i];
        if (verdict->kind != VERDICT_EXTRA)
            continue;
        verdict->cause = verdict->cause ? verdict->cause : cause;
        if (!table->deletes_kept)
            verdict->obstacle =
                "the table holds rows that the task's sources do not; --delete-kept deletes them";
    }
}

static bool blame_source(const Court *court, const Look *look, Blaming *blaming, GError **error)
{
    const CheckTable *table = look->options.table;
    const TaskConfig *task = court->options.plan.task;
    const CheckServer *source = blaming->strand->server;
    const Reader *target =
        readers_get(look->options.readers, check_table_part(table, SIDE_TARGET, 0)->server, error);
    g_autoptr(ImageReader) images = blaming->images =
        image_reader_of_table(table, source, blame_change, blaming);
    g_autoptr(Meta) meta = meta_of_task(task, source->name);
    bool read = target && skipped_events_read(meta, target->db, blame_event, blaming, error);
    return read;
}

static bool is_read(const CheckTable *table, const char *source, const TableName *name)
{
    for (guint i = 0; i < table->parts[SIDE_SOURCE]->len; i++) {
        const TablePart *part = check_table_part(table, SIDE_SOURCE, i);
        if (table_name_equal(&part->name, name) && g_str_equal(part->server->name, source))
            return true;
    }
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

static bool describe_other_writer(const TaskConfig *task, const CheckTable *table, Db *target,
                                  char **cause, GError **error)
{
    g_autoptr(Meta) meta = meta_of_task(task, "");
    bool read = writers_describe_other(meta, target, &table->name, cause, error);
    return read;
}

/* A source whose last shard has gone has no strand, so all are asked. */
static bool find_kept_rows(const Court *court, const Look *look, char **cause, GError **error)
{
    const CheckTable *table = look->options.table;
    const TaskConfig *task = court->options.plan.task;
    const char *other = g_hash_table_lookup(court->options.shared_tables, table->label);
    *cause = other ? g_strdup_printf("task %s writes to this table too", other) : NULL;
    const Reader *target =
        readers_get(look->options.readers, check_table_part(table, SIDE_TARGET, 0)->server, error);
    if (!target ||
        (!*cause && target->db && !describe_other_writer(task, table, target->db, cause, error)))
        return false;
    for (guint i = 0; look->options.feed && !*cause && i < task->instances->len; i++) {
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

bool blame_task(const Court *court, const Look *look, const KeyIndex *keys, Verdict *verdicts,
                Arena *arena, GError **error)
{
    Blaming blaming = {.keys = keys, .verdicts = verdicts, .arena = arena};
    for (guint i = 0; i < look->strands->len; i++) {
        blaming.strand = look_strand(look, i);
        if (!blame_source(court, look, &blaming, error))
            return false;
    }
    bool has_extra = false;
    for (unsigned i = 0; i < key_index_count(keys); i++)
        has_extra |= verdicts[i].kind == VERDICT_EXTRA;
    g_autofree char *cause = NULL;
    if (has_extra && !find_kept_rows(court, look, &cause, error))
        return false;
    if (cause)
        spare_extra_rows(look->options.table, &blaming, cause);
    return true;
}
