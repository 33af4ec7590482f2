/* The calls of syncer.h that users' commands make, on any thread. */
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/catalog/definition.h"
#include "lib/catalog/exact_definition.h"
#include "meta/records/definitions.h"
#include "meta/schema/migration.h"
#include "syncer/session/session_private.h"

static Db *connect_target(const Syncer *syncer, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = meta_connect(syncer->options.target, cancel, error);
    return db && meta_schema_prepare(db, meta_schema_name(syncer->meta), error)
               ? g_steal_pointer(&db)
               : NULL;
}

static OperatorStore store_on(const Syncer *syncer, Db *db)
{
    return (OperatorStore){syncer->meta, db, syncer->options.task->name, syncer->options.run_id};
}

static bool refuse_without_failure(const Syncer *syncer, GError **error)
{
    error_report(error, ERROR_NOT_FOUND, "source '%s' has no error",
                 syncer->options.source->source_id);
    return error_set_hint(error, "name the event with --binlog-pos");
}

static bool is_given(const char *text)
{
    return text && *text;
}

/* Finds the server that op's position is of: by this relay, or else by the checkpoint. */
static bool bind_to_server(const Syncer *syncer, Db *db, Operator *op, GError **error)
{
    if (!op->position || relay_find_server(syncer->options.relay, &op->pos, op->server_uuid))
        return true;
    g_auto(BinlogPoint) base = {0};
    if (!progress_peek(syncer->meta, db, NULL, &base, NULL, error))
        return false;
    if (!base.server_uuid[0])
        return true;
    if (op->pos.suffix && op->pos.suffix != base.pos.suffix) {
        error_report(error, ERROR_SQL_OPERATION,
                     "cannot tell which server %s is of: the relay has no sub-directory %u",
                     op->position, op->pos.suffix);
        return error_set_hint(error, "take the position from query-error again, or give the file's "
                                     "plain name for the present server");
    }
    g_strlcpy(op->server_uuid, base.server_uuid, sizeof op->server_uuid);
    return true;
}

static bool is_at_failure(const Operator *op, const SyncerStatus *status)
{
    BinlogPos failed = {0};
    return op->position && status->failed_position &&
           binlog_pos_parse(status->failed_position, &failed, NULL) &&
           binlog_pos_compare(&op->pos, &failed) == 0;
}

/* As an event's start, the failed event's end names the next one, which would be dropped. */
static bool refuse_end_as_start(const Operator *op, GError **error)
{
    error_report(error, ERROR_SQL_OPERATION,
                 "%s is where the failed event ends, but this command takes an event's start",
                 op->position);
    return error_set_hint(error, "leave out --binlog-pos to act on the event that failed");
}

bool syncer_put_operator(Syncer *syncer, const OperatorRequest *request, char **note,
                         Cancel *cancel, GError **error)
{
    g_auto(SyncerStatus) status = syncer_status(syncer);
    OperatorRequest placed = *request;
    if (!is_given(request->position) && !is_given(request->pattern)) {
        if (!status.failed_position && request->action != OPERATOR_INJECT)
            return refuse_without_failure(syncer, error);
        placed.position = status.failed_position;
        placed.anchor = request->anchor == ANCHOR_START ? ANCHOR_END : request->anchor;
    }
    g_autoptr(Operator) op = operator_new(&placed, error);
    if (op && op->anchor == ANCHOR_START && is_at_failure(op, &status))
        return refuse_end_as_start(op, error);
    g_autoptr(Db) db = op ? connect_target(syncer, cancel, error) : NULL;
    if (!db)
        return false;
    op->routed |= request->anchor == ANCHOR_START;
    /* The events of a compressed or an XA transaction share a position; the failed one is meant. */
    if (op->anchor == ANCHOR_END && is_at_failure(op, &status))
        op->inner = status.failed_inner;
    OperatorStore store = store_on(syncer, db);
    if (!bind_to_server(syncer, db, op, error) || !operator_store_put(&store, op, error))
        return false;
    sync_status_operators_changed(syncer->status);
    if (op->position && status.applied.pos.file[0] && !syncer_is_parked(syncer, NULL) &&
        binlog_pos_compare(&op->pos, &status.applied.pos) < (op->anchor == ANCHOR_START ? 0 : 1))
        *note = g_strdup_printf("the task is already past %s, so this operator will not match",
                                op->position);
    return true;
}

GPtrArray *syncer_list_operators(Syncer *syncer, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = connect_target(syncer, cancel, error);
    OperatorStore store = store_on(syncer, db);
    GPtrArray *operators = db ? operator_store_load(&store, error) : NULL;
    for (guint i = operators ? operators->len : 0; i > 0; i--)
        if (((const Operator *)g_ptr_array_index(operators, i - 1))->matched.file[0])
            g_ptr_array_remove_index(operators, i - 1);
    return operators;
}

/* Whether the source is no longer the server on which op has matched. */
static bool is_left_behind(const Syncer *syncer, const Operator *op)
{
    g_auto(RelayStatus) relay = {0};
    relay_status(syncer->options.relay, &relay);
    return relay.sub_dir && op->server_uuid[0] &&
           !g_str_equal(op->server_uuid, relay.end.server_uuid);
}

