#include "lib/catalog/column_probe.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"

/* Gives one row with the column's type and default, even if the table is empty. The limit has the
 * server store that row: DEFAULT() of a NOT NULL column is NULL in the outer join itself. */
#define NULL_ROW "(SELECT %t AS v FROM (SELECT 1) sluice_one LEFT JOIN %t ON FALSE LIMIT 1) d"

static char *format_null_row(const TableName *table, const ColumnDef *column)
{
    return sql_format(NULL_ROW, table->table, column->name, table->schema, table->table);
}

/* NULL for a value that Unicode cannot give back. */
static char *format_as_unicode(const char *value, const ColumnDef *column)
{
    return sql_format("IF(HEX(CONVERT(CONVERT(%s USING utf8mb4) USING %n))=HEX(%s),"
                      "CAST(CONVERT(%s USING utf8mb4) AS BINARY),NULL)",
                      value, column->charset ? column->charset : "utf8mb4", value, value);
}

static bool pass_refusal(GError **cause, GError **error)
{
    return !*cause || error_is(*cause, ERROR_DB_REFUSED) || error_is(*cause, ERROR_DB_ACCESS) ||
           error_move(error, cause);
}

bool column_probe_default(Db *db, const TableName *table, const ColumnDef *column, char **value,
                          GError **error)
{
    g_autofree char *source = format_null_row(table, column);
    g_autofree char *text = column->type == COLUMN_FLOAT
                                ? g_strdup("DEFAULT(d.v)*1e0")
                                : format_as_unicode("DEFAULT(d.v)", column);
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) row =
        db_query(db, &cause, "SELECT %s, HEX(DEFAULT(d.v)) FROM %s", text, source);
    *value = NULL;
    if (!row || !db_result_next(row) || !db_result_text(row, 1))
        return pass_refusal(&cause, error);
    GString *sql = g_string_new(NULL);
    if (db_result_text(row, 0))
        quote_bytes(sql, db_result_bytes(row, 0));
    else
        sql_append(sql, "x%q", db_result_text(row, 1));
    *value = g_string_free(sql, false);
    return true;
}

typedef struct {
    Db *db;
    const TableName *table;
    const ColumnDef *column;
    GPtrArray *labels;
} ColumnProbe;

static bool is_complete(const ColumnProbe *probe)
{
    return !g_ptr_array_find(probe->labels, NULL, NULL);
}

static uint64_t number_of(const ColumnDef *column, unsigned member)
{
    return column->type == COLUMN_ENUM ? member + 1 : UINT64_C(1) << member;
}

/* A server that makes a string of the column would answer with the member's number. */
static bool prints_as(const char *label, const char *shown)
{
    if (!g_utf8_validate(label, -1, NULL))
        return false;
    for (; *label && *shown; label = g_utf8_next_char(label), shown = g_utf8_next_char(shown))
        if (g_utf8_get_char(label) != g_utf8_get_char(shown) &&
            (*shown != '?' || g_utf8_get_char(label) <= INT8_MAX))
            return false;
    return !*label && !*shown;
}

static void take_value(const ColumnProbe *probe, uint64_t number, const char *text)
{
    const ColumnDef *column = probe->column;
    g_auto(GStrv) parts = g_strsplit(text, ",", column->type == COLUMN_ENUM ? 1 : -1);
    char **part = parts;
    for (guint i = 0; *part && i < column->members->len; i++) {
        uint64_t own = number_of(column, i);
        if (column->type == COLUMN_ENUM ? number != own : !(number & own))
            continue;
        if (!probe->labels->pdata[i] && prints_as(*part, column->members->pdata[i]))
            probe->labels->pdata[i] = g_strdup(*part);
        part++;
    }
}

/* value is an expression of the column's type. */
static bool take_values(const ColumnProbe *probe, const char *with, const char *value,
                        const char *source, GError **error)
{
    if (is_complete(probe))
        return true;
    g_autofree char *text = format_as_unicode(value, probe->column);
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) rows = db_query(
        probe->db, &cause, "%sSELECT DISTINCT CAST(%s AS UNSIGNED), %s FROM %s LIMIT 65536", with,
        value, text, source);
    while (rows && db_result_next(rows))
        if (db_result_text(rows, 1))
            take_value(probe, db_result_number(rows, 0), db_result_text(rows, 1));
    return pass_refusal(&cause, error);
}

