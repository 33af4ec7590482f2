#include "meta/check/resync.h"

#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/sql/definition/show_create.h"
#include "meta/check/resync_internal.h"
#include "meta/schema/meta_internal.h"
#include "target/ddl/table_sql.h"

enum {
    ASIDE_DIGEST_LENGTH = 16
};

/* The columns of a list's query. */
enum {
    TARGET_SCHEMA,
    TARGET_TABLE,
    SOURCE_ID,
    SOURCE_SCHEMA,
    SOURCE_TABLE,
    STAGE,
    REASON,
    WAS_WRONG,
    DELETES_KEPT,
    ROWS,
    ESTIMATED_ROWS,
    REPAIRED_ROWS,
    ERROR_TEXT,
    HINT,
    STUCK,
};

static const char *const STAGE_NAMES[] = {
    [RESYNC_REPAIRING] = "repairing", [RESYNC_BUILDING] = "building", [RESYNC_BUILT] = "built"};

const char *resync_stage_name(ResyncStage stage)
{
    return STAGE_NAMES[stage];
}

static void resync_free(Resync *resync)
{
    table_name_clear(&resync->target);
    table_name_clear(&resync->source);
    g_free(resync->source_id);
    g_free(resync->reason);
    g_free(resync->error);
    g_free(resync->hint);
    g_free(resync);
}

GPtrArray *resync_list_new(void)
{
    return POINTERS_FREED_BY(resync_free);
}

GPtrArray *resync_list_copy(const GPtrArray *list)
{
    GPtrArray *copies = resync_list_new();
    FOR_EACH (const Resync, resync, list) {
        Resync *copy = g_memdup2(resync, sizeof *resync);
        copy->target = copy->source = (TableName){0};
        table_name_set(&copy->target, resync->target.schema, resync->target.table);
        table_name_set(&copy->source, resync->source.schema, resync->source.table);
        char **texts[] = {&copy->source_id, &copy->reason, &copy->error, &copy->hint};
        for (size_t k = 0; k < G_N_ELEMENTS(texts); k++)
            *texts[k] = g_strdup(*texts[k]);
        g_ptr_array_add(copies, copy);
    }
    return copies;
}

char *resync_list_format_query(const Meta *meta, const char *owner)
{
    g_autofree char *owned = owner ? sql_format(" AND owner=%x", owner) : NULL;
    return sql_format("SELECT target_schema, target_table, source_id, source_schema, source_table, "
                      "stage, reason, was_wrong, deletes_kept, done_rows, estimated_rows, "
                      "repaired_rows, error, hint, stuck FROM %s WHERE task=%s%s ORDER BY 1, 2",
                      meta->resync, meta->task, owned ? owned : "");
}

static bool parse_stage(const char *name, ResyncStage *stage, GError **error)
{
    for (*stage = 0; *stage < G_N_ELEMENTS(STAGE_NAMES); ++*stage)
        if (g_str_equal(name, STAGE_NAMES[*stage]))
            return true;
    return error_set(error, ERROR_META_CORRUPT, "a resync is in the unknown stage %s", name);
}

GPtrArray *resync_list_from_rows(DbResult *rows, GError **error)
{
    g_autoptr(GPtrArray) list = resync_list_new();
    while (db_result_next(rows)) {
        Resync *resync = g_new(Resync, 1);
        *resync = (Resync){.source_id = g_strdup(db_result_text(rows, SOURCE_ID)),
                           .reason = g_strdup(db_result_text(rows, REASON)),
                           .was_wrong = db_result_number(rows, WAS_WRONG),
                           .deletes_kept = db_result_number(rows, DELETES_KEPT),
                           .rows = db_result_number(rows, ROWS),
                           .estimated_rows = db_result_number(rows, ESTIMATED_ROWS),
                           .repaired_rows = db_result_number(rows, REPAIRED_ROWS),
                           .error = g_strdup(db_result_text(rows, ERROR_TEXT)),
                           .hint = g_strdup(db_result_text(rows, HINT)),
                           .stuck = db_result_number(rows, STUCK)};
        g_ptr_array_add(list, resync);
        table_name_set(&resync->target, db_result_text(rows, TARGET_SCHEMA),
                       db_result_text(rows, TARGET_TABLE));
        table_name_set(&resync->source, db_result_text(rows, SOURCE_SCHEMA),
                       db_result_text(rows, SOURCE_TABLE));
        if (!parse_stage(db_result_text(rows, STAGE), &resync->stage, error))
            return NULL;
    }
    return g_steal_pointer(&list);
}

