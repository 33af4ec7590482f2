#include "master/plan/migration_plan.h"

#include "lib/base/error.h"
#include "master/plan/plan_private.h"

enum {
    MAX_LISTED = 10000, /* in one kind of list, for all sources together */
};

static char *describe_server(Arena *arena, const Db *db)
{
    const DbServer *server = db_server(db);
    return message_printf(arena, "%s %u.%u.%u", server_kind_name(server), server->version / 10000,
                          server->version / 100 % 100, server->version % 100);
}

static const struct {
    const char *name;
    bool (*fill)(const SourcePlanning *planning, GError **error);
} PARTS[] = {
    {"the tables", plan_tables},     {"the binlog", plan_binlog}, {"the objects", plan_objects},
    {"the accounts", plan_accounts}, {"the grants", plan_grants},
};

/* A part that a server refuses to tell leaves the others, and the findings, standing. */
static bool fill_parts(const SourcePlanning *planning, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++) {
        g_autoptr(GError) cause = NULL;
        if (PARTS[i].fill(planning, &cause))
            continue;
        if (precheck_lost_server(cause))
            return error_move(error, &cause);
        PLAN_WARN(planning, "the plan of %s is incomplete: %s", PARTS[i].name, cause->message);
    }
    return true;
}

static bool plan_source(SourcePlanning planning, GError **error)
{
    g_autoptr(Db) db = db_connect(&planning.source->config->from, planning.options->cancel, error);
    if (!db || !db_exec(db, error, "SET sql_mode='', sql_quote_show_create=1, lock_wait_timeout=1"))
        return false;
    /* Otherwise the sizes are up to a day old. */
    if (db_can(db, CACHES_TABLE_STATISTICS))
        db_exec(db, NULL, "SET information_schema_stats_expiry=0");
    g_autoptr(Grants) grants = grants_read(db, error);
    g_autoptr(GPtrArray) listed =
        grants ? server_list(db, LIST_TABLES | LIST_VIEWS | LIST_DETAILS,
                             (const char *const *)planning.facts->schemas->pdata, error)
               : NULL;
    planning.db = db;
    planning.grants = grants;
    planning.listed = listed;
    planning.plan->source = message_string(planning.arena, planning.source->config->source_id);
    planning.plan->server = describe_server(planning.arena, db);
    return listed && fill_parts(&planning, error);
}

static void list_grants(Arena *arena, const char *source_id, const GPtrArray *grants,
                        Pb__MigrationPlan *plan)
{
    FOR_EACH (const ListedGrant, grant, grants) {
        g_autofree char *statement = listed_grant_format(grant);
        Pb__PlanGrant *entry = message_new(arena, &pb__plan_grant__descriptor);
        entry->source = message_string(arena, source_id);
        entry->statement = message_string(arena, statement);
        entry->purpose = message_string(arena, grant->purpose);
        MESSAGE_APPEND(arena, plan, grants, entry);
    }
}

static int rank_of(const Pb__PlanDefinition *definition)
{
    return g_str_equal(definition->verdict, VERDICT_REFUSED)    ? 0
           : g_str_equal(definition->verdict, VERDICT_DOUBTFUL) ? 1
                                                                : 2;
}

static int compare_verdicts(const void *a, const void *b)
{
    return rank_of(*(Pb__PlanDefinition *const *)a) - rank_of(*(Pb__PlanDefinition *const *)b);
}

static Pb__MigrationPlan *make_plan(const PrecheckOptions *options, PrecheckFacts *facts,
                                    Arena *arena, GError **error)
{
    g_autoptr(Db) target = db_connect(&options->task->target, options->cancel, error);
    g_autoptr(Grants) grants = target ? grants_read(target, error) : NULL;
    if (!grants)
        return NULL;
    Pb__MigrationPlan *plan = message_new(arena, &pb__migration_plan__descriptor);
    plan->task = message_string(arena, options->task->name);
    plan->target = describe_server(arena, target);
    for (size_t i = 0; i < options->source_count; i++) {
        SourcePlanning planning = {.options = options,
                                   .source = &options->sources[i],
                                   .all_facts = facts,
                                   .facts = &facts->sources[i],
                                   .arena = arena,
                                   .target = target,
                                   .target_grants = grants,
                                   .limit = MAX_LISTED / options->source_count,
                                   .plan = message_new(arena, &pb__plan_source__descriptor)};
        const char *id = options->sources[i].config->source_id;
        if (!plan_source(planning, error)) {
            g_prefix_error(error, "source %s: ", id);
            return NULL;
        }
        MESSAGE_APPEND(arena, plan, sources, planning.plan);
        list_grants(arena, id, facts->sources[i].grants, plan);
    }
    list_grants(arena, NULL, facts->target_grants, plan);
    g_ptr_array_sort(facts->definitions, compare_verdicts); /* which is stable */
    plan->definitioncount = facts->definitions->len;
    for (guint i = 0; i < MIN(facts->definitions->len, MAX_LISTED); i++)
        MESSAGE_APPEND(arena, plan, definitions, facts->definitions->pdata[i]);
    return plan;
}

bool migration_plan_make(const PrecheckOptions *options, Arena *arena, Pb__CheckTaskResponse *reply,
                         GError **error)
{
    g_auto(PrecheckFacts) facts = {0};
    precheck_facts_init(&facts, options->source_count);
    g_autoptr(GPtrArray) findings = precheck_run(options, arena, &facts, error);
    if (!findings)
        return false;
    FOR_EACH (Pb__CheckFinding, finding, findings) {
        if (g_str_equal(finding->severity, PRECHECK_CONNECTION))
            MESSAGE_APPEND(arena, reply, connections, finding->msg);
        else
            MESSAGE_APPEND(arena, reply, findings, finding);
    }
    if (!task_config_ignores_check(options->task, "all") &&
        !(reply->plan = make_plan(options, &facts, arena, error))) {
        g_prefix_error(error, "plan: ");
        return false;
    }
    reply->msg = "check pass!!!";
    return precheck_judge(findings, error);
}
