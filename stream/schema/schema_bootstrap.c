#include "stream/schema/schema_bootstrap.h"

#include "lib/base/error.h"
#include "lib/catalog/binlog_status.h"
#include "lib/catalog/definition.h"
#include "lib/catalog/exact_definition.h"
#include "lib/catalog/listing.h"
#include "lib/db/quote.h"
#include "lib/rules/online_ddl.h"
#include "lib/sql/statement/function_calls.h"
#include "relay/source/source.h"
#include "stream/events/point.h"
#include "stream/schema/definition_fit.h"
#include "stream/schema/lineage.h"

enum {
    ROUNDING_SECONDS = 2, /* of a table's age and an event's, which are each cut to a second */
    SHORT_BACKLOG_BYTES = 64 << 20,
    SERVER_NO_DATABASE = 1046,
    SERVER_NO_SUCH_ROUTINE = 1305,
};

struct SchemaBootstrap {
    BootstrapOptions options;
    Db *source;
    char source_uuid[SERVER_UUID_SIZE];
    History *ahead; /* of the DDL to come, which is read once */
    BinlogPoint scanned;
    bool measured; /* the backlog, which is done once */
    bool has_short_backlog;
    GArray *assumed;       /* AssumedOrder */
    GHashTable *dead_ends; /* TableName: tables found to have no triggers */
    GHashTable *built_in;  /* names found to be no stored functions */
};

static void assumed_order_clear(AssumedOrder *order)
{
    table_name_clear(&order->table);
    binlog_point_clear(&order->until);
}

SchemaBootstrap *bootstrap_new(const BootstrapOptions *options)
{
    SchemaBootstrap *bootstrap = g_new0(SchemaBootstrap, 1);
    bootstrap->options = *options;
    bootstrap->ahead = history_new();
    bootstrap->assumed = ARRAY_CLEARED_BY(AssumedOrder, assumed_order_clear);
    bootstrap->built_in = string_map_new(NULL);
    bootstrap->dead_ends = table_name_map_new(NULL);
    return bootstrap;
}

void bootstrap_free(SchemaBootstrap *bootstrap)
{
    if (!bootstrap)
        return;
    g_clear_pointer(&bootstrap->source, db_close);
    history_free(bootstrap->ahead);
    g_array_unref(bootstrap->assumed);
    g_hash_table_unref(bootstrap->dead_ends);
    g_hash_table_unref(bootstrap->built_in);
    binlog_point_clear(&bootstrap->scanned);
    g_free(bootstrap);
}

TableDef *bootstrap_guess(SchemaBootstrap *bootstrap, const TableName *name, GError **error)
{
    TableDef *def = bootstrap->options.guess(bootstrap->options.guess_data, name, error);
    if (def)
        table_def_assume(def);
    return def;
}

/* After a failover, the old server may keep a connection open and show its old tables. */
static Db *connect_source(SchemaBootstrap *bootstrap, GError **error)
{
    g_auto(RelayStatus) relay = {0};
    relay_status(bootstrap->options.relay, &relay);
    if (!g_str_equal(relay.end.server_uuid, bootstrap->source_uuid))
        g_clear_pointer(&bootstrap->source, db_close);
    if (bootstrap->source)
        return bootstrap->source;
    g_autoptr(Db) db =
        db_connect(&bootstrap->options.source->from, bootstrap->options.cancel, error);
    if (db && source_read_uuid(db, bootstrap->source_uuid, error))
        bootstrap->source = g_steal_pointer(&db);
    return bootstrap->source;
}

const History *bootstrap_read_ahead(SchemaBootstrap *bootstrap, const BinlogPoint *until,
                                    GError **error)
{
    const BootstrapOptions *options = &bootstrap->options;
    if (!point_reached(&bootstrap->scanned, options->reading))
        binlog_point_copy(&bootstrap->scanned, options->reading);
    return point_reached(&bootstrap->scanned, until) ||
                   history_extend(bootstrap->ahead, options->relay, &bootstrap->scanned, until,
                                  options->fold_names, options->cancel, error)
               ? bootstrap->ahead
               : NULL;
}

