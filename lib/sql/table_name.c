#include "lib/sql/table_name.h"

#include "lib/db/quote.h"

void table_name_set(TableName *name, const char *schema, const char *table)
{
    TableName copy = {g_strdup(schema), g_strdup(table)}; /* they may point into *name */
    table_name_clear(name);
    *name = copy;
}

void table_name_clear(TableName *name)
{
    g_clear_pointer(&name->schema, g_free);
    g_clear_pointer(&name->table, g_free);
}

TableName *table_name_copy(const TableName *name)
{
    TableName *copy = g_new0(TableName, 1);
    table_name_set(copy, name->schema, name->table);
    return copy;
}

void table_name_free(TableName *name)
{
    if (!name)
        return;
    table_name_clear(name);
    g_free(name);
}

char *table_name_format(const TableName *name)
{
    GString *text = g_string_new(NULL);
    quote_table(text, name->schema ? name->schema : "", name->table);
    return g_string_free(text, false);
}

static guint hash_or_zero(const char *text)
{
    return text ? g_str_hash(text) : 0;
}

char *table_name_digest(const TableName *name)
{
    g_autofree char *text = table_name_format(name);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

guint table_name_hash(gconstpointer name)
{
    const TableName *hashed = name;
    return hash_or_zero(hashed->schema) * 31 + hash_or_zero(hashed->table);
}

gboolean table_name_equal(gconstpointer a, gconstpointer b)
{
    const TableName *left = a, *right = b;
    return g_strcmp0(left->schema, right->schema) == 0 && g_strcmp0(left->table, right->table) == 0;
}

char *name_fold(const char *name)
{
    GString *folded = g_string_new(NULL);
    for (const char *c = name; *c; c = g_utf8_next_char(c))
        g_string_append_unichar(folded, g_unichar_tolower(g_utf8_get_char(c)));
    return g_string_free(folded, false);
}

bool name_equal(const char *a, const char *b)
{
    for (; *a && *b; a = g_utf8_next_char(a), b = g_utf8_next_char(b))
        if (g_unichar_tolower(g_utf8_get_char(a)) != g_unichar_tolower(g_utf8_get_char(b)))
            return false;
    return *a == *b;
}

void table_name_fold(TableName *name)
{
    TableName folded = {name_fold(name->schema), name->table ? name_fold(name->table) : NULL};
    table_name_clear(name);
    *name = folded;
}

GHashTable *table_name_map_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(table_name_hash, table_name_equal, (GDestroyNotify)table_name_free,
                                 free_value);
}

GPtrArray *table_names_new(void)
{
    return POINTERS_FREED_BY(table_name_free);
}

TableName *table_name_as_stored(const char *schema, const char *table, bool folds)
{
    TableName *name = table_name_copy(&(TableName){(char *)schema, (char *)table});
    if (folds)
        table_name_fold(name);
    return name;
}
