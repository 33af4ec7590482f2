#include "meta/records/writers.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/db/identity.h"
#include "meta/records/kept.h"
#include "meta/records/writer_locks.h"
#include "meta/schema/connection_lock.h"
#include "meta/schema/meta_internal.h"

enum {
    ID_LENGTH = 16,
    RECORDS_PER_STATEMENT = 200,
};

static char *shorten(const char *text)
{
    char *id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    id[ID_LENGTH] = '\0';
    return id;
}

char *writers_server_id(Db *db, GError **error)
{
    g_autofree char *identity = db_server_identity(db, error);
    return identity ? shorten(identity) : NULL;
}

/* Without case, as one of the two servers that compare it may have none. */
char *writers_table_id(const char *server_id, const TableName *table)
{
    g_autofree char *name = table_name_format(table);
    g_autofree char *folded = name_fold(name);
    g_autofree char *text = g_strconcat(server_id, " ", folded, NULL);
    return shorten(text);
}

static void writer_free(Writer *writer)
{
    g_free(writer->meta_schema);
    g_free(writer->task);
    g_free(writer->source_id);
    g_free(writer->origin);
    table_name_clear(&writer->source);
    table_name_clear(&writer->routed);
    g_free(writer->upstream);
    g_free(writer);
}

/* The name under which the server keeps that table. */
static TableName *stored_name(const Db *db, const TableName *name)
{
    return table_name_as_stored(name->schema, name->table,
                                db_server(db)->lower_case_table_names != 0);
}

static char *format_condition(const Db *db, const TableName *target)
{
    if (!target)
        return g_strdup("TRUE");
    g_autoptr(TableName) stored = stored_name(db, target);
    return stored->table
               ? sql_format("target_schema=%x AND target_table=%x", stored->schema, stored->table)
               : sql_format("target_schema=%x", stored->schema);
}

/* A schema that the account may list but not read has nothing to tell. */
static bool read_schema(Db *db, const char *schema, const TableName *target, GPtrArray *writers,
                        GError **error)
{
    g_autofree char *condition = format_condition(db, target);
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) rows = db_query(
        db, &cause,
        "SELECT task, source_id, origin, upstream, source_schema, NULLIF(source_table,''), "
        "routed_schema, NULLIF(routed_table,'') FROM %t WHERE %s",
        schema, META_TABLE_WRITER, condition);
    while (rows && db_result_next(rows)) {
        Writer *writer = g_new0(Writer, 1);
        *writer = (Writer){.meta_schema = g_strdup(schema),
                           .task = g_strdup(db_result_text(rows, 0)),
                           .source_id = g_strdup(db_result_text(rows, 1)),
                           .origin = g_strdup(db_result_text(rows, 2)),
                           .upstream = g_strdup(db_result_text(rows, 3))};
        table_name_set(&writer->source, db_result_text(rows, 4), db_result_text(rows, 5));
        table_name_set(&writer->routed, db_result_text(rows, 6), db_result_text(rows, 7));
        g_ptr_array_add(writers, writer);
    }
    return rows || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}

/* In a chain, a task may copy its source's meta schema, whose records are of another server. */
static bool is_a_copy(Db *db, const GPtrArray *schemas, const char *schema, bool *copy,
                      GError **error)
{
    g_autoptr(GPtrArray) writers = POINTERS_FREED_BY(writer_free);
    for (guint i = 0; i < schemas->len; i++)
        if (schemas->pdata[i] != schema &&
            !read_schema(db, schemas->pdata[i], &(TableName){(char *)schema, META_TABLE_WRITER},
                         writers, error))
            return false;
    *copy = writers->len > 0;
    return true;
}

GPtrArray *writers_read(Db *db, const TableName *target, GError **error)
{
    g_autoptr(DbResult) rows = db_query(
        db, error, "SELECT table_schema FROM information_schema.tables WHERE table_name=%q",
        META_TABLE_WRITER);
    if (!rows)
        return NULL;
    g_autoptr(GPtrArray) schemas = g_ptr_array_new();
    while (db_result_next(rows))
        g_ptr_array_add(schemas, (char *)db_result_text(rows, 0));
    g_autoptr(GPtrArray) writers = POINTERS_FREED_BY(writer_free);
    for (guint i = 0; i < schemas->len; i++) {
        bool copy = false;
        if (!is_a_copy(db, schemas, schemas->pdata[i], &copy, error) ||
            (!copy && !read_schema(db, schemas->pdata[i], target, writers, error)))
            return NULL;
    }
    return g_steal_pointer(&writers);
}

