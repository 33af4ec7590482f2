/* An object that the target already has is left as it is. */
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/catalog/definition.h"
#include "lib/rules/extract.h"
#include "lib/sql/dialect/dialect.h"
#include "loader/steps/attempt.h"
#include "meta/records/deferred_index_records.h"
#include "meta/records/writers.h"
#include "syncer/guard/twin_triggers.h"
#include "target/ddl/ddl_session.h"
#include "target/ddl/table_sql.h"
#include "target/tidb/ddl_warnings.h"

static bool refuse_inexact(const SourceObject *table, GError **error)
{
    g_autofree char *label = table_name_format(&table->name);
    error_report(error, ERROR_COPY,
                 "the source's SHOW CREATE TABLE %s may have lost characters or digits, and %s "
                 "cannot be read in another way",
                 label, table->loss);
    return error_set_hint(
        error, "create the table on the target yourself, from its original definition, then "
               "resume-task. Labels can also be read if the source's account has CREATE TEMPORARY "
               "TABLES on the schema");
}

static bool run_definition(const CopyAttempt *attempt, const SourceObject *object,
                           const Router *router, GError **error)
{
    if (object->loss)
        return refuse_inexact(object, error);
    SqlContext context = inventory_context(attempt->snapshot->inventory, object);
    g_autoptr(Statement) statement =
        statement_parse(slice_of_string(object->text), &context, error);
    g_autoptr(GString) routed =
        statement ? statement_rewrite(statement, NULL, router, error) : NULL;
    g_autoptr(GPtrArray) notes = strings_new();
    g_autoptr(GString) sql = routed
                                 ? dialect_translate(slice_of(routed->str, routed->len), &context,
                                                     db_server(attempt->target), notes, error)
                                 : NULL;
    if (!sql || !db_run(attempt->target, slice_of(sql->str, sql->len), NULL, error))
        return false;
    ddl_warnings_read(attempt->target, notes);
    g_autofree char *label = table_name_format(&object->target);
    FOR_EACH (char, note, notes)
        attempt_warn(attempt, 0, "%s: %s", label, note);
    return true;
}

static bool route_to_schema(const void *schema, G_GNUC_UNUSED const TableName *from, TableName *to,
                            G_GNUC_UNUSED GError **error)
{
    table_name_set(to, schema, NULL);
    return true;
}

static bool find_on_target(const CopyAttempt *attempt, const TableName *name, bool *found,
                           GError **error)
{
    g_autofree char *text = NULL;
    bool read = definition_find_text(attempt->target, name, &text, error);
    *found = text != NULL;
    return read;
}

/* A route may lead a table into a schema that no source schema is routed to. */
static bool ensure_schema(const CopyAttempt *attempt, const SourceObject *object, GError **error)
{
    bool found = false;
    if (!find_on_target(attempt, &(TableName){.schema = object->target.schema}, &found, error))
        return false;
    const SourceObject *model =
        inventory_find(attempt->snapshot->inventory, &(TableName){.schema = object->name.schema});
    if (found || model)
        return found || run_definition(attempt, model,
                                       &(Router){route_to_schema, object->target.schema}, error);
    g_autofree char *sql = target_sql_create_schema(object->target.schema, NULL);
    return db_exec(attempt->target, error, "%s", sql);
}

static bool create(const CopyAttempt *attempt, const SourceObject *object, GError **error)
{
    Router router = rules_router(attempt->options->subtask.instance->rules);
    return ensure_schema(attempt, object, error) &&
           (object->kind == SOURCE_SCHEMA || run_definition(attempt, object, &router, error));
}

static bool record(CopyAttempt *attempt, const SourceObject *object, Found found,
                   bool has_unknown_rows, GError **error)
{
    static const EntryState STATES[] = {
        [SOURCE_SCHEMA] = ENTRY_SCHEMA, [SOURCE_TABLE] = ENTRY_COUNTED, [SOURCE_VIEW] = ENTRY_VIEW};
    LedgerEntry *entry =
        ledger_add(attempt->ledger, &object->name, &object->target, STATES[object->kind]);
    entry->found = found;
    entry->fingerprint =
        g_strdup(object->kind == SOURCE_SCHEMA ? object->collation : object->fingerprint);
    g_autoptr(MetaWrites) writes = meta_writes_new();
    if (object->kind == SOURCE_TABLE && found == FOUND_NOTHING)
        ledger_disown(attempt->meta, &object->target, writes);
    if (has_unknown_rows)
        writers_add_unknown(attempt->meta, attempt->target, &object->target, writes);
    ledger_write_entry(attempt->meta, entry, writes);
    return checkpoint_commit(&attempt->checkpoint, NULL, NULL, writes, error);
}

