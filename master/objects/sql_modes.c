#include "master/objects/sql_modes.h"

#include <stdlib.h>

#include "lib/base/error.h"
#include "lib/sql/lex/lexer.h"

/* These only change what SHOW prints or GRANT does, or stand for others that are listed too. */
static const char *const IDLE_MODES[] = {"NO_AUTO_CREATE_USER",
                                         "NO_KEY_OPTIONS",
                                         "NO_TABLE_OPTIONS",
                                         "NO_FIELD_OPTIONS",
                                         "IGNORE_BAD_TABLE_OPTIONS",
                                         "MYSQL323",
                                         "MYSQL40",
                                         "ANSI",
                                         "TRADITIONAL",
                                         "DB2",
                                         "POSTGRESQL",
                                         NULL};

char *sql_modes_respell(const char *modes, const ModeTarget *target, GError **error)
{
    g_auto(GStrv) all = g_strsplit(modes, ",", -1);
    g_autoptr(GString) kept = g_string_new(NULL);
    for (char **mode = all; *mode; mode++) {
        /* Each family has its own idea of these. */
        bool differs = target->changes_family &&
                       g_strv_contains((const char *[]){"ORACLE", "MSSQL", "ANSI", NULL}, *mode);
        if (!differs && target->has(target->data, *mode)) {
            g_string_append_printf(kept, "%s%s", kept->len ? "," : "", *mode);
        } else if (!g_strv_contains(IDLE_MODES, *mode)) {
            error_report(error, ERROR_UNSUPPORTED, "the target lacks its sql_mode %s", *mode);
            return NULL;
        }
    }
    return g_string_free(g_steal_pointer(&kept), false);
}

static int compare_modes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char *sql_modes_form(const char *modes)
{
    g_auto(GStrv) all = g_strsplit(modes, ",", -1);
    qsort(all, g_strv_length(all), sizeof *all, compare_modes);
    GString *form = g_string_new(NULL);
    for (char **mode = all; *mode; mode++)
        if (!g_strv_contains(IDLE_MODES, *mode))
            g_string_append_printf(form, "%s,", *mode);
    return g_string_free(form, false);
}

uint64_t sql_modes_lexer_bits(const char *modes)
{
    return (strstr(modes, "ANSI_QUOTES") ? SQL_MODE_ANSI_QUOTES : 0) |
           (strstr(modes, "NO_BACKSLASH_ESCAPES") ? SQL_MODE_NO_BACKSLASH_ESCAPES : 0);
}
