#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/rules/system_schema.h"
#include "stream/schema/unlogged_settings.h"
#include "syncer/route/row_filter.h"
#include "syncer/session/operator_effect.h"

enum {
    SHOWN_BYTES = 2000
};

static bool is_all_dml(const Operator *op)
{
    for (guint i = 0; i < op->statements->len; i++) {
        SqlContext context = {0};
        g_autoptr(Statement) statement =
            statement_parse(slice_of_string(op->statements->pdata[i]), &context, NULL);
        if (!statement || statement_kind(statement) != STATEMENT_DML)
            return false;
    }
    return true;
}

/* With GTIDs, the target refuses a write to such a table among the transaction's others. */
static bool cannot_roll_back(const Session *session, const char *sql)
{
    SqlContext context = {0};
    g_autoptr(Statement) statement = statement_parse(slice_of_string(sql), &context, NULL);
    const TableName *name = statement ? statement_dml_table(statement) : NULL;
    const TargetTable *table =
        name && name->schema ? target_catalog_get(session->sync.scope.catalog, name, NULL) : NULL;
    return table && !table->transactional;
}

bool session_replace_rows(Session *session, const Operator *op, GError **error)
{
    if (session->reading.replaced_by == op)
        return true;
    session->reading.replaced_by = op;
    if (op->statements->len > 0 && session->reading.source->prepared_xid[0]) {
        error_report(error, ERROR_SQL_OPERATION,
                     "an event of a prepared XA transaction can only be skipped");
        error_set_hint(error, "set the replacement for the position of its XA COMMIT");
        return session_drop_failed_operator(session, op, error);
    }
    if (!is_all_dml(op)) {
        error_report(error, ERROR_SQL_OPERATION,
                     "a row event's replacement must be DML: anything else would commit half of "
                     "its transaction");
        error_set_hint(
            error, "run the DDL on the target yourself, or with sql-inject before the transaction");
        return session_drop_failed_operator(session, op, error);
    }
    FOR_EACH (const char, sql, op->statements)
        session_add_statement(session, sql)->unprotected = cannot_roll_back(session, sql);
    return true;
}

static bool is_in_scope(const Session *session, const TableName *name, bool *in_scope,
                        GError **error)
{
    TableRole role = TABLE_INCLUDED;
    bool judged = !name || !name->schema || scope_role(&session->sync.scope, name, &role, error);
    *in_scope = role == TABLE_INCLUDED;
    return judged;
}

/* Only the text is logged, not what it makes triggers, views and functions write elsewhere. */
static bool pass_over_statement_rows(const Session *session, const Query *query,
                                     const TableName *table, GError **error)
{
    bool leads_on = false, creates = statement_kind(query->statement) != STATEMENT_DML;
    g_autofree char *function = NULL;
    if (schema_is_system(table->schema))
        return true;
    if (!bootstrap_find_stored_call(session->sync.scope.bootstrap, query, &function, error) ||
        (!creates && !bootstrap_leads_on(session->sync.scope.bootstrap, table, &leads_on, error)))
        return false;
    g_autofree char *name = table_name_format(table);
    if (!leads_on && !function) {
        sync_status_warn(
            session->syncer->status,
            "changes to %s, which is left out, are logged as statements (binlog_format): "
            "what they write to other tables through unseen triggers or views is not replicated",
            name);
        return true;
    }
    error_report(error, ERROR_UNSUPPORTED,
                 "[%s] is logged as a statement, not as rows (binlog_format), and may write to "
                 "replicated tables: %s %s",
                 session->reading.event_sql, function ? function : name,
                 function ? "is a stored function" : "has triggers or is a view");
    return error_set_hint(
        error, "set binlog_format=ROW for every session of the source; if such statements write no "
               "replicated table, drop them with a filter that has schema-pattern \"*\" and an "
               "sql-pattern");
}

