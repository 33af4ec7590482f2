/* What a worker refuses in any case, said before the start. */
#include "lib/base/error.h"
#include "lib/catalog/programs.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"
#include "master/precheck/precheck_private.h"
#include "syncer/guard/twin_triggers.h"
#include "syncer/writers/loop.h"
#include "syncer/writers/name_case.h"

/* Takes cause. A refusal becomes a finding; any other error ends the prechecks. */
static bool report(Findings *findings, const char *item, ErrorCode refusal, GError *cause,
                   GError **error)
{
    g_autoptr(GError) owned = cause;
    if (!owned || !error_is(owned, refusal))
        return !owned || error_move(error, &owned);
    findings_add(findings, SEVERITY_ERROR, item, error_hint(owned), "%s", owned->message);
    return true;
}

bool precheck_loop(Findings *findings, const SourceCheck *check, Db *target, GError **error)
{
    if (findings->options->takes_over)
        return true;
    GError *cause = NULL;
    g_autoptr(GPtrArray) feeders = writers_read(check->db, NULL, &cause);
    if (feeders)
        loop_check_feeders(findings->options->task, check->source->instance, feeders, check->db,
                           target, &cause);
    return report(findings, "table_schema", ERROR_REPLICATION_LOOP, cause, error);
}

/* A mysqldump with --events leaves them enabled. */
static bool check_event(Findings *findings, const SourceCheck *check, Db *target,
                        const TableName *routed, const char *name, GError **error)
{
    g_autoptr(DbResult) twin =
        db_query(target, error,
                 "SELECT 1 FROM information_schema.events WHERE event_schema=%q AND "
                 "event_name=%q AND status='ENABLED' AND @@event_scheduler='ON'",
                 routed->schema, name);
    g_autofree char *hint =
        sql_format("disable it there until the cutover. On the target:\nALTER EVENT %t DISABLE",
                   routed->schema, name);
    if (twin && db_result_next(twin))
        findings_add(findings, SEVERITY_ERROR, TWIN_TRIGGERS_ITEM, hint,
                     "the event `%s`.`%s` is enabled on the target, and source %s has it too: what "
                     "it writes is in the binlog already, and would be done twice",
                     routed->schema, name, check->id);
    return twin != NULL;
}

/* A trigger that the target shows to its account is found by check_triggers. */
static bool check_hidden_trigger(Findings *findings, Db *target, const TableName *routed,
                                 const char *name, GError **error)
{
    g_autoptr(DbResult) shown = db_query(
        target, error,
        "SELECT 1 FROM information_schema.triggers WHERE trigger_schema=%q AND trigger_name=%q",
        routed->schema, name);
    bool found = false;
    if (!shown ||
        (!db_result_next(shown) && !trigger_exists(target, routed->schema, name, &found, error)))
        return false;
    GError *cause = NULL;
    if (found)
        twin_triggers_refuse(routed, name, &cause);
    return report(findings, TWIN_TRIGGERS_ITEM, ERROR_TWIN_TRIGGER, cause, error);
}

bool precheck_twin_programs(Findings *findings, const SourceCheck *check, Db *target,
                            GError **error)
{
    const TaskConfig *task = findings->options->task;
    if (!db_can(target, HAS_PROGRAMS) || findings->options->takes_over)
        return true;
    g_autoptr(DbResult) programs = programs_list(check->db, error);
    while (programs && db_result_next(programs)) {
        const char *name = db_result_text(programs, PROGRAM_NAME);
        TableName place = {(char *)db_result_text(programs, PROGRAM_SCHEMA),
                           (char *)db_result_text(programs, PROGRAM_TABLE)};
        g_auto(TableName) routed = {0};
        if (!task_route(check->source->instance->rules, task->meta_schema, &place, &routed, NULL) ||
            !routed.schema)
            continue;
        bool runs_twice = task->mode != TASK_MODE_FULL &&
                          g_str_equal(db_result_text(programs, PROGRAM_KIND), "event");
        if ((place.table && !check_hidden_trigger(findings, target, &routed, name, error)) ||
            (runs_twice && !check_event(findings, check, target, &routed, name, error)))
            return false;
    }
    return programs != NULL;
}

static bool check_triggers(Findings *findings, Db *target, const Destination *destination,
                           GError **error)
{
    if (!destination->actual || !destination->actual->has_triggers ||
        findings->options->takes_over || !findings_want(findings, TWIN_TRIGGERS_ITEM))
        return true;
    GError *cause = NULL;
    for (guint i = 0; !cause && i < destination->shards->len; i++) {
        const Shard *shard = g_ptr_array_index(destination->shards, i);
        twin_triggers_check(shard->from, &shard->table->name, target, &destination->name,
                            findings->options->cancel, &cause);
    }
    return report(findings, TWIN_TRIGGERS_ITEM, ERROR_TWIN_TRIGGER, cause, error);
}

bool precheck_guards(Findings *findings, Db *target, const GPtrArray *destinations, GError **error)
{
    g_autoptr(GHashTable) seen = string_map_new(NULL);
    FOR_EACH (Destination, destination, destinations) {
        char *id = writers_table_id("", &destination->name);
        const Destination *other = g_hash_table_lookup(seen, id);
        g_hash_table_replace(seen, id, destination);
        GError *cause = NULL;
        if (other && db_server(target)->lower_case_table_names)
            name_case_refuse(&other->name, &destination->name, &cause);
        if (!report(findings, "table_schema", ERROR_RULE, cause, error) ||
            !check_triggers(findings, target, destination, error))
            return false;
    }
    return true;
}
