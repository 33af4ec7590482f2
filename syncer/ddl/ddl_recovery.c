#include "syncer/ddl/ddl_recovery.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/show_create.h"
#include "lib/sql/lex/charset.h"
#include "meta/records/intent.h"
#include "target/ddl/step_types.h"
#include "target/ddl/table_sql.h"

#define RENAMED "_done"

static char *marker_prefix(const Meta *meta)
{
    return g_strconcat(META_TABLE_PREFIX "marker_", meta_subtask_id(meta), NULL);
}

static char *digest_definitions(Db *db, const DdlStep *step, GError **error)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (guint i = 0; i < step->tables->len; i++) {
        const TableName *name = g_ptr_array_index(step->tables, i);
        if (i > 0 && table_name_equal(name, g_ptr_array_index(step->tables, i - 1)))
            continue;
        g_autoptr(GError) cause = NULL;
        g_autofree char *text = definition_read_text(db, name, &cause);
        if (!text && error_is_inconclusive(cause)) {
            error_move(error, &cause);
            return NULL;
        }
        g_autofree char *lasting = text ? show_create_without_counters(text) : NULL;
        sql_append(all, "%q,", lasting);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, (gssize)all->len);
}

/* InnoDB's number for the table that trades places with a partition; empty if it cannot be had. */
static char *read_table_id(Db *db, const DdlStep *step, GError **error)
{
    const DbServer *server = db_server(db);
    const TableName *name = g_ptr_array_index(step->tables, step->tables->len - 1);
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) row =
        server_can(server, IS_CLUSTER)
            ? db_query(db, &cause,
                       "SELECT tidb_table_id FROM information_schema.tables WHERE table_schema=%q "
                       "AND table_name=%q",
                       name->schema, name->table)
            : db_query(db, &cause,
                       "SELECT table_id FROM information_schema.%s WHERE name=CONCAT(%q,'/',%q)",
                       server_can(server, HAS_DATA_DICTIONARY) ? "innodb_tables"
                                                               : "innodb_sys_tables",
                       name->schema, name->table);
    if (row || !error_is_inconclusive(cause))
        return g_strdup(row && db_result_next(row) ? db_result_text(row, 0) : "");
    error_move(error, &cause);
    return NULL;
}

/* RENAME is atomic, so the marker has its second name exactly if the others have theirs. */
static char *add_marker(const Meta *meta, Db *db, const DdlStep *step, GString *sql, GError **error)
{
    g_autofree char *prefix = marker_prefix(meta);
    g_autofree char *marker =
        g_strdup_printf("%s_%08x%08x", prefix, g_random_int(), g_random_int());
    g_autofree char *renamed = g_strconcat(marker, RENAMED, NULL);
    TableName table = {(char *)meta_schema_name(meta), marker};
    g_autofree char *create = target_sql_create(&table, "(id INT PRIMARY KEY) ENGINE=InnoDB");
    g_autofree char *pair = target_sql_rename_also(&table, &(TableName){table.schema, renamed});
    const char *charset = step->query ? step->query->context.charset : NULL;
    bool added =
        db_exec(db, error, "%s", create) && charset_encode(charset_find(charset), pair, sql, error);
    return added ? g_steal_pointer(&marker) : NULL;
}

char *ddl_recovery_prepare(const Meta *meta, Db *db, const DdlStep *step, GString *sql,
                           GError **error)
{
    switch (step->recovery) {
    case RECOVER_BY_DEFINITIONS:
    case RECOVER_BY_COLUMNS:
        return digest_definitions(db, step, error);
    case RECOVER_BY_MARKER:
        return add_marker(meta, db, step, sql, error);
    case RECOVER_BY_TABLE_ID:
        return read_table_id(db, step, error);
    case RECOVER_BY_REPEATING:
    case RECOVER_BY_ASKING:
        break;
    }
    return g_strdup("");
}

static bool judge_marker(const Meta *meta, Db *db, const char *marker, DdlOutcome *outcome,
                         GError **error)
{
    g_autofree char *renamed = g_strconcat(marker, RENAMED, NULL);
    char *schema = (char *)meta_schema_name(meta);
    g_autofree char *after = NULL, *before = NULL;
    if (!definition_find_text(db, &(TableName){schema, renamed}, &after, error) ||
        (!after && !definition_find_text(db, &(TableName){schema, (char *)marker}, &before, error)))
        return false;
    /* With neither, the marker was swept after a commit that the target has since lost. */
    *outcome = after ? OUTCOME_RAN : before ? OUTCOME_NOT_RUN : OUTCOME_UNKNOWN;
    return true;
}

/* A server may print a default or a collation otherwise than the statement that set it. */
static char *format_without_defaults(TableDef *def)
{
    FOR_EACH (ColumnDef, column, def->columns) {
        g_clear_pointer(&column->default_value, g_free);
        g_clear_pointer(&column->collation, g_free);
    }
    return table_def_format(def, "t");
}

