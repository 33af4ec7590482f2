#include "target/ddl/table_sql.h"

#include "lib/db/quote.h"

char *target_sql_drop(const TableName *const *names, unsigned count, bool views)
{
    GString *sql = g_string_new(views ? "DROP VIEW IF EXISTS " : "DROP TABLE IF EXISTS ");
    for (unsigned i = 0; i < count; i++)
        sql_append(sql, "%s%t", i ? ", " : "", names[i]->schema, names[i]->table);
    return g_string_free(sql, false);
}

char *target_sql_truncate(const TableName *table)
{
    return sql_format("TRUNCATE TABLE %t", table->schema, table->table);
}

char *target_sql_alter(const TableName *table, const char *clauses)
{
    return sql_format("ALTER TABLE %t %s", table->schema, table->table, clauses);
}

char *target_sql_create(const TableName *table, const char *definition)
{
    return sql_format("CREATE TABLE %t %s", table->schema, table->table, definition);
}

char *target_sql_create_like(const TableName *table, const TableName *model)
{
    return sql_format("CREATE TABLE %t LIKE %t", table->schema, table->table, model->schema,
                      model->table);
}

char *target_sql_rename(const TableName *replacement, const TableName *table,
                        const TableName *retired)
{
    GString *sql = g_string_new("RENAME TABLE ");
    if (retired)
        sql_append(sql, "%t TO %t, ", table->schema, table->table, retired->schema, retired->table);
    sql_append(sql, "%t TO %t", replacement->schema, replacement->table, table->schema,
               table->table);
    return g_string_free(sql, false);
}

char *target_sql_rename_also(const TableName *table, const TableName *name)
{
    return sql_format("\n, %t TO %t", table->schema, table->table, name->schema, name->table);
}

char *target_sql_create_schema(const char *schema, const char *collation)
{
    return sql_format(collation ? "CREATE DATABASE IF NOT EXISTS %n; ALTER DATABASE %n COLLATE %n"
                                : "CREATE DATABASE IF NOT EXISTS %n",
                      schema, schema, collation);
}

char *target_sql_analyze(const TableName *table, const DbServer *target)
{
    return sql_format("ANALYZE %sTABLE %t",
                      server_can(target, HAS_BINLOG) ? "NO_WRITE_TO_BINLOG " : "", table->schema,
                      table->table);
}

char *target_sql_load_nothing(const TableName *table)
{
    return sql_format("LOAD DATA LOCAL INFILE 'nothing' INTO TABLE %t", table->schema,
                      table->table);
}