static bool read_ahead(SchemaBootstrap *bootstrap, GError **error)
{
    g_auto(BinlogPoint) end = {0};
    return source_read_end(bootstrap->source, &end, error) &&
           bootstrap_read_ahead(bootstrap, &end, error);
}

Db *bootstrap_connect(SchemaBootstrap *bootstrap, GError **error)
{
    if (bootstrap->source && !db_exec(bootstrap->source, NULL, "DO 0"))
        g_clear_pointer(&bootstrap->source, db_close);
    return connect_source(bootstrap, error);
}

const History *bootstrap_read_to_end(SchemaBootstrap *bootstrap, GError **error)
{
    return connect_source(bootstrap, error) && read_ahead(bootstrap, error) ? bootstrap->ahead
                                                                            : NULL;
}

static bool is_absence(const GError *error)
{
    return error_is(error, ERROR_NOT_FOUND) || error_is(error, ERROR_DB_REFUSED) ||
           error_is(error, ERROR_DB_ACCESS);
}

/* What the source still shows of a table as it was at the position being read. */
typedef struct {
    Lineage *lineage;          /* NULL if the DDL to come was not looked at */
    const Descendant *witness; /* the table that shown is of; NULL likewise, or if there is none */
    TableDef *shown;           /* NULL if the source shows none */
    GError *absence;           /* why not */
    bool hurried;              /* DDL to come could matter, but was not waited for */
} SourceTraces;

static void traces_clear(SourceTraces *traces)
{
    g_clear_pointer(&traces->lineage, lineage_free);
    g_clear_pointer(&traces->shown, table_def_free);
    g_clear_error(&traces->absence);
    traces->witness = NULL;
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SourceTraces, traces_clear)

static bool read_shown(SchemaBootstrap *bootstrap, const TableName *name, SourceTraces *traces,
                       GError **error)
{
    g_clear_error(&traces->absence);
    traces->shown =
        connect_source(bootstrap, &traces->absence)
            ? exact_definition_read(bootstrap->source, name, LABELS_EXACT, &traces->absence)
            : NULL;
    return traces->shown || is_absence(traces->absence) || error_move(error, &traces->absence);
}

/* A descendant that has not been altered is the better witness. */
static bool find_witness(SchemaBootstrap *bootstrap, SourceTraces *traces, GError **error)
{
    const GPtrArray *descendants = traces->lineage->descendants;
    for (guint i = 0; i < 2 * descendants->len && !traces->shown; i++) {
        const Descendant *descendant = descendants->pdata[i % descendants->len];
        if (descendant->altered != (i >= descendants->len))
            continue;
        if (!read_shown(bootstrap, &descendant->name, traces, error))
            return false;
        traces->witness = traces->shown ? descendant : NULL;
    }
    return true;
}

/* The source goes on meanwhile, so this is repeated until no more DDL has come for the table. */
static bool follow_ddl(SchemaBootstrap *bootstrap, const TableName *name, const TableDef *guess,
                       SourceTraces *traces, GError **error)
{
    const BootstrapOptions *options = &bootstrap->options;
    LineageOptions following = {bootstrap->ahead, &options->reading->pos, options->rules,
                                options->several_sources};
    for (unsigned steps = 0;;) {
        if (!bootstrap_read_to_end(bootstrap, error))
            return false;
        g_autoptr(Lineage) lineage = lineage_follow(&following, name, guess);
        if (lineage->steps == steps)
            return true;
        steps = lineage->steps;
        traces_clear(traces);
        traces->lineage = g_steal_pointer(&lineage);
        if (!find_witness(bootstrap, traces, error))
            return false;
    }
}

/* Sets *newer: whether the source's table may have been made after the rows were written. */
static bool is_newer_than_rows(SchemaBootstrap *bootstrap, const TableName *name, bool *newer,
                               GError **error)
{
    g_autoptr(DbResult) row =
        db_query(bootstrap->source, error,
                 "SELECT GREATEST(TIMESTAMPDIFF(SECOND, create_time, NOW()), 0), "
                 "ROUND(UNIX_TIMESTAMP(NOW(3)) * 1000) FROM information_schema.tables "
                 "WHERE table_schema=%q AND table_name=%q",
                 name->schema, name->table);
    if (!row)
        return false;
    *newer = !db_result_next(row) ||
             db_result_number(row, 0) <=
                 ROUNDING_SECONDS + relay_lag_seconds(bootstrap->options.relay,
                                                      bootstrap->options.reading,
                                                      (int64_t)db_result_number(row, 1));
    return true;
}

