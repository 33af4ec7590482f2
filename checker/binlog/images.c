#include "checker/binlog/images.h"

#include "lib/binlog/json/json.h"
#include "lib/binlog/value.h"
#include "lib/sql/lex/charset.h"
#include "stream/events/table_maps.h"
#include "stream/schema/definition_fit.h"

/* One source table in one encoding. */
typedef struct {
    const TableMap *map;
    const CheckTable *table; /* NULL if its rows are not wanted */
    const TablePart *part;
    bool fits;  /* else the rows are of another definition, and keys are a guess */
    int *cells; /* for each of the table's columns; -1 if no cell has its value */
} ImageLayout;

struct ImageReader {
    PartFinder *find;
    ChangeVisit *visit;
    void *data;
    const CheckTable *table; /* these two in place of find */
    const CheckServer *server;
    TableMaps *maps; /* of ImageLayout */
    Arena *arena;
    GString *text;
};

static void layout_free(ImageLayout *layout)
{
    g_free(layout->cells);
    g_free(layout);
}

ImageReader *image_reader_new(PartFinder *find, ChangeVisit *visit, void *data)
{
    ImageReader *reader = g_new0(ImageReader, 1);
    *reader = (ImageReader){.find = find, .visit = visit, .data = data};
    reader->maps = table_maps_new((GDestroyNotify)layout_free);
    reader->arena = arena_new();
    reader->text = g_string_new(NULL);
    return reader;
}

ImageReader *image_reader_of_table(const CheckTable *table, const CheckServer *server,
                                   ChangeVisit *visit, void *data)
{
    ImageReader *reader = image_reader_new(NULL, visit, data);
    reader->table = table;
    reader->server = server;
    return reader;
}

void image_reader_free(ImageReader *reader)
{
    table_maps_free(reader->maps);
    arena_free(reader->arena);
    g_string_free(reader->text, true);
    g_free(reader);
}

void image_reader_forget(ImageReader *reader)
{
    table_maps_empty(reader->maps);
}

unsigned image_reader_size(const ImageReader *reader)
{
    return table_maps_count(reader->maps);
}

static bool find_part(const ImageReader *reader, ImageLayout *layout, GError **error)
{
    TableName name = {layout->map->schema, layout->map->table};
    if (reader->find)
        return reader->find(reader->data, &name, &layout->table, &layout->part, error);
    for (guint i = 0; i < reader->table->parts[SIDE_SOURCE]->len; i++) {
        const TablePart *part = check_table_part(reader->table, SIDE_SOURCE, i);
        if (part->server == reader->server && table_name_equal(&part->name, &name)) {
            layout->table = reader->table;
            layout->part = part;
        }
    }
    return true;
}

static void place_columns(ImageLayout *layout)
{
    const TableDef *def = layout->part->shape.def;
    layout->fits = definition_fits(def, layout->map, NULL);
    layout->cells = g_new(int, layout->table->column_count);
    for (unsigned i = 0; i < layout->table->column_count; i++) {
        const ColumnDef *column = layout->part->columns[i].def;
        int cell = column ? table_def_find_column(def, column->name) : -1;
        layout->cells[i] = cell < (int)layout->map->column_count ? cell : -1;
    }
}

static bool read_map(ImageReader *reader, const Event *event, GError **error)
{
    MappedTable *mapped = table_maps_read(reader->maps, event, error);
    if (!mapped || mapped->data)
        return mapped != NULL;
    ImageLayout layout = {.map = mapped->map};
    if (!find_part(reader, &layout, error))
        return false;
    if (layout.table)
        place_columns(&layout);
    mapped->data = g_memdup2(&layout, sizeof layout);
    return true;
}

static bool append_labels(GString *text, const ColumnDef *def, bool is_enum, uint64_t number)
{
    if (!def->members || (is_enum && number > def->members->len))
        return false;
    if (is_enum) {
        g_string_append(text, number ? def->members->pdata[number - 1] : VALUE_MARK);
        return true;
    }
    const char *separator = "";
    for (guint i = 0; i < MIN(def->members->len, 64); i++) {
        if (number >> i & 1) {
            g_string_append(g_string_append(text, separator), def->members->pdata[i]);
            separator = ",";
        }
    }
    return true;
}