static bool refuse_statement_rows(const Session *session, const Query *query, GError **error)
{
    const Statement *statement = query->statement;
    bool creates = statement_kind(statement) != STATEMENT_DML;
    const TableName *table =
        creates ? &statement_part(statement, 0)->table : statement_dml_table(statement);
    bool in_scope = true;
    if (!is_in_scope(session, table, &in_scope, error))
        return false;
    if (!in_scope)
        return pass_over_statement_rows(session, query, table, error);
    error_report(error, ERROR_UNSUPPORTED,
                 "[%s] is logged as a statement, not as rows (binlog_format), and cannot be "
                 "replayed exactly",
                 session->reading.event_sql);
    return error_set_hint(error, "set binlog_format=ROW for every session of the source");
}

static bool pass_over_program(Session *session, const Statement *statement, GError **error)
{
    TableName schema = {.schema = (char *)statement_program_schema(statement)};
    bool in_scope = true;
    if (!is_in_scope(session, &schema, &in_scope, error))
        return false;
    g_hash_table_remove_all(session->sync.guarded); /* it may be a trigger that the target has */
    if (in_scope)
        sync_status_pass_over(session->syncer->status, statement_subject(statement));
    return true;
}

/* After a restart, a server says in this way that a MEMORY table is empty. Where other tables may
 * share the target, it is refused as any other statement is. */
static bool empties_own_table(Session *session, const Query *query)
{
    SyncContext *sync = &session->sync;
    const TableName *table = statement_dml_table(query->statement);
    g_auto(TableName) routed = {0};
    if (!table || session->syncer->options.task->instances->len > 1 ||
        !scope_route(&sync->scope, table, &routed, NULL) || !routed.schema ||
        !table_name_equal(table, &routed))
        return false;
    g_autofree char *other = NULL;
    bool merged = false;
    if ((sync->sharding && !sync_is_merged(sync, table, &merged, NULL)) || merged ||
        !writers_describe_other(session->syncer->meta, sync->db, table, &other, NULL) || other)
        return false;
    g_autofree char *expected = sql_format("DELETE FROM %t", table->schema, table->table);
    bool kept = false;
    return strcmp(query->text, expected) == 0 &&
           row_filter_keeps_kind(&sync->scope, table, ROW_DELETE, &kept, NULL) && kept;
}

static bool add_emptying(Session *session, const Query *query, GError **error)
{
    const TargetTable *table = target_catalog_get(session->sync.scope.catalog,
                                                  statement_dml_table(query->statement), error);
    if (table)
        session_add_statement(session, query->text)->unprotected = !table->transactional;
    return table != NULL;
}

/* Anything but DDL, with no operator. */
static bool read_other(Session *session, const Query *query, GError **error)
{
    const Statement *statement = query->statement;
    switch (statement_kind(statement)) {
    case STATEMENT_DML:
        if (!empties_own_table(session, query))
            return refuse_statement_rows(session, query, error);
        return !session_is_alone(session) || add_emptying(session, query, error);
    case STATEMENT_PROGRAM:
        return pass_over_program(session, statement, error);
    case STATEMENT_ACCOUNT:
        sync_status_pass_over(session->syncer->status, session->reading.event_sql);
        return true;
    case STATEMENT_UNKNOWN:
        return error_set(error, ERROR_UNSUPPORTED, "the statement [%s] is not understood",
                         session->reading.event_sql);
    default:
        return true;
    }
}

static char *shown_text(const Query *query, StatementKind kind)
{
    if (kind == STATEMENT_ACCOUNT)
        return g_strdup("a statement about accounts"); /* it may hold a password */
    size_t length = strlen(query->text);
    g_autofree char *head = g_utf8_make_valid(query->text, (gssize)MIN(length, SHOWN_BYTES));
    return g_strconcat(head, length > SHOWN_BYTES ? "..." : "", NULL);
}

/* DDL would commit the rows before it, so an operator treats the statement as one of them. */
static bool replace_among_rows(Session *session, const Statement *statement, const Operator *op,
                               GError **error)
{
    unsigned parts = statement ? statement_part_count(statement) : 0;
    for (unsigned i = 0; i < parts; i++)
        schema_tracker_doubt(session->sync.scope.tracker, &statement_part(statement, i)->table);
    if (parts > 0 && op->action == OPERATOR_SKIP)
        operator_effect_record_ddl(session, statement);
    return sync_save_definitions(&session->sync, error) && session_replace_rows(session, op, error);
}

