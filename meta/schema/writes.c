#include "meta/schema/writes.h"

#include "meta/schema/meta_internal.h"

struct MetaWrites {
    GPtrArray *statements;
    char *condition;
};

MetaWrites *meta_writes_new(void)
{
    return g_memdup2(&(MetaWrites){.statements = strings_new()}, sizeof(MetaWrites));
}

void meta_writes_free(MetaWrites *writes)
{
    g_ptr_array_unref(writes->statements);
    g_free(writes->condition);
    g_free(writes);
}

void meta_writes_take(MetaWrites *writes, GString *sql)
{
    g_ptr_array_add(writes->statements, g_string_free(sql, false));
}

void meta_writes_add(MetaWrites *writes, const char *format, ...)
{
    GString *sql = g_string_new(NULL);
    va_list args;
    va_start(args, format);
    sql_append_valist(sql, format, args);
    va_end(args);
    meta_writes_take(writes, sql);
}

void meta_writes_add_target_sql(MetaWrites *writes, const char *sql)
{
    meta_writes_add(writes, "%s", sql);
}

void meta_writes_move(MetaWrites *to, MetaWrites *from)
{
    g_ptr_array_extend_and_steal(to->statements, from->statements);
    from->statements = strings_new();
}

void meta_writes_require(MetaWrites *writes, const char *query)
{
    g_free(writes->condition);
    writes->condition = g_strdup(query);
}

const char *meta_writes_condition(const MetaWrites *writes)
{
    return writes ? writes->condition : NULL;
}

unsigned meta_writes_count(const MetaWrites *writes)
{
    return writes ? writes->statements->len : 0;
}

const char *meta_writes_statement(const MetaWrites *writes, unsigned index)
{
    return writes->statements->pdata[index];
}

char *meta_writes_format(const MetaWrites *writes)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < meta_writes_count(writes); i++)
        sql_append(text, i ? "; %s" : "%s", meta_writes_statement(writes, i));
    return g_string_free(text, false);
}

bool meta_writes_run(const MetaWrites *writes, Db *db, GError **error)
{
    for (unsigned i = 0; i < meta_writes_count(writes); i++)
        if (!db_exec(db, error, "%s", meta_writes_statement(writes, i)))
            return false;
    return true;
}

bool meta_writes_commit(const MetaWrites *writes, Db *db, GError **error)
{
    if (db_exec(db, error, "BEGIN") && meta_writes_run(writes, db, error))
        return db_exec(db, error, "COMMIT");
    db_exec(db, NULL, "ROLLBACK");
    return false;
}
