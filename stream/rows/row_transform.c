#include "stream/rows/row_transform.h"

#include "lib/base/error.h"
#include "lib/binlog/collation.h"
#include "lib/binlog/value.h"
#include "lib/rules/extract.h"
#include "lib/rules/mapping.h"
#include "lib/sql/lex/charset.h"

enum {
    NAME_LENGTH = 64 /* of a table or a schema, and so a fitting size for an extracted column */
};

struct RowTransform {
    const TableMap *source_map;
    const TableDef *source_def;
    TableMap map; /* owns its array of columns, but not what they point to */
    TableDef *def;
    GPtrArray *extracted;
    ColumnMapping *mapping;
    unsigned mapped_cell;
    const char *mapped_charset; /* of the mapped column, if it holds text */
};

static void make_text_column(MapColumn *encoding, ColumnDef *column, const char *charset)
{
    *encoding = (MapColumn){.type = CELL_VARCHAR};
    column->type = COLUMN_VARCHAR;
    g_free(column->charset);
    column->charset = g_strdup(charset);
}

static bool prepare_mapping(RowTransform *transform, GError **error)
{
    const char *name = column_mapping_column(transform->mapping);
    int cell = table_def_find_column(transform->source_def, name);
    if (cell < 0)
        return error_set(error, ERROR_RULE, "the mapped column `%s` is not in the table", name);
    transform->mapped_cell = (unsigned)cell;
    MapColumn *encoding = &transform->map.columns[cell];
    ColumnDef *column = g_ptr_array_index(transform->def->columns, cell);
    bool is_string = encoding->type == CELL_CHAR || encoding->type == CELL_VARCHAR ||
                     encoding->type == CELL_BLOB;
    if (encoding->compressed || (!is_string && encoding->type != CELL_INTEGER))
        return error_set(error, ERROR_RULE, "the mapped column `%s` is no integer or string", name);

    const char *charset = collation_charset(encoding->collation, transform->map.mariadb);
    if (!charset)
        charset = table_def_column(transform->source_def, (unsigned)cell)->charset;
    bool raw = is_string && (!charset || strcmp(charset, "binary") == 0);
    transform->mapped_charset = is_string && !raw ? charset : NULL;
    if (!is_string && column_mapping_is_numeric(transform->mapping)) {
        encoding->length = column->length = sizeof(uint64_t);
        return true;
    }
    make_text_column(encoding, column, raw ? "binary" : "utf8mb4");
    return true;
}

RowTransform *row_transform_new(const Rules *rules, const TableName *name, const TableMap *map,
                                const TableDef *def, GError **error)
{
    g_autoptr(RowTransform) transform = g_new0(RowTransform, 1);
    transform->source_map = map;
    transform->source_def = def;
    transform->extracted = rules_extract(rules, name, error);
    if (!transform->extracted || !rules_column_mapping(rules, name, &transform->mapping, error))
        return NULL;
    if (transform->extracted->len == 0 && !transform->mapping)
        return g_steal_pointer(&transform);

    unsigned count = def->columns->len;
    transform->def = table_def_copy(def);
    transform->map = *map;
    transform->map.column_count = count + transform->extracted->len;
    transform->map.columns = g_new0(MapColumn, transform->map.column_count);
    memcpy(transform->map.columns, map->columns, count * sizeof(MapColumn));
    for (guint i = 0; i < transform->extracted->len; i++) {
        const ExtractedColumn *extra = g_ptr_array_index(transform->extracted, i);
        if (table_def_find_column(transform->def, extra->column) >= 0) {
            error_report(error, ERROR_RULE, "the extracted column `%s` is in the table already",
                         extra->column);
            return NULL;
        }
        ColumnDef *column = table_def_add_column(transform->def, extra->column);
        make_text_column(&transform->map.columns[count + i], column, "utf8mb4");
        column->length = MAX(NAME_LENGTH, (uint32_t)g_utf8_strlen(extra->value, -1));
    }
    if (transform->mapping && !prepare_mapping(transform, error))
        return NULL;
    return g_steal_pointer(&transform);
}

void row_transform_free(RowTransform *transform)
{
    if (!transform)
        return;
    g_free(transform->map.columns);
    g_clear_pointer(&transform->def, table_def_free);
    g_clear_pointer(&transform->extracted, g_ptr_array_unref);
    g_clear_pointer(&transform->mapping, column_mapping_free);
    g_free(transform);
}

const TableMap *row_transform_map(const RowTransform *transform)
{
    return transform->def ? &transform->map : transform->source_map;
}

const TableDef *row_transform_def(const RowTransform *transform)
{
    return transform->def ? transform->def : transform->source_def;
}

static bool append_mapping_input(GString *text, const RowTransform *transform, Slice value,
                                 GError **error)
{
    const MapColumn *encoding = &transform->source_map->columns[transform->mapped_cell];
    const ColumnDef *column = table_def_column(transform->source_def, transform->mapped_cell);
    if (encoding->type == CELL_INTEGER)
        return value_append_text(text, encoding, column->is_unsigned, value, error);
    if (transform->mapped_charset)
        return charset_decode(charset_find(transform->mapped_charset), value, text, error);
    g_string_append_len(text, (const char *)value.data, (gssize)value.size);
    while (encoding->type == CELL_CHAR && column->charset && text->len < encoding->length)
        g_string_append_c(text, '\0'); /* BINARY's padding */
    return true;
}

static bool map_cell(const RowTransform *transform, Cell *cell, Arena *arena, GError **error)
{
    g_autoptr(GString) input = g_string_new(NULL);
    g_autoptr(GString) output = g_string_new(NULL);
    if (!append_mapping_input(input, transform, cell_bytes(cell), error) ||
        !column_mapping_apply(transform->mapping, slice_of(input->str, input->len), output, error))
        return false;
    uint64_t number = GUINT64_TO_LE(g_ascii_strtoull(output->str, NULL, 10));
    bool is_number = transform->map.columns[transform->mapped_cell].type == CELL_INTEGER;
    Slice stored = arena_copy(arena, is_number ? slice_of(&number, sizeof number)
                                               : slice_of(output->str, output->len));
    *cell = (Cell){stored.data, (uint32_t)stored.size, CELL_PRESENT};
    return true;
}

bool row_transform_apply(const RowTransform *transform, Cell *row, Arena *arena, GError **error)
{
    for (guint i = 0; i < transform->extracted->len; i++) {
        const ExtractedColumn *extra = g_ptr_array_index(transform->extracted, i);
        row[transform->source_def->columns->len + i] =
            (Cell){(const uint8_t *)extra->value, (uint32_t)strlen(extra->value), CELL_PRESENT};
    }
    Cell *mapped = &row[transform->mapped_cell];
    return !transform->mapping || mapped->state != CELL_PRESENT ||
           map_cell(transform, mapped, arena, error);
}