/* A query for the numbers of the unknown members, as n. */
static char *format_numbers(const ColumnProbe *probe)
{
    GString *sql = g_string_new(NULL);
    for (guint i = 0; i < probe->labels->len; i++)
        if (!probe->labels->pdata[i])
            sql_append(sql, "%sSELECT %u n", sql->len ? " UNION ALL " : "",
                       number_of(probe->column, i));
    return g_string_free(sql, false);
}

/* MariaDB stores the later rows of a recursive query in the types of the first. */
static bool ask_recursion(const ColumnProbe *probe, const char *null_row, GError **error)
{
    g_autofree char *numbers = format_numbers(probe);
    g_autofree char *with =
        sql_format("WITH RECURSIVE sluice_labels(step,v) AS (SELECT 0,v FROM %s UNION ALL "
                   "SELECT 1,n FROM sluice_labels,(%s) numbers WHERE step=0) ",
                   null_row, numbers);
    return take_values(probe, with, "v", "sluice_labels", error);
}

static bool use_temporary_table(const ColumnProbe *probe, GError **error)
{
    const TableName *table = probe->table;
    g_autoptr(GError) cause = NULL;
    g_autofree char *name = sql_format("%t", table->schema, "sluice_labels");
    if (!db_exec(probe->db, &cause,
                 "CREATE TEMPORARY TABLE %s (n BIGINT UNSIGNED PRIMARY KEY) "
                 "SELECT 0 n, %n v FROM %t LIMIT 0",
                 name, probe->column->name, table->schema, table->table))
        return pass_refusal(&cause, error);
    g_autofree char *numbers = format_numbers(probe);
    db_exec(probe->db, &cause, "INSERT INTO %s (n,v) SELECT n,n FROM (%s) numbers", name, numbers);
    return pass_refusal(&cause, error) && take_values(probe, "", "v", name, error) &&
           db_exec(probe->db, error, "DROP TEMPORARY TABLE %s", name);
}

/* Only the row format keeps a temporary table out of the binlog. Else the account must be allowed
 * to turn its session's logging off. */
static bool ask_temporary_table(const ColumnProbe *probe, GError **error)
{
    bool drops_unlogged = db_can(probe->db, DROPS_TEMPORARY_UNLOGGED);
    g_autoptr(DbResult) row =
        db_query(probe->db, error, "SELECT @@log_bin AND @@sql_log_bin, @@binlog_format='ROW'");
    if (!row || !db_result_next(row))
        return row != NULL;
    if (!db_result_number(row, 0) || (db_result_number(row, 1) && drops_unlogged))
        return use_temporary_table(probe, error);
    g_autoptr(GError) cause = NULL;
    if (!db_exec(probe->db, &cause, "SET sql_log_bin=0"))
        return pass_refusal(&cause, error);
    return use_temporary_table(probe, error) && db_exec(probe->db, error, "SET sql_log_bin=1");
}

GPtrArray *column_probe_labels(Db *db, const TableName *table, const ColumnDef *column,
                               GError **error)
{
    g_autoptr(GPtrArray) labels = strings_new();
    FOR_EACH (const char, shown, column->members)
        g_ptr_array_add(labels, strchr(shown, '?') ? NULL : g_strdup(shown));
    ColumnProbe probe = {db, table, column, labels};
    const DbServer *server = db_server(db);
    g_autofree char *null_row = format_null_row(table, column);
    g_autofree char *value = sql_format("%t", table->table, column->name);
    g_autofree char *rows = table_name_format(table);
    bool recurses = server_can(server, SHOWS_MEMBERS_BY_RECURSION);
    if (!take_values(&probe, "", "DEFAULT(d.v)", null_row, error) ||
        (recurses && !ask_recursion(&probe, null_row, error)) ||
        (server_can(server, SHOWS_MEMBERS_BY_TEMPORARY_TABLE) && !is_complete(&probe) &&
         !ask_temporary_table(&probe, error)) ||
        !take_values(&probe, "", value, rows, error))
        return NULL;
    return g_steal_pointer(&labels);
}
