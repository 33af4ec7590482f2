#include "target/write/keyless_scan.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "target/row/row_sql.h"

struct KeylessScan {
    /* Quoted names, and SQL. */
    char *table;
    char *old_rows; /* each as it was added */
    char *wanted;   /* for each digest, how many copies are to go */
    char *found;    /* and how many the table has */
    char *columns;
    char *digest; /* of a row of the table, or of old_rows */
    uint64_t table_rows;
    uint64_t added;
};

/* A binary string that differs for any two values of the column. */
static void append_exact_text(GString *sql, const ColumnDef *column)
{
    switch (column->type) {
    case COLUMN_FLOAT: /* whose own text has six digits */
    case COLUMN_DOUBLE:
        sql_append(sql, "CAST(%n*1e0 AS BINARY)", column->name);
        break;
    case COLUMN_ENUM:
    case COLUMN_SET:
        sql_append(sql, "CAST(CAST(%n AS UNSIGNED) AS BINARY)", column->name);
        break;
    case COLUMN_TEXT: /* several of these could together pass max_allowed_packet */
        sql_append(sql, "CAST(SHA2(%n,256) AS BINARY)", column->name);
        break;
    case COLUMN_JSON:
    case COLUMN_GEOMETRY:
    case COLUMN_VECTOR:
        sql_append(sql, "CAST(SHA2(CAST(%n AS BINARY),256) AS BINARY)", column->name);
        break;
    default:
        sql_append(sql, "CAST(%n AS BINARY)", column->name);
        break;
    }
}

/* The digest begins with the first column. Tables are often in its order, and the look-ups of a
 * scan then stay within a few pages. */
static void describe_columns(KeylessScan *scan, const TableDef *def)
{
    GString *columns = g_string_new(NULL);
    GString *digest = g_string_new("CONCAT(RPAD(IFNULL(");
    FOR_EACH (const ColumnDef, column, def->columns) {
        if (column->generated)
            continue;
        if (columns->len == 0) {
            append_exact_text(digest, column);
            g_string_append(digest, ",x'00'),12,x'00'),UNHEX(LEFT(SHA2(CONCAT_WS(x'2c'");
        }
        sql_append(columns, columns->len ? ",%n" : "%n", column->name);
        append_exact_text(g_string_append(digest, ",IFNULL(HEX("), column);
        g_string_append(digest, "),x'2d')");
    }
    scan->columns = g_string_free(columns, false);
    scan->digest = g_string_free(g_string_append(digest, "),256),40)))"), false);
}

static char *name_table(const char *schema, const char *role, unsigned number)
{
    g_autofree char *name = g_strdup_printf("sluice_keyless_%s_%u", role, number);
    return sql_format("%t", schema, name);
}

KeylessScan *keyless_scan_new(Script *script, const char *schema, unsigned number,
                              const Binding *binding, uint64_t table_rows, GError **error)
{
    g_autoptr(KeylessScan) scan = g_new0(KeylessScan, 1);
    *scan = (KeylessScan){.table = g_strdup(binding->target->quoted_name),
                          .old_rows = name_table(schema, "rows", number),
                          .wanted = name_table(schema, "wanted", number),
                          .found = name_table(schema, "found", number),
                          .table_rows = table_rows};
    describe_columns(scan, binding->target->def);
    if (!db_exec(script->db, error,
                 "DROP TEMPORARY TABLE IF EXISTS %s,%s,%s;"
                 "CREATE TEMPORARY TABLE %s (sluice_row BIGINT AUTO_INCREMENT PRIMARY KEY) "
                 "ENGINE=InnoDB SELECT %s FROM %s LIMIT 0;"
                 "CREATE TEMPORARY TABLE %s (sluice_digest BINARY(32) PRIMARY KEY,"
                 "sluice_wanted BIGINT NOT NULL,sluice_sample BIGINT NOT NULL) ENGINE=InnoDB;"
                 "CREATE TEMPORARY TABLE %s (sluice_digest BINARY(32) PRIMARY KEY,"
                 "sluice_found BIGINT NOT NULL) ENGINE=InnoDB",
                 scan->old_rows, scan->wanted, scan->found, scan->old_rows, scan->columns,
                 scan->table, scan->wanted, scan->found))
        return NULL;
    return g_steal_pointer(&scan);
}

void keyless_scan_free(KeylessScan *scan)
{
    if (!scan)
        return;
    char *owned[] = {scan->table, scan->old_rows, scan->wanted,
                     scan->found, scan->columns,  scan->digest};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
    g_free(scan);
}

bool keyless_scan_add(KeylessScan *scan, Script *script, const GPtrArray *changes, GError **error)
{
    for (guint first = 0, next = 0; first < changes->len; first = next) {
        const Binding *binding = ((const Change *)changes->pdata[first])->binding;
        GString *sql = script_open_for(script, binding);
        sql_append(sql, "INSERT INTO %s %s VALUES ", scan->old_rows, binding->column_list);
        for (; next < changes->len && (next == first || !script_statement_is_full(script));
             next++) {
            const Change *change = changes->pdata[next];
            if (change->binding != binding)
                break;
            if (next > first)
                g_string_append_c(sql, ',');
            if (!row_sql_append_values(sql, binding, change->before, 0, error))
                return false;
        }
        Write write = {.def = binding->target->def, .binding = binding};
        if (!script_close_write(script, &write, next - first, NULL, error))
            return false;
    }
    scan->added += changes->len;
    return true;
}

