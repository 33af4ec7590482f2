#include "worker/subtask/added_tables.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/config/task_tables.h"
#include "lib/rules/online_ddl.h"
#include "loader/source/inventory.h"

static bool has_new_target(const AddedTables *added, const TableName *name, bool *is_new,
                           GError **error)
{
    const InstanceConfig *after = added->after.instance;
    const InstanceConfig *before = task_config_instance(added->before, after->source_id);
    const char *meta_schema = added->before->meta_schema;
    g_auto(TableName) now = {0};
    g_auto(TableName) then = {0};
    if (!task_route(after->rules, meta_schema, name, &now, error))
        return false;
    /* Rules that could not route a table have stopped at it, so it has missed nothing. */
    *is_new = now.schema && task_route(before->rules, meta_schema, name, &then, NULL) &&
              !(then.schema && table_name_equal(&now, &then));
    return true;
}

/* An online schema change's tables go with the table that it changes. */
static bool is_added(void *data, const TableName *name, bool *is_new, GError **error)
{
    const AddedTables *added = data;
    OnlineRole role = ONLINE_REAL;
    g_auto(TableName) real = {0};
    if (!has_new_target(added, name, is_new, error) ||
        (!*is_new && name->table &&
         !rules_online_role(added->after.instance->rules, name, &role, &real, error)))
        return false;
    return role == ONLINE_REAL || has_new_target(added, &real, is_new, error);
}

static bool admit_if(void *data, const TableName *name, bool wanted, Admission *admission,
                     GError **error)
{
    bool is_new = false;
    bool judged = is_added(data, name, &is_new, error);
    *admission = is_new == wanted ? ADMIT_ALL : ADMIT_NONE;
    return judged;
}

static bool admit_new(void *data, const TableName *name, Admission *admission, GError **error)
{
    return admit_if(data, name, true, admission, error);
}

static bool admit_old(void *data, const TableName *name, Admission *admission, GError **error)
{
    return admit_if(data, name, false, admission, error);
}

/* -B, -T and --regex were written for the first copy, and a table that they hid would flow without
 * its rows. */
LoaderOptions added_tables_copy(AddedTables *added)
{
    return (LoaderOptions){added->after, {is_added, added}, .ignores_selection = true};
}

Gate added_tables_only(AddedTables *added)
{
    return (Gate){.admit_table = admit_new, .data = added};
}

Gate added_tables_held_back(AddedTables *added)
{
    return (Gate){.admit_table = admit_old, .data = added};
}

typedef struct {
    AddedTables *added;
    Db *target;
    GHashTable *fresh;   /* the source's names of the added tables, to SourceObject */
    GHashTable *flowing; /* the target's names of all others, and of those being copied */
    bool under_way;      /* other sources' copies may have begun */
    GPtrArray *notes;
} AddedTableScan;

/* The two would be at different points for a while, so keys would fail and cascades miss rows. */
static bool check_foreign_keys(const AddedTableScan *scan, const Inventory *inventory, Db *source,
                               GError **error)
{
    g_autoptr(GArray) keys = foreign_keys_read(source, error);
    FOR_EACH_ELEMENT (ForeignKey, key, keys) {
        TableName child = key->child;
        TableName parent = key->parent;
        bool child_is_new = g_hash_table_contains(scan->fresh, &child);
        if (!inventory_find(inventory, &child) || !inventory_find(inventory, &parent) ||
            child_is_new == g_hash_table_contains(scan->fresh, &parent))
            continue;
        g_autofree char *copied = table_name_format(child_is_new ? &child : &parent);
        g_autofree char *flowing = table_name_format(child_is_new ? &parent : &child);
        error_report(error, ERROR_UNSUPPORTED,
                     "%s cannot be copied while %s flows: a foreign key links them", copied,
                     flowing);
        return error_set_hint(error, "leave both out with one update-task, drop them on the "
                                     "target, and include both with another");
    }
    return keys != NULL;
}

