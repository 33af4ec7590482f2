#include "syncer/guard/twin_triggers.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"

enum {
    SERVER_COMMAND_DENIED = 1142,
    SERVER_PRIVILEGE_NEEDED = 1227,
};

enum {
    TRIGGER_NAME,
    TRIGGER_TEXT,
};

bool twin_triggers_are_allowed(const TaskConfig *task)
{
    return task_config_waives_guard(task, TWIN_TRIGGERS_ITEM);
}

static DbResult *list_triggers(Db *db, const TableName *table, GError **error)
{
    const char *spell = db_server(db)->lower_case_table_names == 1 ? "LOWER" : "";
    return db_query(db, error,
                    "SELECT trigger_name, CONCAT_WS(' ', action_timing, event_manipulation, "
                    "action_statement) FROM information_schema.triggers "
                    "WHERE event_object_schema=%s(%q) AND event_object_table=%s(%q)",
                    spell, table->schema, spell, table->table);
}

/* Without TRIGGER an account is not shown a trigger, but is refused only one that exists. */
bool trigger_exists(Db *db, const char *schema, const char *name, bool *found, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *found = db_exec(db, &cause, "SHOW CREATE TRIGGER %t", schema, name) ||
             error_server_code(cause) == SERVER_PRIVILEGE_NEEDED ||
             error_server_code(cause) == SERVER_COMMAND_DENIED;
    return !cause || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}

static bool source_has(Db *source, const TableName *table, const DbResult *trigger, bool *found,
                       GError **error)
{
    g_autoptr(DbResult) visible = list_triggers(source, table, error);
    while (visible && !*found && db_result_next(visible))
        *found = name_equal(db_result_text(visible, TRIGGER_NAME),
                            db_result_text(trigger, TRIGGER_NAME)) ||
                 g_str_equal(db_result_text(visible, TRIGGER_TEXT),
                             db_result_text(trigger, TRIGGER_TEXT));
    return visible &&
           (*found || trigger_exists(source, table->schema, db_result_text(trigger, TRIGGER_NAME),
                                     found, error));
}

bool twin_triggers_refuse(const TableName *routed, const char *trigger, GError **error)
{
    g_autofree char *table = table_name_format(routed);
    g_autofree char *drop = sql_format("DROP TRIGGER %t", routed->schema, trigger);
    error_report(error, ERROR_TWIN_TRIGGER,
                 "%s on the target has the trigger `%s`, as the source has: what it writes is "
                 "in the binlog already, and would be done twice",
                 table, trigger);
    return error_set_hint(error,
                          "drop it there until the cutover. If it does nothing for the task's "
                          "account, add " TWIN_TRIGGERS_ITEM " to ignore-checking-items instead. "
                          "On the target:\n%s",
                          drop);
}

bool twin_triggers_check(const DbConfig *source, const TableName *name, Db *target,
                         const TableName *routed, Cancel *cancel, GError **error)
{
    g_autoptr(DbResult) triggers = list_triggers(target, routed, error);
    g_autoptr(Db) db = NULL;
    while (triggers && db_result_next(triggers)) {
        bool found = false;
        db = db ? db : db_connect(source, cancel, error);
        if (!db || !source_has(db, name, triggers, &found, error))
            return error_prefix(error, "source: ");
        if (found)
            return twin_triggers_refuse(routed, db_result_text(triggers, TRIGGER_NAME), error);
    }
    return triggers != NULL;
}