bool writers_has(const Meta *meta, Db *db, const char *source_id, const TableName *name,
                 const TableName *target, bool *found, GError **error)
{
    g_autofree char *condition = format_condition(db, target);
    return meta_found(
        db_query(db, error,
                 "SELECT 1 FROM %s WHERE task=%s AND source_id=%x AND source_schema=%x AND "
                 "source_table=%x AND %s",
                 meta->writer, meta->task, source_id, name->schema, name->table, condition),
        found);
}

bool writer_is_of_task(const Writer *writer, const Meta *meta)
{
    return name_equal(writer->meta_schema, meta->schema) &&
           g_str_equal(writer->task, meta->task_name);
}

bool writer_is_subtask(const Writer *writer, const char *task, const char *source_id)
{
    return g_str_equal(writer->task, task) && g_str_equal(writer->source_id, source_id);
}

bool writer_names_a_table(const Writer *writer)
{
    return writer->source.table && !g_str_equal(writer->source.table, WRITER_ANY_NAME);
}

bool writer_is_running(const Writer *writer, Db *db, bool *running, GError **error)
{
    g_autoptr(Meta) meta = meta_new(writer->meta_schema, writer->task, writer->source_id);
    return connection_lock_is_taken(meta, db, CONNECTION_CONTROL, running, error);
}

static bool writes(const Writer *writer, const Db *db, const TableName *target)
{
    g_autoptr(TableName) one = stored_name(db, &writer->routed);
    g_autoptr(TableName) other = stored_name(db, target);
    return table_name_equal(one, other);
}

static bool is_matched_by_task(const GPtrArray *writers, const Meta *meta, const Writer *other)
{
    for (guint i = 0; *other->origin && i < writers->len; i++) {
        const Writer *own = g_ptr_array_index(writers, i);
        if (writer_is_of_task(own, meta) && g_str_equal(own->origin, other->origin) &&
            table_name_equal(&own->source, &other->source))
            return true;
    }
    return false;
}

const Writer *writers_find_other(const GPtrArray *writers, const Meta *meta, const Db *db,
                                 const TableName *target)
{
    FOR_EACH (const Writer, writer, writers)
        if (writer_names_a_table(writer) && !writer_is_of_task(writer, meta) &&
            writes(writer, db, target) && !is_matched_by_task(writers, meta, writer))
            return writer;
    return NULL;
}

char *writer_describe(const Writer *writer)
{
    return *writer->task ? g_strdup_printf("task %s writes to this table too", writer->task)
                         : g_strdup("this table had rows before the task came to it");
}

bool writers_describe_other(const Meta *meta, Db *db, const TableName *target, char **reason,
                            GError **error)
{
    g_autoptr(GPtrArray) writers = writers_read(db, target, error);
    const Writer *other = writers ? writers_find_other(writers, meta, db, target) : NULL;
    *reason = other ? writer_describe(other) : NULL;
    bool unreadable = false;
    if (!writers || (!other && !writer_locks_find_unreadable(db, target, &unreadable, error)))
        return false;
    if (unreadable)
        *reason = g_strdup(WRITER_UNREADABLE);
    return true;
}

static void append_name(GString *sql, const TableName *name)
{
    sql_append(sql, ",%x,%x", name->schema, name->table ? name->table : "");
}

static void format_add(const Meta *meta, const Db *db, const char *task, const Writer *writers,
                       size_t count, MetaWrites *writes)
{
    for (size_t first = 0; first < count; first += RECORDS_PER_STATEMENT) {
        GString *sql = g_string_new(NULL);
        sql_append(
            sql,
            "REPLACE INTO %s (task, source_id, origin, upstream, source_schema, source_table, "
            "routed_schema, routed_table, target_schema, target_table) VALUES ",
            meta->writer);
        for (size_t i = first; i < MIN(count, first + RECORDS_PER_STATEMENT); i++) {
            const Writer *writer = &writers[i];
            g_autoptr(TableName) stored = stored_name(db, &writer->routed);
            sql_append(sql, "%s(%x,%x,%x,%x", i > first ? "," : "", task, writer->source_id,
                       writer->origin, writer->upstream);
            append_name(sql, &writer->source);
            append_name(sql, &writer->routed);
            append_name(sql, stored);
            g_string_append_c(sql, ')');
        }
        meta_writes_take(writes, sql);
    }
}

