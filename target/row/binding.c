#include "target/row/binding.h"

#include <xxhash.h>

#include "lib/base/error.h"
#include "lib/binlog/collation.h"
#include "lib/db/quote.h"
#include "lib/sql/lex/charset.h"
#include "target/row/generated.h"

enum {
    BULKY_LENGTH = 256,
    SEVEN_BYTES_OF_BITS = 56,
    /* Rows that leave out different cells cannot share a statement, which costs about this much. */
    LEAST_SAVING = 512,
};

static const char *charset_of(const TableMap *map, const BoundColumn *column)
{
    const char *logged = collation_charset(column->encoding->collation, map->mariadb);
    if (logged)
        return logged;
    if (column->source->charset)
        return column->source->charset;
    return column->target->type == COLUMN_JSON ? "utf8mb4" : "binary";
}

/* The bytes of a string whose character set is unknown are stored as they are. */
static Fit fit_of(const TableMap *map, const BoundColumn *column)
{
    ColumnDef source = *column->source;
    bool is_known = source.charset || collation_charset(column->encoding->collation, map->mariadb);
    if (fit_is_string(&source) && (is_known || column->target->charset))
        source.charset = is_known ? (char *)column->charset : column->target->charset;
    return fit_of_types(&source, column->target);
}

/* A definition that is taken from the binlog's metadata may say neither what is generated, nor the
 * engine. */
static bool is_described(const TableMap *map)
{
    return map->column_count > 0 && !map->columns[0].name;
}

/* The values of a virtual column are stored too, if it is in an index. One that may be plain on the
 * source stands for stored values. */
static bool needs_comparing(const TableDef *def, int index, const ColumnDef *source)
{
    const ColumnDef *column = table_def_column(def, (unsigned)index);
    bool is_stored = column->stored || !source->generated;
    for (guint i = 0; column->generated && i < def->keys->len; i++) {
        const GArray *parts = ((const KeyDef *)g_ptr_array_index(def->keys, i))->parts;
        for (guint k = 0; k < parts->len; k++)
            is_stored |= g_array_index(parts, KeyPart, k).column == index;
    }
    return column->generated && is_stored;
}

static bool discards_rows(const TableDef *def)
{
    return g_strcmp0(def->engine, "blackhole") == 0;
}

static bool bind_column(Binding *binding, const ColumnDef *source, GError **error)
{
    const TargetTable *table = binding->target;
    int index = table_def_find_column(table->def, source->name);
    if (index < 0) {
        g_autofree char *name = sql_format("%n", source->name);
        g_autofree char *type = column_def_format_type(source);
        error_report(error, ERROR_SCHEMA_MISMATCH, "the target table %s has no column %s",
                     table->quoted_name, name);
        return error_set_hint(error, "add the column %s %s to the target table", name, type);
    }
    BoundColumn column = {.cell = binding->columns->len, .source = source};
    column.encoding = &binding->map->columns[column.cell];
    column.target = table_def_column(table->def, (unsigned)index);
    if (column.target->generated && !source->generated && is_described(binding->map))
        return generated_refuse_column(binding, &column, error);
    column.compared = needs_comparing(table->def, index, source);
    binding->compares |= column.compared;
    column.quoted_name = sql_format("%n", column.target->name);
    column.charset = charset_of(binding->map, &column);
    column.converted =
        !binding_target_can(binding, CONVERTS_TEXT) && charset_is_foreign(column.charset);
    column.spelt_out = !binding_target_can(binding, UPSERTS_WIDE_BITS) &&
                       column.target->type == COLUMN_BIT &&
                       column.target->length > SEVEN_BYTES_OF_BITS;
    binding->upserts_singly |= column.spelt_out;
    column.by_label = source->members && !fit_holds_all(column.target, source);
    column.fit = fit_of(binding->map, &column);
    binding->has_enums |= source->type == COLUMN_ENUM;
    g_array_append_val(binding->columns, column);
    return true;
}

bool bound_column_compares_as_bytes(const BoundColumn *column)
{
    if (column->source->type != column->target->type || column->target->generated)
        return false;
    switch (column->encoding->type) {
    case CELL_CHAR:
    case CELL_VARCHAR:
        return fit_is_binary(column->target) && !column->encoding->compressed;
    case CELL_FLOAT: /* -0 equals 0 */
    case CELL_DOUBLE:
    case CELL_BLOB:
    case CELL_JSON:
    case CELL_GEOMETRY:
    case CELL_VECTOR:
        return false;
    default:
        return true;
    }
}

/* cells maps the target's column indexes to cells, or to -1. */
static bool names_one_row(const Binding *binding, const KeyDef *def, const int *cells)
{
    FOR_EACH_ELEMENT (KeyPart, part, def->parts) {
        int index = part->column;
        if (index < 0 || cells[index] < 0 ||
            table_def_column(binding->target->def, (unsigned)index)->nullable)
            return false;
    }
    return true;
}

