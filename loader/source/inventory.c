#include "loader/source/inventory.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/catalog/engine.h"
#include "lib/catalog/exact_definition.h"
#include "lib/catalog/listing.h"
#include "lib/catalog/programs.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"
#include "lib/rules/extract.h"
#include "lib/rules/mapping.h"
#include "lib/rules/online_ddl.h"

enum {
    SERVER_SCHEMA_DENIED = 1044,
    SERVER_COMMAND_DENIED = 1142,
};

static void object_free(SourceObject *object)
{
    table_name_clear(&object->name);
    table_name_clear(&object->target);
    g_free(object->charset);
    g_free(object->collation);
    g_free(object->text);
    g_free(object->loss);
    g_clear_pointer(&object->def, table_def_free);
    g_free(object->fingerprint);
    g_free(object);
}

Inventory *inventory_new(const LoaderOptions *options, const DbServer *source)
{
    Inventory *inventory = g_new0(Inventory, 1);
    inventory->options = options;
    inventory->server = *source;
    inventory->objects = POINTERS_FREED_BY(object_free);
    inventory->by_name = table_name_index_new();
    inventory->shadows = table_names_new();
    inventory->cascades = foreign_keys_new();
    return inventory;
}

void inventory_free(Inventory *inventory)
{
    g_array_unref(inventory->cascades);
    g_ptr_array_unref(inventory->shadows);
    g_hash_table_unref(inventory->by_name);
    g_ptr_array_unref(inventory->objects);
    g_free(inventory);
}

SourceObject *inventory_add(Inventory *inventory, SourceObjectKind kind, const TableName *name,
                            const TableName *target)
{
    SourceObject *object = g_new0(SourceObject, 1);
    object->kind = kind;
    table_name_set(&object->name, name->schema, name->table);
    table_name_set(&object->target, target->schema, target->table);
    g_ptr_array_add(inventory->objects, object);
    g_hash_table_insert(inventory->by_name, &object->name, object);
    return object;
}

const SourceObject *inventory_find(const Inventory *inventory, const TableName *name)
{
    return g_hash_table_lookup(inventory->by_name, name);
}

SqlContext inventory_context(const Inventory *inventory, const SourceObject *object)
{
    return (SqlContext){.default_schema = object->name.schema,
                        .server_version = inventory->server.version,
                        .mariadb = server_is_mariadb(&inventory->server)};
}

bool inventory_wants(const Inventory *inventory, const TableName *name, bool *wanted,
                     GError **error)
{
    const SyncerOptions *subtask = &inventory->options->subtask;
    const TableFilter *filter = &inventory->options->filter;
    g_auto(TableName) routed = {0};
    TaskTables tables = {subtask->instance->rules, subtask->task->meta_schema,
                         inventory->options->ignores_selection ? NULL : &subtask->instance->copy,
                         NULL};
    if (!task_tables_route(&tables, name, &routed, NULL, error))
        return false;
    *wanted = routed.schema != NULL;
    return !*wanted || !filter->admits || filter->admits(filter->data, name, wanted, error);
}

/* Sets *object, to NULL if it is not wanted. */
static bool add_if_wanted(Inventory *inventory, SourceObjectKind kind, const TableName *name,
                          const DbServer *target, SourceObject **object, GError **error)
{
    bool wanted = false;
    g_auto(TableName) routed = {0};
    if (!inventory_wants(inventory, name, &wanted, error) ||
        (wanted && !rules_route(inventory->options->subtask.instance->rules, name, &routed, error)))
        return false;
    if (wanted && target->lower_case_table_names)
        table_name_fold(&routed);
    *object = wanted ? inventory_add(inventory, kind, name, &routed) : NULL;
    return true;
}

/* Schemas come first, and then the sequences that defaults may use. Small tables see the most DDL,
 * and each that does needs a new snapshot. */
static int compare_sizes(gconstpointer a, gconstpointer b)
{
    const ServerObject *left = *(ServerObject *const *)a, *right = *(ServerObject *const *)b;
    int order =
        (left->name.table && !left->is_sequence) - (right->name.table && !right->is_sequence);
    return order ? order : (left->bytes > right->bytes) - (left->bytes < right->bytes);
}

