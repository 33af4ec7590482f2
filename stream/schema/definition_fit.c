#include "stream/schema/definition_fit.h"

#include "lib/base/error.h"
#include "lib/binlog/collation.h"
#include "lib/sql/lex/charset.h"

static const ColumnType TYPE_OF_CELL[] = {
    [CELL_INTEGER] = COLUMN_INTEGER,   [CELL_DECIMAL] = COLUMN_DECIMAL,
    [CELL_FLOAT] = COLUMN_FLOAT,       [CELL_DOUBLE] = COLUMN_DOUBLE,
    [CELL_BIT] = COLUMN_BIT,           [CELL_YEAR] = COLUMN_YEAR,
    [CELL_DATE] = COLUMN_DATE,         [CELL_TIME] = COLUMN_TIME,
    [CELL_DATETIME] = COLUMN_DATETIME, [CELL_TIMESTAMP] = COLUMN_TIMESTAMP,
    [CELL_CHAR] = COLUMN_CHAR,         [CELL_VARCHAR] = COLUMN_VARCHAR,
    [CELL_BLOB] = COLUMN_TEXT,         [CELL_ENUM] = COLUMN_ENUM,
    [CELL_SET] = COLUMN_SET,           [CELL_JSON] = COLUMN_JSON,
    [CELL_GEOMETRY] = COLUMN_GEOMETRY, [CELL_VECTOR] = COLUMN_VECTOR,
    [CELL_TYPED_ARRAY] = COLUMN_JSON,
};

/* Takes from logged all that the map knows about a column's type. */
static void take_type(ColumnDef *column, const MapColumn *logged)
{
    column->type = TYPE_OF_CELL[logged->type];
    switch (logged->type) {
    case CELL_INTEGER:
        column->length = logged->length;
        if (logged->has_signedness)
            column->is_unsigned = logged->is_unsigned;
        break;
    case CELL_BLOB:
        column->text_size = logged->length;
        break;
    case CELL_DECIMAL:
        column->length = logged->precision;
        column->scale = logged->scale;
        break;
    case CELL_TIME:
    case CELL_DATETIME:
    case CELL_TIMESTAMP:
        column->scale = logged->scale;
        break;
    default:
        break;
    }
}

static bool is_string(ColumnType type)
{
    return type == COLUMN_CHAR || type == COLUMN_VARCHAR || type == COLUMN_TEXT;
}

static bool column_fits(const ColumnDef *column, const MapColumn *logged)
{
    if (logged->type == CELL_CHAR && (column->type == COLUMN_UUID || column->type == COLUMN_INET4 ||
                                      column->type == COLUMN_INET6))
        return true;
    /* Outside strict mode, the server makes TEXT of a VARCHAR that is too long. */
    if (logged->type == CELL_BLOB && column->type == COLUMN_VARCHAR && column->length > 16383)
        return true;
    ColumnDef expected = *column;
    take_type(&expected, logged);
    return expected.type == column->type && expected.length == column->length &&
           expected.scale == column->scale && expected.is_unsigned == column->is_unsigned;
}

static bool has_names(const TableMap *map)
{
    return map->column_count > 0 && map->columns[0].name;
}

static unsigned count_named_columns(const TableMap *map)
{
    unsigned count = map->column_count;
    while (count > 0 && (g_str_has_prefix(map->columns[count - 1].name, "!hidden!") ||
                         g_str_has_prefix(map->columns[count - 1].name, "DB_ROW_HASH_")))
        count--;
    return count;
}

bool definition_fits(const TableDef *def, const TableMap *map, GError **error)
{
    unsigned count = def->columns->len;
    unsigned logged = has_names(map) ? count_named_columns(map) : map->column_count;
    unsigned hidden = has_names(map) ? 0 : table_def_hidden_columns(def);
    if (logged < count || logged > count + hidden)
        return error_set(error, ERROR_SCHEMA_MISMATCH,
                         "it has %u columns but the binlog's rows have %u", count, logged);
    for (unsigned i = 0; i < count; i++) {
        const ColumnDef *column = table_def_column(def, i);
        const MapColumn *encoding = &map->columns[i];
        if (encoding->name && table_def_find_column(def, encoding->name) != (int)i)
            return error_set(error, ERROR_SCHEMA_MISMATCH,
                             "its column %u is `%s` but the binlog's is `%s`", i + 1, column->name,
                             encoding->name);
        if (!column_fits(column, encoding)) {
            g_autofree char *type = column_def_format_type(column);
            return error_set(error, ERROR_SCHEMA_MISMATCH,
                             "its column %u, `%s`, is %s but the binlog holds another type there",
                             i + 1, column->name, type);
        }
    }
    return true;
}

