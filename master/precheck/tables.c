/* Prechecks of tables: each source table alone, shards against each other, and the target's. These
 * read the present definitions. Only a copy starts from those, so only copied tables give
 * errors. */
#include "lib/rules/extract.h"
#include "lib/rules/mapping.h"
#include "master/precheck/precheck_private.h"

static const ListedColumn *column_at(const InventoryTable *table, guint index)
{
    return &g_array_index(table->columns, ListedColumn, index);
}

void precheck_shard(Findings *findings, const Shard *shard)
{
    /* DM 1.0 has this under table_schema. */
    if (listed_table_key_columns(shard->table) == 0 && findings_want(findings, "table_schema"))
        findings_add(findings, SEVERITY_WARNING, "primary_key", "add a primary key, if it is large",
                     "%s has neither a primary key nor a unique key without NULLs, so each update "
                     "or delete may scan the target's table",
                     shard->label);
    if (shard->copied && !shard->table->transactional)
        findings_add(findings, SEVERITY_WARNING, "table_schema",
                     "convert it to InnoDB, or GRANT LOCK TABLES and expect writes to wait",
                     "%s has the engine %s, which has no snapshots, so the copy locks it",
                     shard->label, shard->table->engine);
}

/* A display width says nothing about the values, and MySQL 8 no longer shows one. */
static char *type_without_width(const char *type)
{
    const char *open = strchr(type, '(');
    const char *close = open ? strchr(open, ')') : NULL;
    if (!close || open - type < 3 || strncmp(open - 3, "int", 3) != 0)
        return g_strdup(type);
    return g_strdup_printf("%.*s%s", (int)(open - type), type, close + 1);
}

static bool hold_same_values(const ListedColumn *a, const ListedColumn *b)
{
    g_autofree char *type_a = type_without_width(a->type);
    g_autofree char *type_b = type_without_width(b->type);
    return g_str_equal(type_a, type_b) && a->nullable == b->nullable;
}

/* How b differs from a such that one's definition cannot take the other's rows; else NULL. */
static char *find_conflict(const InventoryTable *a, const InventoryTable *b)
{
    for (guint i = 0; i < a->columns->len; i++) {
        const ListedColumn *ours = column_at(a, i);
        const ListedColumn *theirs = listed_table_find(b, ours->name);
        if (!theirs)
            return g_strdup_printf("it lacks the column `%s`", ours->name);
        if (!hold_same_values(ours, theirs))
            return g_strdup_printf("`%s` is %s%s, not %s%s", ours->name, theirs->type,
                                   theirs->nullable ? "" : " NOT NULL", ours->type,
                                   ours->nullable ? "" : " NOT NULL");
        if (ours->in_primary_key != theirs->in_primary_key)
            return g_strdup_printf("`%s` is in the primary key of only one", ours->name);
    }
    for (guint i = 0; i < b->columns->len; i++)
        if (!listed_table_find(a, column_at(b, i)->name))
            return g_strdup_printf("it alone has the column `%s`", column_at(b, i)->name);
    return NULL;
}

/* For tables without a conflict. */
static char *find_variation(const InventoryTable *a, const InventoryTable *b)
{
    for (guint i = 0; i < a->columns->len; i++) {
        const ListedColumn *ours = column_at(a, i);
        const ListedColumn *theirs = listed_table_find(b, ours->name);
        if (theirs != column_at(b, i))
            return g_strdup("its columns are in another order");
        if (!g_str_equal(ours->collation, theirs->collation))
            return g_strdup_printf("`%s` has the collation %s, not %s", ours->name,
                                   theirs->collation, ours->collation);
    }
    return NULL;
}

static void compare_shards(Findings *findings, const Destination *destination)
{
    const Shard *first = g_ptr_array_index(destination->shards, 0);
    for (guint i = 1; i < destination->shards->len; i++) {
        const Shard *shard = g_ptr_array_index(destination->shards, i);
        g_autofree char *conflict = find_conflict(first->table, shard->table);
        g_autofree char *variation = conflict ? NULL : find_variation(first->table, shard->table);
        if (!conflict && !variation)
            continue;
        /* Rows are written by column name, so a table that the user has made may take both. */
        bool blocks = conflict && destination->copied && !destination->actual;
        findings_add(findings, blocks ? SEVERITY_ERROR : SEVERITY_WARNING, "schema_of_shard_tables",
                     "alter the shards to match, or create the target's table yourself so that it "
                     "takes the rows of all",
                     "%s and %s both go to %s, but the second differs: %s", first->label,
                     shard->label, destination->label, conflict ? conflict : variation);
    }
}

