/* A table that is built anew: whether it may be, and the filling of its replacement. */
#include "loader/rebuild.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/rules/expression.h"
#include "master/resync/round.h"
#include "syncer/resync/own_data.h"
#include "target/table/target_table.h"

/* Sets *reason, or leaves it NULL. */
static bool find_loss(const CheckTable *table, Db *target, char **reason, GError **error)
{
    const TablePart *part = check_table_part(table, SIDE_SOURCE, 0);
    const TaskConfig *task = table->task;
    g_autoptr(Meta) meta = meta_of_task(task, part->server->name);
    const Rules *rules = task_config_instance(task, part->server->name)->rules;
    g_autoptr(TargetCatalog) catalog = target_catalog_new(target);
    const TargetTable *present = target_catalog_get(catalog, &table->name, NULL);
    if (present && present->has_triggers)
        *reason = g_strdup("it has triggers on the target");
    return *reason || own_data_find(&(OwnDataQuestion){meta, target, rules, &part->name,
                                                       part->shape.def, &table->name},
                                    reason, error);
}

bool resync_plan_rebuild(const CheckTable *table, Db *target, bool deletes_kept, Resync *request,
                         GError **error)
{
    if (table->parts[SIDE_SOURCE]->len != 1) {
        error_report(error, ERROR_UNSUPPORTED, "%s is merged, so it cannot be built anew",
                     table->label);
        return error_set_hint(error, "give the target that table, with all of the shards' columns");
    }
    g_autofree char *loss = NULL;
    if (!deletes_kept && !find_loss(table, target, &loss, error))
        return false;
    if (loss) {
        error_report(error, ERROR_FOREIGN_ROWS,
                     "to build %s anew would lose what only the target has: %s", table->label,
                     loss);
        return error_set_hint(error, "alter the target's table yourself, or add --delete-kept to "
                                     "give that up");
    }
    const TablePart *part = check_table_part(table, SIDE_SOURCE, 0);
    request->stage = RESYNC_BUILDING;
    request->source_id = (char *)part->server->name;
    request->source = part->name;
    return true;
}

/* A suffix of the resync's reason, so that what changes during one refill cannot start another. */
#define REFILLED "; many rows differ, so it is built anew"

/* A copy would bring the rows whose inserts are filtered. */
static bool filters_inserts(const CheckTable *table, const TablePart *part)
{
    const Rules *rules = task_config_instance(table->task, part->server->name)->rules;
    bool kept = true;
    rules_keep_rows(rules, &part->name, FILTER_INSERT, &kept, NULL);
    g_autoptr(GArray) conditions = rules_row_conditions(rules, &part->name, FILTER_INSERT, NULL);
    return !kept || !conditions || conditions->len > 0;
}

bool round_may_refill(ResyncRound *round, const CheckTable *table, const Resync *resync)
{
    Db *db = round->claim.db;
    if (table->warnings->len > 0 || table->keeps_rows ||
        g_str_has_suffix(resync->reason, REFILLED) ||
        !resync_plan_rebuild(table, db, false, &(Resync){0}, NULL) ||
        filters_inserts(table, check_table_part(table, SIDE_SOURCE, 0)))
        return false;
    g_autoptr(TargetCatalog) catalog = target_catalog_new(db);
    const TargetTable *present = target_catalog_get(catalog, &table->name, NULL);
    return present && !present->is_union && resync_swaps_at_once(present);
}

bool round_refill(ResyncRound *round, const CheckTable *table, const Resync *resync, GError **error)
{
    g_autofree char *reason = g_strconcat(resync->reason, REFILLED, NULL);
    Resync request = {.target = table->name, .reason = reason};
    return resync_plan_rebuild(table, round->claim.db, false, &request, error) &&
           resync_claim_refill(&round->claim, &request, error);
}

typedef struct {
    ResyncRound *round;
    const Resync *resync;
    AsideOptions options;
} Build;

static bool fill(void *data, Cancel *cancel, GError **error)
{
    return aside_fill(&((Build *)data)->options, cancel, error);
}

static bool save_progress(void *data, GError **error)
{
    const Build *build = data;
    g_auto(LoaderStatus) status = meter_read(build->options.meter, clock_now_ms());
    return resync_claim_save(&build->round->claim, &build->resync->target,
                             &(ResyncProgress){status.finished_rows, status.total_rows, 0, NULL},
                             error);
}

static const SourceConfig *find_source(const StoredTask *task, const char *id)
{
    FOR_EACH (const SourceConfig, source, task->sources)
        if (g_str_equal(source->source_id, id))
            return source;
    return NULL;
}

static bool fill_aside(ResyncRound *round, const Resync *resync, GError **error)
{
    const TaskConfig *task = round->task->config;
    const SourceConfig *source = find_source(round->task, resync->source_id);
    if (!source)
        return error_set(error, ERROR_NOT_FOUND, "source %s has left the task", resync->source_id);
    g_autofree char *position = NULL;
    if (!resync_claim_read_position(&round->claim, &resync->target, &position, error))
        return false;
    bool refills = g_strcmp0(position, RESYNC_LIKE_TARGET) == 0;
    g_autoptr(TableName) aside = resync_aside_name(round->meta, &resync->target);
    g_autofree char *name = table_name_format(&resync->target);
    g_autofree char *label = g_strdup_printf("task %s, resync of %s", task->name, name);
    Build build = {
        round,
        resync,
        {task, source, &resync->source, aside, meter_new(label), refills, round->throttle}};
    bool filled = round_supervise(round, &(RoundWork){fill, save_progress, &build}, error) &&
                  save_progress(&build, error);
    meter_free(build.options.meter);
    return filled;
}

bool round_build(ResyncRound *round, const Resync *resync, bool *advanced, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!fill_aside(round, resync, &cause))
        return round_fail(round, &resync->target, cause, false, error);
    fault_point("resync-built");
    return round_await(round, &resync->target, advanced, error) &&
           (!*advanced || resync_claim_set_built(&round->claim, &resync->target, error));
}
