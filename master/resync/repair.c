/* One pass over the tables that are repaired in place: a check with repairs, of those alone. */
#include <inttypes.h>

#include "checker/recheck/recheck.h"
#include "checker/scan/check.h"
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/catalog/definition.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/show_create.h"
#include "master/resync/children.h"
#include "master/resync/round.h"
#include "master/task/shared_tables.h"
#include "meta/records/warnings.h"
#include "syncer/ddl/kept_rows.h"
#include "syncer/resync/own_data.h"

typedef struct {
    ResyncRound *round;
    GPtrArray *resyncs; /* Resync: those of this pass */
    GArray *cascades;   /* ForeignKey, of the target */
    CheckPlan *plan;
    Check *check;
    pthread_mutex_t mutex;
    GHashTable *positions;  /* a table's label to its last state, as text */
    GHashTable *refillable; /* CheckTable that may be rebuilt, to whether it must be */
} RepairPass;

static void pass_clear(RepairPass *pass)
{
    g_clear_pointer(&pass->check, check_free);
    g_clear_pointer(&pass->plan, check_plan_free);
    g_clear_pointer(&pass->cascades, g_array_unref);
    g_clear_pointer(&pass->resyncs, g_ptr_array_unref);
    g_hash_table_unref(pass->positions);
    g_hash_table_unref(pass->refillable);
    pthread_mutex_destroy(&pass->mutex);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RepairPass, pass_clear)

static bool is_listed(void *resyncs, const TableName *routed)
{
    return resync_list_find(resyncs, routed) != NULL;
}

static bool load_position(void *data, const char *label, json_t **state,
                          G_GNUC_UNUSED json_t *findings, G_GNUC_UNUSED GError **error)
{
    RepairPass *pass = data;
    LOCK_SCOPE(&pass->mutex);
    const char *text = g_hash_table_lookup(pass->positions, label);
    *state = text ? json_loads(text, 0, NULL) : NULL;
    return true;
}

static bool note_position(void *data, const char *label, json_t *state,
                          G_GNUC_UNUSED json_t *findings, G_GNUC_UNUSED bool afresh,
                          G_GNUC_UNUSED GError **error)
{
    RepairPass *pass = data;
    LOCK_SCOPE(&pass->mutex);
    g_hash_table_insert(pass->positions, g_strdup(label), json_dumps(state, JSON_COMPACT));
    return true;
}

static char *copy_position(RepairPass *pass, const char *label)
{
    LOCK_SCOPE(&pass->mutex);
    return g_strdup(g_hash_table_lookup(pass->positions, label));
}

static bool save_progress(void *data, GError **error)
{
    RepairPass *pass = data;
    for (guint i = 0; i < pass->plan->tables->len; i++) {
        const CheckTable *table = pass->plan->tables->pdata[i];
        g_autofree char *position = copy_position(pass, table->label);
        TableOutcome outcome = check_table_outcome(pass->check, i);
        ResyncProgress progress = {outcome.counts.rows, outcome.estimated_rows,
                                   outcome.counts.repaired, position};
        if (!resync_claim_save(&pass->round->claim, &table->name, &progress, error))
            return false;
    }
    fault_point("resync-saved");
    return true;
}

static bool pin(void *data, const CheckTable *table, Db *db, bool displaced, GError **error)
{
    return resync_claim_pin(&((RepairPass *)data)->round->claim, db, &table->name, displaced,
                            error);
}

static bool admit_upheaval(void *data, const CheckTable *table, GError **error)
{
    RepairPass *pass = data;
    LOCK_SCOPE(&pass->mutex);
    if (!g_hash_table_contains(pass->refillable, table))
        return true;
    g_hash_table_insert(pass->refillable, (gpointer)table, GUINT_TO_POINTER(true));
    return error_set(error, ERROR_RESYNC, "too many rows differ to be repaired in place");
}

static bool compare(void *data, Cancel *cancel, GError **error)
{
    return check_run(((RepairPass *)data)->check, cancel, error);
}

/* A row that holds another's unique value can make way only if its source can give it back. */
static bool allow_displacing(const RepairPass *pass, CheckTable *table, GError **error)
{
    const TaskConfig *task = table->task;
    g_autofree char *own_data = NULL;
    for (guint i = 0; !table->deletes_kept && !own_data && i < table->parts[SIDE_SOURCE]->len;
         i++) {
        const TablePart *part = check_table_part(table, SIDE_SOURCE, i);
        g_autoptr(Meta) meta = meta_of_task(task, part->server->name);
        const Rules *rules = task_config_instance(task, part->server->name)->rules;
        if (!own_data_find(&(OwnDataQuestion){meta, pass->round->claim.db, rules, &part->name,
                                              part->shape.def, &table->name},
                           &own_data, error))
            return false;
    }
    table->displaces = !own_data && table->stricter_keys->len == 0;
    return true;
}

