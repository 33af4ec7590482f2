/* Runs each comparison on every pair of tables in the check's plan. */
#include "lib/catalog/engine.h"
#include "lib/catalog/exact_definition.h"
#include "master/cutover/inspection.h"

/* From a source's column, in lower case, to the target's where check-data says that they differ. */
static GHashTable *list_renames(const CheckTable *table, const TablePart *from)
{
    GHashTable *renames = string_map_new(NULL);
    for (unsigned i = 0; i < table->column_count; i++) {
        const ColumnDef *def = from->columns[i].def;
        if (def && !name_equal(def->name, table->columns[i].name))
            g_hash_table_insert(renames, name_fold(def->name), table->columns[i].name);
    }
    return renames;
}

static GPtrArray *read_constraints(Db *db, const TableName *name, GHashTable *renames,
                                   GError **error)
{
    g_autofree char *text = exact_definition_read_text(db, name, LABELS_AS_SHOWN, NULL, error);
    SqlContext context = cutover_sql_context(db, name->schema);
    return text ? constraints_parse(text, &context, renames, error) : NULL;
}

static void inspect_engine(const TablePair *pair)
{
    const TableDef *actual = pair->to->shape.def;
    if (!engine_is_transactional(pair->from->shape.def->engine) ||
        engine_is_transactional(actual->engine))
        return;
    g_autofree char *hint =
        g_strdup_printf("run on the target:\nALTER TABLE %s ENGINE=InnoDB", pair->label);
    inspection_object(pair->inspection, OBSTACLE_ENGINE, hint,
                      "%s has transactions on the source, and the engine %s on the target",
                      pair->label, actual->engine);
}

static bool is_compared_whole(const CheckTable *table, const TablePart *from)
{
    unsigned compared = 0;
    for (unsigned i = 0; i < table->compared_count; i++)
        compared += from->columns[i].def != NULL;
    return !from->condition && compared >= from->shape.def->columns->len;
}

static bool inspect_pair(TablePair *pair, GError **error)
{
    Inspection *inspection = pair->inspection;
    g_autofree char *label = table_name_format(&pair->to->name);
    g_autoptr(GHashTable) renames = list_renames(pair->table, pair->from);
    g_autoptr(GPtrArray) wanted =
        read_constraints(pair->source->db, &pair->from->name, renames, error);
    g_autoptr(GPtrArray) actual =
        wanted ? read_constraints(inspection->target, &pair->to->name, NULL, error) : NULL;
    if (!actual)
        return false;
    TablePair whole = *pair;
    whole.label = label;
    whole.wanted = wanted;
    whole.actual = actual;
    inspect_engine(&whole);
    return inspect_columns(&whole, error) && inspect_layout(&whole, error) &&
           inspect_constraints(&whole, error) &&
           (!inspection->cutover->reads_rows || inspect_json(&whole, error));
}

static bool inspect_part(Inspection *inspection, const CutoverSource *source,
                         const CheckTable *table, const TablePart *from, GError **error)
{
    if (!is_compared_whole(table, from)) {
        g_ptr_array_add(inspection->partial, table_name_format(&from->name));
        g_ptr_array_add(inspection->partial, g_strdup(table->label));
    }
    for (guint i = 0; i < table->parts[SIDE_TARGET]->len; i++) {
        const TablePart *to = check_table_part(table, SIDE_TARGET, i);
        TablePair pair = {
            .inspection = inspection, .source = source, .table = table, .from = from, .to = to};
        if (!g_str_equal(to->server->name, CHECK_OWN_TARGET))
            inspection_object(inspection, OBSTACLE_UNCHECKED, "compare them yourself",
                              "the definitions on the server %s are not compared",
                              to->server->name);
        else if (!inspect_pair(&pair, error))
            return false;
    }
    return true;
}

bool inspect_tables(Inspection *inspection, const CutoverSource *source, GError **error)
{
    const GPtrArray *tables = inspection->plan->tables;
    FOR_EACH (const CheckTable, table, tables) {
        /* The check itself fails at a table that it cannot pair up, and says why. */
        if (table->error || table->problems->len > 0)
            continue;
        for (guint k = 0; k < table->parts[SIDE_SOURCE]->len; k++) {
            const TablePart *from = check_table_part(table, SIDE_SOURCE, k);
            if (g_str_equal(from->server->name, source->instance->source_id) &&
                !inspect_part(inspection, source, table, from, error))
                return false;
        }
    }
    return true;
}
