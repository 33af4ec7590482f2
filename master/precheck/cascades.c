/* The source's cascades that the target would not repeat. */
#include "lib/base/error.h"
#include "master/precheck/precheck_private.h"
#include "syncer/writers/lost_cascades.h"

static bool check_cascade(Findings *findings, const SourceCheck *check, const GArray *keys,
                          const ForeignKey *key, Db *target, GError **error)
{
    const Rules *rules = check->source->instance->rules;
    ForeignKey lost;
    bool has_parent = false;
    g_autoptr(GError) cause = NULL;
    /* An account that may not see the target's table is target_privilege's to report. */
    if (!lost_cascade_find(rules, keys, key, target, &lost, &cause))
        return error_server_code(cause) == SERVER_TABLE_DENIED || error_move(error, &cause);
    if (!rules_include(rules, &key->parent, &has_parent, error))
        return false;
    if (!lost.on_update && !lost.on_delete)
        return true;
    g_autofree char *child = table_name_format(&key->child);
    g_autofree char *parent = table_name_format(&key->parent);
    /* The backlog may yet add the key, so replication judges that case. */
    findings_add(findings, has_parent ? SEVERITY_WARNING : SEVERITY_ERROR, LOST_CASCADES_ITEM,
                 has_parent ? "add the same foreign key on the target"
                            : "include the referenced table in the task",
                 "%s of source %s changes by cascade from %s, but %s", child, check->id, parent,
                 has_parent ? "the target has no such foreign key, so the task would stop there"
                            : "that table is not replicated, so those changes would be lost");
    return true;
}

/* MySQL has this variable from 9.6, and logs the rows that cascades change unless it is on. */
static bool logs_cascades(Db *source)
{
    g_autoptr(DbResult) row = db_query(source, NULL, "SELECT @@innodb_native_foreign_keys");
    return row && db_result_next(row) && g_strcmp0(db_result_text(row, 0), "0") == 0;
}

bool precheck_cascades(Findings *findings, const SourceCheck *check, Db *target, GError **error)
{
    if (logs_cascades(check->db))
        return true;
    g_autoptr(GArray) keys = foreign_keys_read(check->db, error);
    for (guint i = 0; keys && i < keys->len; i++)
        if (!check_cascade(findings, check, keys, &g_array_index(keys, ForeignKey, i), target,
                           error))
            return false;
    return keys != NULL;
}
