#include "shard/model/features.h"

#include <xxhash.h>

static int compare(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void add(GArray *features, const char *text)
{
    g_autofree char *folded = g_utf8_casefold(text, -1);
    uint64_t feature = XXH64(folded, strlen(folded), 0);
    g_array_append_val(features, feature);
}

/* Its columns' names are left out, as they change with the columns. */
static void add_key(GArray *features, const KeyDef *key)
{
    g_autofree char *text =
        g_strdup_printf("key %s %d %u", key->name ? key->name : "", key->unique, key->parts->len);
    add(features, text);
}

GArray *features_of(const TableDef *def)
{
    if (!def)
        return NULL;
    GArray *features = ARRAY_OF(uint64_t);
    for (unsigned i = 0; i < def->columns->len; i++) {
        const ColumnDef *column = table_def_column(def, i);
        g_autofree char *type = column_def_format_type(column);
        g_autofree char *named = g_strdup_printf("column %s", column->name);
        g_autofree char *typed = g_strdup_printf("%s %s %d", named, type, column->nullable);
        add(features, named);
        add(features, typed);
    }
    for (unsigned i = 0; i < def->keys->len; i++)
        add_key(features, def->keys->pdata[i]);
    g_array_sort(features, compare);
    return features;
}

bool features_have(const GArray *features, uint64_t feature)
{
    return features->len > 0 &&
           bsearch(&feature, features->data, features->len, sizeof feature, compare);
}

GArray *features_minus(const GArray *a, const GArray *b)
{
    GArray *rest = ARRAY_OF(uint64_t);
    for (guint i = 0; i < a->len; i++)
        if (!features_have(b, g_array_index(a, uint64_t, i)))
            g_array_append_val(rest, g_array_index(a, uint64_t, i));
    return rest;
}
