/* A list of columns here is a GArray of unsigned, which index the CheckTable's columns. */
#include "checker/plan/plan_private.h"
#include "checker/row/value.h"
#include "lib/base/error.h"

/* The compared column that is one of a part's own; -1 if there is none. */
static int compared_column(const CheckTable *table, const TablePart *part, int own)
{
    for (unsigned i = 0; own >= 0 && i < table->compared_count; i++)
        if (part->columns[i].def == table_def_column(part->shape.def, (unsigned)own))
            return (int)i;
    return -1;
}

/* The leading columns of an index that are compared, and can tell rows apart. */
static GArray *leading_columns(const CheckTable *table, const TablePart *part, const KeyDef *index)
{
    GArray *columns = ARRAY_OF(unsigned);
    for (guint i = 0; i < index->parts->len; i++) {
        int column = compared_column(table, part, g_array_index(index->parts, KeyPart, i).column);
        if (column < 0 || part->columns[column].def->nullable ||
            table->columns[column].form == FORM_JSON)
            break;
        g_array_append_vals(columns, &column, 1);
    }
    return columns;
}

static bool take_key_of(CheckTable *table, const TablePart *part)
{
    FOR_EACH (const KeyDef, index, part->shape.def->keys) {
        g_autoptr(GArray) columns = leading_columns(table, part, index);
        if (index->unique && columns->len == index->parts->len) {
            g_array_append_vals(table->key, columns->data, columns->len);
            return true;
        }
    }
    return false;
}

static bool is_among(const GArray *columns, unsigned column)
{
    for (guint i = 0; i < columns->len; i++)
        if (g_array_index(columns, unsigned, i) == column)
            return true;
    return false;
}

static bool order_alike(const PartColumn *a, const PartColumn *b)
{
    if (fit_is_number(a->def) || fit_is_number(b->def))
        return fit_is_number(a->def) && fit_is_number(b->def);
    if (!a->def->charset || !b->def->charset)
        return a->def->type == b->def->type;
    /* After its character set, which servers spell in two ways. */
    return g_str_equal(a->def->charset, b->def->charset) &&
           g_strcmp0(strchr(a->def->collation, '_'), strchr(b->def->collation, '_')) == 0;
}

/* Whether bounds of this column can be found and applied on the part's server. */
static bool can_walk(const TablePart *part, const KeyPart *key_part)
{
    if (!range_key_can_walk(part->shape.def, key_part))
        return false;
    const ColumnDef *def = table_def_column(part->shape.def, (unsigned)key_part->column);
    if (table_shape_relabels(&part->shape, def))
        return false;
    if (part->server->postgres_database)
        return fit_is_number(def) &&
               g_strcmp0(part->shape.types->pdata[key_part->column], "boolean") != 0;
    return def->type != COLUMN_TIMESTAMP || !part->zone;
}

/* How many of columns begin one of the part's indexes, in an order that model's has too. */
static unsigned walkable_count(const CheckTable *table, const TablePart *part,
                               const TablePart *model, const GArray *columns, const KeyDef **best)
{
    unsigned most = 0;
    FOR_EACH (const KeyDef, index, part->shape.def->keys) {
        unsigned count = 0;
        for (; count < MIN(columns->len, index->parts->len); count++) {
            const KeyPart *key_part = &g_array_index(index->parts, KeyPart, count);
            unsigned column = g_array_index(columns, unsigned, count);
            if (compared_column(table, part, key_part->column) != (int)column ||
                !is_among(table->key, column) || part->columns[column].mapped ||
                !can_walk(part, key_part) ||
                !order_alike(&part->columns[column], &model->columns[column]))
                break;
        }
        *best = count > most ? index : *best;
        most = MAX(most, count);
    }
    return most;
}

static void walk_by(TablePart *part, const KeyDef *index, unsigned count)
{
    part->range_key = count > 0 ? range_key_of_index(part->shape.def, index, count) : NULL;
    part->walks_primary_key = count > 0 && index->primary;
}

