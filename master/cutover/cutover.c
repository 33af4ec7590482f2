#include "master/cutover/cutover.h"

bool cutover_visit_sources(const Cutover *cutover, CutoverVisit *visit, void *data, GError **error)
{
    const StoredTask *task = cutover->task;
    for (guint i = 0; i < task->sources->len; i++) {
        const SourceConfig *config = g_ptr_array_index(task->sources, i);
        g_autoptr(Db) db = db_connect(&config->from, cutover->cancel, error);
        CutoverSource source = {g_ptr_array_index(task->config->instances, i), config, db};
        if (!db || !visit(cutover, &source, data, error)) {
            g_prefix_error(error, "source %s: ", config->source_id);
            return false;
        }
    }
    return true;
}

char *cutover_name_key(const Db *db, const TableName *name)
{
    g_autofree char *quoted = table_name_format(name);
    return db_server(db)->lower_case_table_names ? name_fold(quoted) : g_steal_pointer(&quoted);
}

SqlContext cutover_sql_context(const Db *db, const char *schema)
{
    return (SqlContext){.default_schema = schema,
                        .server_version = db_server(db)->version,
                        .mariadb = db_is_mariadb(db)};
}