static bool measure_backlog(SchemaBootstrap *bootstrap, GError **error)
{
    const BinlogPos *reading = &bootstrap->options.reading->pos;
    g_autoptr(GArray) files = source_list_files(bootstrap->source, error);
    uint64_t bytes = 0;
    bool reached = false;
    FOR_EACH_ELEMENT (const BinlogPos, end, files) {
        reached |= g_str_equal(end->file, reading->file);
        bytes += reached ? end->offset : 0;
    }
    bootstrap->measured = files != NULL;
    bootstrap->has_short_backlog = reached && bytes <= reading->offset + SHORT_BACKLOG_BYTES;
    return files != NULL;
}

/* adapted may be NULL. */
static bool gather(SchemaBootstrap *bootstrap, const TableName *name, const TableDef *adapted,
                   bool ambiguous, SourceTraces *traces, GError **error)
{
    if (!read_shown(bootstrap, name, traces, error))
        return false;
    if (!bootstrap->source) /* it refuses the account, and the relay is all that there is */
        return true;
    if (!traces->shown || !adapted || !definitions_agree(traces->shown, adapted))
        return follow_ddl(bootstrap, name, adapted, traces, error);
    g_auto(RelayStatus) relay = {0};
    relay_status(bootstrap->options.relay, &relay);
    /* A detail that only a later ALTER gives the source would pass for the DBA's change. */
    traces->hurried = ambiguous || !definitions_agree_in_detail(traces->shown, adapted);
    if (!traces->hurried || relay_duty_halts(relay.duty))
        return true;
    /* Source and target may agree now only through DDL that is still to come. But reading ahead
     * waits for the whole backlog, which the relay's disk may not even hold. */
    if (!bootstrap->measured && !measure_backlog(bootstrap, error))
        return false;
    bool reads = bootstrap->has_short_backlog;
    if (!reads && !is_newer_than_rows(bootstrap, name, &reads, error))
        return false;
    traces->hurried = !reads;
    return !reads || follow_ddl(bootstrap, name, adapted, traces, error);
}

static bool report_doubt(const char *reason, GError **error)
{
    error_report(error, ERROR_SCHEMA_MISMATCH,
                 "%s, so the order of the columns at this position is unknown", reason);
    return error_set_hint(
        error, "if the target has them in the order that the source had here, "
               "take the definition from there, with --from-target in place of --from-source");
}

/* The ALTERs to come must turn the guess into what the source shows. If it shows nothing, a wrong
 * guess does no harm only in a table that the target is going to drop. */
static bool check_guess(const SourceTraces *traces, const TableName *name, const TableDef *guess,
                        bool ambiguous, GError **error)
{
    const Descendant *witness = traces->witness;
    if (witness)
        return table_def_same_order(witness->def ? witness->def : guess, traces->shown) ||
               (!witness->def && !ambiguous) ||
               report_doubt("the target has the columns in another order than the source, whose "
                            "table has been altered since",
                            error);
    if (!traces->lineage || !ambiguous)
        return true;
    const GPtrArray *left = traces->lineage->descendants;
    bool stays = left->len > 0 && table_name_equal(&((Descendant *)left->pdata[0])->name, name);
    return stays || (left->len == 0 && !traces->lineage->outlived) ||
           report_doubt("the source has since dropped the table, or renamed it to one that the "
                        "account cannot see, while the target keeps its rows",
                        error);
}

/* Whether the ALTERs to come would make the same of the guess if it were wrong. The DROP COLUMN
 * of a shard under a wildcard route does not count: a resync would delete bygone shards' rows. */
static bool hides_order(const SchemaBootstrap *bootstrap, const TableName *name,
                        const Descendant *witness)
{
    const BootstrapOptions *options = &bootstrap->options;
    g_auto(TableName) routed = {0};
    return witness && (witness->moved ||
                       (witness->dropped && rules_route(options->rules, name, &routed, NULL) &&
                        !rules_merge_into(options->rules, &routed)));
}