GPtrArray *resync_list_read(const Meta *meta, Db *db, const char *owner, GError **error)
{
    g_autofree char *sql = resync_list_format_query(meta, owner);
    g_autoptr(DbResult) rows = db_query(db, error, "%s", sql);
    return rows ? resync_list_from_rows(rows, error) : NULL;
}

const Resync *resync_list_find(const GPtrArray *list, const TableName *target)
{
    for (guint i = 0; i < list->len; i++)
        if (table_name_equal(&((const Resync *)list->pdata[i])->target, target))
            return list->pdata[i];
    return NULL;
}

bool resync_lists_agree(const GPtrArray *a, const GPtrArray *b)
{
    bool agree = a->len == b->len;
    for (guint i = 0; agree && i < a->len; i++) {
        const Resync *one = a->pdata[i], *other = b->pdata[i];
        agree = one->stage == other->stage && table_name_equal(&one->target, &other->target);
    }
    return agree;
}

char *resync_format_key(const Meta *meta, const TableName *target)
{
    return sql_format("task=%s AND target_schema=%x AND target_table=%x", meta->task,
                      target->schema, target->table);
}

void resync_request(const Meta *meta, const Resync *resync, MetaWrites *writes)
{
    const char *stage = resync_stage_name(resync->stage);
    g_autofree char *changed =
        resync_rebuilds(resync)
            ? sql_format("reason=%x, stage=%x, source_id=%x, source_schema=%x, source_table=%x",
                         resync->reason, stage, resync->source_id, resync->source.schema,
                         resync->source.table)
            : sql_format("reason=IF(stage=%x, %x, reason)", stage, resync->reason);
    meta_writes_add(writes,
                    "INSERT INTO %s (task, source_id, target_schema, target_table, source_schema, "
                    "source_table, stage, reason, was_wrong, deletes_kept) "
                    "VALUES (%s,%x,%x,%x,%x,%x,%x,%x,%u,%u) ON DUPLICATE KEY UPDATE %s, "
                    "was_wrong=was_wrong OR %u, deletes_kept=deletes_kept OR %u, " RESYNC_ANEW,
                    meta->resync, meta->task, resync->source_id, resync->target.schema,
                    resync->target.table, resync->source.schema, resync->source.table, stage,
                    resync->reason, (uint64_t)resync->was_wrong, (uint64_t)resync->deletes_kept,
                    changed, (uint64_t)resync->was_wrong, (uint64_t)resync->deletes_kept);
}

void resync_restart(const Meta *meta, const TableName *target, MetaWrites *writes)
{
    g_autofree char *key = resync_format_key(meta, target);
    meta_writes_add(writes, "UPDATE %s SET stage=IF(stage=%x, %x, stage), " RESYNC_ANEW " WHERE %s",
                    meta->resync, STAGE_NAMES[RESYNC_BUILT], STAGE_NAMES[RESYNC_BUILDING], key);
}

void resync_rename(const Meta *meta, const TableName *from, const TableName *to, MetaWrites *writes)
{
    g_autofree char *key = resync_format_key(meta, from);
    meta_writes_add(writes,
                    "UPDATE %s SET target_schema=%x, target_table=%x, " RESYNC_ANEW " WHERE %s",
                    meta->resync, to->schema, to->table, key);
}

void resync_delete(const Meta *meta, const TableName *target, MetaWrites *writes)
{
    g_autofree char *key =
        target->table ? resync_format_key(meta, target)
                      : sql_format("task=%s AND target_schema=%x", meta->task, target->schema);
    meta_writes_add(writes, "DELETE FROM %s WHERE %s", meta->resync, key);
}

void resync_note_swap(const Meta *meta, const TableName *target, MetaWrites *writes)
{
    g_autofree char *key = resync_format_key(meta, target);
    meta_writes_add(writes,
                    "UPDATE %s SET stage=%x, source_schema=NULL, source_table=NULL, "
                    "was_wrong=TRUE, " RESYNC_ANEW " WHERE %s",
                    meta->resync, STAGE_NAMES[RESYNC_REPAIRING], key);
}

