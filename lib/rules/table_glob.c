#include "lib/rules/table_glob.h"

#include "lib/base/error.h"
#include "lib/rules/pattern.h"

typedef struct {
    bool excludes;
    Pattern *schema;
    Pattern *table;
} Glob;

struct TableGlobs {
    bool case_sensitive;
    GArray *globs;
};

static void glob_clear(void *data)
{
    Glob *glob = data;
    pattern_free(glob->schema);
    pattern_free(glob->table);
}

TableGlobs *table_globs_new(bool case_sensitive)
{
    TableGlobs *globs = g_new(TableGlobs, 1);
    *globs = (TableGlobs){case_sensitive, ARRAY_OF(Glob)};
    g_array_set_clear_func(globs->globs, glob_clear);
    return globs;
}

void table_globs_free(TableGlobs *globs)
{
    g_array_unref(globs->globs);
    g_free(globs);
}

static void append_literal(GString *regex, char c)
{
    if (g_ascii_ispunct(c))
        g_string_append_c(regex, '\\');
    g_string_append_c(regex, c);
}

/* Each reads one half at *at as a regular expression. False if it is empty or not closed. */

static bool read_regex(const char **at, GString *regex)
{
    for (++*at; **at && **at != '/'; ++*at) {
        if (**at == '\\' && (*at)[1])
            g_string_append_c(regex, *(*at)++);
        g_string_append_c(regex, **at);
    }
    return **at && *(*at)++ && regex->len > 0;
}

static bool read_quoted(const char **at, GString *regex)
{
    char quote = *(*at)++;
    for (; **at && (**at != quote || (*at)[1] == quote); ++*at)
        append_literal(regex, **at == quote ? *++*at : **at);
    return **at && *(*at)++ && regex->len > 0;
}

static bool read_wildcard(const char **at, GString *regex)
{
    for (; **at && **at != '.'; ++*at) {
        const char *end = **at == '[' ? strchr(*at, ']') : NULL;
        if (end) {
            bool negated = (*at)[1] == '!';
            g_string_append(regex, negated ? "[^" : "[");
            g_string_append_len(regex, *at + 1 + negated, end - *at - negated);
            *at = end;
        } else if (**at == '[') {
            return false;
        } else if (**at == '*' || **at == '?') {
            g_string_append(regex, **at == '*' ? ".*" : ".");
        } else {
            append_literal(regex, **at == '\\' && (*at)[1] ? *++*at : **at);
        }
    }
    return regex->len > 0;
}

/* end is what must follow it. */
static Pattern *read_half(const TableGlobs *globs, const char **at, char end, GError **error)
{
    g_autoptr(GString) regex = g_string_new(NULL);
    bool is_regex = **at == '/';
    bool read = is_regex                     ? read_regex(at, regex)
                : **at == '`' || **at == '"' ? read_quoted(at, regex)
                                             : read_wildcard(at, regex);
    if (!read || **at != end) {
        error_report(error, ERROR_PATTERN, "must be SCHEMA.TABLE, such as shop.* or `a.b`.orders");
        return NULL;
    }
    *at += end != '\0';
    if (!is_regex)
        g_string_append(g_string_prepend(regex, "(?s)\\A"), "\\z");
    return pattern_compile(regex->str, !globs->case_sensitive, error);
}

bool table_globs_add(TableGlobs *globs, const char *pattern, GError **error)
{
    Glob glob = {.excludes = *pattern == '!'};
    pattern += glob.excludes;
    glob.schema = read_half(globs, &pattern, '.', error);
    glob.table = glob.schema ? read_half(globs, &pattern, '\0', error) : NULL;
    if (!glob.table) {
        glob_clear(&glob);
        return false;
    }
    g_array_append_val(globs->globs, glob);
    return true;
}

bool table_globs_match(const TableGlobs *globs, const TableName *name, bool *matched,
                       GError **error)
{
    *matched = false;
    for (guint i = globs->globs->len; i > 0; i--) {
        const Glob *glob = &g_array_index(globs->globs, Glob, i - 1);
        if (!pattern_match(glob->schema, name->schema, matched, error) ||
            (*matched && !pattern_match(glob->table, name->table, matched, error)))
            return false;
        if (*matched) {
            *matched = !glob->excludes;
            return true;
        }
    }
    return true;
}