static bool prepare_table(RepairPass *pass, CheckTable *table, GError **error)
{
    char *position = NULL;
    const Resync *resync = resync_list_find(pass->resyncs, &table->name);
    table->deletes_kept = resync->deletes_kept;
    table->is_resynced = true;
    if (table->problems->len > 0)
        table->method = METHOD_NONE;
    if (!resync_claim_read_position(&pass->round->claim, &table->name, &position, error))
        return false;
    g_hash_table_insert(pass->positions, g_strdup(table->label), position);
    if (table->method == METHOD_NONE)
        return true;
    if (round_may_refill(pass->round, table, resync))
        g_hash_table_insert(pass->refillable, table, NULL);
    return allow_displacing(pass, table, error);
}

/* The target lacks the table, or one of its columns. */
static bool begin_rebuild(ResyncRound *round, const CheckTable *table, bool *advanced,
                          GError **error)
{
    Resync request = {.target = table->name};
    g_autoptr(GError) cause = NULL;
    *advanced = true;
    if (resync_plan_rebuild(table, round->claim.db, table->deletes_kept, &request, &cause))
        return resync_claim_rebuild(&round->claim, &request, error);
    g_prefix_error(&cause, "%s; ", (const char *)table->problems->pdata[0]);
    return round_fail(round, &table->name, cause, true, error);
}

static bool warn_of_kept_rows(const ResyncRound *round, const Resync *resync, uint64_t rows,
                              GError **error)
{
    const TaskConfig *task = round->task->config;
    g_autoptr(Warnings) warnings = warnings_new(task->meta_schema, task->name, resync->source_id);
    g_autofree char *name = table_name_format(&resync->target);
    g_autofree char *command = resync_format_command(task->name, &resync->target, "--delete-kept ");
    g_autofree char *text = g_strdup_printf(
        "the resync of %s left %" PRIu64 " rows that no source has, as they may be the only copy; "
        "to delete them: %s",
        name, rows, command);
    log_warn("task %s: %s", task->name, text);
    return warnings_load(warnings, round->claim.db, error) &&
           (!warnings_add(warnings, text) || warnings_store(warnings, round->claim.db, error));
}

/* Only a repair can clear the way for another. In a table with no key, a row that comes out wrong
 * is deleted by the next pass, which counts as a repair, and inserted again. */
static bool is_stalled(const CheckTable *table, TableOutcome outcome)
{
    uint64_t unrepaired = counts_unrepaired(&outcome.counts);
    return unrepaired > 0 && outcome.counts.of_kind[VERDICT_UNDECIDED] == 0 &&
           outcome.counts.repaired <= (check_table_is_keyless(table) ? unrepaired : 0);
}

/* The statements that make the table's stored generated columns plain, each after a line break. */
static char *format_plain_columns(Db *db, const TableName *name)
{
    bool mariadb = db_is_mariadb(db);
    g_autofree char *text = definition_read_text(db, name, NULL);
    g_autoptr(TableDef) def = text ? table_def_parse(text, mariadb, NULL) : NULL;
    GString *sql = g_string_new(NULL);
    for (guint i = 0; def && i < def->columns->len; i++) {
        const ColumnDef *column = table_def_column(def, i);
        g_autofree char *plain =
            column->generated && column->stored ? show_create_plain_column(text, mariadb, i) : NULL;
        if (plain)
            sql_append(sql, "\nALTER TABLE %t MODIFY %s;", name->schema, name->table, plain);
    }
    return g_string_free(sql, false);
}

static bool give_up(ResyncRound *round, const CheckTable *table, TableOutcome outcome,
                    GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *plain = format_plain_columns(round->claim.db, &table->name);
    error_report(&cause, ERROR_RESYNC, "%" PRIu64 " rows cannot be repaired: %s",
                 counts_unrepaired(&outcome.counts), outcome.obstacle);
    error_set_hint(&cause, "check-data lists them.%s%s",
                   *plain ? " If the target computes a generated column differently, make that one "
                            "plain. Run on the target:"
                          : "",
                   plain);
    return round_fail(round, &table->name, cause, true, error);
}

static bool end_pass(const RepairPass *pass, const Resync *resync, TableOutcome outcome,
                     GError **error)
{
    ResyncRound *round = pass->round;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GArray) children =
        children_list(round, pass->cascades, resync, outcome.counts.repaired > 0, arena, error);
    ResyncPass end = {
        outcome.counts.repaired > 0,
        counts_unrepaired(&outcome.counts) + outcome.counts.of_kind[VERDICT_UNDECIDED] > 0,
        children};
    bool closed = false;
    fault_point("resync-before-end");
    if (!children ||
        (outcome.counts.kept > 0 && !end.unfinished &&
         !warn_of_kept_rows(round, resync, outcome.counts.kept, error)) ||
        !resync_claim_end_pass(&round->claim, &resync->target, &end, &closed, error))
        return false;
    g_autofree char *name = table_name_format(&resync->target);
    log_info("task %s: %s %s: %" PRIu64 " rows compared, %" PRIu64 " repaired",
             round->task->config->name, name, closed ? "is resynced" : "needs another pass",
             outcome.counts.rows, outcome.counts.repaired);
    if (!is_stalled(check_plan_find(pass->plan, &resync->target), outcome))
        g_hash_table_remove(round->failures, &resync->target);
    return true;
}

