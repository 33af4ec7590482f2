#include "lib/catalog/target_traits.h"

#include "lib/base/error.h"

enum {
    DEFAULT_PAGE_SIZE = 16384,
};

TargetTraits *target_traits_new(const DbServer *server)
{
    TargetTraits *traits = g_new(TargetTraits, 1);
    *traits = (TargetTraits){.server = *server,
                             .engines = string_map_new(NULL),
                             .collations = string_map_new(NULL),
                             .default_collations = string_map_new(g_free),
                             .page_size = DEFAULT_PAGE_SIZE};
    return traits;
}

void target_traits_free(TargetTraits *traits)
{
    g_hash_table_unref(traits->engines);
    g_hash_table_unref(traits->collations);
    g_hash_table_unref(traits->default_collations);
    g_free(traits->enforced_engine);
    g_free(traits);
}

char *encoding_name_normalize(const char *name)
{
    GString *text = g_string_ascii_down(g_string_new(name));
    if (g_str_equal(text->str, "utf8") || g_str_has_prefix(text->str, "utf8_"))
        g_string_insert(text, strlen("utf8"), "mb3");
    return g_string_free(text, false);
}

void target_traits_add_collation(TargetTraits *traits, const char *name, const char *charset,
                                 bool is_default)
{
    g_hash_table_add(traits->collations, encoding_name_normalize(name));
    if (charset && is_default)
        g_hash_table_insert(traits->default_collations, encoding_name_normalize(charset),
                            encoding_name_normalize(name));
}

bool target_traits_have_collation(const TargetTraits *traits, const char *name)
{
    const char *after_charset = strchr(name, '_');
    return g_hash_table_contains(traits->collations, name) ||
           (after_charset && g_hash_table_contains(traits->collations, after_charset + 1));
}

void target_traits_add_variable(TargetTraits *traits, const char *name, const char *value)
{
    g_autofree char *lower = g_ascii_strdown(value ? value : "", -1);
    if (!*lower)
        return;
    if (g_str_equal(name, "disabled_storage_engines")) {
        g_auto(GStrv) engines = g_strsplit(lower, ",", -1);
        for (char **engine = engines; *engine; engine++)
            g_hash_table_remove(traits->engines, g_strstrip(*engine));
    } else if (g_str_equal(name, "enforce_storage_engine")) {
        g_free(traits->enforced_engine);
        traits->enforced_engine = g_steal_pointer(&lower);
    } else if (g_str_equal(name, "innodb_force_primary_key")) {
        traits->forces_row_key = g_str_equal(lower, "on");
    } else if (g_str_equal(name, "innodb_large_prefix")) {
        traits->has_short_prefixes |= g_str_equal(lower, "off");
    } else if (g_str_equal(name, "innodb_default_row_format")) {
        traits->has_short_prefixes |= !g_str_equal(lower, "dynamic");
    } else if (g_str_equal(name, "innodb_page_size")) {
        traits->page_size = (unsigned)g_ascii_strtoull(lower, NULL, 10);
    } else if (g_str_equal(name, "default_collation_for_utf8mb4")) {
        target_traits_add_collation(traits, lower, "utf8mb4", true);
    }
}

TargetTraits *target_traits_read(Db *db, GError **error)
{
    g_autoptr(GPtrArray) results = db_query_all(
        db, error,
        "SHOW ENGINES; SHOW COLLATION; SHOW VARIABLES WHERE variable_name IN "
        "('disabled_storage_engines', 'enforce_storage_engine', 'innodb_force_primary_key', "
        "'innodb_large_prefix', 'innodb_default_row_format', 'innodb_page_size', "
        "'default_collation_for_utf8mb4')");
    if (!results)
        return NULL;
    TargetTraits *traits = target_traits_new(db_server(db));
    for (DbResult *row = results->pdata[0]; db_result_next(row);)
        if (g_strcmp0(db_result_text(row, 1), "YES") == 0 ||
            g_strcmp0(db_result_text(row, 1), "DEFAULT") == 0)
            g_hash_table_add(traits->engines, g_ascii_strdown(db_result_text(row, 0), -1));
    for (DbResult *row = results->pdata[1]; db_result_next(row);)
        target_traits_add_collation(traits, db_result_text(row, 0), db_result_text(row, 1),
                                    g_strcmp0(db_result_text(row, 3), "Yes") == 0);
    for (DbResult *row = results->pdata[2]; db_result_next(row);)
        target_traits_add_variable(traits, db_result_text(row, 0), db_result_text(row, 1));
    return traits;
}

bool target_try_parsing(Db *db, const char *sql, GError **refusal, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (db_exec(db, &cause, "PREPARE sluice_trial FROM %q; DEALLOCATE PREPARE sluice_trial", sql))
        return true;
    if (error_is(cause, ERROR_DB_CONNECTION) || error_is(cause, ERROR_CANCELLED))
        return error_move(error, &cause);
    *refusal = g_steal_pointer(&cause);
    return true;
}