static bool list_objects(Inventory *inventory, Db *db, const DbServer *target, GHashTable *present,
                         GError **error)
{
    g_autoptr(GPtrArray) all =
        server_list(db, LIST_SCHEMAS | LIST_TABLES | LIST_VIEWS | LIST_DETAILS, NULL, error);
    if (all)
        g_ptr_array_sort(all, compare_sizes); /* which is stable */
    FOR_EACH (const ServerObject, listed, all) {
        SourceObjectKind kind = !listed->name.table ? SOURCE_SCHEMA
                                : listed->is_view   ? SOURCE_VIEW
                                                    : SOURCE_TABLE;
        if (kind == SOURCE_TABLE)
            g_hash_table_add(present, table_name_copy(&listed->name));
        SourceObject *object = NULL;
        if (!(listed->is_view && inventory->options->subtask.instance->copy.skip_views) &&
            !add_if_wanted(inventory, kind, &listed->name, target, &object, error))
            return false;
        if (object && kind == SOURCE_SCHEMA)
            object->collation = g_strdup(listed->collation);
        if (!object || kind != SOURCE_TABLE)
            continue;
        /* A table that the server cannot open has no engine. */
        object->in_snapshot = inventory->options->needs_no_position ||
                              (listed->engine && engine_has_snapshots(listed->engine));
        object->holds_rows = engine_holds_rows(listed->engine);
        object->rows = listed->rows;
        object->bytes = listed->bytes;
    }
    return all != NULL;
}

static bool is_present(const void *present, const TableName *name)
{
    return g_hash_table_contains((GHashTable *)present, name);
}

/* A shadow's real table need not be in this copy: after update-task it may be one that flows. */
static void set_shadows_aside(Inventory *inventory, GHashTable *present)
{
    const Rules *rules = inventory->options->subtask.instance->rules;
    FOR_EACH_KEY (const TableName, name, present) {
        if (!rules_online_leaves_out(rules, name, (TableSet){is_present, present}))
            continue;
        g_ptr_array_add(inventory->shadows, table_name_copy(name));
        SourceObject *object = g_hash_table_lookup(inventory->by_name, name);
        g_hash_table_remove(inventory->by_name, name);
        g_ptr_array_remove(inventory->objects, object);
    }
}

Inventory *inventory_list(const LoaderOptions *options, Db *source, const DbServer *target,
                          GError **error)
{
    g_autoptr(Inventory) inventory = inventory_new(options, db_server(source));
    g_autoptr(GHashTable) present = table_name_map_new(NULL);
    if (list_objects(inventory, source, target, present, error)) {
        set_shadows_aside(inventory, present);
        return g_steal_pointer(&inventory);
    }
    g_prefix_error(error, "list the source's tables: ");
    return NULL;
}

/* What the rules make of the table's values. */
static bool append_transforms(GString *text, const Rules *rules, const TableName *name,
                              GError **error)
{
    g_autoptr(ColumnMapping) mapping = NULL;
    g_autoptr(GPtrArray) extracted = rules_extract(rules, name, error);
    if (!extracted || !rules_column_mapping(rules, name, &mapping, error))
        return false;
    g_autofree char *mapped = mapping ? column_mapping_describe(mapping) : NULL;
    if (mapped)
        sql_append(text, ",%q", mapped);
    FOR_EACH (const ExtractedColumn, column, extracted)
        sql_append(text, ",%n=%q", column->column, column->value);
    return true;
}

static bool describe_table(const Inventory *inventory, SourceObject *table, GError **error)
{
    table->def = table_def_parse(table->text, server_is_mariadb(&inventory->server), error);
    if (!table->def)
        return false;
    const SyncerOptions *subtask = &inventory->options->subtask;
    const char *where = subtask->instance->copy.where;
    g_autofree char *stored = table_def_format(table->def, table->name.table);
    g_autoptr(GString) all = g_string_new(NULL);
    sql_append(all, "%q,%q,%q", stored, where, where ? subtask->task->timezone : NULL);
    if (!append_transforms(all, subtask->instance->rules, &table->name, error))
        return false;
    table->fingerprint = g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, -1);
    return true;
}

static bool describe_view(SourceObject *view, Db *db, GError **error)
{
    g_autoptr(DbResult) row =
        db_query(db, error, "SHOW CREATE VIEW %t", view->name.schema, view->name.table);
    if (!row || !db_result_next(row))
        return row && error_set(error, ERROR_NOT_FOUND, "it does not exist");
    view->text = g_strdup(db_result_text(row, 1));
    view->collation = g_strdup(db_result_text(row, 3));
    return true;
}