static bool align_on(CheckTable *table, const TablePart *model, const GArray *columns)
{
    unsigned parts = check_table_part_count(table), count = columns->len;
    g_autofree const KeyDef **indexes = g_new0(const KeyDef *, parts);
    for (unsigned i = 0; i < parts && count > 0; i++) {
        unsigned own =
            walkable_count(table, check_table_nth_part(table, i), model, columns, &indexes[i]);
        count = MIN(count, own);
    }
    for (unsigned i = 0; i < parts && count > 0; i++)
        walk_by(check_table_nth_part(table, i), indexes[i], count);
    return count > 0;
}

static bool align(CheckTable *table)
{
    for (Side side = 0; side <= SIDE_TARGET; side++) {
        const TablePart *model = check_table_part(table, side, 0);
        FOR_EACH (const KeyDef, index, model->shape.def->keys) {
            g_autoptr(GArray) columns = leading_columns(table, model, index);
            if (index->unique && align_on(table, model, columns))
                return true;
        }
    }
    return false;
}

/* Short statements are gentler than one long one, even where their ranges match nothing else's. */
static void walk_alone(TablePart *part)
{
    for (guint i = 0; i < part->shape.def->keys->len && !part->range_key; i++) {
        const KeyDef *index = part->shape.def->keys->pdata[i];
        unsigned count = 0;
        while (index->primary && count < index->parts->len &&
               can_walk(part, &g_array_index(index->parts, KeyPart, count)))
            count++;
        walk_by(part, index, count);
    }
}

/* If the part does not hold the key unique, other rows outside the range may have the same key. */
static bool holds_key_unique(const CheckTable *table, const TablePart *part)
{
    FOR_EACH (const KeyDef, index, part->shape.def->keys) {
        g_autoptr(GArray) columns = leading_columns(table, part, index);
        bool holds = index->unique && columns->len == index->parts->len;
        for (guint k = 0; k < columns->len; k++)
            holds &= is_among(table->key, g_array_index(columns, unsigned, k));
        if (holds)
            return true;
    }
    return false;
}

/* A string that is read as something else is not looked up by its index. */
static bool has_index_on_key(const CheckTable *table, const TablePart *part)
{
    FOR_EACH (const KeyDef, index, part->shape.def->keys) {
        int column = compared_column(table, part, g_array_index(index->parts, KeyPart, 0).column);
        if (column >= 0 && is_among(table->key, (unsigned)column) &&
            (!part->columns[column].def->charset || table->columns[column].form == FORM_BYTES))
            return true;
    }
    return false;
}

/* Whether each column of the source's index is among columns, and sorts as it does on the target.
 */
static bool implies_unique(const CheckTable *table, const KeyDef *index, const GArray *columns)
{
    const TablePart *source = check_table_part(table, SIDE_SOURCE, 0);
    const TablePart *target = check_table_part(table, SIDE_TARGET, 0);
    FOR_EACH_ELEMENT (KeyPart, part, index->parts) {
        int column = compared_column(table, source, part->column);
        if (column < 0 || !is_among(columns, (unsigned)column) ||
            !order_alike(&source->columns[column], &target->columns[column]))
            return false;
    }
    return index->unique;
}

/* The columns of one of the target's indexes; NULL unless a look-up can ask for just its values. */
static GArray *searchable_columns(const CheckTable *table, const KeyDef *index, bool *collated)
{
    const TablePart *target = check_table_part(table, SIDE_TARGET, 0);
    g_autoptr(GArray) columns = ARRAY_OF(unsigned);
    FOR_EACH_ELEMENT (KeyPart, part, index->parts) {
        int column = compared_column(table, target, part->column);
        if (column < 0 || table->columns[column].form == FORM_SET ||
            table->columns[column].form == FORM_JSON)
            return NULL;
        const char *charset = target->columns[column].def->charset;
        *collated |= charset && !charset_is_binary(charset);
        g_array_append_vals(columns, &column, 1);
    }
    return g_steal_pointer(&columns);
}

