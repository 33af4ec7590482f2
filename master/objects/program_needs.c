/* What a program needs of the target. A server creates one that names a missing table, function or
 * definer, and it fails only when it runs: for a trigger, at the applications' first write. */
#include "lib/base/error.h"
#include "lib/catalog/programs.h"
#include "lib/db/quote.h"
#include "master/objects/objects_private.h"

enum {
    SERVER_SYNTAX_ERROR = 1064,
    SERVER_INVALID_VIEW = 1356,
};

/* Sets *refusal to what the server makes of the text, which it does not run. */
static bool try_parsing(Db *db, const char *sql_mode, const char *sql, GError **refusal,
                        GError **error)
{
    if (!db_exec(db, error, "SET @sluice_text=%q, @sluice_mode=@@sql_mode, sql_mode=%q", sql,
                 sql_mode))
        return false;
    db_exec(db, refusal, "PREPARE sluice_trial FROM @sluice_text");
    return error_is_inconclusive(*refusal) ? error_move(error, refusal)
                                           : db_exec(db, error, "SET sql_mode=@sluice_mode");
}

static bool check_syntax(const ObjectPlanner *planner, const RoutedProgram *routed, GError **error)
{
    g_autofree char *sql = program_format_create(routed->program, NULL);
    g_autoptr(GError) refusal = NULL;
    if (!try_parsing(planner->target.db, routed->program->sql_mode, sql, &refusal, error))
        return false;
    if (error_server_code(refusal) == SERVER_SYNTAX_ERROR)
        planner_object(planner, "the target cannot parse the %s (%s); create it there yourself",
                       routed->label, refusal->message);
    return true;
}

static bool find_builtin(const ObjectServer *server, const char *name, bool *found, GError **error)
{
    /* It was taken for a stored function. */
    static const unsigned NOT_BUILT_IN[] = {1046, 1305, 1370, 1630, 0};
    void *known = NULL;
    if (!g_hash_table_lookup_extended(server->builtins, name, NULL, &known)) {
        g_autofree char *call = sql_format("SELECT %s(NULL)", name);
        g_autoptr(GError) refusal = NULL;
        if (!try_parsing(server->db, "", call, &refusal, error))
            return false;
        known = GINT_TO_POINTER(!error_has_server_code(refusal, NOT_BUILT_IN));
        g_hash_table_insert(server->builtins, g_strdup(name), known);
    }
    *found = known != NULL;
    return true;
}

static bool check_functions(const ObjectPlanner *planner, const RoutedProgram *routed,
                            GError **error)
{
    FOR_EACH (const char, name, routed->functions) {
        bool on_target = false, on_source = false;
        if (!find_builtin(&planner->target, name, &on_target, error) ||
            (!on_target && !find_builtin(&routed->source->server, name, &on_source, error)))
            return false;
        if (on_source)
            planner_object(planner,
                           "the %s calls %s(), which the target lacks; create it there yourself",
                           routed->label, name);
    }
    return true;
}

/* Nothing calls a routine by itself, so it may be of no use after the switch. */
static void check_tables(const ObjectPlanner *planner, const RoutedProgram *routed)
{
    FOR_EACH (const TableName, table, routed->tables) {
        g_autofree char *label = table_name_format(table);
        if (!server_has(&planner->target, "TABLE", table))
            (routed->program->kind == OBJECT_ROUTINE ? planner_warn : planner_object)(
                planner, "the %s uses %s, which the target lacks; add that to the task",
                routed->label, label);
    }
}

static bool runs_as_invoker(const Program *program)
{
    const char *text = program->kind == OBJECT_VIEW ? program->body : program->traits;
    const char *clause = text ? strstr(text, " SQL SECURITY ") : NULL;
    return program->kind != OBJECT_EVENT && clause &&
           g_str_has_prefix(clause, " SQL SECURITY INVOKER");
}

static void need_other_definer(const ObjectPlanner *planner, const ObjectServer *server,
                               const AccountName *definer)
{
    if (grants_are_of(server->grants, definer->user, definer->host))
        return;
    if (!grants_allow(server->grants, "SUPER", NULL))
        planner_needs(planner, server, programs_definer_privilege(server->db), NULL,
                      "name another account as a definer");
    if (db_can(server->db, HAS_SYSTEM_USER) && g_str_equal(definer->user, "root"))
        planner_needs(planner, server, "SYSTEM_USER", NULL, "name root as a definer");
}

/* An account that was made by hand may have got no grants. Those of its roles are not shown. */
static void check_definers_grants(const ObjectPlanner *planner, const RoutedProgram *routed,
                                  const char *definer)
{
    const Program *program = routed->program;
    if (program->kind < OBJECT_EVENT || g_hash_table_contains(planner->granted, definer))
        return;
    g_autoptr(DbResult) lines = db_query(planner->target.db, NULL, "SHOW GRANTS FOR %s", definer);
    g_autofree char *account = g_strconcat(program->definer.user, "@", program->definer.host, NULL);
    g_autoptr(Grants) grants = grants_new(
        &(GrantsOptions){.account = account,
                         .fold_names = db_server(planner->target.db)->lower_case_table_names != 0});
    bool is_shown = lines != NULL;
    while (lines && db_result_next(lines)) {
        is_shown &= strstr(db_result_text(lines, 0), " ON ") != NULL;
        grants_add_line(grants, db_result_bytes(lines, 0));
    }
    if (is_shown &&
        !grants_allow(grants, program->type, &(TableName){program->name.schema, program->table}))
        planner_object(planner,
                       "%s, the definer of the %s, lacks %s on the target; add it to the "
                       "task's `accounts`, or give it its grants there",
                       definer, routed->label, program->type);
}