bool attempt_find_unrecorded_rows(const CopyAttempt *attempt, bool *found, GError **error)
{
    const GPtrArray *objects = attempt->snapshot->inventory->objects;
    *found = false;
    for (guint i = 0; i < objects->len && !*found; i++) {
        const SourceObject *table = g_ptr_array_index(objects, i);
        bool shared = false;
        if (table->holds_rows &&
            (!ledger_target_is_shared(attempt->meta, attempt->target, &table->target, NULL, &shared,
                                      error) ||
             (!shared && !table_has_rows(attempt->target, &table->target, found, error))))
            return false;
    }
    return true;
}

/* Whether anything but this subtask has the table on record, and so may have written its rows. */
static bool is_accounted_for(const CopyAttempt *attempt, const TableName *target, bool *known,
                             GError **error)
{
    g_autoptr(GPtrArray) writers = writers_read(attempt->target, target, error);
    *known = syncer_is_secondary(&attempt->options->subtask);
    for (guint i = 0; writers && i < writers->len; i++)
        *known |= !writer_is_of_task(writers->pdata[i], attempt->meta);
    return writers && (*known || ledger_target_is_shared(attempt->meta, attempt->target, target,
                                                         NULL, known, error));
}

static bool look_for_rows(const CopyAttempt *attempt, const SourceObject *table, Found *found,
                          bool *unknown, GError **error)
{
    bool has_rows = false;
    if (!table_has_rows(attempt->target, &table->target, &has_rows, error))
        return false;
    bool known = true;
    if (has_rows && !is_accounted_for(attempt, &table->target, &known, error))
        return false;
    *unknown = !known;
    *found = has_rows ? FOUND_ROWS : FOUND_EMPTY;
    g_autofree char *label = table_name_format(&table->target);
    if (*found == FOUND_ROWS)
        attempt_warn(attempt, 0, "%s has rows already; the copy adds to them", label);
    /* Beside a running syncer, a table that exists may get a flowing shard's rows at any time. */
    if (syncer_is_secondary(&attempt->options->subtask))
        *found = FOUND_ROWS;
    return true;
}

/* by_target has an entry for each target that is recorded, whose `found` later shards inherit. */
static bool prepare(CopyAttempt *attempt, const SourceObject *object, GHashTable *by_target,
                    GError **error)
{
    bool exists = false;
    if (!find_on_target(attempt, &object->target, &exists, error))
        return false;
    const SyncerOptions *subtask = &attempt->options->subtask;
    if (exists && object->def && !twin_triggers_are_allowed(subtask->task) &&
        !twin_triggers_check(&subtask->source->from, &object->name, attempt->target,
                             &object->target, attempt->halt, error))
        return false;
    const LedgerEntry *entry = g_hash_table_lookup(attempt->ledger->entries, &object->name);
    if (entry && entry->chunks->len > 0 && !exists) {
        error_report(error, ERROR_TARGET_DRIFT,
                     "the table is gone, with the rows that were copied");
        g_autoptr(MetaWrites) removal = meta_writes_new();
        ledger_forget_chunks(attempt->meta, &object->name, removal);
        g_autofree char *forget = meta_writes_format(removal);
        return error_set_hint(error, "to copy it again, run on the target: %s; then resume-task",
                              forget);
    }
    if (!entry) {
        const LedgerEntry *sibling = g_hash_table_lookup(by_target, &object->target);
        bool unknown = false;
        Found found = !exists ? FOUND_NOTHING : sibling ? sibling->found : FOUND_EMPTY;
        if ((exists && !sibling && object->def &&
             !look_for_rows(attempt, object, &found, &unknown, error)) ||
            !record(attempt, object, found, unknown, error))
            return false;
        LedgerEntry *added = g_hash_table_lookup(attempt->ledger->entries, &object->name);
        g_hash_table_insert(by_target, &added->target, added);
    }
    fault_point("copy-before-create");
    if (exists)
        return true;
    /* Keys that an earlier table of this name was owed are not this one's. */
    g_autoptr(MetaWrites) writes = meta_writes_new();
    if (object->def)
        deferred_indexes_forget(attempt->meta, &object->target, writes);
    return meta_writes_run(writes, attempt->target, error) && create(attempt, object, error);
}

