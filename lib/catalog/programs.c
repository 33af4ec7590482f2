#include "lib/catalog/programs.h"

#include "lib/db/quote.h"

DbResult *programs_list(Db *db, GError **error)
{
    /* The three tables' collations differ, so they meet as bytes. */
    return db_query(
        db, error,
        "SELECT CAST('trigger' AS BINARY), CAST(trigger_schema AS BINARY), "
        "CAST(trigger_name AS BINARY), CAST(event_object_table AS BINARY) "
        "FROM information_schema.triggers UNION ALL "
        "SELECT CAST(LOWER(routine_type) AS BINARY), CAST(routine_schema AS BINARY), "
        "CAST(routine_name AS BINARY), NULL FROM information_schema.routines UNION ALL "
        "SELECT 'event', CAST(event_schema AS BINARY), CAST(event_name AS BINARY), NULL "
        "FROM information_schema.events ORDER BY 2, 1, 3");
}

bool programs_are_visible(Db *db, bool *all, GError **error)
{
    g_autoptr(DbResult) row =
        db_query(db, error,
                 "SELECT COUNT(*) FROM information_schema.user_privileges WHERE privilege_type IN "
                 "('TRIGGER','EVENT') AND REPLACE(grantee, '\\'', '') = CURRENT_USER()");
    *all = row && db_result_next(row) && db_result_number(row, 0) >= 2;
    return row != NULL;
}

/* The body comes first. */
static char *format_definition_query(const char *kind, const TableName *name)
{
    if (g_str_equal(kind, "trigger"))
        return sql_format("SELECT action_statement, action_timing, event_manipulation, "
                          "event_object_table FROM information_schema.triggers "
                          "WHERE trigger_schema=%q AND trigger_name=%q",
                          name->schema, name->table);
    if (g_str_equal(kind, "event"))
        return sql_format("SELECT event_definition, interval_value, interval_field "
                          "FROM information_schema.events WHERE event_schema=%q AND event_name=%q",
                          name->schema, name->table);
    return sql_format(
        "SELECT routine_definition, security_type FROM information_schema.routines "
        "WHERE routine_schema=%q AND routine_name=%q AND routine_type=UPPER(%q); "
        "SELECT parameter_mode, parameter_name, data_type, numeric_scale, IF(data_type LIKE "
        "'%%char', character_maximum_length, NULL) FROM information_schema.parameters "
        "WHERE specific_schema=%q AND specific_name=%q AND routine_type=UPPER(%q) "
        "ORDER BY ordinal_position",
        name->schema, name->table, kind, name->schema, name->table, kind);
}

bool programs_read_definition(Db *db, const char *kind, const TableName *name, char **text,
                              GError **error)
{
    g_autofree char *query = format_definition_query(kind, name);
    g_autoptr(GPtrArray) results = db_query_all(db, error, "%s", query);
    g_autoptr(GString) all = g_string_new(NULL);
    bool has_body = false;
    for (guint i = 0; results && i < results->len; i++)
        for (DbResult *rows = results->pdata[i]; db_result_next(rows);) {
            has_body |= i == 0 && db_result_bytes(rows, 0).size > 0;
            for (unsigned column = 0; column < db_result_columns(rows); column++)
                if (db_result_text(rows, column))
                    sql_append(all, "%s\n", db_result_text(rows, column));
        }
    *text = has_body ? g_strdup(all->str) : NULL;
    return results != NULL;
}

char *programs_format_grant(const Db *db, const Grants *grants)
{
    if (!db_can(db, HAS_DATA_DICTIONARY))
        return grants_format(grants, "SELECT", &(TableName){"mysql", "proc"});
    return grants_format(grants, db_can(db, HAS_SHOW_ROUTINE) ? "SHOW_ROUTINE" : "SELECT", NULL);
}

const char *programs_definer_privilege(const Db *db)
{
    return db_can(db, HAS_SET_ANY_DEFINER)     ? "SET_ANY_DEFINER"
           : db_can(db, HAS_SET_USER_ID)       ? "SET_USER_ID"
           : db_can(db, SPLITS_SUPER_BY_WORDS) ? "SET USER"
                                               : "SUPER";
}