static bool describe_object(const Inventory *inventory, SourceObject *object, Db *db,
                            GError **error)
{
    if (object->kind == SOURCE_VIEW)
        return describe_view(object, db, error);
    object->text =
        object->kind == SOURCE_TABLE
            ? exact_definition_read_text(db, &object->name, LABELS_EXACT, &object->loss, error)
            : definition_read_text(db, &object->name, error);
    if (!object->text || object->kind == SOURCE_TABLE)
        return object->text && describe_table(inventory, object, error);
    object->charset = definition_read_charset(db, object->name.schema, error);
    return object->charset != NULL;
}

bool inventory_read_cascades(Inventory *inventory, Db *db, GError **error)
{
    GArray *keys = foreign_keys_read(db, error);
    if (!keys)
        return false;
    g_array_unref(inventory->cascades);
    inventory->cascades = keys;
    return true;
}

static bool report_programs(const Inventory *inventory, Db *db, Meter *meter, GError **error)
{
    bool sees_all = false;
    g_autoptr(DbResult) rows = programs_list(db, error);
    if (!rows || !programs_are_visible(db, &sees_all, error))
        return false;
    while (db_result_next(rows)) {
        TableName name = {(char *)db_result_text(rows, PROGRAM_SCHEMA),
                          (char *)db_result_text(rows, PROGRAM_NAME)};
        g_autofree char *label = table_name_format(&name);
        if (inventory_find(inventory, &(TableName){.schema = name.schema}))
            meter_warn(meter, 1, "the %s %s is not copied", db_result_text(rows, PROGRAM_KIND),
                       label);
    }
    if (!sees_all)
        meter_warn(meter, 0,
                   "triggers and events are not copied, and are counted only where the account has "
                   "the TRIGGER and EVENT privileges");
    return true;
}

static void report_accounts(Db *db, Meter *meter)
{
    g_autoptr(DbResult) row = db_query(
        db, NULL,
        "SELECT COUNT(*) FROM mysql.user WHERE user NOT LIKE 'mysql.%%' AND user <> 'mariadb.sys'");
    if (row && db_result_next(row))
        meter_warn(meter, db_result_number(row, 0), "the source's %s accounts are not copied",
                   db_result_text(row, 0));
    else
        meter_warn(meter, 0, "the source's accounts are not copied, and cannot be counted");
}

bool inventory_describe(Inventory *inventory, Db *source, Meter *meter, GError **error)
{
    for (guint i = 0; i < inventory->objects->len; i++) {
        SourceObject *object = g_ptr_array_index(inventory->objects, i);
        g_autofree char *label = table_name_format(&object->name);
        g_autoptr(GError) cause = NULL;
        if (!describe_object(inventory, object, source, &cause)) {
            /* SHOW DATABASES also lists those in which the account sees nothing. */
            bool is_view = object->kind == SOURCE_VIEW;
            if (object->kind == SOURCE_TABLE ||
                error_server_code(cause) !=
                    (is_view ? SERVER_COMMAND_DENIED : SERVER_SCHEMA_DENIED)) {
                g_prefix_error(&cause, "%s on the source: ", label);
                return error_move(error, &cause);
            }
            meter_warn(meter, 1, "the %s %s is not copied: the account lacks %s",
                       is_view ? "view" : "database", label, is_view ? "SHOW VIEW" : "SELECT");
            g_hash_table_remove(inventory->by_name, &object->name);
            g_ptr_array_remove_index(inventory->objects, i--);
            continue;
        }
        if (object->kind == SOURCE_TABLE && !object->holds_rows)
            meter_warn(meter, 0, "%s is created empty: its engine holds no rows of its own", label);
    }
    if (inventory->options->needs_no_position)
        return true;
    for (guint i = 0; i < inventory->shadows->len; i++) {
        g_autofree char *label = table_name_format(inventory->shadows->pdata[i]);
        meter_warn(meter, 1, "%s is not copied: it belongs to an online schema change", label);
    }
    report_accounts(source, meter);
    return report_programs(inventory, source, meter, error) &&
           inventory_read_cascades(inventory, source, error);
}