static bool conclude(const RepairPass *pass, guint index, bool *advanced, GError **error)
{
    ResyncRound *round = pass->round;
    const CheckTable *table = pass->plan->tables->pdata[index];
    TableOutcome outcome = check_table_outcome(pass->check, index);
    const Resync *resync = resync_list_find(pass->resyncs, &table->name);
    bool refills = g_hash_table_lookup(pass->refillable, table);
    g_autoptr(GError) cause = NULL;
    if (outcome.error && !refills) {
        error_report(&cause, ERROR_RESYNC, "%s", outcome.error);
        return round_fail(round, &table->name, cause, false, error);
    }
    /* A change may have overtaken the repair of a row with no key, so that is tried again. */
    if (!refills && is_stalled(table, outcome) &&
        (!check_table_is_keyless(table) || round_count_failure(round, &table->name)))
        return give_up(round, table, outcome, error);
    bool ready = false;
    if (!round_await(round, &table->name, &ready, error))
        return false;
    if (!ready)
        return true;
    if (table->problems->len > 0)
        return begin_rebuild(round, table, advanced, error);
    *advanced = true;
    return refills ? round_refill(round, table, resync, error)
                   : end_pass(pass, resync, outcome, error);
}

/* A table that has outlived its sources on purpose has nothing to be equal to. */
static bool conclude_unplanned(const RepairPass *pass, const Resync *resync, GError **error)
{
    ResyncRound *round = pass->round;
    const TaskConfig *task = round->task->config;
    g_autoptr(Meta) meta = meta_of_task(task, resync->source_id);
    g_autofree char *kept = NULL;
    if (!kept_rows_read(meta, round->claim.db, &resync->target, &kept, error))
        return false;
    if (kept)
        return end_pass(pass, resync, (TableOutcome){0}, error);
    g_autoptr(GError) cause = NULL;
    error_report(&cause, ERROR_RESYNC, "no source shows a table for it");
    error_set_hint(&cause, "grant the source's account SELECT on that table");
    return round_fail(round, &resync->target, cause, false, error);
}

static bool run_check(RepairPass *pass, const PlanOptions *planning, bool *advanced, GError **error)
{
    ResyncRound *round = pass->round;
    const TaskConfig *task = round->task->config;
    for (guint i = 0; i < pass->plan->tables->len; i++)
        if (!prepare_table(pass, pass->plan->tables->pdata[i], error))
            return false;
    g_autoptr(GHashTable) shared = shared_tables_find(round->store, task, round->cancel, error);
    if (!shared)
        return false;
    FOR_EACH (CheckTable, table, pass->plan->tables)
        if (g_hash_table_contains(shared, table->label))
            g_hash_table_remove(pass->refillable, table);
    g_autoptr(Recheck) recheck =
        recheck_new(&(RecheckOptions){.plan = *planning,
                                      .feed = worker_feed_interface(round->feed),
                                      .fence = {pin, pass, admit_upheaval},
                                      .repair = true,
                                      .shared_tables = shared});
    g_autoptr(CheckPace) pace = check_pace_new(&task->check.limits, round->throttle);
    pass->check = check_new(&(CheckOptions){.plan = pass->plan,
                                            .judge = recheck_judge(recheck),
                                            .pace = pace,
                                            .store = {load_position, note_position, pass}});
    if (!round_supervise(round, &(RoundWork){compare, save_progress, pass}, error) ||
        !save_progress(pass, error))
        return false;
    for (guint i = 0; i < pass->plan->tables->len; i++)
        if (!conclude(pass, i, advanced, error))
            return false;
    return true;
}

bool round_repair(ResyncRound *round, const GPtrArray *resyncs, bool *advanced, GError **error)
{
    g_auto(RepairPass) pass = {.round = round,
                               .refillable = g_hash_table_new(NULL, NULL),
                               .positions = string_map_new(g_free)};
    pthread_mutex_init(&pass.mutex, NULL);
    pass.cascades = foreign_keys_read(round->claim.db, error);
    if (!pass.cascades)
        return false;
    pass.resyncs = children_put_off(resyncs, pass.cascades);
    PlanOptions planning = {.task = round->task->config,
                            .sources = round->task->accounts,
                            .wants = is_listed,
                            .wants_data = pass.resyncs};
    pass.plan = check_plan_new(&planning, round->cancel, error);
    if (!pass.plan || (pass.plan->tables->len > 0 && !run_check(&pass, &planning, advanced, error)))
        return false;
    FOR_EACH (const Resync, resync, pass.resyncs)
        if (!check_plan_find(pass.plan, &resync->target) &&
            !conclude_unplanned(&pass, resync, error))
            return false;
    return true;
}
