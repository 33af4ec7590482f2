/* The triggers, routines, events and views that only one side has. */
#include "lib/catalog/programs.h"
#include "lib/rpc/message.h"
#include "master/cutover/inspection.h"

typedef struct {
    Db *target;
    const Inspection *inspection; /* may be NULL */
    GHashTable *present;          /* keys of what the target has */
    GHashTable *listed;
    /* The triggers on the task's tables that no source has: from key to label. */
    GHashTable *unmatched;
} ObjectScan;

/* Results with the columns of ProgramColumn. A view is routed as a table is. */
static GPtrArray *list_objects(Db *db, GError **error)
{
    g_autoptr(DbResult) programs = programs_list(db, error);
    DbResult *views = programs
                          ? db_query(db, error,
                                     "SELECT 'view', table_schema, table_name, table_name FROM "
                                     "information_schema.views ORDER BY 2, 3")
                          : NULL;
    if (!views)
        return NULL;
    GPtrArray *results = POINTERS_FREED_BY(db_result_free);
    g_ptr_array_add(results, g_steal_pointer(&programs));
    g_ptr_array_add(results, views);
    return results;
}

static TableName name_at(const DbResult *row, ProgramColumn column)
{
    return (TableName){(char *)db_result_text(row, PROGRAM_SCHEMA),
                       (char *)db_result_text(row, column)};
}

static char *key_of(const ObjectScan *scan, const char *kind, const TableName *name)
{
    bool has_case = g_str_equal(kind, "view") || g_str_equal(kind, "trigger");
    g_autofree char *folded = has_case ? g_strdup(name->table) : name_fold(name->table);
    g_autofree char *key = cutover_name_key(scan->target, &(TableName){name->schema, folded});
    return g_strconcat(kind, key, NULL);
}

static bool consider(const Cutover *cutover, const ObjectScan *scan, const CutoverSource *source,
                     const DbResult *row, GError **error)
{
    const Rules *rules = source->instance->rules;
    const char *kind = db_result_text(row, PROGRAM_KIND);
    TableName name = name_at(row, PROGRAM_NAME), owner = name_at(row, PROGRAM_TABLE);
    bool included = false;
    g_auto(TableName) routed = {0};
    if (!rules_include(rules, &owner, &included, error) ||
        (included && !rules_route(rules, &owner, &routed, error)))
        return false;
    TableName wanted = {routed.schema, g_str_equal(kind, "view") ? routed.table : name.table};
    g_autofree char *key = included ? key_of(scan, kind, &wanted) : NULL;
    if (key)
        g_hash_table_remove(scan->unmatched, key);
    if (key && g_hash_table_contains(scan->present, key))
        return !scan->inspection || g_str_equal(kind, "view") ||
               inspect_program(scan->inspection, source, kind, &name, owner.table, &routed, error);
    if (!key || !g_hash_table_add(scan->listed, g_steal_pointer(&key)))
        return true;
    Arena *arena = cutover->arena;
    g_autofree char *from = table_name_format(&name), *to = table_name_format(&wanted);
    Pb__MissingObject *object = message_new(arena, &pb__missing_object__descriptor);
    object->kind = message_string(arena, kind);
    object->source = message_string(arena, source->instance->source_id);
    object->name = message_string(arena, from);
    object->target = message_string(arena, to);
    MESSAGE_APPEND(arena, cutover->reply, tocreate, object);
    return true;
}

static bool inspect_source(const Cutover *cutover, const CutoverSource *source, void *scan,
                           GError **error)
{
    g_autoptr(GPtrArray) results = list_objects(source->db, error);
    if (!results)
        return false;
    for (guint i = 0; i < results->len; i++)
        while (db_result_next(results->pdata[i]))
            if (!consider(cutover, scan, source, results->pdata[i], error))
                return false;
    return true;
}

static bool is_on_planned_table(const ObjectScan *scan, const DbResult *trigger)
{
    TableName table = name_at(trigger, PROGRAM_TABLE);
    const GPtrArray *tables = scan->inspection->plan->tables;
    for (guint i = 0; i < tables->len; i++) {
        const TableName *name = &((const CheckTable *)tables->pdata[i])->name;
        if (name_equal(name->schema, table.schema) && name_equal(name->table, table.table))
            return true;
    }
    return false;
}

static void report_unmatched(const ObjectScan *scan)
{
    g_autoptr(GList) labels =
        g_list_sort(g_hash_table_get_values(scan->unmatched), (GCompareFunc)strcmp);
    for (const GList *each = labels; each; each = each->next) {
        const char *label = each->data;
        g_autofree char *hint = g_strconcat("run on the target:\nDROP TRIGGER ", label, NULL);
        inspection_object(scan->inspection, OBSTACLE_PROGRAM, hint,
                          "the trigger %s is only on the target", label);
    }
}

bool cutover_list_objects(const Cutover *cutover, Db *target, const Inspection *inspection,
                          GError **error)
{
    g_autoptr(GPtrArray) results = list_objects(target, error);
    if (!results) {
        g_prefix_error(error, "target: ");
        return false;
    }
    g_autoptr(GHashTable) present = string_map_new(NULL);
    g_autoptr(GHashTable) listed = string_map_new(NULL);
    g_autoptr(GHashTable) unmatched = string_map_new(g_free);
    ObjectScan scan = {target, inspection, present, listed, unmatched};
    for (guint i = 0; i < results->len; i++)
        for (DbResult *rows = results->pdata[i]; db_result_next(rows);) {
            TableName name = name_at(rows, PROGRAM_NAME);
            const char *kind = db_result_text(rows, PROGRAM_KIND);
            g_hash_table_add(present, key_of(&scan, kind, &name));
            if (inspection && g_str_equal(kind, "trigger") && is_on_planned_table(&scan, rows))
                g_hash_table_insert(unmatched, key_of(&scan, kind, &name),
                                    table_name_format(&name));
        }
    if (!cutover_visit_sources(cutover, inspect_source, &scan, error))
        return false;
    report_unmatched(&scan);
    return true;
}

bool cutover_list_missing(const Cutover *cutover, GError **error)
{
    g_autoptr(Db) target = db_connect(&cutover->task->config->target, cutover->cancel, error);
    if (!target)
        g_prefix_error(error, "target: ");
    return target && cutover_list_objects(cutover, target, NULL, error) &&
           cutover_list_warnings(cutover, target, NULL, error);
}