static void bound_key_clear(BoundKey *key)
{
    g_array_unref(key->inputs);
}

static void bind_key(Binding *binding, const KeyDef *def, const int *cells)
{
    bool identity = !binding->has_identity && names_one_row(binding, def, cells);
    BoundKey key = {.def = def, .inputs = ARRAY_OF(unsigned)};
    unsigned exact_parts = 0;
    bool computed = false;
    FOR_EACH_ELEMENT (const KeyPart, part, def->parts) {
        computed |= part->column < 0 ||
                    table_def_column(binding->target->def, (unsigned)part->column)->generated;
        if (part->column < 0 || cells[part->column] < 0)
            continue;
        const BoundColumn *column = binding_column(binding, (unsigned)cells[part->column]);
        g_array_append_val(key.inputs, column->cell);
        exact_parts += !part->prefix && bound_column_compares_as_bytes(column);
    }
    key.exact = exact_parts == def->parts->len;
    if (computed && !identity) {
        g_array_set_size(key.inputs, 0);
        for (unsigned cell = 0; cell < binding->columns->len; cell++)
            g_array_append_val(key.inputs, cell);
    }
    if (key.inputs->len == 0)
        bound_key_clear(&key);
    else
        g_array_insert_val(binding->keys, identity ? 0 : binding->keys->len, key);
    binding->has_identity |= identity;
    binding->has_generated_identity |= identity && computed;
}

static void note_indexed(Binding *binding, const int *cells)
{
    const TableDef *def = binding->target->def;
    g_autofree bool *indexed = g_new0(bool, binding->columns->len);
    bool computed = false;
    FOR_EACH (const KeyDef, key, def->keys) {
        const GArray *parts = key->parts;
        for (guint k = 0; k < parts->len; k++) {
            int column = g_array_index(parts, KeyPart, k).column;
            if (column < 0 || table_def_column(def, (unsigned)column)->generated)
                computed = true;
            else if (cells[column] >= 0)
                indexed[cells[column]] = true;
        }
    }
    for (unsigned cell = 0; cell < binding->columns->len; cell++)
        if (computed || indexed[cell])
            g_array_append_val(binding->indexed, cell);
}

const BoundColumn *binding_find(const Binding *binding, const ColumnDef *target)
{
    for (guint cell = 0; cell < binding->columns->len; cell++)
        if (binding_column(binding, cell)->target == target)
            return binding_column(binding, cell);
    return NULL;
}

static void bind_keys(Binding *binding)
{
    const TableDef *def = binding->target->def;
    g_autofree int *cells = g_new0(int, def->columns->len);
    for (guint i = 0; i < def->columns->len; i++) {
        const BoundColumn *column = binding_find(binding, table_def_column(def, i));
        cells[i] = column ? (int)column->cell : -1;
        binding->has_extras |= cells[i] < 0 && !table_def_column(def, i)->generated;
    }
    FOR_EACH (const KeyDef, key, def->keys)
        if (key->unique && !binding->target->is_union)
            bind_key(binding, key, cells);
    note_indexed(binding, cells);
}

static void describe_columns(Binding *binding)
{
    GString *list = g_string_new("(");
    g_autoptr(GString) shape = g_string_new(NULL);
    FOR_EACH_ELEMENT (const BoundColumn, column, binding->columns) {
        g_autofree char *type = column_def_format_type(column->source);
        g_string_append_printf(shape, "%s %s %s %u,", column->quoted_name, type, column->charset,
                               column->encoding->wire_type);
        if (bound_column_is_written(column))
            sql_append(list, list->len > 1 ? ",%s" : "%s", column->quoted_name);
    }
    binding->column_list = g_string_free(g_string_append_c(list, ')'), false);
    binding->shape = XXH3_64bits(shape->str, shape->len);
}

static void judge_leniency(Binding *binding)
{
    binding->may_be_lenient = !binding->has_extras;
    FOR_EACH_ELEMENT (const BoundColumn, column, binding->columns) {
        binding->generates |= column->target->generated;
        binding->generates_not_null |= column->target->generated && !column->target->nullable;
        binding->may_be_lenient &=
            column->fit == FIT_ALWAYS && (column->target->nullable || !column->encoding->nullable);
    }
}

/* A column that is generated from a TIMESTAMP stays in UTC, as its existing rows are. */
static void choose_zone(Binding *binding)
{
    const TargetTable *table = binding->target;
    if ((binding->has_extras || table->has_triggers) && !table->zoned)
        binding->utc_offset = table->utc_offset;
    for (guint cell = 0; binding->utc_offset && cell < binding->columns->len; cell++) {
        BoundColumn *column = &g_array_index(binding->columns, BoundColumn, cell);
        column->shifted = column->target->type == COLUMN_TIMESTAMP;
    }
}