void writers_add(const Meta *meta, const Db *db, const Writer *writers, size_t count,
                 MetaWrites *writes)
{
    format_add(meta, db, meta->task_name, writers, count, writes);
}

void writers_add_unknown(const Meta *meta, const Db *db, const TableName *target,
                         MetaWrites *writes)
{
    Writer nobody = {
        .source_id = "", .origin = "", .upstream = "", .source = *target, .routed = *target};
    format_add(meta, db, "", &nobody, 1, writes);
}

/* Another task keeps its record: it may be about to make the table again. */
void writers_drop(const Meta *meta, const Db *db, const TableName *target, MetaWrites *writes)
{
    g_autofree char *condition = format_condition(db, target);
    meta_writes_add(writes, "DELETE FROM %s WHERE task IN (%s,'') AND %s", meta->writer, meta->task,
                    condition);
}

static void disown(const Meta *meta, const char *condition, MetaWrites *writes)
{
    meta_writes_add(writes,
                    "UPDATE IGNORE %s SET task='', source_id='' WHERE %s AND "
                    "source_table NOT IN ('','" WRITER_ANY_NAME "')",
                    meta->writer, condition);
    meta_writes_add(writes, "DELETE FROM %s WHERE %s", meta->writer, condition);
}

void writers_disown(const Meta *meta, MetaWrites *writes)
{
    disown(meta, meta->scope, writes);
}

void writers_disown_departed(const Meta *meta, const TaskConfig *task, MetaWrites *writes)
{
    g_autoptr(GString) condition = g_string_new(NULL);
    sql_append(condition, "task=%s", meta->task);
    FOR_EACH (const InstanceConfig, instance, task->instances)
        sql_append(condition, " AND source_id<>%x", instance->source_id);
    disown(meta, condition->str, writes);
}

bool writers_find_unlisted(const Meta *meta, Db *db, bool *found, GError **error)
{
    g_autofree char *label = kept_label(KEPT(KEPT_TABLES_LISTED));
    return meta_found(
        db_query(
            db, error,
            "SELECT 1 FROM %s p WHERE task=%s AND lane=0 AND LOCATE('/', source_id)=0 AND NOT "
            "EXISTS "
            "(SELECT 1 FROM %s k WHERE (k.task, k.source_id, label) = (p.task, p.source_id, %x))",
            meta->progress, meta->task, meta->kept_event, label),
        found);
}

void writer_forget(const Writer *writer, const Db *db, MetaWrites *writes)
{
    g_autoptr(TableName) stored = stored_name(db, &writer->routed);
    meta_writes_add(
        writes,
        "DELETE FROM %t WHERE task=%q AND source_id=%q AND target_schema=%q AND target_table=%q",
        writer->meta_schema, META_TABLE_WRITER, writer->task, writer->source_id, stored->schema,
        stored->table);
}

bool writers_forget_idle(const Meta *meta, Db *db, const TableName *target, MetaWrites *writes,
                         GError **error)
{
    g_autoptr(GPtrArray) writers = POINTERS_FREED_BY(writer_free);
    if (!read_schema(db, meta->schema, target, writers, error))
        return false;
    bool has_rows = false;
    if (!writers_find_other(writers, meta, db, target))
        return true;
    if (!table_has_rows(db, target, &has_rows, error))
        return false;
    for (guint i = 0; !has_rows && i < writers->len; i++) {
        const Writer *writer = g_ptr_array_index(writers, i);
        bool running = writer_is_of_task(writer, meta);
        if (!running && !writer_is_running(writer, db, &running, error))
            return false;
        if (running)
            continue;
        g_autoptr(Meta) theirs = meta_new(meta->schema, writer->task, writer->source_id);
        writer_forget(writer, db, writes);
        kept_delete(theirs, KEPT(KEPT_TABLES_LISTED), writes);
    }
    return true;
}