static bool append_string(GString *text, const CheckColumn *column, const ColumnDef *def,
                          const MapColumn *encoding, Slice value)
{
    if (!def->charset)
        return false; /* one of MariaDB's types that are logged as bytes and read as text */
    g_autoptr(GString) plain = encoding->compressed ? g_string_new(NULL) : NULL;
    if (plain && !value_append_inflated(plain, value, NULL))
        return false;
    if (plain)
        value = slice_of(plain->str, plain->len);
    bool binary = g_str_equal(def->charset, "binary");
    if (!binary && (column->converted || column->form != FORM_BYTES))
        return charset_decode(charset_find(def->charset), value, text, NULL);
    g_string_append_len(text, (const char *)value.data, (gssize)value.size);
    while (binary && encoding->type == CELL_CHAR && text->len < encoding->length)
        g_string_append_c(text, '\0');
    return true;
}

static bool append_wire(GString *text, const CheckColumn *column, const ColumnDef *def,
                        const MapColumn *encoding, Slice value)
{
    switch (encoding->type) {
    case CELL_ENUM:
    case CELL_SET:
        return append_labels(text, def, encoding->type == CELL_ENUM, slice_little_endian(value));
    case CELL_CHAR:
    case CELL_VARCHAR:
    case CELL_BLOB:
        return append_string(text, column, def, encoding, value);
    case CELL_GEOMETRY:
    case CELL_VECTOR:
        g_string_append_len(text, (const char *)value.data, (gssize)value.size);
        return true;
    case CELL_JSON:
        if (!json_append_text(text, value, NULL))
            return false;
        g_string_append(text, column->typed && json_has_typed_strings(value) ? " " : "");
        return true;
    case CELL_TYPED_ARRAY:
        return false;
    default:
        return value_append_text(text, encoding, def->is_unsigned, value, NULL);
    }
}

/* False if the image does not tell the column's value. */
static bool read_wire(ImageReader *reader, const ImageLayout *layout, const Cell *cells,
                      unsigned index, Slice *wire)
{
    const PartColumn *from = &layout->part->columns[index];
    if (from->constant)
        *wire = slice_of_string(from->constant);
    if (from->expression || !from->def)
        return !from->expression || index >= layout->table->compared_count;
    int number = layout->cells[index];
    if (number < 0 || cells[number].state != CELL_PRESENT)
        return number >= 0 && cells[number].state == CELL_NULL;
    GString *text = g_string_truncate(reader->text, 0);
    if (!append_wire(text, &layout->table->columns[index], from->def, &layout->map->columns[number],
                     cell_bytes(&cells[number])))
        return false;
    *wire = slice_of(arena_string(reader->arena, slice_of(text->str, text->len)), text->len);
    return true;
}

static Image read_image(ImageReader *reader, const ImageLayout *layout, const Cell *cells)
{
    const CheckTable *table = layout->table;
    Slice *wire = arena_array(reader->arena, Slice, table->column_count);
    bool *known = arena_array(reader->arena, bool, table->column_count);
    bool whole = layout->fits;
    for (unsigned i = 0; i < table->column_count; i++) {
        known[i] = read_wire(reader, layout, cells, i, &wire[i]);
        whole &= known[i];
    }
    bool keyed = whole || !check_table_is_keyless(table);
    for (guint i = 0; i < table->key->len; i++)
        keyed &= known[check_table_key_column(table, i)];
    const Row *row =
        keyed ? row_from_wire(table, layout->part, wire, table->column_count, reader->arena, NULL)
              : NULL;
    return (Image){row, row && whole};
}

static bool read_row(ImageReader *reader, const ImageLayout *layout, RowsEvent *rows,
                     GError **error)
{
    unsigned count = layout->map->column_count;
    arena_reset(reader->arena);
    Cell *before = rows->kind == ROW_INSERT ? NULL : arena_array(reader->arena, Cell, count);
    Cell *after = rows->kind == ROW_DELETE ? NULL : arena_array(reader->arena, Cell, count);
    if (!rows_next(rows, layout->map, before, after, error))
        return false;
    for (unsigned i = 0; before && after && i < count; i++)
        if (after[i].state == CELL_ABSENT)
            after[i] = before[i];
    RowChange change = {.table = layout->table, .part = layout->part, .kind = rows->kind};
    if (before)
        change.before = read_image(reader, layout, before);
    if (after)
        change.after = read_image(reader, layout, after);
    change.lost = !layout->fits || (before && !change.before.row) || (after && !change.after.row);
    return reader->visit(reader->data, &change, error);
}

bool image_reader_read(ImageReader *reader, const Event *event, GError **error)
{
    if (event->type == EVENT_TABLE_MAP)
        return read_map(reader, event, error);
    RowsEvent rows;
    if (!rows_open(event, &rows, error))
        return false;
    const MappedTable *mapped = table_maps_open_rows(reader->maps, event, &rows, NULL);
    const ImageLayout *layout = mapped ? mapped->data : NULL;
    while (layout && layout->table && rows_remain(&rows))
        if (!read_row(reader, layout, &rows, error))
            return false;
    return true;
}