static bool is_mapped(const Shard *shard, const InventoryTable *table, const ListedColumn *column)
{
    g_autoptr(ColumnMapping) mapping = NULL;
    return rules_column_mapping(shard->rules, &shard->table->name, &mapping, NULL) && mapping &&
           listed_table_find(table, column_mapping_column(mapping)) == column;
}

/* The column of the merged table in which the shard's counter must be unique; else NULL. */
static const ListedColumn *find_counter(const Shard *shard, const InventoryTable *merged)
{
    for (guint i = 0; i < shard->table->columns->len; i++) {
        const ListedColumn *counter = column_at(shard->table, i);
        const ListedColumn *there =
            counter->auto_increment ? listed_table_find(merged, counter->name) : NULL;
        if (there && !is_mapped(shard, merged, there) &&
            (there->unique || (there->in_primary_key && listed_table_key_columns(merged) == 1)))
            return there;
    }
    return NULL;
}

static void check_counters(Findings *findings, const Destination *destination)
{
    const Shard *first = g_ptr_array_index(destination->shards, 0);
    const InventoryTable *merged = destination->actual ? destination->actual : first->table;
    const ListedColumn *column = NULL;
    unsigned count = 0;
    for (guint i = 0; i < destination->shards->len; i++) {
        const ListedColumn *counter =
            find_counter(g_ptr_array_index(destination->shards, i), merged);
        count += counter != NULL;
        column = counter ? counter : column;
    }
    if (column && count > 1)
        findings_add(findings, SEVERITY_WARNING, "auto_increment_ID",
                     "unless their ranges are apart, map the column with `partition id`, or give "
                     "the target's table a key that also has an extract-source column",
                     "%u shards number `%s` by AUTO_INCREMENT, and it is unique in %s: the task "
                     "stops at the first value that two of them share",
                     count, column->name, destination->label);
}

/* No source table has such a column, so neither the copy nor any DDL brings it. */
static void check_extracted_columns(Findings *findings, const Destination *destination)
{
    g_autoptr(GHashTable) reported = string_map_new(NULL);
    FOR_EACH (const Shard, shard, destination->shards) {
        g_autoptr(GPtrArray) extracted = rules_extract(shard->rules, &shard->table->name, NULL);
        for (guint j = 0; extracted && j < extracted->len; j++) {
            const char *name = ((const ExtractedColumn *)extracted->pdata[j])->column;
            if ((destination->actual && listed_table_find(destination->actual, name)) ||
                !g_hash_table_add(reported, g_strdup(name)))
                continue;
            findings_add(
                findings, SEVERITY_ERROR, "table_schema",
                destination->actual
                    ? "add the column to the target's table, as a VARCHAR(64)"
                    : "create the target's table yourself, with the column as a VARCHAR(64)",
                "%s on the target %s the column `%s`, which a route extracts for %s",
                destination->label, destination->actual ? "lacks" : "would lack", name,
                shard->label);
        }
    }
}

static void check_target_columns(Findings *findings, const Destination *destination)
{
    FOR_EACH (const Shard, shard, destination->shards) {
        for (guint j = 0; j < shard->table->columns->len; j++) {
            const ListedColumn *column = column_at(shard->table, j);
            if (!column->generated && !listed_table_find(destination->actual, column->name))
                findings_add(findings, shard->copied ? SEVERITY_ERROR : SEVERITY_WARNING,
                             "table_schema",
                             shard->copied ? "add the column, or drop the target's table"
                                           : "add the column, unless DDL that is to come does so",
                             "%s on the target lacks the column `%s` of %s", destination->label,
                             column->name, shard->label);
        }
    }
}

void precheck_destination(Findings *findings, const Destination *destination)
{
    compare_shards(findings, destination);
    check_counters(findings, destination);
    if (destination->actual || destination->copied)
        check_extracted_columns(findings, destination);
    const InventoryTable *actual = destination->actual;
    if (!actual) {
        if (!destination->copied)
            findings_add(findings, SEVERITY_WARNING, "table_schema",
                         "no copy is about to create it: add it with update-task, or create it, "
                         "unless its CREATE TABLE is still to come in the binlog",
                         "the target has no table %s", destination->label);
        return;
    }
    if (actual->has_triggers)
        findings_add(findings, SEVERITY_WARNING, "table_schema",
                     "drop them, unless they are meant for the target alone",
                     "%s on the target has triggers, which fire for each replicated row",
                     destination->label);
    if (!actual->transactional)
        findings_add(findings, SEVERITY_WARNING, "table_schema", "convert it to InnoDB",
                     "%s on the target has the engine %s, whose rows cannot be committed with the "
                     "task's progress",
                     destination->label, actual->engine);
    check_target_columns(findings, destination);
}