/* The lock keeps the other record in place until this one is committed. */
bool resync_note_misfit(const Meta *meta, Db *db, const TableName *target, GError **error)
{
    g_autofree char *key = resync_format_key(meta, target);
    if (!db_exec(db, error, "UPDATE %s SET misfits=misfits+1, was_wrong=TRUE WHERE %s",
                 meta->resync, key))
        return false;
    if (db_affected_rows(db) > 0)
        return true;
    g_autoptr(DbResult) other =
        db_query(db, error, "SELECT source_id FROM %s WHERE task=%s LIMIT 1 FOR UPDATE",
                 meta->resync, meta->task);
    if (!other || !db_result_next(other))
        return other && error_set(error, ERROR_RESYNC_OVER,
                                  "a change does not fit its table, whose resync is over");
    Resync request = {.target = *target,
                      .source_id = (char *)db_result_text(other, 0),
                      .reason = "a change did not fit it while a table was being resynced",
                      .was_wrong = true};
    g_autoptr(MetaWrites) writes = meta_writes_new();
    resync_request(meta, &request, writes);
    return meta_writes_run(writes, db, error);
}

bool resync_note_moved_key(const Meta *meta, Db *db, const TableName *target, GError **error)
{
    g_autofree char *key = resync_format_key(meta, target);
    return db_exec(db, error, "UPDATE %s SET moved_keys=moved_keys+1 WHERE %s", meta->resync, key);
}

static char *aside_prefix(const Meta *meta)
{
    return g_strconcat(META_TABLE_PREFIX "aside_", meta->task_id, "_", NULL);
}

TableName *resync_aside_name(const Meta *meta, const TableName *target)
{
    g_autofree char *prefix = aside_prefix(meta);
    g_autofree char *digest = table_name_digest(target);
    g_autofree char *name = g_strdup_printf("%s%.*s", prefix, ASIDE_DIGEST_LENGTH, digest);
    return table_name_copy(&(TableName){meta->schema, name});
}

/* The RENAME would take the children's foreign keys along with the old table, and put two
 * constraints of one name into the meta schema. */
bool resync_swaps_at_once(const TargetTable *old)
{
    return !old->fk_group.group && show_create_count(old->text, "CONSTRAINT") == 0;
}

static bool is_needed(const Meta *meta, const GPtrArray *list, const char *name)
{
    FOR_EACH (const Resync, resync, list) {
        g_autoptr(TableName) aside = resync_aside_name(meta, &resync->target);
        if (resync_rebuilds(resync) && g_str_equal(aside->table, name))
            return true;
    }
    return false;
}

/* A record is written before its table is created, so the tables are listed first. */
bool resync_sweep_asides(const Meta *meta, Db *db, GError **error)
{
    g_autofree char *prefix = aside_prefix(meta);
    g_autofree char *pattern = g_strconcat(prefix, "%", NULL);
    g_autoptr(DbResult) tables =
        db_query(db, error, "SHOW TABLES FROM %n LIKE %q", meta->schema, pattern);
    g_autoptr(GPtrArray) list = NULL;
    while (tables && db_result_next(tables)) {
        const char *name = db_result_text(tables, 0);
        g_autofree char *drop = target_sql_drop_table(&(TableName){meta->schema, (char *)name});
        if ((!list && !(list = resync_list_read(meta, db, NULL, error))) ||
            (!is_needed(meta, list, name) && !db_exec(db, error, "%s", drop)))
            return false;
    }
    return tables != NULL;
}

char *resync_format_command(const char *task, const TableName *target, const char *flags)
{
    bool is_plain =
        !strpbrk(target->schema, ".`") && !strpbrk(target->table, ".`") && target->schema[0] != '-';
    g_autofree char *name = is_plain ? g_strconcat(target->schema, ".", target->table, NULL)
                                     : table_name_format(target);
    g_autofree char *task_word = shell_word(task);
    g_autofree char *name_word = shell_word(name);
    return g_strdup_printf("resync-table %s%s %s", flags, task_word, name_word);
}
