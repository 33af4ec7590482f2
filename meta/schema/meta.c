#include "meta/schema/meta.h"

#include "meta/schema/meta_internal.h"
#include "target/row/row_sql.h"

enum {
    ID_LENGTH = 24,
};

static char *short_name(const char *schema, const char *key)
{
    g_autofree char *identity = sql_format("%x,%s", schema, key);
    char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    name[ID_LENGTH] = '\0';
    return name;
}

Meta *meta_new(const char *schema, const char *task, const char *source_id)
{
    Meta *meta = g_new0(Meta, 1);
    meta->schema = g_strdup(schema);
    meta->task_name = g_strdup(task);
    meta->key = sql_format("%x,%x", task, source_id);
    meta->scope = sql_format("task=%x AND source_id=%x", task, source_id);
    meta->task = sql_format("%x", task);
    meta->id = short_name(schema, meta->key);
    meta->task_id = short_name(schema, meta->task);
    const struct {
        char **quoted;
        const char *name;
    } tables[] = {
        {&meta->progress, "progress"},
        {&meta->intent, "intent"},
        {&meta->definition, "definition"},
        {&meta->operators, "operator"},
        {&meta->copy, "copy"},
        {&meta->chunk, "chunk"},
        {&meta->late_key, "late_key"},
        {&meta->join, "join"},
        {&meta->shard, "shard"},
        {&meta->kept_event, "kept_event"},
        {&meta->writer, "writer"},
        {&meta->warning, "warning"},
        {&meta->resync, "resync"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_autofree char *name = g_strconcat(META_TABLE_PREFIX, tables[i].name, NULL);
        *tables[i].quoted = sql_format("%t", schema, name);
    }
    return meta;
}

void meta_free(Meta *meta)
{
    char *owned[] = {meta->schema,     meta->task_name, meta->key,     meta->scope,
                     meta->id,         meta->progress,  meta->intent,  meta->definition,
                     meta->operators,  meta->copy,      meta->chunk,   meta->join,
                     meta->kept_event, meta->shard,     meta->task,    meta->task_id,
                     meta->late_key,   meta->writer,    meta->warning, meta->resync};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
    g_free(meta);
}

Db *meta_connect(const DbConfig *target, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = db_connect(target, cancel, error);
    /* InnoDB refuses to log a statement under READ COMMITTED. The precheck reports an account that
     * may not set this. */
    if (db &&
        (!db_server(db)->logs_statements ||
         db_attempt(db, NULL, "SET binlog_format='ROW'", error)) &&
        db_exec(db, error,
                "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SET sql_mode=%q",
                ROW_SQL_MODE))
        return g_steal_pointer(&db);
    g_prefix_error(error, "target: ");
    return NULL;
}

const char *meta_schema_name(const Meta *meta)
{
    return meta->schema;
}

const char *meta_subtask_id(const Meta *meta)
{
    return meta->id;
}

const char *meta_task_id(const Meta *meta)
{
    return meta->task_id;
}