static bool assume_order(SchemaBootstrap *bootstrap, const TableName *name, GError **error)
{
    g_array_append_val(bootstrap->assumed, (AssumedOrder){0});
    AssumedOrder *order =
        &g_array_index(bootstrap->assumed, AssumedOrder, bootstrap->assumed->len - 1);
    table_name_set(&order->table, name->schema, name->table);
    if (source_read_end(bootstrap->source, &order->until, error))
        return true;
    g_array_set_size(bootstrap->assumed, bootstrap->assumed->len - 1);
    return false;
}

GArray *bootstrap_assumed_orders(SchemaBootstrap *bootstrap)
{
    return bootstrap->assumed;
}

bool bootstrap_prove_order(SchemaBootstrap *bootstrap, const TableName *name, const TableDef *def,
                           bool *proven, GError **error)
{
    g_auto(SourceTraces) traces = {0};
    if (!follow_ddl(bootstrap, name, def, &traces, error))
        return false;
    *proven = check_guess(&traces, name, def, true, NULL) &&
              !hides_order(bootstrap, name, traces.witness);
    return true;
}

/* Row metadata does not say what is generated. If the source cannot be asked, a column that the
 * target generates is only compared more often. */
static void mark_generated(SchemaBootstrap *bootstrap, const TableName *name, TableDef *logged)
{
    g_autoptr(TableDef) target = bootstrap_guess(bootstrap, name, NULL);
    bool generates = false;
    for (guint i = 0; target && i < target->columns->len; i++)
        generates |= table_def_column(target, i)->generated;
    Db *source = generates ? connect_source(bootstrap, NULL) : NULL;
    g_autoptr(TableDef) shown = source ? definition_read(source, name, NULL) : NULL;
    for (guint i = 0; shown && i < logged->columns->len; i++) {
        ColumnDef *column = g_ptr_array_index(logged->columns, i);
        int index = table_def_find_column(shown, column->name);
        column->generated = index >= 0 && table_def_column(shown, (unsigned)index)->generated;
    }
}

TableDef *bootstrap_find_for_rows(SchemaBootstrap *bootstrap, const TableName *name,
                                  const TableMap *map, const TableDef *guess, GError **error)
{
    TableDef *logged = definition_from_map(map);
    if (logged) {
        mark_generated(bootstrap, name, logged);
        return logged;
    }
    g_autoptr(TableDef) target = bootstrap_guess(bootstrap, name, error);
    if (!target)
        return NULL;
    g_autoptr(TableDef) adapted = guess ? definition_adapt(guess, map) : NULL;
    bool ambiguous = definition_is_ambiguous(adapted ? guess : target, map);
    if (!adapted)
        adapted = definition_adapt(target, map);
    g_auto(SourceTraces) traces = {0};
    if (!gather(bootstrap, name, adapted, ambiguous, &traces, error))
        return NULL;

    /* A guess is of the source's own CREATE TABLE IF NOT EXISTS, or has been doubted before. */
    bool is_hidden =
        hides_order(bootstrap, name, traces.witness) && (!guess || traces.witness->moved);
    if (ambiguous && (traces.hurried || is_hidden) && !assume_order(bootstrap, name, error))
        return NULL;

    /* After an ALTER, the source's definition could fit only by chance. */
    bool unaltered = !traces.witness || !traces.witness->altered;
    if (traces.shown && unaltered && definition_fits(traces.shown, map, &traces.absence))
        return g_steal_pointer(&traces.shown);
    if (adapted)
        return check_guess(&traces, name, adapted, ambiguous, error) ? g_steal_pointer(&adapted)
                                                                     : NULL;
    definition_fits(target, map, error);
    g_prefix_error(error, "neither the source's definition fits (%s) nor the target's: ",
                   traces.absence ? traces.absence->message : "it has changed");
    return NULL;
}

static bool is_ahead(const SchemaBootstrap *bootstrap, const PlacedDdl *ddl)
{
    return binlog_pos_compare(&ddl->pos, &bootstrap->options.reading->pos) >= 0;
}

