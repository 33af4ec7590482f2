#include "target/row/write_warnings.h"

#include "lib/base/error.h"

enum {
    MOST_COUNTED = 65535, /* the protocol has two bytes for it */
    SERVER_TRUNCATED = 1265,
    SERVER_NO_DEFAULT = 1364,
};

/* The columns of SHOW WARNINGS. */
enum {
    LEVEL,
    CODE,
    MESSAGE,
};

/* These are about the statement and not its rows: deprecated syntax and character sets, a target
 * that logs statements, and indexes that cannot be used. Each list ends in 0. */
static const unsigned REMARKS[] = {1287, 1681, 3719, 3778, 1592, 1739, 3170, 0};
/* A row was passed over for a unique or foreign key. */
static const unsigned UNIQUE_CONFLICTS[] = {1022, 1062, 1586, 0};
static const unsigned FOREIGN_CONFLICTS[] = {1216, 1217, 1451, 1452, 1761, 1762, 0};
/* A row was passed over for a partition or a check, or LOAD DATA misread its line. */
static const unsigned REFUSALS[] = {1526, 1748, 3819, 4025, 1261, 1262, 0};

static bool is_among(unsigned code, const unsigned *codes)
{
    while (*codes && *codes != code)
        codes++;
    return *codes != 0;
}

bool write_is_foreign_key_conflict(unsigned code)
{
    return is_among(code, FOREIGN_CONFLICTS);
}

static bool is_conflict(unsigned code)
{
    return is_among(code, UNIQUE_CONFLICTS) || write_is_foreign_key_conflict(code);
}

bool write_warnings_show_conflict(const DbReply *reply, const DbReply *list)
{
    for (guint i = 0; reply->warnings > 0 && i < db_reply_row_count(list); i++)
        if (is_conflict((unsigned)g_ascii_strtoull(db_reply_row(list, i)[CODE], NULL, 10)))
            return true;
    return false;
}

bool write_warnings_prepare(Db *db, unsigned *room, GError **error)
{
    /* MySQL wants a privilege for the first, and only later MariaDB has the second. */
    db_exec(db, NULL, "SET max_error_count=%u", (uint64_t)MOST_COUNTED);
    if (db_can(db, HAS_NOTE_VERBOSITY))
        db_exec(db, NULL, "SET note_verbosity='basic'");
    g_autoptr(DbResult) row = db_query(db, error, "%sSELECT @@max_error_count",
                                       db_can(db, HAS_SQL_NOTES) ? "SET sql_notes=1;" : "");
    if (room && row && db_result_next(row))
        *room = (unsigned)db_result_number(row, 0);
    return row != NULL;
}

/* In every language, a message has a column's name in quotes or backquotes. */
static bool names(const char *message, const char *name)
{
    size_t size = strlen(name);
    for (const char *at = message; size > 0 && (at = strstr(at, name)); at++)
        if (at > message && (at[-1] == '\'' || at[-1] == '`') && at[size] == at[-1])
            return true;
    return false;
}

static bool is_written(const Write *write, const ColumnDef *column)
{
    return !column->generated && (!write->binding || binding_find(write->binding, column));
}

/* Whether the source has that generated column too, with values that the target's may not hold. */
static bool is_narrower(const Write *write, const ColumnDef *column)
{
    const BoundColumn *bound = write->binding ? binding_find(write->binding, column) : NULL;
    return bound && !fit_holds_all(column, bound->source);
}

/* The column that a message is about; a written one if it could be either. */
static const ColumnDef *find_subject(const Write *write, const char *message)
{
    const ColumnDef *subject = NULL;
    FOR_EACH (const ColumnDef, column, write->def->columns)
        if (names(message, column->name) && (!subject || is_written(write, column)))
            subject = column;
    return subject;
}

/* Whether the target evaluates expressions of its own on a row, which may warn of anything. */
static bool evaluates(const Write *write)
{
    if (write->binding && (write->binding->target->computes || write->binding->has_extras))
        return true;
    for (guint i = 0; i < write->def->columns->len; i++)
        if (table_def_column(write->def, i)->generated)
            return true;
    return table_def_hidden_columns(write->def) > 0;
}

static bool is_expected(const Write *write, char **warning, unsigned code, unsigned *enum_errors)
{
    if (is_among(code, REMARKS))
        return true;
    if (is_conflict(code))
        return write->ignores_conflicts;
    if (is_among(code, REFUSALS))
        return false;
    const ColumnDef *column = find_subject(write, warning[MESSAGE]);
    if (!column)
        return evaluates(write);
    if (!is_written(write, column))
        return column->generated ? !is_narrower(write, column)
                                 : g_str_equal(warning[LEVEL], "Note");
    if (code == SERVER_TRUNCATED && column->type == COLUMN_ENUM)
        return ++*enum_errors <= write->enum_errors;
    return code == SERVER_NO_DEFAULT && write->omits_columns;
}

bool write_warnings_judge(const Write *write, const DbReply *reply, const DbReply *list,
                          GError **error)
{
    if (reply->warnings == 0)
        return true;
    unsigned enum_errors = 0;
    for (guint i = 0; i < db_reply_row_count(list); i++) {
        char **warning = db_reply_row(list, i);
        unsigned code = (unsigned)g_ascii_strtoull(warning[CODE], NULL, 10);
        if (is_expected(write, warning, code, &enum_errors))
            continue;
        error_report(error, ERROR_VALUE_LOSS,
                     "the target does not store a row as it is: Warning %u: %s", code,
                     warning[MESSAGE]);
        error_set_server_code(error, code);
        return false;
    }
    bool all_listed = reply->warnings <= db_reply_row_count(list) && reply->warnings < MOST_COUNTED;
    if (all_listed || reply->warnings == write->values_calls + write->enum_errors)
        return true;
    error_report(error, ERROR_VALUE_LOSS,
                 "the target's list of warnings is full, so a changed row could go unseen");
    return error_set_hint(
        error,
        "raise max_error_count on the target, or grant SESSION_VARIABLES_ADMIN to its account");
}
