/* The privileges that a task starts without, but that a whole move needs. They cannot be tried, so
 * they are read from SHOW GRANTS. */
#include "lib/base/error.h"
#include "lib/catalog/programs.h"
#include "lib/catalog/visibility.h"
#include "master/plan/plan_private.h"

static const char FOR_VIEWS[] = "for views";

void plan_need(GPtrArray *list, const Grants *grants, const char *privileges,
               const TableName *object, const char *purpose)
{
    g_autofree char *missing = grants_find_missing(grants, privileges, object);
    g_autofree char *statement = *missing ? grants_format(grants, missing, object) : NULL;
    if (statement)
        grant_list_add(list, purpose, statement);
}

static void need_on_target(const SourcePlanning *planning, const char *privileges,
                           const char *schema, const char *purpose)
{
    plan_need(planning->all_facts->target_grants, planning->target_grants, privileges,
              schema ? &(TableName){(char *)schema, NULL} : NULL, purpose);
}

/* False also if the account may not look. */
static bool target_has_account(Db *target, const char *account)
{
    g_autoptr(DbResult) row = db_query(
        target, NULL, "SELECT 1 FROM mysql.user WHERE CONCAT(user, '@', host)=%q", account);
    return row && db_result_next(row);
}

static void need_for_definer(const SourcePlanning *planning, const char *definer)
{
    static const char PURPOSE[] = "for views of another definer";
    Db *target = planning->target;
    g_autofree char *own = db_query_text(target, "SELECT CURRENT_USER()", NULL);
    if (g_strcmp0(own, definer) == 0)
        return;
    /* Whether another account has it cannot be read, but root does. */
    if (db_can(target, HAS_SYSTEM_USER) && g_str_has_prefix(definer, "root@"))
        need_on_target(planning, "SYSTEM_USER", NULL, "for views whose definer is root");
    if (grants_allow(planning->target_grants, "SUPER", NULL))
        return;
    need_on_target(planning, programs_definer_privilege(target), NULL, PURPOSE);
    if (db_can(target, HAS_SET_ANY_DEFINER) && !target_has_account(target, definer))
        need_on_target(planning, "ALLOW_NONEXISTENT_DEFINER", NULL,
                       "for views, unless their definers exist on the target");
}

void plan_view_grants(const SourcePlanning *planning, const TableName *view,
                      const TableName *routed, const char *definer)
{
    if (!grants_allow(planning->grants, "SHOW VIEW", view))
        plan_need(planning->facts->grants, planning->grants, "SHOW VIEW",
                  &(TableName){view->schema, NULL}, FOR_VIEWS);
    need_on_target(planning, "CREATE VIEW, SHOW VIEW", routed->schema, FOR_VIEWS);
    need_on_target(planning, "CREATE VIEW, SHOW VIEW, DROP", planning->options->task->meta_schema,
                   "for cutover, which compares views");
    need_for_definer(planning, definer);
}

static bool need_for_cutover(const SourcePlanning *planning, GError **error)
{
    const TaskConfig *task = planning->options->task;
    const InstanceConfig *instance = planning->source->instance;
    VisibilityScope scope = {.rules = instance->rules,
                             .selection = task->mode == TASK_MODE_FULL ? &instance->copy : NULL,
                             .meta_schema = task->meta_schema,
                             .for_cutover = true};
    g_autoptr(GPtrArray) missing = visibility_check(planning->db, &scope, error);
    bool hides_objects = false;
    FOR_EACH (const MissingGrant, one, missing) {
        grant_list_add(planning->facts->grants, "for cutover, and to list what must be moved",
                       one->grant);
        hides_objects |= !g_str_has_prefix(one->grant, "GRANT PROCESS ");
    }
    if (hides_objects)
        PLAN_WARN(planning, "its account may not see everything, so these lists may be incomplete: "
                            "run the GRANT statements, and then check-task again");
    return missing != NULL;
}

bool plan_grants(const SourcePlanning *planning, GError **error)
{
    const TaskConfig *task = planning->options->task;
    bool follows = task->mode != TASK_MODE_FULL;
    if (task_config_ignores_check(task, "dump_privilege") ||
        task_config_ignores_check(task, "target_privilege"))
        PLAN_WARN(planning, "the task ignores a check of privileges, so more may be missing");
    if (planning->facts->copies && db_can(planning->db, HAS_XA_RECOVER_ADMIN))
        plan_need(planning->facts->grants, planning->grants, "XA_RECOVER_ADMIN", NULL,
                  "for the copy to wait for prepared XA transactions");
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < planning->facts->tables->len; i++) {
        char *schema = g_array_index(planning->facts->tables, TakenTable, i).target.schema;
        if (g_hash_table_add(seen, schema) && db_can(planning->target, HAS_MYSQL_PRIVILEGES))
            need_on_target(planning, "REFERENCES", schema, "for foreign keys");
    }
    need_on_target(planning, "ALTER, DROP", task->meta_schema, "for upgrades, renames and resyncs");
    if (follows && db_can(planning->target, WRITES_BY_TEMPORARY_TABLE))
        need_on_target(planning, "CREATE TEMPORARY TABLES", task->meta_schema,
                       "for tables with no key, and expression filters");
    return need_for_cutover(planning, error);
}