static bool is_altered_ahead(const SchemaBootstrap *bootstrap, const TableName *name)
{
    FOR_EACH_ELEMENT (const PlacedDdl, ddl, bootstrap->ahead->ddl) {
        StatementKind kind = statement_kind(ddl->statement);
        if (!is_ahead(bootstrap, ddl) ||
            (kind != STATEMENT_ALTER_TABLE && kind != STATEMENT_CREATE_INDEX &&
             kind != STATEMENT_DROP_INDEX))
            continue;
        for (unsigned k = 0; k < statement_part_count(ddl->statement); k++) {
            const StatementPart *part = statement_part(ddl->statement, k);
            if (part->clause != CLAUSE_RENAME_TABLE && table_name_equal(&part->table, name))
                return true;
        }
    }
    return false;
}

bool bootstrap_find_unaltered(SchemaBootstrap *bootstrap, const TableName *name, TableDef **def,
                              GError **error)
{
    g_auto(SourceTraces) traces = {0};
    *def = NULL;
    if (!read_shown(bootstrap, name, &traces, error) ||
        !follow_ddl(bootstrap, name, NULL, &traces, error))
        return false;
    const Descendant *witness = traces.witness;
    if (!is_altered_ahead(bootstrap, name) &&
        (!witness ||
         (!witness->altered && !witness->is_copy && !is_altered_ahead(bootstrap, &witness->name))))
        *def = g_steal_pointer(&traces.shown);
    return true;
}

bool bootstrap_can_read_to_end(SchemaBootstrap *bootstrap, bool *can, GError **error)
{
    if (!connect_source(bootstrap, error) ||
        (!bootstrap->measured && !measure_backlog(bootstrap, error)))
        return false;
    g_auto(RelayStatus) relay = {0};
    relay_status(bootstrap->options.relay, &relay);
    *can = bootstrap->has_short_backlog && !relay_duty_halts(relay.duty);
    return true;
}

bool bootstrap_has_ddl_ahead(const SchemaBootstrap *bootstrap, const TableName *name)
{
    FOR_EACH_ELEMENT (const PlacedDdl, ddl, bootstrap->ahead->ddl) {
        for (unsigned k = 0; k < statement_part_count(ddl->statement); k++) {
            const StatementPart *part = statement_part(ddl->statement, k);
            if (is_ahead(bootstrap, ddl) &&
                (table_name_equal(&part->table, name) ||
                 (part->other.table && table_name_equal(&part->other, name))))
                return true;
        }
    }
    return false;
}

static bool is_the_table(const void *table, const TableName *name)
{
    return table_name_equal(table, name);
}

bool bootstrap_swap_is_coming(SchemaBootstrap *bootstrap, const TableName *name, bool *coming,
                              GError **error)
{
    Db *source = connect_source(bootstrap, error);
    g_autoptr(GPtrArray) tables = source ? server_list(source, LIST_TABLES | LIST_VIEWS,
                                                       (const char *[]){name->schema, NULL}, error)
                                         : NULL;
    if (!tables || !read_ahead(bootstrap, error))
        return false;
    *coming = false;
    for (guint i = 0; i < tables->len; i++) {
        g_auto(TableName) real = {0};
        *coming |= rules_online_role_among(bootstrap->options.rules, tables->pdata[i],
                                           (TableSet){is_the_table, name}, &real) == ONLINE_SHADOW;
    }
    unsigned mentions = 0;
    FOR_EACH_ELEMENT (const PlacedDdl, ddl, bootstrap->ahead->ddl) {
        for (unsigned k = 0; is_ahead(bootstrap, ddl) && k < statement_part_count(ddl->statement);
             k++) {
            const StatementPart *part = statement_part(ddl->statement, k);
            bool arrives =
                part->clause == CLAUSE_RENAME_TABLE && table_name_equal(&part->other, name);
            if ((arrives || table_name_equal(&part->table, name)) && ++mentions == 2)
                *coming = arrives;
        }
    }
    return true;
}

bool bootstrap_find_charset(SchemaBootstrap *bootstrap, const char *schema, char **charset,
                            GError **error)
{
    Db *source = connect_source(bootstrap, error);
    if (!source)
        return false;
    g_autoptr(GError) cause = NULL;
    *charset = definition_read_charset(source, schema, &cause);
    return *charset || is_absence(cause) || error_move(error, &cause);
}