bool syncer_revert_operator(Syncer *syncer, const char *id, const char *position,
                            const char *pattern, Cancel *cancel, GError **error)
{
    g_auto(SyncerStatus) status = syncer_status(syncer);
    if (!is_given(id) && !is_given(position) && !is_given(pattern))
        position = status.failed_position;
    if (!is_given(id) && !is_given(position) && !is_given(pattern))
        return refuse_without_failure(syncer, error);
    BinlogPos pos = {0};
    if (is_given(position) && !binlog_pos_parse(position, &pos, error))
        return false;
    g_autoptr(Db) db = connect_target(syncer, cancel, error);
    OperatorStore store = store_on(syncer, db);
    g_autoptr(GPtrArray) operators = db ? operator_store_load(&store, error) : NULL;
    if (!operators)
        return false;
    bool found = false;
    FOR_EACH (const Operator, op, operators) {
        if (op->matched.file[0] && !is_left_behind(syncer, op))
            continue;
        if (g_strcmp0(op->id, id) != 0 && !(op->pattern && g_strcmp0(op->pattern, pattern) == 0) &&
            !(op->position && pos.file[0] && binlog_pos_compare(&op->pos, &pos) == 0))
            continue;
        if (!operator_store_remove(&store, op, "reverted", error))
            return false;
        found = true;
    }
    sync_status_operators_changed(syncer->status);
    if (found)
        return true;
    error_report(error, ERROR_NOT_FOUND, "no such operator is pending");
    return shell_word_hint(error, "`binlog list %s` shows those that are",
                           syncer->options.task->name);
}

static bool append_texts(const Syncer *syncer, const char *sql, char **schema, GPtrArray *texts,
                         GError **error)
{
    SqlContext context = {.default_schema = *schema};
    g_autoptr(Statement) statement = statement_parse(slice_of_string(sql), &context, error);
    if (!statement)
        return error_set_hint(error,
                              "give the statement as the source would run it, with its schema");
    if (statement_kind(statement) == STATEMENT_USE) {
        g_free(*schema);
        *schema = g_strdup(statement_subject(statement));
        return true;
    }
    if (statement_part_count(statement) == 0)
        return error_set(error, ERROR_SQL_OPERATION, "patterns match DDL only, and [%s] is none",
                         sql);
    Router router = rules_router(syncer->options.instance->rules);
    for (unsigned i = 0; i < statement_part_count(statement); i++)
        if (!ddl_part_append_texts(texts, statement, i, &router, error))
            return false;
    return true;
}

GPtrArray *syncer_try_pattern(Syncer *syncer, const char *ddl, const char *pattern, bool *matched,
                              GError **error)
{
    g_autoptr(Operator) op = operator_new(&(OperatorRequest){.pattern = pattern}, error);
    g_autoptr(GPtrArray) statements = op ? statement_split(ddl, error) : NULL;
    if (!statements)
        return NULL;
    g_autoptr(GPtrArray) texts = strings_new();
    g_autofree char *schema = NULL;
    for (guint i = 0; i < statements->len; i++)
        if (!append_texts(syncer, g_ptr_array_index(statements, i), &schema, texts, error))
            return NULL;
    return operator_matches_texts(op, texts, matched, error) ? g_steal_pointer(&texts) : NULL;
}

char *syncer_get_schema(Syncer *syncer, const TableName *table, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = connect_target(syncer, cancel, error);
    return db ? definitions_read(syncer->meta, db, table, error) : NULL;
}

static TableDef *read_definition(const Syncer *syncer, Db *target, const TableName *table,
                                 SchemaOrigin origin, const char *text, Cancel *cancel,
                                 GError **error)
{
    if (origin == SCHEMA_FROM_TEXT)
        return table_def_parse(text, false, error);
    if (origin == SCHEMA_FROM_SOURCE) {
        g_autoptr(Db) source = db_connect(&syncer->options.source->from, cancel, error);
        return source ? exact_definition_read(source, table, LABELS_EXACT, error) : NULL;
    }
    g_auto(TableName) routed = {0};
    return rules_route(syncer->options.instance->rules, table, &routed, error)
               ? definition_read(target, &routed, error)
               : NULL;
}

bool syncer_set_schema(Syncer *syncer, const TableName *table, SchemaOrigin origin,
                       const char *text, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = connect_target(syncer, cancel, error);
    if (!db)
        return false;
    g_autofree char *stored = NULL;
    if (origin != SCHEMA_FORGET) {
        g_autoptr(TableDef) def = read_definition(syncer, db, table, origin, text, cancel, error);
        if (!def)
            return false;
        stored = table_def_format_tracked(def, table->table);
    }
    bool behind = false;
    if (syncer->options.task->shard_mode != SHARD_MODE_NONE &&
        !syncer->options.merge_hooks->redefine(syncer->merger, syncer->meta, db, table, stored,
                                               &behind, error))
        return false;
    if (behind)
        return true;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    definitions_write(syncer->meta, &(TrackedRecord){.name = *table, .text = stored}, writes);
    return meta_writes_run(writes, db, error);
}
