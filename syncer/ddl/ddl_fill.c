#include "syncer/ddl/ddl_fill.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/sql/effect/fill.h"
#include "target/ddl/partitions.h"
#include "target/ddl/step_types.h"

/* Sets *table to the target's for a source's name, or to NULL if it has none. */
static bool find_target(const Scope *scope, const TableName *name, const TargetTable **table,
                        GError **error)
{
    g_auto(TableName) routed = {0};
    g_autoptr(GError) cause = NULL;
    if (!rules_route(scope->rules, name, &routed, error))
        return false;
    *table = target_catalog_get(scope->catalog, &routed, &cause);
    /* A definition that cannot be read proves nothing, and is no reason to stop. */
    return *table || !error_is_inconclusive(cause) || error_move(error, &cause);
}

static const TableName *name_afterwards(const Statement *statement, const TableName *name)
{
    for (unsigned i = 0; i < statement_part_count(statement); i++)
        if (statement_part(statement, i)->clause == CLAUSE_RENAME_TABLE)
            name = &statement_part(statement, i)->other;
    return name;
}

/* A merged table runs one shard's statement for all, later, and in that shard's session. */
static FillFacts facts_of(const DdlPlan *plan, const Scope *scope, const Query *query)
{
    const DbServer *server = db_server(scope->target);
    Slice zone = query->event.time_zone;
    bool is_offset = zone.size > 0 && (zone.data[0] == '+' || zone.data[0] == '-');
    return (FillFacts){.same_server = !plan->merged &&
                                      server->version == query->context.server_version &&
                                      server_can(server, HAS_BINLOG) &&
                                      server_is_mariadb(server) == query->context.mariadb,
                       .same_clock = !plan->merged && !server_can(server, RUNS_DDL_AS_JOBS),
                       .zone_logged = zone.size > 0,
                       .fixed_zone = !plan->merged && (is_offset || query->in_utc),
                       .numbers_refused = plan->merged};
}

static bool judge_alter(DdlPlan *plan, const Scope *scope, const Query *query, const TableName *as,
                        const bool *keep, GError **error)
{
    const TableName *name = as ? as : &statement_part(query->statement, 0)->table;
    FillFacts facts = facts_of(plan, scope, query);
    const TargetTable *target = NULL;
    if (!find_target(scope, name, &target, error) ||
        !schema_tracker_get(scope->tracker, name, &facts.source, error))
        return false;
    facts.keep = keep;
    facts.copied = as != NULL;
    facts.target = target && !plan->begun ? target->def : NULL;
    facts.target_text = target ? target->text : NULL;
    facts.own_partitions =
        !target || partitions_may_differ(target->text, target->def, db_server(scope->target));
    g_auto(OwnTypes) kept = {0};
    if (facts.target && statement_kind(query->statement) == STATEMENT_ALTER_TABLE &&
        !own_types_read(scope->target, &target->name, facts.source, query->statement,
                        &query->context, &kept, error))
        return false;
    g_autoptr(Statement) sent =
        kept.sql ? statement_parse(slice_of(kept.sql->str, kept.sql->len), &query->context, NULL)
                 : NULL;
    facts.sent = sent;
    facts.drifting = kept.drifting;
    g_auto(Fill) fill = {0};
    if (!statement_may_fill(query->statement, &facts, &fill))
        return true;
    const StatementPart *last =
        statement_part(query->statement, statement_part_count(query->statement) - 1);
    if (last->clause == CLAUSE_EXCHANGE_PARTITION) {
        ddl_plan_need_resync(plan, name, RESYNC_VALUES, fill.reason);
        ddl_plan_need_resync(plan, &last->other, RESYNC_VALUES, fill.reason);
    }
    /* The statement comes alone, so the target has all the rows that it met on the source. One
     * that renumbers rows may find the table emptied on purpose, after a stop. */
    bool has_rows = true;
    if (target && !fill.expression && !fill.keys && !plan->merged && !plan->begun && !as &&
        !table_has_rows(scope->target, &target->name, &has_rows, error))
        return false;
    if (has_rows)
        ddl_plan_need_resync(plan, as ? as : name_afterwards(query->statement, name),
                             fill.keys ? RESYNC_KEYS : RESYNC_VALUES, fill.reason);
    return true;
}

/* The source's table is right whichever one the statement was about. */
static bool settle_doubt(DdlPlan *plan, const Scope *scope, const Statement *statement,
                         GError **error)
{
    const TableName *name = &statement_part(statement, 0)->table;
    const TargetTable *target = NULL;
    if (!find_target(scope, name, &target, error))
        return false;
    if (statement_kind(statement) == STATEMENT_CREATE_TABLE) {
        if (!target || statement_replaces(statement)) /* else the target keeps the one it has */
            ddl_plan_need_resync(plan, name, RESYNC_REBUILD,
                                 "it may be made LIKE a temporary table");
        return true;
    }
    if (!target)
        return true;
    if (plan->merged) {
        g_autofree char *shard = table_name_format(name);
        error_report(error, ERROR_UNSUPPORTED,
                     "the binlog does not show whether the statement altered the shard %s or a "
                     "temporary table of that name",
                     shard);
        return error_set_hint(error, "skip it if the shard is unchanged on the source, and else "
                                     "replace it by the same statement for the merged table");
    }
    ddl_plan_need_resync(
        plan, name,
        statement_kind(statement) == STATEMENT_TRUNCATE_TABLE ? RESYNC_KEYS : RESYNC_REBUILD,
        "DDL may have been for this table, or for a temporary table of the same name");
    return true;
}

bool ddl_fill_judge(DdlPlan *plan, const Scope *scope, const Query *query, const TableName *as,
                    const bool *keep, bool *runs, GError **error)
{
    StatementKind kind = statement_kind(query->statement);
    if (query->may_be_temporary && !(plan->merged && kind == STATEMENT_CREATE_TABLE)) {
        *runs = false;
        plan->in_doubt = true;
        return settle_doubt(plan, scope, query->statement, error);
    }
    return (kind != STATEMENT_ALTER_TABLE && kind != STATEMENT_CREATE_INDEX) ||
           judge_alter(plan, scope, query, as, keep, error);
}

bool ddl_fill_judge_repair(DdlPlan *plan, const Scope *scope, const Query *query, GError **error)
{
    const GPtrArray *names = statement_maintained_tables(query->statement, MAINTENANCE_REPAIR);
    FOR_EACH (const TableName, name, names) {
        TableRole role = TABLE_EXCLUDED;
        const TargetTable *target = NULL;
        const TableDef *source = NULL;
        if (!scope_role(scope, name, &role, error) ||
            (role == TABLE_INCLUDED && !find_target(scope, name, &target, error)) ||
            !schema_tracker_get(scope->tracker, name, &source, error))
            return false;
        if (target && fill_repair_changes_rows(source && source->engine ? source->engine
                                                                        : target->def->engine))
            ddl_plan_need_resync(plan, name, RESYNC_VALUES,
                                 "REPAIR TABLE may have dropped or changed rows");
    }
    return true;
}
