#include "syncer/resync/arrivals.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/sql/definition/show_create.h"
#include "syncer/resync/own_data.h"

/* One table through all the pairs of a RENAME. Its names are the statement's. */
typedef struct {
    const TableName *from;
    const TableName *to;
    unsigned first_part;
    bool followed; /* the target has it, and renames it too */
    bool stays;    /* the target has it, and leaves it in place */
} RenameChain;

typedef struct {
    SyncContext *sync;
    const Statement *statement;
    DdlPlan *plan;
    GPtrArray *moves;
    RenameChain **of_part; /* NULL for a part that renames nothing */
} Renaming;

/* Of an ALTER's several RENAME clauses, the last counts. */
static bool list_moves(Renaming *renaming, GError **error)
{
    const Statement *statement = renaming->statement;
    bool has_pairs = statement_kind(statement) == STATEMENT_RENAME_TABLE;
    g_autoptr(GHashTable) by_name = table_name_index_new();
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        if ((!has_pairs && part->clause != CLAUSE_RENAME_TABLE) ||
            ddl_plan_handling_of(renaming->plan, i) != PART_PLANNED)
            continue;
        RenameChain *move = g_hash_table_lookup(by_name, &part->table);
        g_hash_table_remove(by_name, &part->table);
        if (!move) {
            TableRole role = TABLE_EXCLUDED;
            const Scope *scope = &renaming->sync->scope;
            if (!scope_role(scope, &part->table, &role, error))
                return false;
            move = g_new(RenameChain, 1);
            *move = (RenameChain){&part->table, NULL, i,
                                  .followed = role == TABLE_INCLUDED &&
                                              !scope_is_rebuilding(scope, &part->table)};
            g_ptr_array_add(renaming->moves, move);
        }
        move->to = &part->other;
        g_hash_table_insert(by_name, (gpointer)(has_pairs ? move->to : move->from), move);
        renaming->of_part[i] = move;
    }
    return true;
}

static RenameChain *find_leaver(const Renaming *renaming, const TableName *name)
{
    FOR_EACH (RenameChain, move, renaming->moves)
        if (table_name_equal(move->from, name))
            return move;
    return NULL;
}

/* Sets *table to the target's, or to NULL if it has none. */
static bool find_on_target(const SyncContext *sync, const TableName *name,
                           const TargetTable **table, GError **error)
{
    g_auto(TableName) routed = {0};
    g_autoptr(GError) cause = NULL;
    if (!rules_route(sync->scope.rules, name, &routed, error))
        return false;
    *table = target_catalog_get(sync->scope.catalog, &routed, &cause);
    return *table || error_is(cause, ERROR_NOT_FOUND) || error_move(error, &cause);
}

/* A table that stays is dropped in the end, and is stale until then. */
static bool decide_to_stay(const SyncContext *sync, RenameChain *move, GError **error)
{
    const TargetTable *table = NULL;
    const TableDef *def = NULL;
    g_autofree char *own_data = NULL;
    if (!find_on_target(sync, move->from, &table, error) ||
        !schema_tracker_get(sync->scope.tracker, move->from, &def, error))
        return false;
    if (!table || table->fk_group.group)
        return true;
    OwnDataQuestion question = {sync->meta, sync->db, sync->scope.rules,
                                move->from, def,      &table->name};
    bool asked = own_data_find(&question, &own_data, error);
    move->stays = !own_data;
    move->followed = !move->stays;
    return asked;
}

bool arrivals_check_name(const SyncContext *sync, const TableName *name, GError **error)
{
    const TargetTable *table = NULL;
    bool has_rows = false;
    if (!find_on_target(sync, name, &table, error) ||
        (table && !table_has_rows(sync->db, &table->name, &has_rows, error)))
        return false;
    if (!has_rows)
        return true;
    error_report(error, ERROR_FOREIGN_ROWS,
                 "a new table would take the place of %s, whose rows may not be the task's",
                 table->quoted_name);
    return error_set_hint(error, "rename or drop that table on the target");
}

static void need_rebuild(DdlPlan *plan, const TableName *name, const char *how,
                         const TableName *origin)
{
    g_autofree char *label = table_name_format(origin);
    g_autofree char *reason = g_strdup_printf("it was %s %s, which the target lacks", how, label);
    ddl_plan_need_resync(plan, name, RESYNC_REBUILD, reason);
}

