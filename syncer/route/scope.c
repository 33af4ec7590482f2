#include "syncer/route/scope.h"

#include "stream/rows/key_bloom.h"

#include "lib/base/error.h"

bool scope_admission(const Scope *scope, const TableName *name, Admission *admission,
                     GError **error)
{
    *admission = ADMIT_ALL;
    return !scope->gate.admit_table ||
           scope->gate.admit_table(scope->gate.data, name, admission, error);
}

static bool is_left_out_of_copy(const Scope *scope, const TableName *name)
{
    GPtrArray *known = (GPtrArray *)scope->gate.shadows;
    return known && g_ptr_array_find_with_equal_func(known, name, table_name_equal, NULL);
}

/* The gate comes before the routes. */
bool scope_takes(const Scope *scope, const TableName *name, TableName *routed, GError **error)
{
    bool included = false;
    Admission admission = ADMIT_NONE;
    return rules_include(scope->rules, name, &included, error) &&
           (!included || scope_admission(scope, name, &admission, error)) &&
           (admission == ADMIT_NONE || is_left_out_of_copy(scope, name) ||
            task_route(scope->rules, scope->meta_schema, name, routed, error));
}

static bool is_on_target(const Scope *scope, const TableName *name, bool *found, GError **error)
{
    g_auto(TableName) routed = {0};
    if (!task_route(scope->rules, scope->meta_schema, name, &routed, error))
        return false;
    g_autoptr(GError) cause = NULL;
    *found = routed.schema && target_catalog_get(scope->catalog, &routed, &cause);
    return !cause || error_is(cause, ERROR_NOT_FOUND) || error_move(error, &cause);
}

bool scope_find_real(const Scope *scope, const TableName *name, TableName *real, bool *found,
                     GError **error)
{
    g_autoptr(TableName) candidate = table_name_copy(real);
    do {
        if (!is_on_target(scope, candidate, found, error))
            return false;
    } while (!*found && online_next_real(name, candidate));
    if (*found)
        table_name_set(real, candidate->schema, candidate->table);
    return true;
}

/* routed is scope_takes'. A shadow that the lists leave out is still followed for its real table,
 * on whichever side of the gate that is. */
static bool judge_online_name(const Scope *scope, const TableName *name, TableName *real,
                              const TableName *routed, TableRole *role, GError **error)
{
    bool has_real = false, included = false, replicated = true;
    Admission admission = ADMIT_NONE;
    if (!rules_include(scope->rules, name, &included, error))
        return false;
    if (included && !routed->schema)
        return true;
    if (!scope_find_real(scope, name, real, &has_real, error) ||
        (!included && has_real && !scope_admission(scope, real, &admission, error)) ||
        (included && !scope->online.is_replicated(scope->online.data, name, routed, has_real,
                                                  &replicated, error)))
        return false;
    if (!replicated || admission != ADMIT_NONE)
        *role = TABLE_SHADOW;
    return true;
}

bool scope_role(const Scope *scope, const TableName *name, TableRole *role, GError **error)
{
    gpointer pinned = GINT_TO_POINTER(TABLE_SHADOW);
    if ((scope->online.pinned &&
         g_hash_table_lookup_extended(scope->online.pinned, name, NULL, &pinned)) ||
        is_left_out_of_copy(scope, name)) {
        *role = (TableRole)GPOINTER_TO_INT(pinned);
        return true;
    }
    OnlineRole online = ONLINE_REAL;
    g_auto(TableName) real = {0};
    g_auto(TableName) routed = {0};
    if (!scope_takes(scope, name, &routed, error) ||
        !rules_online_role(scope->rules, name, &online, &real, error))
        return false;
    *role = routed.schema ? TABLE_INCLUDED : TABLE_EXCLUDED;
    return online == ONLINE_REAL || judge_online_name(scope, name, &real, &routed, role, error);
}

bool scope_route(const Scope *scope, const TableName *name, TableName *target, GError **error)
{
    TableRole role = TABLE_EXCLUDED;
    return scope_role(scope, name, &role, error) &&
           (role != TABLE_INCLUDED || rules_route(scope->rules, name, target, error));
}

bool scope_is_rebuilding(const Scope *scope, const TableName *name)
{
    return scope->rebuilding && g_hash_table_contains(scope->rebuilding, name);
}

bool scope_follows(const Scope *scope, const TableName *name, bool *follows, GError **error)
{
    TableRole role = TABLE_EXCLUDED;
    bool judged = scope_role(scope, name, &role, error);
    *follows = role == TABLE_INCLUDED && !scope_is_rebuilding(scope, name);
    return judged;
}

FilteredChanges *scope_filtered(const Scope *scope, const TableName *name)
{
    FilteredChanges *changes = g_hash_table_lookup(scope->filtered, name);
    if (!changes) {
        changes = g_new0(FilteredChanges, 1);
        changes->keys = ARRAY_OF(BloomBits);
        g_hash_table_insert(scope->filtered, table_name_copy(name), changes);
    }
    return changes;
}

void filtered_changes_free(FilteredChanges *changes)
{
    g_array_unref(changes->keys);
    g_free(changes);
}
