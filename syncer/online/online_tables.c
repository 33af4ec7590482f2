#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "syncer/online/online_private.h"

void online_pin(OnlineDdl *online, const TableName *name, TableRole role)
{
    g_hash_table_insert(online->sync->scope.online.pinned, table_name_copy(name),
                        GINT_TO_POINTER(role));
}

bool online_find_real(OnlineDdl *online, const TableName *name, OnlineRole *role, TableName *real,
                      GError **error)
{
    const Scope *scope = &online->sync->scope;
    if (!rules_online_role(scope->rules, name, role, real, error))
        return false;
    const char *table = *role == ONLINE_REAL ? "" : fact_recall(online, "real table of ", name);
    bool found = false;
    if (!table && !scope_find_real(scope, name, real, &found, error))
        return false;
    /* A copy that is brought up to date may not have made the real table yet. */
    GPtrArray *left_out = (GPtrArray *)scope->gate.shadows;
    found |= left_out && g_ptr_array_find_with_equal_func(left_out, name, table_name_equal, NULL);
    if (!table)
        table = fact_note(online, "real table of ", name, found ? real->table : "");
    table_name_set(real, *table ? name->schema : NULL, *table ? table : NULL);
    return true;
}

/* Events that were kept before labels named their shadow are any shadow's. */
bool online_count_kept(const OnlineDdl *online, const TableName *real, const TableName *shadow,
                       uint64_t *count, GError **error)
{
    g_autofree char *owner = NULL;
    *count = 0;
    if (!kept_read_note(online->meta, online->sync->db, KEPT(KEPT_SHADOW, real), &owner, error))
        return false;
    return !owner || (*owner && !g_str_equal(owner, shadow->table)) ||
           kept_count(online->meta, online->sync->db, KEPT(KEPT_SHADOW, real), count, error);
}

/* A shadow's rows are missed by nobody, but a table that is named like an old one may be in use. */
static void note_passed_over(void *data, const TableName *name)
{
    const SyncContext *sync = data;
    OnlineRole role = ONLINE_REAL;
    g_auto(TableName) real = {0};
    g_auto(TableName) routed = {0};
    if (!rules_online_role(sync->scope.rules, name, &role, &real, NULL) || role != ONLINE_TRASH ||
        !scope_takes(&sync->scope, name, &routed, NULL) || !routed.schema)
        return;
    g_autofree char *label = table_name_format(name);
    g_autofree char *plain = g_strconcat(routed.schema, ".", routed.table, NULL);
    g_autofree char *table = shell_word(plain);
    g_autofree char *task = shell_word(sync->options->task->name);
    sync_status_warn(
        sync->status,
        "changes to %s are passed over, as the target lacks it. Unless an online schema "
        "change has left it, run `resync-table %s %s`",
        label, task, table);
}

/* With no note, the table is from before the task's start, or was copied. A route may then lead
 * its name to a stranger's table. */
static bool is_replicated(void *data, const TableName *name, const TableName *routed, bool has_real,
                          bool *replicated, GError **error)
{
    const SyncContext *sync = data;
    const Scope *scope = &sync->scope;
    OnlineRole role = ONLINE_REAL;
    g_auto(TableName) real = {0};
    g_autofree char *state = NULL;
    g_autoptr(GError) cause = NULL;
    if (!rules_online_role(scope->rules, name, &role, &real, error) ||
        !kept_read_note(sync->meta, sync->db, KEPT(KEPT_ONLINE_STATE, name), &state, error))
        return false;
    *replicated = scope_is_rebuilding(scope, name);
    if (*replicated || g_strcmp0(state, STATE_PASSED_OVER) == 0)
        return true;
    if (!target_catalog_get(scope->catalog, routed, &cause)) {
        *replicated = !has_real && role != ONLINE_LOG;
        return error_is(cause, ERROR_NOT_FOUND) || error_move(error, &cause);
    }
    *replicated = state || !has_real || table_name_equal(name, routed) ||
                  schema_tracker_record(scope->tracker, name).text;
    return *replicated || role != ONLINE_TRASH ||
           writers_has(sync->meta, sync->db, sync->options->source->source_id, name, routed,
                       replicated, error);
}

OnlineTables online_tables_of(SyncContext *sync)
{
    return (OnlineTables){
        .is_replicated = is_replicated, .note_passed_over = note_passed_over, .data = sync};
}