static bool is_bulky(const ColumnDef *column)
{
    return column->type == COLUMN_TEXT || column->type == COLUMN_JSON ||
           (column->type == COLUMN_VARCHAR && column->length >= BULKY_LENGTH);
}

/* An upsert tries its row as a new one first, so nothing may judge or look up a stand-in. */
static void note_bulky(Binding *binding)
{
    if (binding->target->computes)
        return;
    guint next_indexed = 0;
    for (unsigned cell = 0; cell < binding->columns->len; cell++) {
        bool indexed = next_indexed < binding->indexed->len &&
                       g_array_index(binding->indexed, unsigned, next_indexed) == cell;
        next_indexed += indexed;
        if (!indexed && is_bulky(binding_column(binding, cell)->target) &&
            binding->bulky->len < sizeof(CellSet) * CHAR_BIT)
            g_array_append_val(binding->bulky, cell);
    }
}

static void bound_column_clear(BoundColumn *column)
{
    g_free(column->quoted_name);
}

Binding *binding_new(const TableMap *map, const TableDef *source, const TargetTable *target,
                     DbFlavor flavor, GError **error)
{
    if (discards_rows(target->def) && !discards_rows(source) && is_described(map)) {
        error_report(error, ERROR_SCHEMA_MISMATCH,
                     "the target table %s has the engine BLACKHOLE, which keeps no rows",
                     target->quoted_name);
        error_set_hint(error, "give it the source's engine");
        return NULL;
    }
    g_autoptr(Binding) binding = g_new0(Binding, 1);
    binding->map = map;
    binding->target = target;
    binding->flavor = flavor;
    binding->columns = ARRAY_CLEARED_BY(BoundColumn, bound_column_clear);
    binding->indexed = ARRAY_OF(unsigned);
    binding->bulky = ARRAY_OF(unsigned);
    binding->keys = ARRAY_CLEARED_BY(BoundKey, bound_key_clear);
    for (guint i = 0; i < source->columns->len; i++)
        if (!bind_column(binding, table_def_column(source, i), error))
            return NULL;
    bind_keys(binding);
    describe_columns(binding);
    judge_leniency(binding);
    choose_zone(binding);
    note_bulky(binding);
    return g_steal_pointer(&binding);
}

void binding_free(Binding *binding)
{
    if (!binding)
        return;
    g_array_unref(binding->columns);
    g_array_unref(binding->keys);
    g_array_unref(binding->indexed);
    g_array_unref(binding->bulky);
    g_free(binding->column_list);
    g_free(binding);
}

bool cells_equal(const GArray *indexes, const Cell *a, const Cell *b)
{
    for (guint i = 0; i < indexes->len; i++) {
        unsigned cell = g_array_index(indexes, unsigned, i);
        if (!cell_equal(&a[cell], &b[cell]))
            return false;
    }
    return true;
}

bool binding_rows_equal(const Binding *binding, const Cell *a, const Cell *b)
{
    for (guint cell = 0; cell < binding->columns->len; cell++) {
        const BoundColumn *column = binding_column(binding, cell);
        if ((bound_column_is_written(column) || column->compared) &&
            !cell_equal(&a[cell], &b[cell]))
            return false;
    }
    return true;
}

CellSet binding_untouched_bulk(const Binding *binding, const Cell *a, const Cell *b)
{
    CellSet untouched = 0;
    size_t saving = 0;
    for (guint i = 0; i < binding->bulky->len; i++) {
        unsigned cell = g_array_index(binding->bulky, unsigned, i);
        if (cell_equal(&a[cell], &b[cell])) {
            untouched |= (CellSet)1 << i;
            saving += a[cell].size;
        }
    }
    return saving >= LEAST_SAVING ? untouched : 0;
}

bool binding_keys_equal(const Binding *binding, const Cell *a, const Cell *b)
{
    for (guint i = 0; i < binding->keys->len; i++)
        if (!cells_equal(binding_key(binding, i)->inputs, a, b))
            return false;
    return true;
}

unsigned binding_count_enum_errors(const Binding *binding, const Cell *row)
{
    unsigned count = 0;
    for (guint cell = 0; binding->has_enums && cell < binding->columns->len; cell++)
        count += binding->map->columns[cell].type == CELL_ENUM && row[cell].state == CELL_PRESENT &&
                 binding_column(binding, cell)->target->type == COLUMN_ENUM &&
                 slice_little_endian(cell_bytes(&row[cell])) == 0;
    return count;
}
