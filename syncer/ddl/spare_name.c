#include "syncer/ddl/spare_name.h"

#include "lib/catalog/definition.h"

enum {
    NAME_CHARACTERS = 64
};

static gboolean has_value(G_GNUC_UNUSED gpointer key, gpointer value, gpointer name)
{
    return table_name_equal(value, name);
}

static char *with_number(const char *stem, unsigned number)
{
    g_autofree char *suffix = g_strdup_printf("_%u", number);
    glong room = NAME_CHARACTERS - (glong)strlen(suffix);
    g_autofree char *start = g_utf8_substring(stem, 0, MIN(g_utf8_strlen(stem, -1), room));
    return g_strconcat(start, suffix, NULL);
}

bool spare_name_find(Db *target, const TableName *from, GHashTable *promised, TableName *name,
                     GError **error)
{
    g_autofree char *text = NULL;
    if (!definition_find_text(target, &(TableName){.schema = name->schema}, &text, error))
        return false;
    if (!text) {
        g_free(name->schema);
        name->schema = g_strdup(from->schema);
    }
    g_autofree char *stem = g_strdup(name->table);
    for (unsigned number = 2;; number++) {
        g_clear_pointer(&text, g_free);
        if (!definition_find_text(target, name, &text, error))
            return false;
        if (!text && !g_hash_table_find(promised, has_value, name))
            return true;
        g_free(name->table);
        name->table = with_number(stem, number);
    }
}