static bool can_adapt(const ColumnDef *column, const MapColumn *logged)
{
    ColumnType type = TYPE_OF_CELL[logged->type];
    if (type == COLUMN_INTEGER && !logged->has_signedness)
        return false;
    return type == column->type || (is_string(type) && is_string(column->type)) ||
           (type == COLUMN_FLOAT && column->type == COLUMN_DOUBLE) ||
           (type == COLUMN_JSON && column->type == COLUMN_TEXT) ||
           (type == COLUMN_TEXT && column->type == COLUMN_JSON);
}

/* What stays assumed of a column that fits. The map has no labels, and only a length in bytes. */
static ColumnAssumption left_to_assume(const ColumnDef *column, const MapColumn *logged)
{
    if (column->type == COLUMN_TEXT)
        return ASSUMED_ENCODING;
    if (!is_string(column->type))
        return column->members ? ASSUMED_TYPE : ASSUMED_NOTHING;
    unsigned width = column->charset ? charset_max_bytes(charset_find(column->charset)) : 1;
    return column->length * width == logged->length ? ASSUMED_NOTHING : ASSUMED_TYPE;
}

TableDef *definition_adapt(const TableDef *def, const TableMap *map)
{
    g_autoptr(TableDef) adapted = table_def_copy(def);
    for (unsigned i = 0; i < MIN(def->columns->len, map->column_count); i++) {
        ColumnDef *column = g_ptr_array_index(adapted->columns, i);
        if (!column_fits(column, &map->columns[i]) && can_adapt(column, &map->columns[i]))
            take_type(column, &map->columns[i]);
        column->assumed = MIN(column->assumed, left_to_assume(column, &map->columns[i]));
    }
    return definition_fits(adapted, map, NULL) ? g_steal_pointer(&adapted) : NULL;
}

bool definition_is_ambiguous(const TableDef *def, const TableMap *map)
{
    bool exact = definition_fits(def, map, NULL);
    unsigned count = MIN(def->columns->len, map->column_count);
    for (unsigned i = 0; i < count; i++)
        for (unsigned k = 0; k < count; k++) {
            const ColumnDef *column = table_def_column(def, i);
            if (i != k && (column_fits(column, &map->columns[k]) ||
                           (!exact && can_adapt(column, &map->columns[k]))))
                return true;
        }
    return false;
}

static bool take_members(ColumnDef *column, const MapColumn *logged)
{
    if (!logged->members)
        return column->type != COLUMN_ENUM && column->type != COLUMN_SET;
    column->members = strings_new();
    for (guint i = 0; i < logged->members->len; i++) {
        gsize size = 0;
        const void *bytes = g_bytes_get_data(logged->members->pdata[i], &size);
        g_autoptr(GString) label = g_string_new(NULL);
        if (!charset_decode(charset_find(column->charset), slice_of(bytes, size), label, NULL))
            return false;
        g_ptr_array_add(column->members, g_strdup(label->str));
    }
    return true;
}

TableDef *definition_from_map(const TableMap *map)
{
    if (!has_names(map))
        return NULL;
    g_autoptr(TableDef) def = table_def_new();
    for (unsigned i = 0, count = count_named_columns(map); i < count; i++) {
        const MapColumn *logged = &map->columns[i];
        ColumnDef *column = table_def_add_column(def, logged->name);
        column->length = logged->length;
        column->nullable = logged->nullable;
        column->charset = g_strdup(collation_charset(logged->collation, map->mariadb));
        take_type(column, logged);
        if (column->charset && (column->type == COLUMN_CHAR || column->type == COLUMN_VARCHAR))
            column->length /= charset_max_bytes(charset_find(column->charset));
        if (!take_members(column, logged))
            return NULL;
    }
    return g_steal_pointer(&def);
}

bool definitions_agree(const TableDef *a, const TableDef *b)
{
    if (a->columns->len != b->columns->len)
        return false;
    for (unsigned i = 0; i < a->columns->len; i++) {
        const ColumnDef *left = table_def_column(a, i);
        const ColumnDef *right = table_def_column(b, i);
        g_autofree char *left_type = column_def_format_type(left);
        g_autofree char *right_type = column_def_format_type(right);
        if (strcmp(left->name, right->name) != 0 || strcmp(left_type, right_type) != 0 ||
            g_strcmp0(left->charset, right->charset) != 0)
            return false;
    }
    return true;
}

bool definitions_agree_in_detail(const TableDef *a, const TableDef *b)
{
    bool agree = definitions_agree(a, b) && g_strcmp0(a->charset, b->charset) == 0 &&
                 g_strcmp0(a->collation, b->collation) == 0;
    for (unsigned i = 0; agree && i < a->columns->len; i++) {
        g_autofree char *left = column_def_format_exact_type(table_def_column(a, i));
        g_autofree char *right = column_def_format_exact_type(table_def_column(b, i));
        agree = g_str_equal(left, right);
    }
    return agree;
}
