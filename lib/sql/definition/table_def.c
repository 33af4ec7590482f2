/* A definition's memory, and questions about it. */
#include "lib/sql/definition/table_internal.h"

enum {
    /* The longest key that every engine takes; MariaDB keeps a longer unique key as a hash. */
    SAFE_KEY_BYTES = 1000,
    MAX_SCALAR_BYTES = 32,
};

void column_def_free(ColumnDef *column)
{
    if (!column)
        return;
    g_free(column->name);
    g_free(column->charset);
    g_free(column->collation);
    g_free(column->default_value);
    g_clear_pointer(&column->members, g_ptr_array_unref);
    g_free(column);
}

static void key_def_free(gpointer data)
{
    KeyDef *key = data;
    g_free(key->name);
    g_clear_pointer(&key->parts, g_array_unref);
    g_free(key);
}

TableDef *table_def_new(void)
{
    TableDef *def = g_new0(TableDef, 1);
    def->columns = POINTERS_FREED_BY(column_def_free);
    def->keys = g_ptr_array_new_with_free_func(key_def_free);
    return def;
}

void table_def_free(TableDef *def)
{
    if (!def)
        return;
    g_ptr_array_unref(def->columns);
    g_ptr_array_unref(def->keys);
    g_free(def->charset);
    g_free(def->collation);
    g_free(def->engine);
    g_free(def);
}

ColumnDef *table_def_add_column(TableDef *def, const char *name)
{
    ColumnDef *column = g_new0(ColumnDef, 1);
    column->name = g_strdup(name);
    g_ptr_array_add(def->columns, column);
    return column;
}

KeyDef *table_def_add_key(TableDef *def, const char *name)
{
    KeyDef *key = g_new0(KeyDef, 1);
    key->name = g_strdup(name);
    key->parts = ARRAY_OF(KeyPart);
    g_ptr_array_add(def->keys, key);
    return key;
}

ColumnDef *column_def_copy(const ColumnDef *column)
{
    ColumnDef *copy = g_memdup2(column, sizeof *column);
    copy->name = g_strdup(column->name);
    copy->charset = g_strdup(column->charset);
    copy->collation = g_strdup(column->collation);
    copy->default_value = g_strdup(column->default_value);
    if (column->members) {
        copy->members = g_ptr_array_new_full(column->members->len, g_free);
        for (guint i = 0; i < column->members->len; i++)
            g_ptr_array_add(copy->members, g_strdup(g_ptr_array_index(column->members, i)));
    }
    return copy;
}

void table_def_assume(TableDef *def)
{
    FOR_EACH (ColumnDef, column, def->columns)
        column->assumed = ASSUMED_TYPE;
}

TableDef *table_def_copy(const TableDef *def)
{
    TableDef *copy = table_def_new();
    for (guint i = 0; i < def->columns->len; i++)
        g_ptr_array_add(copy->columns, column_def_copy(table_def_column(def, i)));
    for (guint i = 0; i < def->keys->len; i++) {
        KeyDef *key = g_memdup2(g_ptr_array_index(def->keys, i), sizeof(KeyDef));
        key->name = g_strdup(key->name);
        key->parts = g_array_copy(key->parts);
        g_ptr_array_add(copy->keys, key);
    }
    copy->charset = g_strdup(def->charset);
    copy->collation = g_strdup(def->collation);
    copy->engine = g_strdup(def->engine);
    return copy;
}

GHashTable *name_index_new(void)
{
    return string_map_new(NULL);
}

void name_index_add(GHashTable *index, const char *name, guint position)
{
    g_hash_table_insert(index, name_fold(name), GUINT_TO_POINTER(position + 1));
}

int name_index_find(GHashTable *index, const char *name)
{
    g_autofree char *folded = name_fold(name);
    return GPOINTER_TO_INT(g_hash_table_lookup(index, folded)) - 1;
}

int table_def_find_column(const TableDef *def, const char *name)
{
    if (!g_utf8_validate(name, -1, NULL))
        return -1;
    for (guint i = 0; i < def->columns->len; i++)
        if (name_equal(table_def_column(def, i)->name, name))
            return (int)i;
    return -1;
}

const ColumnDef *table_def_named(const TableDef *def, const char *name)
{
    int index = table_def_find_column(def, name);
    return index < 0 ? NULL : table_def_column(def, (unsigned)index);
}

const KeyDef *table_def_find_key(const TableDef *def, const char *name)
{
    FOR_EACH (const KeyDef, key, def->keys)
        if (key->name && name_equal(key->name, name))
            return key;
    return NULL;
}

const KeyDef *table_def_primary_key(const TableDef *def)
{
    const KeyDef *first = def->keys->len > 0 ? g_ptr_array_index(def->keys, 0) : NULL;
    return first && first->primary ? first : NULL;
}

static uint64_t most_key_bytes(const ColumnDef *column, uint32_t prefix)
{
    uint64_t width = charset_max_bytes(charset_find(column->charset));
    if (prefix > 0)
        return prefix * width;
    if (column->type == COLUMN_CHAR || column->type == COLUMN_VARCHAR)
        return column->length * width;
    bool unbounded = column->type == COLUMN_TEXT || column->type == COLUMN_JSON ||
                     column->type == COLUMN_GEOMETRY;
    return unbounded ? G_MAXUINT32 : MAX_SCALAR_BYTES;
}

unsigned table_def_hidden_columns(const TableDef *def)
{
    unsigned count = 0;
    FOR_EACH (const KeyDef, key, def->keys) {
        uint64_t bytes = 0;
        FOR_EACH_ELEMENT (const KeyPart, part, key->parts) {
            if (part->column < 0)
                count++;
            else
                bytes +=
                    most_key_bytes(table_def_column(def, (unsigned)part->column), part->prefix);
        }
        count += key->unique && !key->primary && (key->hashed || bytes > SAFE_KEY_BYTES);
    }
    return count;
}

bool table_def_same_order(const TableDef *a, const TableDef *b)
{
    int last = -1;
    for (unsigned i = 0; i < a->columns->len; i++) {
        int index = table_def_find_column(b, table_def_column(a, i)->name);
        if (index >= 0 && index < last)
            return false;
        last = MAX(last, index);
    }
    return true;
}

const KeyDef *table_def_row_key(const TableDef *def)
{
    FOR_EACH (const KeyDef, key, def->keys) {
        bool names_rows = key->unique;
        for (guint k = 0; names_rows && !key->primary && k < key->parts->len; k++) {
            KeyPart part = g_array_index(key->parts, KeyPart, k);
            names_rows = part.column >= 0 && part.prefix == 0 &&
                         !table_def_column(def, (unsigned)part.column)->nullable;
        }
        if (names_rows)
            return key;
    }
    return NULL;
}