GArray *bootstrap_read_foreign_keys(SchemaBootstrap *bootstrap, GError **error)
{
    Db *source = connect_source(bootstrap, error);
    GArray *keys = source ? foreign_keys_read(source, error) : NULL;
    if (!keys)
        g_clear_pointer(&bootstrap->source, db_close);
    return keys;
}

static bool may_add_key(const Statement *statement, const StatementPart *part,
                        const ForeignKey *key)
{
    if (part->clause == CLAUSE_ADD_FOREIGN_KEY || part->clause == CLAUSE_ADD_COLUMN)
        return table_name_equal(&part->table, &key->child);
    const TableName *made =
        statement_kind(statement) == STATEMENT_CREATE_TABLE ? &part->table : &part->other;
    return made->schema &&
           (table_name_equal(made, &key->child) || table_name_equal(made, &key->parent));
}

bool bootstrap_key_is_later(SchemaBootstrap *bootstrap, const ForeignKey *key, bool *is_later,
                            GError **error)
{
    if (!bootstrap_read_to_end(bootstrap, error))
        return false;
    *is_later = false;
    FOR_EACH_ELEMENT (const PlacedDdl, ddl, bootstrap->ahead->ddl) {
        for (unsigned k = 0; is_ahead(bootstrap, ddl) && k < statement_part_count(ddl->statement);
             k++)
            *is_later |= may_add_key(ddl->statement, statement_part(ddl->statement, k), key);
    }
    return true;
}

bool bootstrap_leads_on(SchemaBootstrap *bootstrap, const TableName *name, bool *leads_on,
                        GError **error)
{
    *leads_on = false;
    if (g_hash_table_contains(bootstrap->dead_ends, name))
        return true;
    Db *source = connect_source(bootstrap, error);
    g_autoptr(DbResult) row =
        source ? db_query(
                     source, error,
                     "SELECT 1 FROM information_schema.triggers WHERE event_object_schema=%q "
                     "AND event_object_table=%q UNION ALL SELECT 1 FROM information_schema.tables "
                     "WHERE table_schema=%q AND table_name=%q AND table_type='VIEW'",
                     name->schema, name->table, name->schema, name->table)
               : NULL;
    *leads_on = row && db_result_next(row);
    if (row && !*leads_on)
        g_hash_table_add(bootstrap->dead_ends, table_name_copy(name));
    return row != NULL;
}

void bootstrap_forget_leads(SchemaBootstrap *bootstrap)
{
    g_hash_table_remove_all(bootstrap->dead_ends);
}

/* The account may not see stored functions, and this one may be gone. But the server looks for a
 * name in the default database only if it is not built in, and this connection has none. PREPARE
 * runs nothing. name is a function's, or a keyword, which is a syntax error unless it is quoted. */
static bool is_stored_function(SchemaBootstrap *bootstrap, const char *name, bool *stored,
                               GError **error)
{
    *stored = false;
    if (g_hash_table_contains(bootstrap->built_in, name))
        return true;
    Db *source = connect_source(bootstrap, error);
    if (!source)
        return false;
    bool is_word = !name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")];
    g_autofree char *call = sql_format(is_word ? "SELECT %s()" : "SELECT %n()", name);
    g_autoptr(GError) cause = NULL;
    if (!db_exec(source, &cause, "PREPARE sluice_call FROM %q", call) &&
        !error_is(cause, ERROR_DB_REFUSED))
        return error_move(error, &cause);
    *stored = error_server_code(cause) == SERVER_NO_DATABASE ||
              error_server_code(cause) == SERVER_NO_SUCH_ROUTINE;
    if (!*stored)
        g_hash_table_add(bootstrap->built_in, g_strdup(name));
    return true;
}

bool bootstrap_find_stored_call(SchemaBootstrap *bootstrap, const Query *query, char **stored,
                                GError **error)
{
    g_autoptr(GPtrArray) calls = function_calls_find(query->event.sql, &query->context, error);
    *stored = NULL;
    for (guint i = 0; calls && i < calls->len && !*stored; i++) {
        const TableName *call = calls->pdata[i];
        bool is_stored = true;
        if (!call->schema && !is_stored_function(bootstrap, call->table, &is_stored, error))
            return false;
        if (is_stored)
            *stored = call->schema ? table_name_format(call) : sql_format("%n", call->table);
    }
    return calls != NULL;
}
