/* Tables that Sluice cannot replicate, refused by name. Only MariaDB has them. */
#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/config/task_tables.h"
#include "lib/sql/lex/cursor.h"
#include "master/precheck/precheck_private.h"

/* A task that has run before may have operators or a backlog that get it past the table. */
static void refuse(Findings *findings, const SourceCheck *check, const char *label,
                   const char *detail, const char *remedy)
{
    g_autofree char *hint = g_strconcat(remedy, ", or leave it out of the task", NULL);
    findings_add(findings, check->continues ? SEVERITY_WARNING : SEVERITY_ERROR, DEFINITIONS_ITEM,
                 hint, "%s cannot be replicated: %s", label, detail);
    precheck_facts_add_definition(findings->facts, findings->arena, label, VERDICT_REFUSED, detail);
}

static bool is_time(const ListedColumn *column)
{
    return g_str_has_prefix(column->type, "date") || g_str_has_prefix(column->type, "timestamp");
}

/* A period is two such columns, so the definitions of other tables are not read. */
static bool find_overlaps_key(Db *db, const InventoryTable *table, bool *found, GError **error)
{
    unsigned times = 0;
    FOR_EACH_ELEMENT (const ListedColumn, column, table->columns) {
        times += is_time(column) && !column->nullable;
    }
    if (times < 2)
        return true;
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = definition_read_text(db, &table->name, &cause);
    if (!text)
        return !precheck_lost_server(cause) || error_move(error, &cause);
    g_autoptr(TokenList) list =
        token_list_new(slice_of_string(text), &(SqlContext){.mariadb = true});
    *found = cursor_contains(cursor_of(list), "WITHOUT OVERLAPS");
    return true;
}

bool precheck_unsupported(Findings *findings, const SourceCheck *check, Shard *shard,
                          GError **error)
{
    const InventoryTable *table = shard->table;
    bool follows = findings->options->task->mode != TASK_MODE_FULL, overlaps = false;
    if (!db_can(check->db, HAS_PERIODS) || !precheck_judges_definitions(findings) ||
        (!follows && !shard->copied))
        return true;
    if (!find_overlaps_key(check->db, table, &overlaps, error))
        return false;
    if (table->is_versioned)
        refuse(findings, check, shard->label, "it is system-versioned",
               "run ALTER TABLE .. DROP SYSTEM VERSIONING, which deletes its history");
    if (overlaps)
        refuse(findings, check, shard->label, "it has a key WITHOUT OVERLAPS", "drop that key");
    shard->is_unsupported = table->is_versioned || overlaps;
    for (guint i = 0; follows && i < table->columns->len; i++) {
        const ListedColumn *column = &g_array_index(table->columns, ListedColumn, i);
        if (!strstr(column->type, "/* mariadb-5.3 */"))
            continue;
        g_autofree char *detail = g_strdup_printf(
            "`%s` has the old temporal format of MariaDB 5.3, whose size the binlog does not give",
            column->name);
        refuse(findings, check, shard->label, detail,
               "with mysql56_temporal_format = ON, rebuild it by ALTER TABLE .. FORCE");
        break;
    }
    return true;
}

bool precheck_sequences(Findings *findings, const SourceCheck *check,
                        const ServerInventory *inventory, Db *target, GError **error)
{
    const GPtrArray *sequences = inventory_sequences(inventory);
    TaskTables tables = task_tables_of(findings->options->task, check->source->instance);
    for (guint i = 0; !db_can(target, HAS_SEQUENCES) && i < sequences->len; i++) {
        g_auto(TableName) routed = {0};
        if (!task_tables_route(&tables, sequences->pdata[i], &routed, NULL, error))
            return false;
        if (routed.schema)
            refuse(findings, check, precheck_label(findings->arena, sequences->pdata[i], check->id),
                   "it is a sequence, which only a MariaDB target can take",
                   "replace it with AUTO_INCREMENT");
    }
    return true;
}
