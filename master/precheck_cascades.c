/* Rows that change by cascade are not in the binlog, so the target must cascade as the source does.
 */
#include "lib/db/quote.h"
#include "lib/table/foreign_keys.h"
#include "master/precheck_private.h"

static bool cascades(const ForeignKey *key)
{
    return key->on_update || key->on_delete;
}

static char *pair_key(const TableName *child, const TableName *parent)
{
    g_autofree char *pair =
        sql_format("%t %t", child->schema, child->table, parent->schema, parent->table);
    return name_fold(pair);
}

static bool check_cascade(Findings *findings, const SourceCheck *check, const ForeignKey *cascade,
                          Db *target, GHashTable *on_target, GError **error)
{
    const Rules *rules = check->source->instance->rules;
    TableName child = cascade->child;
    TableName parent = cascade->parent;
    bool has_child = false;
    bool has_parent = false;
    if (!rules_include(rules, &child, &has_child, error) ||
        !rules_include(rules, &parent, &has_parent, error))
        return false;
    g_auto(TableName) to_child = {0};
    g_auto(TableName) to_parent = {0};
    /* Routes that clash have a finding of their own. */
    if (!has_child || !rules_route(rules, &child, &to_child, NULL) ||
        !rules_route(rules, &parent, &to_parent, NULL))
        return true;
    g_autofree char *key = pair_key(&to_child, &to_parent);
    /* A table that is still to be created gets its keys then. */
    if (has_parent &&
        (g_hash_table_contains(on_target, key) ||
         !db_exec(target, NULL, "SELECT 1 FROM %t LIMIT 0", to_child.schema, to_child.table)))
        return true;
    g_autofree char *child_label = table_name_format(&child);
    g_autofree char *parent_label = table_name_format(&parent);
    findings_add(findings, SEVERITY_WARNING, "table_schema",
                 has_parent ? "add the same foreign key on the target"
                            : "include the referenced table in the task",
                 "%s of source %s changes by cascade from %s, but %s, so those changes are lost",
                 child_label, check->id, parent_label,
                 has_parent ? "the target has no such foreign key"
                            : "that table is not replicated");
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
    g_autoptr(GArray) ours = foreign_keys_read(check->db, error);
    g_autoptr(GArray) theirs = ours ? foreign_keys_read(target, error) : NULL;
    if (!theirs)
        return false;
    g_autoptr(GHashTable) on_target = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < theirs->len; i++) {
        const ForeignKey *key = &g_array_index(theirs, ForeignKey, i);
        if (cascades(key))
            g_hash_table_add(on_target, pair_key(&key->child, &key->parent));
    }
    for (guint i = 0; i < ours->len; i++) {
        const ForeignKey *key = &g_array_index(ours, ForeignKey, i);
        if (cascades(key) && !check_cascade(findings, check, key, target, on_target, error))
            return false;
    }
    return true;
}