/* The transaction is alone. */
static bool read_ddl(Session *session, Query *query, bool filtered, GError **error)
{
    const OpenTransaction *reading = &session->reading;
    const BinlogPos *at = &reading->source->start;
    g_autofree char *id = transaction_id_format(&reading->id);
    g_auto(Intent) earlier = {0};
    /* Only what a rename is judged by changes once the target has run the statement. */
    if (statement_has_words(query->statement, "RENAME") &&
        !intent_read(session->syncer->meta, session->sync.db,
                     &(IntentKey){id, reading->ordinal, ""}, &earlier, error))
        return false;
    bool real = true;
    if (!temporary_tables_sift(session->temporary_tables, at, earlier.state != INTENT_NONE, query,
                               &real, error))
        return false;
    if (!real)
        return true;
    bool in_scope = true;
    is_in_scope(session, &statement_part(query->statement, 0)->table, &in_scope, NULL);
    return (filtered || !in_scope ||
            unlogged_settings_find(session->sync.scope.bootstrap, at, query, error)) &&
           session_run_ddl(session, query, filtered, NULL, error);
}

bool session_read_query(Session *session, const Event *event, Operator *op, GError **error)
{
    g_auto(Query) query = {0};
    if (!query_decode(event, session->sync.scope.fold_names,
                      session->reading.source->event_count > 2, &query, error))
        return false;
    StatementKind kind = query.statement ? statement_kind(query.statement) : STATEMENT_UNKNOWN;
    /* MariaDB can log an ALTER both when it starts and when it commits. */
    if (statement_kind_only_frames(kind) || query.event.uncommitted_alter)
        return true;
    session->reading.event_sql = shown_text(&query, kind);
    if (kind == STATEMENT_XA_COMMIT || kind == STATEMENT_XA_ROLLBACK)
        return !session_is_alone(session) ||
               (session_end_xa(session, statement_subject(query.statement),
                               kind == STATEMENT_XA_COMMIT && !op, error) &&
                (!op || session_replace_rows(session, op, error)));

    /* The main stream has dealt with it. */
    if (is_shard_catchup(session))
        return true;
    if (kind == STATEMENT_MAINTENANCE)
        temporary_tables_follow(session->temporary_tables, &session->reading.source->start, &query);
    /* It may yet be rolled back, and only at the XA COMMIT can an operator replace it. */
    if (!op && session->reading.source->prepared_xid[0])
        return session_keep_xa_event(session, event, error);
    if (op && (session->pipeline->filling->changes->len > 0 || session->pipeline->streaming))
        return replace_among_rows(session, query.statement, op, error);

    if (kind != STATEMENT_DML)
        bootstrap_forget_leads(session->sync.scope.bootstrap);
    bool kept = true;
    if (!op && !rules_keep_text(session->sync.scope.rules, query.schema, query.text,
                                query.statement, &kept, error))
        return false;
    bool is_ddl = query.statement && statement_part_count(query.statement) > 0;
    if (is_ddl && !op && kept && statement_has_select(query.statement) &&
        !refuse_statement_rows(session, &query, error))
        return false;
    if (is_ddl && !op)
        return !session_is_alone(session) || read_ddl(session, &query, !kept, error);
    bool repairs = !op && kept && query.statement &&
                   statement_maintained_tables(query.statement, MAINTENANCE_REPAIR);
    if (is_ddl || repairs || (op && !is_all_dml(op)))
        return !session_is_alone(session) || session_run_ddl(session, &query, !kept, op, error);
    if (op)
        return session_replace_rows(session, op, error);
    if (!kept)
        return true;
    if (query.statement)
        return read_other(session, &query, error);
    g_prefix_error(&query.parse_error, "cannot parse [%s]: ", session->reading.event_sql);
    return error_move(error, &query.parse_error);
}