/* An unchanged definition proves nothing if the statement would not have changed it. */
static bool judge_columns(Db *db, const DdlStep *step, DdlOutcome *outcome, GError **error)
{
    g_autoptr(TableDef) now = definition_read(db, g_ptr_array_index(step->tables, 0), error);
    if (!now)
        return false;
    g_autoptr(GString) sql = ddl_step_keep_types(step, db, NULL, error);
    if (!sql)
        return false;
    g_autoptr(Statement) sent =
        step->query ? statement_parse(slice_of(sql->str, sql->len), &step->query->context, NULL)
                    : NULL;
    g_autoptr(TableDef) altered = table_def_alter(now, sent ? sent : step->statement, NULL);
    g_autofree char *before = format_without_defaults(now);
    g_autofree char *after = altered ? format_without_defaults(altered) : NULL;
    *outcome = g_strcmp0(before, after) == 0 ? OUTCOME_UNKNOWN : OUTCOME_NOT_RUN;
    return true;
}

/* On TiDB a statement becomes a job of the cluster, which goes on when its connection is gone.
 * The list has past jobs too, whose clauses stay "done" for ever, while a job that is "done" has
 * yet to reach every node. A RENAME of several tables is not listed under each of its names. */
static bool check_jobs_are_over(Db *db, const DdlStep *step, GError **error)
{
    for (guint i = 0; db_can(db, RUNS_DDL_AS_JOBS) && i < step->tables->len; i++) {
        const TableName *name = g_ptr_array_index(step->tables, i);
        g_autoptr(DbResult) job =
            db_query(db, error,
                     "SELECT job_id, state FROM information_schema.ddl_jobs "
                     "WHERE state IN ('none','queueing','running','done','rollingback',"
                     "'cancelling','pausing','paused') AND job_type NOT LIKE '%%subjob%%' AND "
                     "(job_type='rename tables' OR LOWER(db_name)=LOWER(%q) "
                     "AND (%q IS NULL OR LOWER(table_name) IN ('',LOWER(%q))))",
                     name->schema, name->table, name->table);
        if (!job)
            return false;
        if (db_result_next(job))
            return error_set(error, ERROR_DB_BUSY,
                             "waiting for the target's DDL job %s, which is %s",
                             db_result_text(job, 0), db_result_text(job, 1));
    }
    return true;
}

bool ddl_recovery_judge(const Meta *meta, Db *db, const DdlStep *step, const char *evidence,
                        DdlOutcome *outcome, GError **error)
{
    if (!check_jobs_are_over(db, step, error))
        return false;
    *outcome = step->recovery == RECOVER_BY_REPEATING ? OUTCOME_NOT_RUN : OUTCOME_UNKNOWN;
    if (step->recovery == RECOVER_BY_MARKER)
        return judge_marker(meta, db, evidence, outcome, error);
    g_autofree char *now = ddl_recovery_prepare(meta, db, step, NULL, error);
    if (!now)
        return false;
    if (*now && *evidence)
        *outcome = strcmp(now, evidence) == 0 ? OUTCOME_NOT_RUN : OUTCOME_RAN;
    return step->recovery != RECOVER_BY_COLUMNS || *outcome == OUTCOME_RAN ||
           judge_columns(db, step, outcome, error);
}

/* Many an ALTER leaves a definition as it was, but none that changes the number of its columns. */
bool ddl_recovery_find_loss(const Meta *meta, Db *db, const DdlStep *step, Slice sql,
                            const char *evidence, bool *lost, GError **error)
{
    if (step->recovery == RECOVER_BY_MARKER) {
        DdlOutcome outcome = OUTCOME_RAN;
        bool judged = judge_marker(meta, db, evidence, &outcome, error);
        *lost = outcome != OUTCOME_RAN;
        return judged;
    }
    g_autofree char *digest = digest_definitions(db, step, error);
    if (!digest || !g_str_equal(digest, evidence))
        return digest != NULL;
    g_autoptr(GError) cause = NULL;
    g_autoptr(TableDef) now = definition_read(db, step->tables->pdata[0], &cause);
    g_autoptr(Statement) sent = statement_parse(sql, &step->query->context, NULL);
    g_autoptr(TableDef) altered = now && sent ? table_def_alter(now, sent, NULL) : NULL;
    *lost = altered && altered->columns->len != now->columns->len;
    return !error_is_inconclusive(cause) || error_move(error, &cause);
}

/* The target may have lost the commit that replaced the marker's intent. The transaction keeps
 * the DROP on the server that was asked, as in fence_pin. */
static bool drop_marker(const Meta *meta, Db *db, const char *name, GError **error)
{
    g_autofree char *marker =
        g_strndup(name, strlen(name) - (g_str_has_suffix(name, RENAMED) ? strlen(RENAMED) : 0));
    g_autofree char *drop =
        target_sql_drop_table(&(TableName){(char *)meta_schema_name(meta), (char *)name});
    bool needed = false;
    return db_exec(db, error, "START TRANSACTION") &&
           intent_find_evidence(meta, db, marker, &needed, error) &&
           db_exec(db, error, "%s", needed ? "ROLLBACK" : drop);
}

bool ddl_recovery_sweep(const Meta *meta, Db *db, const char *current, GError **error)
{
    g_autofree char *prefix = marker_prefix(meta);
    g_autoptr(DbResult) markers =
        db_query(db, error, "SHOW TABLES IN %n LIKE '%s%%'", meta_schema_name(meta), prefix);
    while (markers && db_result_next(markers)) {
        const char *name = db_result_text(markers, 0);
        if (!(current && *current && g_str_has_prefix(name, current)) &&
            !drop_marker(meta, db, name, error))
            return false;
    }
    return markers != NULL;
}