bool attempt_create_tables(CopyAttempt *attempt, GError **error)
{
    if (!ddl_session_match_source(attempt->target, &attempt->snapshot->inventory->server, error))
        return false;
    g_autoptr(GHashTable) by_target = table_name_index_new();
    FOR_EACH_VALUE (LedgerEntry, entry, attempt->ledger->entries)
        g_hash_table_insert(by_target, &entry->target, entry);
    FOR_EACH (const SourceObject, object, attempt->snapshot->inventory->objects) {
        if (object->kind == SOURCE_VIEW ||
            (ledger_lock_target(attempt->target, &object->target, error) &&
             prepare(attempt, object, by_target, error) &&
             ledger_unlock_target(attempt->target, &object->target, error)))
            continue;
        g_autofree char *label = table_name_format(&object->target);
        g_prefix_error(error, "create %s on the target: ", label);
        if (error && error_is(*error, ERROR_DB_REFUSED))
            error_set_hint(error, "create it there yourself, in a form that the target takes, then "
                                  "resume-task");
        return false;
    }
    return true;
}

typedef struct {
    const Rules *rules;
    const TableName *name;
    const TableName *aside;
} AsideRoute;

static bool route_aside(const void *data, const TableName *from, TableName *to, GError **error)
{
    const AsideRoute *route = data;
    if (!table_name_equal(from, route->name))
        return rules_route(route->rules, from, to, error);
    table_name_set(to, route->aside->schema, route->aside->table);
    return true;
}

/* Only the target's own table has the columns that extract-* rules fill. */
bool attempt_create_aside(CopyAttempt *attempt, const SourceObject *table, const TableName *aside,
                          bool like_target, GError **error)
{
    const Rules *rules = attempt->options->subtask.instance->rules;
    g_autoptr(GPtrArray) extracted = rules_extract(rules, &table->name, error);
    bool exists = false;
    if (!extracted ||
        !ddl_session_match_source(attempt->target, &attempt->snapshot->inventory->server, error) ||
        !ensure_schema(attempt, table, error) ||
        !find_on_target(attempt, &table->target, &exists, error))
        return false;
    g_autofree char *like = target_sql_create_like(aside, &table->target);
    if (exists && (like_target || extracted->len > 0))
        return db_exec(attempt->target, error, "%s", like);
    return run_definition(attempt, table,
                          &(Router){route_aside, &(AsideRoute){rules, &table->name, aside}}, error);
}

/* Sets *refusal if the target will not have it, at least not yet. */
static bool try_view(CopyAttempt *attempt, const SourceObject *view, GError **refusal,
                     GError **error)
{
    bool exists = false;
    if (!find_on_target(attempt, &view->target, &exists, error))
        return false;
    if (exists)
        return true;
    if (!record(attempt, view, FOUND_NOTHING, false, error))
        return false;
    /* Its literals take the session's collation. The text itself is read as UTF-8 all the same. */
    g_autofree char *collation = dialect_collation(view->collation, db_server(attempt->target));
    g_autoptr(GError) cause = NULL;
    if (db_exec(attempt->target, &cause, "SET collation_connection=%q", collation))
        create(attempt, view, &cause);
    if (cause && error_is_inconclusive(cause))
        return error_move(error, &cause);
    *refusal = g_steal_pointer(&cause);
    return db_exec(attempt->target, error, "SET collation_connection=utf8mb4_bin");
}

/* A view that needs another fails until that one is made, which orders them. */
bool attempt_create_views(CopyAttempt *attempt, GError **error)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    FOR_EACH (SourceObject, object, attempt->snapshot->inventory->objects)
        if (object->kind == SOURCE_VIEW)
            g_ptr_array_add(waiting, object);
    for (bool last_round = false; waiting->len > 0;) {
        guint before = waiting->len;
        for (guint i = before; i > 0; i--) {
            const SourceObject *view = g_ptr_array_index(waiting, i - 1);
            g_autoptr(GError) refusal = NULL;
            if (!try_view(attempt, view, &refusal, error))
                return false;
            g_autofree char *label = table_name_format(&view->name);
            if (refusal && last_round)
                attempt_warn(attempt, 1, "the view %s is not copied: %s", label, refusal->message);
            if (!refusal || last_round)
                g_ptr_array_remove_index(waiting, i - 1);
        }
        last_round = waiting->len == before;
    }
    return true;
}