/* Sets *copies to how many rows of the table equal one that was added. It locks them, or putting
 * the spare ones back would undo what another writer did to them meanwhile. It is not a join, which
 * would keep its locks on the rows that do not match. */
static bool count_copies(const KeylessScan *scan, Script *script, uint64_t *copies, GError **error)
{
    if (!script_flush(script, error))
        return false;
    g_autoptr(DbResult) row = db_query(
        script->db, error,
        "INSERT INTO %s SELECT %s,1,sluice_row FROM %s "
        "ON DUPLICATE KEY UPDATE sluice_wanted=sluice_wanted+1;"
        "INSERT INTO %s SELECT %s,1 FROM %s WHERE (SELECT 1 FROM %s WHERE sluice_digest=%s) "
        "FOR UPDATE ON DUPLICATE KEY UPDATE sluice_found=sluice_found+1;"
        "SELECT SUM(LEAST(sluice_found,sluice_wanted)),SUM(sluice_found) "
        "FROM %s JOIN %s USING (sluice_digest)",
        scan->wanted, scan->digest, scan->old_rows, scan->found, scan->digest, scan->table,
        scan->wanted, scan->digest, scan->found, scan->wanted);
    if (!row)
        return false;
    db_result_next(row);
    *copies = db_result_number(row, 1);
    return db_result_number(row, 0) == scan->added ||
           error_set(error, ERROR_TARGET_DRIFT, "a row of %s is missing from the target",
                     scan->table);
}

/* A row with very many copies is found early in a scan of its own, which costs less than putting
 * the other copies back. Takes such rows out of the counts. */
static bool delete_common_rows(const KeylessScan *scan, Script *script, uint64_t *copies,
                               uint64_t *wanted, GError **error)
{
    uint64_t rows = MAX(scan->table_rows, *copies);
    g_autoptr(DbResult) common =
        db_query(script->db, error,
                 "SELECT HEX(sluice_digest),sluice_wanted,sluice_found FROM %s JOIN %s "
                 "USING (sluice_digest) WHERE sluice_found-sluice_wanted>"
                 "LEAST(%u/16,%u*sluice_wanted/sluice_found)",
                 scan->found, scan->wanted, rows, rows);
    while (common && db_result_next(common)) {
        const char *digest = db_result_text(common, 0);
        uint64_t count = db_result_number(common, 1);
        *wanted -= count;
        *copies -= db_result_number(common, 2);
        sql_append(script_open(script), "DELETE FROM %s WHERE %s=UNHEX(%q) LIMIT %u", scan->table,
                   scan->digest, digest, count);
        if (!script_close(script, count, NULL, error))
            return false;
        sql_append(script_open(script), "DELETE FROM %s WHERE sluice_digest=UNHEX(%q)",
                   scan->wanted, digest);
        if (!script_close(script, 1, NULL, error))
            return false;
    }
    return common != NULL;
}

static bool restore_spare_copies(const KeylessScan *scan, Script *script, uint64_t count,
                                 GError **error)
{
    bool is_mariadb = db_is_mariadb(script->db);
    sql_append(script_open(script), "SET %s=4294967295",
               is_mariadb ? "max_recursive_iterations" : "cte_max_recursion_depth");
    if (!script_close(script, ANY_ROWS, NULL, error))
        return false;
    sql_append(script_open(script),
               "INSERT INTO %s (%s) WITH RECURSIVE spare (sluice_sample,sluice_left) AS ("
               "SELECT sluice_sample,sluice_found-sluice_wanted FROM %s JOIN %s "
               "USING (sluice_digest) WHERE sluice_found>sluice_wanted UNION ALL "
               "SELECT sluice_sample,sluice_left-1 FROM spare WHERE sluice_left>1) "
               "SELECT %s FROM spare STRAIGHT_JOIN %s ON sluice_row=sluice_sample",
               scan->table, scan->columns, scan->found, scan->wanted, scan->columns,
               scan->old_rows);
    return script_close(script, count, NULL, error);
}

bool keyless_scan_run(KeylessScan *scan, Script *script, GError **error)
{
    uint64_t wanted = scan->added;
    uint64_t copies = 0;
    if (!count_copies(scan, script, &copies, error) ||
        (copies > wanted && !delete_common_rows(scan, script, &copies, &wanted, error)))
        return false;
    if (copies > 0) {
        sql_append(script_open(script),
                   "DELETE FROM %s WHERE (SELECT 1 FROM %s WHERE sluice_digest=%s)", scan->table,
                   scan->wanted, scan->digest);
        if (!script_close(script, copies, NULL, error))
            return false;
    }
    if (copies > wanted && !restore_spare_copies(scan, script, copies - wanted, error))
        return false;
    sql_append(script_open(script), "DROP TEMPORARY TABLE %s,%s,%s", scan->old_rows, scan->wanted,
               scan->found);
    return script_close(script, ANY_ROWS, NULL, error);
}
