#include "lib/catalog/listing.h"

#include "lib/db/quote.h"

static void object_free(ServerObject *object)
{
    table_name_clear(&object->name);
    g_free(object->collation);
    g_free(object->engine);
    g_free(object);
}

static ServerObject *add_object(GPtrArray *objects, const char *schema, const char *table)
{
    ServerObject *object = g_new0(ServerObject, 1);
    table_name_set(&object->name, schema, table && *table ? table : NULL);
    g_ptr_array_add(objects, object);
    return object;
}

static bool list_schemas(Db *db, GPtrArray *objects, GError **error)
{
    g_autoptr(DbResult) rows = db_query(db, error,
                                        "SELECT schema_name, default_collation_name "
                                        "FROM information_schema.schemata ORDER BY 1");
    while (rows && db_result_next(rows))
        add_object(objects, db_result_text(rows, 0), NULL)->collation =
            g_strdup(db_result_text(rows, 1));
    return rows != NULL;
}

static bool list_tables(Db *db, ListParts parts, const char *const *schemas, GPtrArray *objects,
                        GError **error)
{
    g_autoptr(GString) only = g_string_new(schemas ? "IN (" : "NOT IN (" SYSTEM_SCHEMAS_SQL);
    for (size_t i = 0; schemas && schemas[i]; i++)
        sql_append(only, i ? ",%q" : "%q", schemas[i]);
    g_autoptr(DbResult) rows = db_query(
        db, error,
        "SELECT table_schema, table_name, table_type, %s "
        "FROM information_schema.tables WHERE table_schema %s) ORDER BY 1, 2",
        parts & LIST_DETAILS ? "engine, table_rows, data_length, avg_row_length" : "NULL, 0, 0, 0",
        only->str);
    while (rows && db_result_next(rows)) {
        const char *type = db_result_text(rows, 2);
        bool is_view = g_str_has_suffix(type, "VIEW");
        /* MariaDB lists a session's own temporary tables too. */
        if (!(parts & (is_view ? LIST_VIEWS : LIST_TABLES)) || g_str_equal(type, "TEMPORARY"))
            continue;
        ServerObject *object =
            add_object(objects, db_result_text(rows, 0), db_result_text(rows, 1));
        object->is_view = is_view;
        object->is_sequence = g_str_equal(type, "SEQUENCE");
        object->engine = g_strdup(db_result_text(rows, 3));
        object->rows = db_result_number(rows, 4);
        object->bytes = db_result_number(rows, 5);
        object->row_bytes = db_result_number(rows, 6);
    }
    return rows != NULL;
}

GPtrArray *server_list(Db *db, ListParts parts, const char *const *schemas, GError **error)
{
    g_autoptr(GPtrArray) objects = POINTERS_FREED_BY(object_free);
    bool has_tables = parts & (LIST_TABLES | LIST_VIEWS) && (!schemas || *schemas);
    if ((parts & LIST_SCHEMAS && !list_schemas(db, objects, error)) ||
        (has_tables && !list_tables(db, parts, schemas, objects, error)))
        return NULL;
    return g_steal_pointer(&objects);
}

GPtrArray *names_query(Db *db, GError **error, const char *format, ...)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    va_list args;
    va_start(args, format);
    sql_append_valist(sql, format, args);
    va_end(args);
    g_autoptr(DbResult) rows = db_query(db, error, "%s", sql->str);
    GPtrArray *names = rows ? POINTERS_FREED_BY(object_free) : NULL;
    while (rows && db_result_next(rows))
        add_object(names, db_result_text(rows, 0), db_result_text(rows, 1));
    return names;
}
