#include "lib/catalog/foreign_keys.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/show_create.h"

/* How TiDB shows a key that was made while it enforced none. Such a key stays without effect. */
#define INERT_MARK " /* FOREIGN KEY INVALID */"

static void foreign_key_clear(ForeignKey *key)
{
    table_name_clear(&key->parent);
    table_name_clear(&key->child);
}

GArray *foreign_keys_new(void)
{
    GArray *keys = ARRAY_CLEARED_BY(ForeignKey, foreign_key_clear);
    return keys;
}

/* Sets *text to NULL if the account may not read it. */
static bool read_child(Db *db, const TableName *child, char **text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_free(*text);
    *text = definition_read_text(db, child, &cause);
    return !(error_is_transient(cause) || error_is(cause, ERROR_CANCELLED)) ||
           error_move(error, &cause);
}

/* MariaDB hides referential_constraints from such an account, so the actions come from the table's
 * text. Where that cannot be read either, they are taken to cascade. */
static void read_actions(const char *text, const char *constraint, ForeignKey *key)
{
    g_autofree char *opening = sql_format("CONSTRAINT %n FOREIGN KEY", constraint);
    g_auto(GStrv) elements = show_create_elements(text ? text : "");
    const char *line = NULL;
    for (char **element = elements; *element; element++)
        line = g_str_has_prefix(*element, opening) ? *element : line;
    if (line && strstr(line, INERT_MARK))
        return;
    key->on_update = !line || show_create_count(line, "ON UPDATE CASCADE") ||
                     show_create_count(line, "ON UPDATE SET");
    key->clears = line && show_create_count(line, "ON DELETE SET");
    key->on_delete = !line || key->clears || show_create_count(line, "ON DELETE CASCADE");
}

static GArray *read_where(Db *db, const char *condition, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT referenced_table_schema, referenced_table_name, table_schema, table_name, "
                 "constraint_name "
                 "FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL "
                 "AND ordinal_position = 1 AND %s",
                 condition);
    if (!rows)
        return NULL;
    g_autoptr(GArray) keys = foreign_keys_new();
    g_autofree char *text = NULL;
    while (db_result_next(rows)) {
        g_array_append_val(keys, (ForeignKey){0});
        ForeignKey *key = &g_array_index(keys, ForeignKey, keys->len - 1);
        table_name_set(&key->parent, db_result_text(rows, 0), db_result_text(rows, 1));
        table_name_set(&key->child, db_result_text(rows, 2), db_result_text(rows, 3));
        bool is_read = keys->len > 1 && table_name_equal(&key->child, &key[-1].child);
        if (!is_read && !read_child(db, &key->child, &text, error))
            return NULL;
        if (db_can(db, ENFORCES_FOREIGN_KEYS))
            read_actions(text, db_result_text(rows, 4), key);
    }
    return g_steal_pointer(&keys);
}

GArray *foreign_keys_read(Db *db, GError **error)
{
    return read_where(db, "TRUE", error);
}

GArray *foreign_keys_read_of(Db *db, const TableName *child, GError **error)
{
    g_autoptr(TableName) stored = table_name_as_stored(child->schema, child->table,
                                                       db_server(db)->lower_case_table_names == 1);
    g_autofree char *condition =
        sql_format("table_schema=%q AND table_name=%q", stored->schema, stored->table);
    return read_where(db, condition, error);
}

/* A key's line has the letters of its actions, and then four names that are escaped as in a URL. */
enum {
    NAMES_PER_KEY = 4
};

char *foreign_keys_format(const GArray *keys)
{
    GString *text = g_string_new(NULL);
    FOR_EACH_ELEMENT (const ForeignKey, key, keys) {
        const char *names[NAMES_PER_KEY] = {key->parent.schema, key->parent.table,
                                            key->child.schema, key->child.table};
        if (!key->on_update && !key->on_delete)
            continue;
        g_string_append_printf(text, "%s%s%s%s", text->len ? "\n" : "", key->on_update ? "u" : "",
                               key->on_delete ? "d" : "", key->clears ? "c" : "");
        for (unsigned k = 0; k < NAMES_PER_KEY; k++)
            g_string_append_uri_escaped(g_string_append_c(text, ' '), names[k], NULL, true);
    }
    return g_string_free(text, false);
}

GArray *foreign_keys_parse(const char *text, GError **error)
{
    g_autoptr(GArray) keys = foreign_keys_new();
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", 0);
        ForeignKey key = {0};
        char **names[NAMES_PER_KEY] = {&key.parent.schema, &key.parent.table, &key.child.schema,
                                       &key.child.table};
        bool is_whole = g_strv_length(words) == NAMES_PER_KEY + 1;
        for (unsigned k = 0; is_whole && k < NAMES_PER_KEY; k++) {
            *names[k] = g_uri_unescape_string(words[k + 1], NULL);
            is_whole = *names[k] != NULL;
        }
        if (!is_whole) {
            foreign_key_clear(&key);
            error_report(error, ERROR_META_CORRUPT, "a stored foreign key cannot be read");
            return NULL;
        }
        key.on_update = strchr(words[0], 'u') != NULL;
        key.on_delete = strchr(words[0], 'd') != NULL;
        key.clears = strchr(words[0], 'c') != NULL;
        g_array_append_val(keys, key);
    }
    return g_steal_pointer(&keys);
}
