#include "loader/rebuild.h"

#include "lib/base/error.h"
#include "lib/base/thread.h"
#include "lib/catalog/definition.h"
#include "lib/sql/definition/show_create.h"
#include "loader/steps/attempt.h"
#include "meta/progress/removal.h"
#include "meta/records/kept.h"
#include "target/ddl/step_types.h"
#include "target/ddl/table_sql.h"

/* No source has such an ID. */
#define STATE_NAME "/resync"

static bool admits(void *table, const TableName *name, bool *admitted, G_GNUC_UNUSED GError **error)
{
    const TableName *wanted = table;
    *admitted =
        name->table ? table_name_equal(name, wanted) : g_str_equal(name->schema, wanted->schema);
    return true;
}

static bool forget_chunks(CopyAttempt *attempt, GError **error)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    ledger_forget_chunks(attempt->meta, NULL, writes);
    return checkpoint_commit(&attempt->checkpoint, NULL, NULL, writes, error);
}

/* The way past a generated column that the target computes differently is to make it plain in the
 * table that the failed build has left. The next build keeps it so. */
static void keep_plain_columns(const TableDef *earlier, SourceObject *table, bool mariadb)
{
    for (guint i = 0; i < table->def->columns->len; i++) {
        const ColumnDef *column = table_def_column(table->def, i);
        const ColumnDef *own = column->generated ? table_def_named(earlier, column->name) : NULL;
        if (!own || own->generated)
            continue;
        g_autofree char *before = table->text;
        table->text = show_create_make_plain(before, mariadb, i);
    }
}

/* The source may have been altered since the target's table last followed it. */
static bool keep_own_types(CopyAttempt *attempt, SourceObject *table, const AsideOptions *options,
                           GError **error)
{
    g_autoptr(Meta) meta = meta_of_task(options->task, options->source->source_id);
    g_autofree char *noted = NULL;
    if (!kept_read_note(meta, attempt->target, KEPT(KEPT_FOLLOWED_DEFINITION, options->table),
                        &noted, error))
        return false;
    g_autoptr(TableDef) followed = noted ? table_def_parse(noted, false, NULL) : NULL;
    SqlContext context = inventory_context(attempt->snapshot->inventory, table);
    g_autoptr(Statement) create = statement_parse(slice_of_string(table->text), &context, error);
    g_auto(OwnTypes) kept = {0};
    if (!create ||
        !own_types_read(attempt->target, &table->target, followed ? followed : table->def, create,
                        &context, &kept, error))
        return false;
    if (kept.sql) {
        g_free(table->text);
        table->text = g_string_free(g_steal_pointer(&kept.sql), false);
    }
    return true;
}

static bool replace_aside(CopyAttempt *attempt, SourceObject *table, const AsideOptions *options,
                          GError **error)
{
    const TableName *aside = options->aside;
    g_autoptr(GError) cause = NULL;
    g_autoptr(TableDef) earlier = definition_read(attempt->target, aside, &cause);
    if (!earlier && !error_is(cause, ERROR_NOT_FOUND))
        return error_move(error, &cause);
    if (earlier)
        keep_plain_columns(earlier, table,
                           server_is_mariadb(&attempt->snapshot->inventory->server));
    g_autofree char *drop = target_sql_drop_table(aside);
    return keep_own_types(attempt, table, options, error) &&
           db_exec(attempt->target, error, "SET foreign_key_checks=0; %s", drop) &&
           attempt_create_aside(attempt, table, aside, options->like_target, error);
}

/* A row that moves to another unique value between two snapshots can be met twice. */
static bool copy_rows(CopyAttempt *attempt, GError **error)
{
    CopyRound round = {attempt->options->subtask.instance->copy.snapshot_age_ms, NULL, false};
    while (attempt_copy_rows(attempt, &round, error)) {
        if (round.is_last)
            return true;
        attempt->ignores_duplicates = true;
        if (!snapshot_reopen(attempt->snapshot->readers->pdata[0], error))
            return false;
    }
    return false;
}

static bool fill(CopyAttempt *attempt, const AsideOptions *options, GError **error)
{
    attempt->target = meta_connect(&options->task->target, attempt->halt, error);
    if (!attempt->target ||
        !checkpoint_claim(&attempt->checkpoint, attempt->meta, attempt->target, &attempt->claim,
                          error) ||
        !forget_chunks(attempt, error))
        return false;
    attempt->snapshot = attempt_take_snapshot(attempt, error);
    if (!attempt->snapshot)
        return false;
    SourceObject *table =
        g_hash_table_lookup(attempt->snapshot->inventory->by_name, options->table);
    if (!table || table->kind != SOURCE_TABLE) {
        g_autofree char *name = table_name_format(options->table);
        error_report(error, ERROR_NOT_FOUND, "source %s shows no table %s",
                     options->source->source_id, name);
        return error_set_hint(error, "grant the source's account SELECT on it");
    }
    if (!replace_aside(attempt, table, options, error))
        return false;
    table_name_set(&table->target, options->aside->schema, options->aside->table);
    attempt->ledger = ledger_new();
    ledger_add(attempt->ledger, &table->name, &table->target, ENTRY_COUNTED);
    g_autoptr(MetaWrites) removal = meta_writes_new();
    secondary_state_remove(attempt->meta, removal);
    return copy_rows(attempt, error) && attempt_analyze_tables(attempt, error) &&
           forget_chunks(attempt, error) && meta_writes_run(removal, attempt->target, error);
}

bool aside_fill(const AsideOptions *options, Cancel *cancel, GError **error)
{
    const TaskConfig *task = options->task;
    g_autoptr(Ownership) ownership = ownership_new(false);
    g_autoptr(Warnings) warnings =
        warnings_new(task->meta_schema, task->name, options->source->source_id);
    g_autoptr(Meta) meta = meta_of_task(task, STATE_NAME);
    LoaderOptions copy = {{.task = task,
                           .instance = task_config_instance(task, options->source->source_id),
                           .source = options->source,
                           .throttle = options->throttle,
                           .run_id = "",
                           .state_name = STATE_NAME,
                           .target = &task->target,
                           .warnings = warnings,
                           .ownership = ownership},
                          {admits, (void *)options->table},
                          .ignores_selection = true,
                          .needs_no_position = true};
    g_autoptr(Cancel) halt = cancel_new();
    g_auto(CopyAttempt) attempt = {
        .options = &copy,
        .run = &(SyncerRun){.stop = halt, .abort = halt},
        .meta = meta,
        .meter = options->meter,
        .claim = {.ownership = ownership, .run_id = "", .lanes = 1, .warnings = warnings},
        .threads = 1,
        .halt = halt};
    cancel_watch(cancel, thread_pass_signal, halt);
    bool filled = fill(&attempt, options, error);
    cancel_unwatch(cancel, halt);
    return filled;
}