static void find_stricter_keys(CheckTable *table)
{
    if (check_table_is_keyless(table) || table->parts[SIDE_TARGET]->len > 1)
        return;
    const GPtrArray *ours = check_table_part(table, SIDE_SOURCE, 0)->shape.def->keys;
    const GPtrArray *theirs = check_table_part(table, SIDE_TARGET, 0)->shape.def->keys;
    FOR_EACH (const KeyDef, index, theirs) {
        bool collated = false;
        g_autoptr(GArray) columns =
            index->unique ? searchable_columns(table, index, &collated) : NULL;
        if (!columns)
            continue;
        /* Rows that repeat the very bytes of the table's key are a collision. */
        bool met = !collated;
        for (unsigned k = 0; k < table->key->len; k++)
            met &= is_among(columns, check_table_key_column(table, k));
        for (guint k = 0; k < ours->len && table->parts[SIDE_SOURCE]->len == 1; k++)
            met |= implies_unique(table, ours->pdata[k], columns);
        if (!met)
            g_ptr_array_add(table->stricter_keys, g_steal_pointer(&columns));
    }
}

/* Why the servers' digests cannot stand for the rows; NULL if they can. */
static char *obstacle_to_digests(const CheckTable *table)
{
    const TablePart *model = check_table_part(table, SIDE_TARGET, 0);
    FOR_EACH_PART (part, table) {
        if (part->server->postgres_database)
            return g_strdup("the target is PostgreSQL");
        for (unsigned i = 0; i < table->compared_count; i++) {
            const ColumnDef *def = part->columns[i].def, *other = model->columns[i].def;
            if (!part_column_is_supplied(&part->columns[i]))
                return g_strdup_printf("some source tables lack `%s`", table->columns[i].name);
            if (!def || !other || part->columns[i].mapped)
                return g_strdup_printf("`%s` is computed", table->columns[i].name);
            if (def->type != other->type || def->scale != other->scale ||
                g_strcmp0(def->charset, other->charset) != 0)
                return g_strdup_printf("`%s` has another type or character set on the target",
                                       table->columns[i].name);
        }
    }
    if (check_table_is_keyless(table))
        return g_strdup("no key tells its rows apart");
    return table->aligned ? NULL : g_strdup("its key is not indexed in one order on both sides");
}

/* Rows that lack a column are paired by their keys, or not at all. */
static bool check_raggedness(const CheckTable *table, GError **error)
{
    for (unsigned i = 0; i < table->compared_count; i++) {
        for (guint p = 0; p < table->parts[SIDE_SOURCE]->len; p++) {
            if (part_column_is_supplied(&check_table_part(table, SIDE_SOURCE, p)->columns[i]) ||
                !(check_table_is_keyless(table) || is_among(table->key, i)))
                continue;
            error_report(
                error, ERROR_SCHEMA_MISMATCH,
                "some source tables lack the column `%s`, and no key pairs rows without it",
                table->columns[i].name);
            return error_set_hint(error, "list it in ignore-columns");
        }
    }
    return true;
}

bool plan_method(Draft *draft, GError **error)
{
    CheckTable *table = draft->table;
    if (table->compared_count == 0) {
        table->method = METHOD_COUNT;
        table->method_reason = g_strdup("the target has none of its columns");
        return true;
    }
    /* Shards may repeat a key that the target does not hold unique. */
    bool unique_on_target = take_key_of(table, check_table_part(table, SIDE_TARGET, 0));
    if (!unique_on_target && table->parts[SIDE_SOURCE]->len == 1)
        take_key_of(table, check_table_part(table, SIDE_SOURCE, 0));
    table->has_target_range = draft->options.target_range != NULL;
    FOR_EACH_PART (part, table)
        part->looks_past_condition = part->condition && !check_table_is_keyless(table) &&
                                     (!table->has_target_range || holds_key_unique(table, part));
    find_stricter_keys(table);
    table->indexed = true;
    for (unsigned i = 0; i < check_table_part_count(table); i++)
        table->indexed &= has_index_on_key(table, check_table_nth_part(table, i));
    table->aligned = align(table);
    for (unsigned i = 0; i < check_table_part_count(table) && !table->aligned; i++)
        walk_alone(check_table_nth_part(table, i));
    table->method_reason = obstacle_to_digests(table);
    table->method = table->method_reason ? METHOD_ROWS : METHOD_DIGEST;
    if (!table->method_reason)
        table->method_reason = g_strdup("both sides have the same shape");
    return check_raggedness(table, error);
}