/* Other sources' tables cannot be listed from here, so any route may be a merge. */
static bool is_merged(const AddedTableScan *scan, const SourceObject *table)
{
    const GPtrArray *instances = scan->added->before->instances;
    if (g_hash_table_contains(scan->flowing, &table->target) ||
        (instances->len > 1 &&
         (scan->under_way || !table_name_equal(&table->name, &table->target))))
        return true;
    FOR_EACH (const InstanceConfig, other, instances) {
        g_auto(TableName) to = {0};
        if (task_route(other->rules, scan->added->before->meta_schema, &table->name, &to, NULL) &&
            to.schema && table_name_equal(&to, &table->target))
            return true;
    }
    return false;
}

static bool check_no_stale_rows(const AddedTableScan *scan, const SourceObject *table,
                                GError **error)
{
    bool has_rows = false;
    if (!table_has_rows(scan->target, &table->target, &has_rows, error))
        return false;
    if (!has_rows)
        return true;
    g_autofree char *from = table_name_format(&table->name);
    g_autofree char *to = table_name_format(&table->target);
    if (is_merged(scan, table)) {
        g_ptr_array_add(scan->notes,
                        g_strdup_printf("%s is copied into %s, which has rows already: none of "
                                        "them may have come from it",
                                        from, to));
        return true;
    }
    error_report(error, ERROR_EXISTS,
                 "%s would be copied on top of the rows that %s has on the target", from, to);
    return error_set_hint(error, "drop %s on the target first", to);
}

static bool note_unselected(const AddedTableScan *scan, const SourceObject *table, GError **error)
{
    bool selected = false;
    if (!copy_config_selects(&scan->added->after.instance->copy, &table->name, &selected, error))
        return false;
    g_autofree char *name = table_name_format(&table->name);
    if (!selected)
        g_ptr_array_add(
            scan->notes,
            g_strdup_printf("%s is copied: -B, -T and --regex narrow only the first copy", name));
    return true;
}

static bool sort_objects(const AddedTableScan *scan, const Inventory *inventory, GError **error)
{
    FOR_EACH (SourceObject, object, inventory->objects) {
        bool is_new = false;
        if (!is_added(scan->added, &object->name, &is_new, error))
            return false;
        if (is_new)
            g_hash_table_insert(scan->fresh, &object->name, object);
        else
            g_hash_table_add(scan->flowing, &object->target);
    }
    return true;
}

bool added_tables_exist(AddedTables *added, const DbServer *target, Cancel *cancel, bool *exist,
                        GError **error)
{
    LoaderOptions options = added_tables_copy(added);
    g_autoptr(Db) source = db_connect(&added->after.source->from, cancel, error);
    g_autoptr(Inventory) inventory =
        source ? inventory_list(&options, source, target, error) : NULL;
    *exist = inventory && inventory->objects->len > 0;
    return inventory != NULL;
}

bool added_tables_inspect(AddedTables *added, Db *target, const Ledger *copying, Cancel *cancel,
                          unsigned *count, GPtrArray *notes, GError **error)
{
    LoaderOptions everything = {.subtask = added->after, .ignores_selection = true};
    g_autoptr(Db) source = db_connect(&added->after.source->from, cancel, error);
    g_autoptr(Inventory) inventory =
        source ? inventory_list(&everything, source, db_server(target), error) : NULL;
    g_autoptr(GHashTable) fresh = table_name_index_new();
    g_autoptr(GHashTable) flowing = table_name_index_new();
    AddedTableScan scan = {added, target, fresh, flowing, copying != NULL, notes};
    g_autoptr(GList) entries = copying ? g_hash_table_get_values(copying->entries) : NULL;
    for (const GList *each = entries; each; each = each->next)
        g_hash_table_add(flowing, &((LedgerEntry *)each->data)->target);
    if (!inventory || !sort_objects(&scan, inventory, error))
        return false;
    *count = g_hash_table_size(fresh);
    FOR_EACH (const SourceObject, object, inventory->objects)
        if (object->kind == SOURCE_TABLE && g_hash_table_contains(fresh, &object->name) &&
            !(check_no_stale_rows(&scan, object, error) && note_unselected(&scan, object, error)))
            return false;
    return *count == 0 || check_foreign_keys(&scan, inventory, source, error);
}
