#include "meta/check/check_history.h"

#include "lib/base/error.h"
#include "lib/rpc/json.h"
#include "meta/check/stored_json.h"
#include "meta/schema/meta_internal.h"

#define RUNNING "running"
#define ISO_TIME(column) "CONCAT(REPLACE(" column ", ' ', 'T'), 'Z')"

enum {
    KEPT_SUMMARIES = 1000,
    KEPT_REPLIES = 10,
    SUMMARY_TABLES = 100,
    PACKET_BYTES = 256 * 1024,
};

struct CheckHistory {
    const TaskConfig *task;
    Cancel *cancel;
    Db *db;
    char *owner;
    uint64_t id;
    char *scope; /* a condition */
    /* Quoted names. */
    char *checks;
    char *tables;
    char *findings;
};

CheckHistory *check_history_new(const TaskConfig *task, Cancel *cancel)
{
    CheckHistory *history = g_new0(CheckHistory, 1);
    *history =
        (CheckHistory){.task = task,
                       .cancel = cancel,
                       .owner = g_uuid_string_random(),
                       .scope = sql_format("task=%x", task->name),
                       .checks = sql_format("%t", task->meta_schema, META_TABLE_CHECK),
                       .tables = sql_format("%t", task->meta_schema, META_TABLE_CHECK_TABLE),
                       .findings = sql_format("%t", task->meta_schema, META_TABLE_CHECK_FINDING)};
    return history;
}

void check_history_free(CheckHistory *history)
{
    g_clear_pointer(&history->db, db_close);
    g_free(history->owner);
    g_free(history->scope);
    g_free(history->checks);
    g_free(history->tables);
    g_free(history->findings);
    g_free(history);
}

/* Leaves history->db NULL if there are no tables and none are to be made. */
static bool open_tables(CheckHistory *history, bool create, GError **error)
{
    if (history->db && db_exec(history->db, NULL, "ROLLBACK"))
        return true;
    g_clear_pointer(&history->db, db_close);
    g_autoptr(Db) db = meta_connect(&history->task->target, history->cancel, error);
    bool exists = false;
    if (!db || !check_meta_open(db, history->task, create, &exists, error))
        return false;
    history->db = exists ? g_steal_pointer(&db) : NULL;
    return true;
}

bool check_history_latest(CheckHistory *history, const char *run_id, LatestCheck *latest,
                          GError **error)
{
    *latest = (LatestCheck){0};
    if (!open_tables(history, false, error))
        return false;
    if (!history->db)
        return true;
    g_autoptr(DbResult) row =
        db_query(history->db, error,
                 "SELECT format, id, GREATEST(TIMESTAMPDIFF(MICROSECOND, started, NOW(3)), 0) DIV "
                 "1000, state=%q AND run_id=%x, request FROM %s WHERE %s ORDER BY id DESC LIMIT 1",
                 RUNNING, run_id, history->checks, history->scope);
    if (!row || !db_result_next(row))
        return row != NULL;
    latest->id = db_result_number(row, 1);
    latest->age_ms = (int64_t)db_result_number(row, 2);
    return check_meta_verify_format(db_result_number(row, 0), error) &&
           (!db_result_number(row, 3) || (latest->unfinished = check_meta_json(row, 4, error)));
}

static bool give_up(CheckHistory *history, bool *found, GError **error)
{
    if (!db_exec(history->db, error,
                 "UPDATE %s SET state='stopped', ended=NOW(3) WHERE %s AND state=%q",
                 history->checks, history->scope, RUNNING))
        return false;
    *found = db_affected_rows(history->db) > 0;
    return db_exec(history->db, error, "DELETE FROM %s WHERE %s", history->tables, history->scope);
}

bool check_history_stop(CheckHistory *history, bool *found, GError **error)
{
    *found = false;
    return open_tables(history, false, error) && (!history->db || give_up(history, found, error));
}

/* The latest check that compared rows, or 0. Checks that only count rows, or fail, say nothing of
 * the differences that it found, so it is kept however many of them follow. */
static bool find_last_full_check(CheckHistory *history, uint64_t *id, GError **error)
{
    return meta_number(
        db_query(history->db, error,
                 "SELECT MAX(id) FROM %s WHERE %s AND LOCATE(%q, request) AND LOCATE(%q, summary)",
                 history->checks, history->scope, "\"quick\":false", "\"byTable\":[{"),
        id);
}