static void check_definer(const ObjectPlanner *planner, const RoutedProgram *routed)
{
    const ObjectServer *target = &planner->target;
    const AccountName *definer = &routed->program->definer;
    g_autofree char *name = account_name_format(definer);
    if (grants_are_of(target->grants, definer->user, definer->host))
        return;
    need_other_definer(planner, target, definer);
    if (!planner->accounts)
        planner_needs(planner, target, "SELECT", &(TableName){"mysql", "user"},
                      "see whether definers exist");
    else if (g_hash_table_contains(planner->accounts, name))
        check_definers_grants(planner, routed, name);
    else if (!runs_as_invoker(routed->program))
        planner_object(planner,
                       "the target lacks the definer %s; add it to the task's "
                       "`accounts`, or create it there",
                       name);
    else if (db_can(target->db, HAS_SET_ANY_DEFINER) &&
             !grants_allow(target->grants, "SUPER", NULL))
        planner_needs(planner, target, "ALLOW_NONEXISTENT_DEFINER", NULL,
                      "name a definer that does not exist");
}

static bool is_declared_safe(const Program *function)
{
    return strstr(function->traits, "\n    DETERMINISTIC") ||
           strstr(function->traits, "\n    NO SQL") ||
           strstr(function->traits, "\n    READS SQL DATA");
}

/* A server with a binlog distrusts what could differ on a replica. */
static bool check_trust(const ObjectPlanner *planner, const RoutedProgram *routed, GError **error)
{
    const ObjectServer *target = &planner->target;
    bool is_function = g_str_equal(routed->program->type, "FUNCTION");
    if (!is_function && routed->program->kind != OBJECT_TRIGGER)
        return true;
    g_autofree char *distrusts = db_query_text(
        target->db, "SELECT @@log_bin AND NOT @@log_bin_trust_function_creators", error);
    if (g_strcmp0(distrusts, "1") == 0 && (!grants_allow(target->grants, "SUPER", NULL) ||
                                           (is_function && !is_declared_safe(routed->program))))
        planner_object(planner, "the target does not trust triggers and functions; run there: "
                                "SET GLOBAL log_bin_trust_function_creators=ON");
    return distrusts != NULL;
}

static void check_privileges(const ObjectPlanner *planner, const Program *program)
{
    static const char *const PRIVILEGES[][3] = {
        [OBJECT_ROUTINE] = {"CREATE ROUTINE", "ALTER ROUTINE"},
        [OBJECT_VIEW] = {"CREATE VIEW", "DROP"},
        [OBJECT_EVENT] = {"EVENT"},
        [OBJECT_TRIGGER] = {"TRIGGER"}};
    for (const char *const *each = PRIVILEGES[program->kind]; *each; each++)
        if (!grants_allow(planner->target.grants, *each,
                          &(TableName){program->name.schema, program->table}))
            planner_needs(planner, &planner->target, *each,
                          &(TableName){program->name.schema, NULL},
                          "create or drop what the sources have");
}

/* Sets *valid, as a view whose table is gone cannot be created. */
static bool check_view_is_valid(const ObjectPlanner *planner, const RoutedProgram *view,
                                bool *valid, GError **error)
{
    const TableName *name = &view->original->name;
    g_autofree char *query = sql_format("SELECT * FROM %t", name->schema, name->table);
    g_autoptr(GError) refusal = NULL;
    bool asked = try_parsing(view->source->server.db, "", query, &refusal, error);
    *valid = error_server_code(refusal) != SERVER_INVALID_VIEW || runs_as_invoker(view->program);
    if (!*valid)
        planner_warn(planner, "the %s is not created, as it is invalid on %s", view->label,
                     view->source->server.label);
    return asked;
}

bool program_check_needs(ObjectPlanner *planner, const RoutedProgram *routed, bool *met,
                         GError **error)
{
    const Program *program = routed->program;
    *met = true;
    if (program->kind == OBJECT_VIEW && !check_view_is_valid(planner, routed, met, error))
        return false;
    if (!*met)
        return true;
    /* Obstacles that are listed already count too. */
    g_autoptr(GPtrArray) own = strings_new();
    GPtrArray *all = planner->plan->obstacles;
    planner->plan->obstacles = own;
    check_tables(planner, routed);
    check_definer(planner, routed);
    check_privileges(planner, program);
    bool asked = check_syntax(planner, routed, error) && check_functions(planner, routed, error) &&
                 check_trust(planner, routed, error);
    planner->plan->obstacles = all;
    FOR_EACH (const char, obstacle, own)
        planner_object(planner, "%s", obstacle);
    *met = own->len == 0;
    return asked;
}

bool event_check_needs(const ObjectPlanner *planner, const RoutedProgram *event, GError **error)
{
    static const char QUERY[] = "SELECT @@event_scheduler";
    const ObjectServer *source = &event->source->server;
    need_other_definer(planner, source, &event->original->definer);
    g_autofree char *here = db_query_text(source->db, QUERY, error);
    g_autofree char *there = here ? db_query_text(planner->target.db, QUERY, error) : NULL;
    if (!there)
        return false;
    bool runs_here = g_str_equal(here, "ON"), runs_there = g_str_equal(there, "ON");
    /* A server that has had the applications before is as they left it. */
    if (runs_here && !runs_there)
        (planner->scope->replaces ? planner_warn : planner_object)(
            planner, "events do not run on the target; set event_scheduler=ON there");
    if (!runs_here && runs_there)
        planner_warn(planner, "the %s will run, as event_scheduler is ON only on the target",
                     event->label);
    return true;
}
