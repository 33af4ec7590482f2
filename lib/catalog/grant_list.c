#include "lib/catalog/grant_list.h"

static void listed_grant_free(void *data)
{
    ListedGrant *grant = data;
    g_string_free(grant->privileges, true);
    g_free(grant->rest);
    g_free(grant);
}

GPtrArray *grant_list_new(void)
{
    return g_ptr_array_new_with_free_func(listed_grant_free);
}

static void add_privilege(GPtrArray *list, const char *purpose, const char *privilege,
                          const char *rest)
{
    ListedGrant *same = NULL;
    FOR_EACH (ListedGrant, grant, list) {
        if (!g_str_equal(grant->rest, rest))
            continue;
        g_auto(GStrv) listed = g_strsplit(grant->privileges->str, ", ", -1);
        if (g_strv_contains((const char *const *)listed, privilege))
            return;
        same = g_str_equal(grant->purpose, purpose) ? grant : same;
    }
    if (same) {
        g_string_append_printf(same->privileges, ", %s", privilege);
        return;
    }
    same = g_new(ListedGrant, 1);
    *same = (ListedGrant){purpose, g_string_new(privilege), g_strdup(rest)};
    g_ptr_array_add(list, same);
}

void grant_list_add(GPtrArray *list, const char *purpose, const char *statement)
{
    const char *start = statement + strlen("GRANT "), *rest = strstr(statement, " ON ");
    g_autofree char *text = g_strndup(start, (size_t)(rest - start));
    g_auto(GStrv) privileges = g_strsplit(text, ", ", -1);
    for (char **privilege = privileges; *privilege; privilege++)
        add_privilege(list, purpose, *privilege, rest);
}

char *listed_grant_format(const ListedGrant *grant)
{
    return g_strconcat("GRANT ", grant->privileges->str, grant->rest, NULL);
}

char *grants_find_missing(const Grants *grants, const char *privileges, const TableName *object)
{
    g_auto(GStrv) each = g_strsplit(privileges, ", ", -1);
    GString *missing = g_string_new(NULL);
    for (char **privilege = each; *privilege; privilege++)
        if (!grants_allow(grants, *privilege, object))
            g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", *privilege);
    return g_string_free(missing, false);
}