static bool begin_check(CheckHistory *history, const char *run_id, const char *request,
                        GError **error)
{
    bool found = false;
    uint64_t full = 0;
    if (!give_up(history, &found, error) || !find_last_full_check(history, &full, error))
        return false;
    g_autoptr(DbResult) last = db_query(history->db, error, "SELECT MAX(id) FROM %s WHERE %s",
                                        history->checks, history->scope);
    if (!last || !db_result_next(last))
        return false;
    uint64_t id = history->id = db_result_number(last, 0) + 1;
    uint64_t brief = id - MIN(id, KEPT_REPLIES), forgotten = id - MIN(id, KEPT_SUMMARIES);
    return db_exec(history->db, error,
                   "DELETE FROM %s WHERE %s AND id<=%u AND id<>%u; "
                   "DELETE FROM %s WHERE %s AND id<=%u AND id<>%u; "
                   "UPDATE %s SET reply=NULL WHERE %s AND id<=%u AND id<>%u AND reply IS NOT NULL; "
                   "INSERT INTO %s (task, id, format, run_id, owner, state, started, request) "
                   "VALUES (%x,%u,%u,%x,%x,%q,NOW(3),%s)",
                   history->findings, history->scope, brief, full, history->checks, history->scope,
                   forgotten, full, history->checks, history->scope, brief, full, history->checks,
                   history->task->name, id, (uint64_t)CHECK_META_FORMAT, run_id, history->owner,
                   RUNNING, request);
}

static bool check_owned(bool owned, GError **error)
{
    return owned ||
           error_set(error, ERROR_FENCED, "the check was stopped, or another master has taken it");
}

bool check_history_claim(CheckHistory *history, const char *run_id, const json_t *request,
                         uint64_t *id, GError **error)
{
    g_autofree char *literal = check_meta_literal(request);
    history->id = *id;
    if (!open_tables(history, true, error))
        return false;
    if (*id)
        return db_exec(history->db, error,
                       "UPDATE %s SET owner=%x, request=%s WHERE %s AND id=%u AND state=%q",
                       history->checks, history->owner, literal, history->scope, *id, RUNNING) &&
               check_owned(db_affected_rows(history->db) == 1, error);
    bool begun = begin_check(history, run_id, literal, error);
    *id = begun ? history->id : 0;
    return begun;
}

bool check_history_set_request(CheckHistory *history, uint64_t id, const json_t *request,
                               GError **error)
{
    g_autofree char *literal = check_meta_literal(request);
    return open_tables(history, true, error) &&
           db_exec(history->db, error, "UPDATE %s SET request=%s WHERE %s AND id=%u",
                   history->checks, literal, history->scope, id);
}

bool check_history_pin_owner(const CheckHistory *history, Db *db, GError **error)
{
    g_autoptr(DbResult) row = db_query(
        db, error, "SELECT 1 FROM %s WHERE %s AND id=%u AND state=%q AND owner=%x FOR UPDATE",
        history->checks, history->scope, history->id, RUNNING, history->owner);
    return row && check_owned(db_result_next(row), error);
}

static bool begin_owned(CheckHistory *history, GError **error)
{
    return open_tables(history, true, error) && db_exec(history->db, error, "BEGIN") &&
           check_history_pin_owner(history, history->db, error);
}

bool check_history_rewind(CheckHistory *history, GError **error)
{
    return begin_owned(history, error) &&
           db_exec(history->db, error,
                   "DELETE FROM %s WHERE %s; DELETE FROM %s WHERE %s AND id=%u; "
                   "UPDATE %s SET started=NOW(3) WHERE %s AND id=%u; COMMIT",
                   history->tables, history->scope, history->findings, history->scope, history->id,
                   history->checks, history->scope, history->id);
}

/* With a NULL label, of all tables. */
static bool read_findings(CheckHistory *history, uint64_t id, const char *label, json_t *findings,
                          GError **error)
{
    g_autofree char *only = label ? sql_format(" AND target=%x", label) : g_strdup("");
    g_autoptr(DbResult) rows = db_query(
        history->db, error, "SELECT finding FROM %s WHERE %s AND id=%u%s ORDER BY target, number",
        history->findings, history->scope, id, only);
    while (rows && db_result_next(rows))
        if (json_array_append_new(findings, check_meta_json(rows, 0, error)) != 0)
            return false;
    return rows != NULL;
}

