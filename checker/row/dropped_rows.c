#include "checker/row/dropped_rows.h"

#include "checker/row/value.h"
#include "stream/rows/key_bloom.h"

typedef struct {
    const CheckTable *table;
    const TablePart *part;
    const Row *row;
    uint64_t signature;
    uint64_t hash;
} DroppedKeyLookup;

/* Whether the values are compared in the form that the source's type has by itself. */
static bool has_own_form(const CheckColumn *column, const ColumnDef *def)
{
    if (def->charset)
        return column->form == FORM_BYTES &&
               !(column->converted && charset_is_binary(def->charset));
    return column->form == (fit_is_number(def)         ? FORM_NUMBER
                            : def->type == COLUMN_DATE ? FORM_DATE
                                                       : FORM_DATETIME);
}

/* Adds the row's value of one of the part's columns, under name. False if the row does not tell. */
static bool add_column(DroppedKeyLookup *key, const ColumnDef *def, const char *name)
{
    uint64_t id = key_bloom_column_id(name, def);
    key->signature += id;
    for (unsigned i = 0; id && i < key->table->compared_count; i++) {
        const CheckColumn *column = &key->table->columns[i];
        const PartColumn *from = &key->part->columns[i];
        if (from->def != def || from->expression || !has_own_form(column, def))
            continue;
        Slice value = key->row->values[i];
        g_autoptr(GString) original = from->mapped && value.data ? g_string_new(NULL) : NULL;
        if (original && !column_mapping_undo(key->part->mapping, value, original))
            return false;
        return key_bloom_hash(&key->hash, id, def, column->converted ? "utf8mb4" : def->charset,
                              original ? slice_of(original->str, original->len) : value) &&
               !(column->converted && value_is_marked(value));
    }
    return !id;
}

KeyRecord dropped_rows_find(const CheckTable *table, const TablePart *part, const Row *row,
                            const FilteredTable *record, FilterRowEvent event)
{
    DroppedKeyLookup key = {table, part, row, 0, 0};
    g_autoptr(GArray) columns = key_bloom_columns(part->shape.def);
    for (guint i = 0; i < columns->len; i++) {
        const ColumnDef *def =
            table_def_column(part->shape.def, g_array_index(columns, unsigned, i));
        if (!add_column(&key, def, def->name))
            return KEY_UNKNOWN;
    }
    return filtered_table_find(record, key.signature, key.hash, event);
}

KeyRecord dropped_rows_find_parent(const CheckTable *table, const TablePart *part, const Row *row,
                                   const FilteredTable *record, const ParentLink *link)
{
    DroppedKeyLookup key = {table, part, row, 0, 0};
    bool has_text = false;
    for (guint i = 0; i < link->columns->len; i += 2) {
        const ColumnDef *def = table_def_named(part->shape.def, link->columns->pdata[i]);
        if (!def || !add_column(&key, def, link->columns->pdata[i + 1]))
            return KEY_UNKNOWN;
        has_text |= def->charset && !charset_is_binary(def->charset);
    }
    KeyRecord found = filtered_table_find(record, key.signature, key.hash, FILTER_DELETE);
    /* Under a collation, 'A' may refer to 'a'. */
    return has_text ? MAX(found, KEY_UNKNOWN) : found;
}