static bool arrive(const Renaming *renaming, const RenameChain *move, GError **error)
{
    const SyncContext *sync = renaming->sync;
    TableRole role = TABLE_EXCLUDED;
    if (!scope_role(&sync->scope, move->to, &role, error))
        return false;
    if (role != TABLE_INCLUDED)
        return true;
    need_rebuild(renaming->plan, move->to, "renamed from", move->from);
    RenameChain *leaver = find_leaver(renaming, move->to);
    if (!leaver)
        return arrivals_check_name(sync, move->to, error);
    bool kept = true;
    if (!rules_keep_part(sync->scope.rules, renaming->statement, leaver->first_part, &kept, error))
        return false;
    if (!kept && leaver->followed)
        return arrivals_check_name(sync, move->to, error);
    if (!leaver->followed || move->stays)
        return true;
    return decide_to_stay(sync, leaver, error) &&
           (!leaver->stays || arrive(renaming, leaver, error));
}

static bool find_renamed(Renaming *renaming, GError **error)
{
    if (!list_moves(renaming, error))
        return false;
    FOR_EACH (const RenameChain, move, renaming->moves)
        if (!move->followed && !move->stays && !arrive(renaming, move, error))
            return false;
    for (unsigned i = 0; i < statement_part_count(renaming->statement); i++)
        renaming->plan->passed_over[i] = renaming->of_part[i] && !renaming->of_part[i]->followed;
    return true;
}

/* A table that the user has made on the target beforehand is kept. */
static bool find_made_alike(SyncContext *sync, const Statement *statement, DdlPlan *plan,
                            GError **error)
{
    const StatementPart *part = statement_part(statement, 0);
    bool follows_table = false, follows_model = true, kept = true;
    const TargetTable *table = NULL;
    if (!scope_follows(&sync->scope, &part->table, &follows_table, error) ||
        !scope_follows(&sync->scope, &part->other, &follows_model, error))
        return false;
    if (!follows_table || follows_model)
        return true;
    bool merged = false;
    g_auto(TableName) routed = {0};
    if (!rules_keep_part(sync->scope.rules, statement, 0, &kept, error) ||
        !rules_route(sync->scope.rules, &part->table, &routed, error) ||
        !sync_is_merged(sync, &routed, &merged, error) ||
        !find_on_target(sync, &part->table, &table, error))
        return false;
    if (!kept || (merged && table && sync->sharding))
        return true;
    plan->passed_over[0] = true;
    if (!table || statement_replaces(statement))
        need_rebuild(plan, &part->table, "made like", &part->other);
    return merged || statement_is_conditional(statement) || statement_replaces(statement) ||
           arrivals_check_name(sync, &part->table, error);
}

/* Here too a table that the user has made is kept. */
static bool find_printed(SyncContext *sync, const Query *query, DdlPlan *plan, GError **error)
{
    const TableName *name = &statement_part(query->statement, 0)->table;
    bool follows = false, kept = true;
    const TargetTable *table = NULL;
    if (!query->by_server || !show_create_may_be_inexact(query->text, query->context.mariadb))
        return true;
    if (!scope_follows(&sync->scope, name, &follows, error) ||
        (follows && !(rules_keep_part(sync->scope.rules, query->statement, 0, &kept, error) &&
                      find_on_target(sync, name, &table, error))))
        return false;
    if (!follows || !kept || (table && !statement_replaces(query->statement)))
        return true;
    plan->passed_over[0] = true;
    ddl_plan_need_resync(plan, name, RESYNC_REBUILD,
                         "the source logged its CREATE TABLE .. SELECT with a default or a label "
                         "that may have lost characters or digits");
    return true;
}

bool arrivals_find(SyncContext *sync, const Query *query, DdlPlan *plan, GError **error)
{
    const Statement *statement = query->statement;
    unsigned parts = statement_part_count(statement);
    plan->passed_over = g_new0(bool, parts);
    if (statement_kind(statement) == STATEMENT_CREATE_TABLE)
        return statement_part(statement, 0)->other.table
                   ? find_made_alike(sync, statement, plan, error)
                   : find_printed(sync, query, plan, error);
    g_autoptr(GPtrArray) moves = strings_new();
    g_autofree RenameChain **of_part = g_new0(RenameChain *, parts);
    return find_renamed(&(Renaming){sync, statement, plan, moves, of_part}, error);
}