static bool load_table(void *data, const char *label, json_t **state, json_t *findings,
                       GError **error)
{
    CheckHistory *history = data;
    *state = NULL;
    g_autoptr(DbResult) row =
        open_tables(history, true, error)
            ? db_query(history->db, error, "SELECT state FROM %s WHERE %s AND id=%u AND target=%x",
                       history->tables, history->scope, history->id, label)
            : NULL;
    if (!row || !db_result_next(row))
        return row != NULL;
    return read_findings(history, history->id, label, findings, error) &&
           (*state = check_meta_json(row, 0, error));
}

static bool add_findings(CheckHistory *history, const char *label, json_t *findings, GError **error)
{
    g_autoptr(GString) values = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        g_autofree char *literal = check_meta_literal(json_array_get(findings, i));
        sql_append(values, "%s(%x,%u,%x,%s)", values->len ? "," : "", history->task->name,
                   history->id, label, literal);
        if (values->len < PACKET_BYTES && i + 1 < json_array_size(findings))
            continue;
        if (!db_exec(history->db, error, "INSERT INTO %s (task, id, target, finding) VALUES %s",
                     history->findings, values->str))
            return false;
        g_string_truncate(values, 0);
    }
    return true;
}

static bool save_table(void *data, const char *label, json_t *state, json_t *findings, bool afresh,
                       GError **error)
{
    CheckHistory *history = data;
    g_autofree char *literal = check_meta_literal(state);
    return begin_owned(history, error) &&
           (!afresh ||
            db_exec(history->db, error, "DELETE FROM %s WHERE %s AND id=%u AND target=%x",
                    history->findings, history->scope, history->id, label)) &&
           add_findings(history, label, findings, error) &&
           db_exec(history->db, error,
                   "REPLACE INTO %s (task, id, target, state) VALUES (%x,%u,%x,%s); COMMIT",
                   history->tables, history->task->name, history->id, label, literal);
}

CheckStore check_history_store(CheckHistory *history)
{
    return (CheckStore){load_table, save_table, history};
}

/* All but the first count rows that are amiss. */
static const char *const COUNTS[] = {"rows",      "missing",    "extra",   "different",
                                     "undecided", "collisions", "repaired"};

static json_int_t count_in(const json_t *object, size_t count)
{
    return json_integer_value(json_object_get(object, COUNTS[count]));
}

/* Appends the counts of the tables in which something is amiss, or of the others. */
static void list_tables(json_t *list, const json_t *tables, bool amiss)
{
    for (size_t i = 0; i < json_array_size(tables) && json_array_size(list) < SUMMARY_TABLES; i++) {
        const json_t *table = json_array_get(tables, i);
        bool any = json_object_get(table, "error") ||
                   json_array_size(json_object_get(table, "problems")) > 0;
        g_autoptr(json_t) entry =
            json_pack("{s:O, s:b}", "target", json_object_get(table, "target"), "failed", any);
        for (size_t count = 0; count < G_N_ELEMENTS(COUNTS); count++) {
            json_object_set_new(entry, COUNTS[count], json_integer(count_in(table, count)));
            any |= count > 0 && count_in(table, count) > 0;
        }
        if (any == amiss)
            json_array_append(list, entry);
    }
}

static json_t *summary_of(json_t *reply)
{
    json_t *tables = json_object_get(reply, "tables"), *list = json_array();
    json_t *summary = json_pack(
        "{s:b, s:O?, s:I}", "consistent", json_is_true(json_object_get(reply, "consistent")), "msg",
        json_object_get(reply, "msg"), "tables", (json_int_t)json_array_size(tables));
    for (size_t count = 0; count < G_N_ELEMENTS(COUNTS); count++) {
        json_int_t total = 0;
        for (size_t i = 0; i < json_array_size(tables); i++)
            total += count_in(json_array_get(tables, i), count);
        json_object_set_new(summary, COUNTS[count], json_integer(total));
    }
    list_tables(list, tables, true);
    list_tables(list, tables, false);
    json_object_set_new(summary, "byTable", list);
    return summary;
}

/* Where a row's size is limited, each table of a reply gets a row among the findings. Their label
 * is empty, so they are read first, and the reply says how many they are. */
static bool store_tables_apart(CheckHistory *history, json_t *brief, GError **error)
{
    g_autoptr(json_t) tables = json_incref(json_object_get(brief, "tables"));
    if (db_can(history->db, TAKES_ANY_SIZE) || json_array_size(tables) == 0)
        return true;
    json_object_set_new(brief, "tables", json_count(json_array_size(tables)));
    return add_findings(history, "", tables, error);
}

