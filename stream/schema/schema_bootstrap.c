#include "stream/schema/schema_bootstrap.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/catalog/exact_definition.h"
#include "lib/db/quote.h"
#include "lib/rules/online_ddl.h"
#include "lib/sql/function_calls.h"
#include "relay/source.h"
#include "stream/events/point.h"
#include "stream/schema/definition_fit.h"
#include "stream/schema/lineage.h"

enum {
    ROUNDING_SECONDS = 2, /* of a table's age and an event's, which are each cut to a second */
    SHORT_BACKLOG_BYTES = 64 << 20,
    SERVER_NO_DATABASE = 1046,
    SERVER_NO_SUCH_ROUTINE = 1305,
};

struct Origins {
    OriginsOptions options;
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

Origins *origins_new(const OriginsOptions *options)
{
    Origins *origins = g_new0(Origins, 1);
    origins->options = *options;
    origins->ahead = history_new();
    origins->assumed = g_array_new(false, false, sizeof(AssumedOrder));
    g_array_set_clear_func(origins->assumed, (GDestroyNotify)assumed_order_clear);
    origins->built_in = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    origins->dead_ends = table_name_map_new(NULL);
    return origins;
}

void origins_free(Origins *origins)
{
    if (!origins)
        return;
    g_clear_pointer(&origins->source, db_close);
    history_free(origins->ahead);
    g_array_unref(origins->assumed);
    g_hash_table_unref(origins->dead_ends);
    g_hash_table_unref(origins->built_in);
    binlog_point_clear(&origins->scanned);
    g_free(origins);
}

TableDef *origins_guess(Origins *origins, const TableName *name, GError **error)
{
    return origins->options.guess(origins->options.guess_data, name, error);
}

/* After a failover, the old server may keep a connection open and show its old tables. */
static Db *connect_source(Origins *origins, GError **error)
{
    g_auto(RelayStatus) relay = {0};
    relay_status(origins->options.relay, &relay);
    if (!g_str_equal(relay.end.server_uuid, origins->source_uuid))
        g_clear_pointer(&origins->source, db_close);
    if (origins->source)
        return origins->source;
    g_autoptr(Db) db = db_connect(&origins->options.source->from, origins->options.cancel, error);
    if (db && source_read_uuid(db, origins->source_uuid, error))
        origins->source = g_steal_pointer(&db);
    return origins->source;
}

const History *origins_read_ahead(Origins *origins, const BinlogPoint *until, GError **error)
{
    const OriginsOptions *options = &origins->options;
    if (!point_reached(&origins->scanned, options->reading))
        binlog_point_copy(&origins->scanned, options->reading);
    return point_reached(&origins->scanned, until) ||
                   history_extend(origins->ahead, options->relay, &origins->scanned, until,
                                  options->fold_names, options->cancel, error)
               ? origins->ahead
               : NULL;
}

static bool read_ahead(Origins *origins, GError **error)
{
    g_auto(BinlogPoint) end = {0};
    return source_read_end(origins->source, &end, error) &&
           origins_read_ahead(origins, &end, error);
}

Db *origins_connect(Origins *origins, GError **error)
{
    if (origins->source && !db_exec(origins->source, NULL, "DO 0"))
        g_clear_pointer(&origins->source, db_close);
    return connect_source(origins, error);
}

const History *origins_read_to_end(Origins *origins, GError **error)
{
    return connect_source(origins, error) && read_ahead(origins, error) ? origins->ahead : NULL;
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
} Evidence;

static void evidence_clear(Evidence *evidence)
{
    g_clear_pointer(&evidence->lineage, lineage_free);
    g_clear_pointer(&evidence->shown, table_def_free);
    g_clear_error(&evidence->absence);
    evidence->witness = NULL;
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Evidence, evidence_clear)

static bool read_shown(Origins *origins, const TableName *name, Evidence *evidence, GError **error)
{
    g_clear_error(&evidence->absence);
    evidence->shown =
        connect_source(origins, &evidence->absence)
            ? exact_definition_read(origins->source, name, LABELS_EXACT, &evidence->absence)
            : NULL;
    return evidence->shown || is_absence(evidence->absence) ||
           error_move(error, &evidence->absence);
}

/* A descendant that has not been altered is the better witness. */
static bool find_witness(Origins *origins, Evidence *evidence, GError **error)
{
    const GPtrArray *descendants = evidence->lineage->descendants;
    for (guint i = 0; i < 2 * descendants->len && !evidence->shown; i++) {
        const Descendant *descendant = descendants->pdata[i % descendants->len];
        if (descendant->altered != (i >= descendants->len))
            continue;
        if (!read_shown(origins, &descendant->name, evidence, error))
            return false;
        evidence->witness = evidence->shown ? descendant : NULL;
    }
    return true;
}

/* The source goes on meanwhile, so this is repeated until no more DDL has come for the table. */
static bool follow_ddl(Origins *origins, const TableName *name, const TableDef *guess,
                       Evidence *evidence, GError **error)
{
    const OriginsOptions *options = &origins->options;
    LineageOptions following = {origins->ahead, &options->reading->pos, options->rules,
                                options->several_sources};
    for (unsigned steps = 0;;) {
        if (!connect_source(origins, error) || !read_ahead(origins, error))
            return false;
        g_autoptr(Lineage) lineage = lineage_follow(&following, name, guess);
        if (lineage->steps == steps)
            return true;
        steps = lineage->steps;
        evidence_clear(evidence);
        evidence->lineage = g_steal_pointer(&lineage);
        if (!find_witness(origins, evidence, error))
            return false;
    }
}

/* Sets *newer: whether the source's table may have been made after the rows were written. */
static bool is_newer_than_rows(Origins *origins, const TableName *name, bool *newer, GError **error)
{
    g_autoptr(DbResult) row =
        db_query(origins->source, error,
                 "SELECT GREATEST(TIMESTAMPDIFF(SECOND, create_time, NOW()), 0), "
                 "ROUND(UNIX_TIMESTAMP(NOW(3)) * 1000) FROM information_schema.tables "
                 "WHERE table_schema=%q AND table_name=%q",
                 name->schema, name->table);
    if (!row)
        return false;
    *newer =
        !db_result_next(row) ||
        db_result_number(row, 0) <=
            ROUNDING_SECONDS + relay_lag_seconds(origins->options.relay, origins->options.reading,
                                                 (int64_t)db_result_number(row, 1));
    return true;
}

static bool measure_backlog(Origins *origins, GError **error)
{
    const BinlogPos *reading = &origins->options.reading->pos;
    g_autoptr(GArray) files = source_list_files(origins->source, error);
    uint64_t bytes = 0;
    bool reached = false;
    for (guint i = 0; files && i < files->len; i++) {
        const BinlogPos *end = &g_array_index(files, BinlogPos, i);
        reached |= g_str_equal(end->file, reading->file);
        bytes += reached ? end->offset : 0;
    }
    origins->measured = files != NULL;
    origins->has_short_backlog = reached && bytes <= reading->offset + SHORT_BACKLOG_BYTES;
    return files != NULL;
}

/* adapted may be NULL. */
static bool gather(Origins *origins, const TableName *name, const TableDef *adapted, bool ambiguous,
                   Evidence *evidence, GError **error)
{
    if (!read_shown(origins, name, evidence, error))
        return false;
    if (!origins->source) /* it refuses the account, and the relay is all that there is */
        return true;
    if (!evidence->shown || !adapted || !definitions_agree(evidence->shown, adapted))
        return follow_ddl(origins, name, adapted, evidence, error);
    g_auto(RelayStatus) relay = {0};
    relay_status(origins->options.relay, &relay);
    evidence->hurried = ambiguous;
    if (!ambiguous || relay_duty_halts(relay.duty))
        return true;
    /* Source and target may agree now only through DDL that is still to come. But reading ahead
     * waits for the whole backlog, which the relay's disk may not even hold. */
    if (!origins->measured && !measure_backlog(origins, error))
        return false;
    bool reads = origins->has_short_backlog;
    if (!reads && !is_newer_than_rows(origins, name, &reads, error))
        return false;
    evidence->hurried = !reads;
    return !reads || follow_ddl(origins, name, adapted, evidence, error);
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
static bool check_guess(const Evidence *evidence, const TableName *name, const TableDef *guess,
                        bool ambiguous, GError **error)
{
    const Descendant *witness = evidence->witness;
    if (witness)
        return table_def_same_order(witness->def ? witness->def : guess, evidence->shown) ||
               (!witness->def && !ambiguous) ||
               report_doubt("the target has the columns in another order than the source, whose "
                            "table has been altered since",
                            error);
    if (!evidence->lineage || !ambiguous)
        return true;
    const GPtrArray *left = evidence->lineage->descendants;
    bool stays = left->len > 0 && table_name_equal(&((Descendant *)left->pdata[0])->name, name);
    return stays || (left->len == 0 && !evidence->lineage->outlived) ||
           report_doubt("the source has since dropped the table, or renamed it to one that the "
                        "account cannot see, while the target keeps its rows",
                        error);
}

/* Whether the ALTERs to come would make the same of the guess if it were wrong. The DROP COLUMN
 * of a shard under a wildcard route does not count: a resync would delete bygone shards' rows. */
static bool hides_order(const Origins *origins, const TableName *name, const Descendant *witness)
{
    const OriginsOptions *options = &origins->options;
    g_auto(TableName) routed = {0};
    return witness && (witness->moved ||
                       (witness->dropped && rules_route(options->rules, name, &routed, NULL) &&
                        !rules_merge_into(options->rules, &routed)));
}

static bool assume_order(Origins *origins, const TableName *name, GError **error)
{
    g_array_append_val(origins->assumed, (AssumedOrder){0});
    AssumedOrder *order = &g_array_index(origins->assumed, AssumedOrder, origins->assumed->len - 1);
    table_name_set(&order->table, name->schema, name->table);
    if (source_read_end(origins->source, &order->until, error))
        return true;
    g_array_set_size(origins->assumed, origins->assumed->len - 1);
    return false;
}

GArray *origins_assumed_orders(Origins *origins)
{
    return origins->assumed;
}

bool origins_prove_order(Origins *origins, const TableName *name, const TableDef *def, bool *proven,
                         GError **error)
{
    g_auto(Evidence) evidence = {0};
    if (!follow_ddl(origins, name, def, &evidence, error))
        return false;
    const Descendant *witness = evidence.witness;
    *proven = check_guess(&evidence, name, def, true, NULL) && !hides_order(origins, name, witness);
    return true;
}

/* Row metadata does not say what is generated. Without the source's word, a column that the target
 * generates is only compared more often. */
static void mark_generated(Origins *origins, const TableName *name, TableDef *logged)
{
    g_autoptr(TableDef) target = origins_guess(origins, name, NULL);
    bool generates = false;
    for (guint i = 0; target && i < target->columns->len; i++)
        generates |= table_def_column(target, i)->generated;
    Db *source = generates ? connect_source(origins, NULL) : NULL;
    g_autoptr(TableDef) shown = source ? definition_read(source, name, NULL) : NULL;
    for (guint i = 0; shown && i < logged->columns->len; i++) {
        ColumnDef *column = g_ptr_array_index(logged->columns, i);
        int index = table_def_find_column(shown, column->name);
        column->generated = index >= 0 && table_def_column(shown, (unsigned)index)->generated;
    }
}

TableDef *origins_find_for_rows(Origins *origins, const TableName *name, const TableMap *map,
                                const TableDef *guess, GError **error)
{
    TableDef *logged = definition_from_map(map);
    if (logged) {
        mark_generated(origins, name, logged);
        return logged;
    }
    g_autoptr(TableDef) target = origins_guess(origins, name, error);
    if (!target)
        return NULL;
    g_autoptr(TableDef) adapted = guess ? definition_adapt(guess, map) : NULL;
    bool ambiguous = definition_is_ambiguous(adapted ? guess : target, map);
    if (!adapted)
        adapted = definition_adapt(target, map);
    g_auto(Evidence) evidence = {0};
    if (!gather(origins, name, adapted, ambiguous, &evidence, error))
        return NULL;

    /* A guess is of the source's own CREATE TABLE IF NOT EXISTS, or has been doubted before. */
    bool is_hidden =
        hides_order(origins, name, evidence.witness) && (!guess || evidence.witness->moved);
    if (ambiguous && (evidence.hurried || is_hidden) && !assume_order(origins, name, error))
        return NULL;

    /* After an ALTER, the source's definition could fit only by chance. */
    bool unaltered = !evidence.witness || !evidence.witness->altered;
    if (evidence.shown && unaltered && definition_fits(evidence.shown, map, &evidence.absence))
        return g_steal_pointer(&evidence.shown);
    if (adapted)
        return check_guess(&evidence, name, adapted, ambiguous, error) ? g_steal_pointer(&adapted)
                                                                       : NULL;
    definition_fits(target, map, error);
    g_prefix_error(error, "neither the source's definition fits (%s) nor the target's: ",
                   evidence.absence ? evidence.absence->message : "it has changed");
    return NULL;
}

static bool is_ahead(const Origins *origins, const PlacedDdl *ddl)
{
    return binlog_pos_compare(&ddl->pos, &origins->options.reading->pos) >= 0;
}

static bool is_altered_ahead(const Origins *origins, const TableName *name)
{
    for (guint i = 0; i < origins->ahead->ddl->len; i++) {
        const PlacedDdl *ddl = &g_array_index(origins->ahead->ddl, PlacedDdl, i);
        StatementKind kind = statement_kind(ddl->statement);
        if (!is_ahead(origins, ddl) ||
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

bool origins_find_unaltered(Origins *origins, const TableName *name, TableDef **def, GError **error)
{
    g_auto(Evidence) evidence = {0};
    *def = NULL;
    if (!read_shown(origins, name, &evidence, error) ||
        !follow_ddl(origins, name, NULL, &evidence, error))
        return false;
    const Descendant *witness = evidence.witness;
    if (!is_altered_ahead(origins, name) &&
        (!witness ||
         (!witness->altered && !witness->is_copy && !is_altered_ahead(origins, &witness->name))))
        *def = g_steal_pointer(&evidence.shown);
    return true;
}

static bool is_the_table(const void *table, const TableName *name)
{
    return table_name_equal(table, name);
}

bool origins_swap_is_coming(Origins *origins, const TableName *name, bool *coming, GError **error)
{
    Db *source = connect_source(origins, error);
    g_autoptr(DbResult) rows =
        source ? db_query(source, error,
                          "SELECT table_name FROM information_schema.tables WHERE table_schema=%q",
                          name->schema)
               : NULL;
    if (!rows || !read_ahead(origins, error))
        return false;
    for (*coming = false; db_result_next(rows);) {
        TableName other = {name->schema, (char *)db_result_text(rows, 0)};
        g_auto(TableName) real = {0};
        *coming |= rules_online_role_among(origins->options.rules, &other,
                                           (TableSet){is_the_table, name}, &real) == ONLINE_SHADOW;
    }
    unsigned mentions = 0;
    for (guint i = 0; i < origins->ahead->ddl->len; i++) {
        const PlacedDdl *ddl = &g_array_index(origins->ahead->ddl, PlacedDdl, i);
        for (unsigned k = 0; is_ahead(origins, ddl) && k < statement_part_count(ddl->statement);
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

bool origins_find_charset(Origins *origins, const char *schema, char **charset, GError **error)
{
    Db *source = connect_source(origins, error);
    if (!source)
        return false;
    g_autoptr(GError) cause = NULL;
    *charset = definition_read_charset(source, schema, &cause);
    return *charset || is_absence(cause) || error_move(error, &cause);
}

GArray *origins_read_foreign_keys(Origins *origins, GError **error)
{
    Db *source = connect_source(origins, error);
    GArray *keys = source ? foreign_keys_read(source, error) : NULL;
    if (!keys)
        g_clear_pointer(&origins->source, db_close);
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

bool origins_key_is_later(Origins *origins, const ForeignKey *key, bool *is_later, GError **error)
{
    if (!connect_source(origins, error) || !read_ahead(origins, error))
        return false;
    *is_later = false;
    for (guint i = 0; i < origins->ahead->ddl->len; i++) {
        const PlacedDdl *ddl = &g_array_index(origins->ahead->ddl, PlacedDdl, i);
        if (binlog_pos_compare(&ddl->pos, &origins->options.reading->pos) < 0)
            continue;
        for (unsigned k = 0; k < statement_part_count(ddl->statement); k++)
            *is_later |= may_add_key(ddl->statement, statement_part(ddl->statement, k), key);
    }
    return true;
}

bool origins_leads_on(Origins *origins, const TableName *name, bool *leads_on, GError **error)
{
    *leads_on = false;
    if (g_hash_table_contains(origins->dead_ends, name))
        return true;
    Db *source = connect_source(origins, error);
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
        g_hash_table_add(origins->dead_ends, table_name_copy(name));
    return row != NULL;
}

void origins_forget_leads(Origins *origins)
{
    g_hash_table_remove_all(origins->dead_ends);
}

/* The account may not see stored functions, and this one may be gone. But the server looks for a
 * name in the default database only if it is not built in, and this connection has none. PREPARE
 * runs nothing. name is a function's, or a keyword, which is a syntax error unless it is quoted. */
static bool is_stored_function(Origins *origins, const char *name, bool *stored, GError **error)
{
    *stored = false;
    if (g_hash_table_contains(origins->built_in, name))
        return true;
    Db *source = connect_source(origins, error);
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
        g_hash_table_add(origins->built_in, g_strdup(name));
    return true;
}

bool origins_find_stored_call(Origins *origins, const Query *query, char **stored, GError **error)
{
    g_autoptr(GPtrArray) calls = function_calls_find(query->event.sql, &query->context, error);
    *stored = NULL;
    for (guint i = 0; calls && i < calls->len && !*stored; i++) {
        const TableName *call = calls->pdata[i];
        bool is_stored = true;
        if (!call->schema && !is_stored_function(origins, call->table, &is_stored, error))
            return false;
        if (is_stored)
            *stored = call->schema ? table_name_format(call) : sql_format("%n", call->table);
    }
    return calls != NULL;
}