static void take_back_tables(json_t *stored)
{
    size_t count = (size_t)json_integer_value(json_object_get(stored, "tables"));
    if (count == 0)
        return;
    json_t *rows = json_object_get(stored, "findings"), *tables = json_array(),
           *findings = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_array_append(i < count ? tables : findings, json_array_get(rows, i));
    json_object_set_new(stored, "tables", tables);
    json_object_set_new(stored, "findings", findings);
}

bool check_history_finish(CheckHistory *history, json_t *reply, GError **error)
{
    g_autoptr(json_t) summary = summary_of(reply);
    g_autoptr(json_t) brief = json_copy(reply);
    json_object_set_new(brief, "findings", json_array());
    g_autofree char *summary_literal = check_meta_literal(summary);
    if (!begin_owned(history, error) || !store_tables_apart(history, brief, error))
        return false;
    g_autofree char *reply_literal = check_meta_literal(brief);
    return db_exec(history->db, error,
                   "UPDATE %s SET state='finished', ended=NOW(3), summary=%s, reply=%s "
                   "WHERE %s AND id=%u; DELETE FROM %s WHERE %s; COMMIT",
                   history->checks, summary_literal, reply_literal, history->scope, history->id,
                   history->tables, history->scope);
}

static json_t *read_entry(const DbResult *row, GError **error)
{
    g_autoptr(json_t) entry = json_pack(
        "{s:I, s:s, s:s, s:s?}", "id", (json_int_t)db_result_number(row, 0), "state",
        db_result_text(row, 1), "started", db_result_text(row, 2), "ended", db_result_text(row, 3));
    for (unsigned column = 4; column < db_result_columns(row); column++)
        if (db_result_text(row, column) &&
            json_object_update_new(entry, check_meta_json(row, column, error)) != 0)
            return NULL;
    return g_steal_pointer(&entry);
}

json_t *check_history_list(CheckHistory *history, unsigned limit, GError **error)
{
    if (!open_tables(history, false, error))
        return NULL;
    g_autoptr(json_t) list = json_array();
    if (!history->db)
        return g_steal_pointer(&list);
    uint64_t full = 0;
    if (!find_last_full_check(history, &full, error))
        return NULL;
    g_autofree char *listed = sql_format(
        "SELECT id FROM %s WHERE %s AND format<=%u ORDER BY id=%u DESC, id DESC LIMIT %u",
        history->checks, history->scope, (uint64_t)CHECK_META_FORMAT, full, (uint64_t)limit);
    g_autoptr(DbResult) rows = db_query(
        history->db, error,
        "SELECT id, state, " ISO_TIME("started") ", " ISO_TIME(
            "ended") ", request, "
                     "summary FROM %s JOIN (%s) AS listed USING (id) WHERE %s ORDER BY id DESC",
        history->checks, listed, history->scope);
    while (rows && db_result_next(rows))
        if (json_array_append_new(list, read_entry(rows, error)) != 0)
            return NULL;
    return rows ? g_steal_pointer(&list) : NULL;
}

bool check_history_reply(CheckHistory *history, uint64_t id, json_t **reply, GError **error)
{
    *reply = NULL;
    if (!open_tables(history, false, error))
        return false;
    g_autoptr(DbResult) row =
        history->db
            ? db_query(history->db, error, "SELECT format, state, reply FROM %s WHERE %s AND id=%u",
                       history->checks, history->scope, id)
            : NULL;
    if (history->db && !row)
        return false;
    const char *state = row && db_result_next(row) ? db_result_text(row, 1) : NULL;
    if (g_strcmp0(state, RUNNING) == 0)
        return true;
    if (!state || !db_result_text(row, 2))
        return error_set(error, ERROR_NOT_FOUND, "check %" G_GUINT64_FORMAT " of task %s %s", id,
                         history->task->name,
                         g_strcmp0(state, "stopped") == 0 ? "was stopped" : "is not stored");
    g_autoptr(json_t) stored = check_meta_verify_format(db_result_number(row, 0), error)
                                   ? check_meta_json(row, 2, error)
                                   : NULL;
    if (!stored || !read_findings(history, id, NULL, json_object_get(stored, "findings"), error))
        return false;
    take_back_tables(stored);
    *reply = g_steal_pointer(&stored);
    return true;
}
