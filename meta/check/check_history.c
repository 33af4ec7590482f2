#include "meta/check/check_history.h"

#include "lib/base/error.h"
#include "lib/rpc/json.h"
#include "meta/check/stored_json.h"
#include "meta/schema/meta.h"
#include "meta/schema/meta_private.h"

#define RUNNING "running"
#define ISO_TIME(column) "CONCAT(REPLACE(" column ", ' ', 'T'), 'Z')"

enum {
    KEPT_SUMMARIES = 1000,
    KEPT_REPLIES = 10,
    SUMMARY_TABLES = 100,
    PACKET_BYTES = 256 * 1024,
};

struct Archive {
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

Archive *archive_new(const TaskConfig *task, Cancel *cancel)
{
    Archive *archive = g_new0(Archive, 1);
    *archive = (Archive){.task = task,
                         .cancel = cancel,
                         .owner = g_uuid_string_random(),
                         .scope = sql_format("task=%x", task->name),
                         .checks = sql_format("%t", task->meta_schema, META_TABLE_CHECK),
                         .tables = sql_format("%t", task->meta_schema, META_TABLE_CHECK_TABLE),
                         .findings = sql_format("%t", task->meta_schema, META_TABLE_CHECK_FINDING)};
    return archive;
}

void archive_free(Archive *archive)
{
    g_clear_pointer(&archive->db, db_close);
    g_free(archive->owner);
    g_free(archive->scope);
    g_free(archive->checks);
    g_free(archive->tables);
    g_free(archive->findings);
    g_free(archive);
}

/* Leaves archive->db NULL if there are no tables and none are to be made. */
static bool open_tables(Archive *archive, bool create, GError **error)
{
    if (archive->db && db_exec(archive->db, NULL, "ROLLBACK"))
        return true;
    g_clear_pointer(&archive->db, db_close);
    g_autoptr(Db) db = meta_connect(&archive->task->target, archive->cancel, error);
    bool exists = false;
    if (!db || !check_meta_open(db, archive->task, create, &exists, error))
        return false;
    archive->db = exists ? g_steal_pointer(&db) : NULL;
    return true;
}

bool archive_latest(Archive *archive, const char *run_id, LatestCheck *latest, GError **error)
{
    *latest = (LatestCheck){0};
    if (!open_tables(archive, false, error))
        return false;
    if (!archive->db)
        return true;
    g_autoptr(DbResult) row =
        db_query(archive->db, error,
                 "SELECT format, id, GREATEST(TIMESTAMPDIFF(MICROSECOND, started, NOW(3)), 0) DIV "
                 "1000, state=%q AND run_id=%x, request FROM %s WHERE %s ORDER BY id DESC LIMIT 1",
                 RUNNING, run_id, archive->checks, archive->scope);
    if (!row || !db_result_next(row))
        return row != NULL;
    latest->id = db_result_number(row, 1);
    latest->age_ms = (int64_t)db_result_number(row, 2);
    return check_meta_verify_format(db_result_number(row, 0), error) &&
           (!db_result_number(row, 3) || (latest->unfinished = check_meta_json(row, 4, error)));
}

static bool give_up(Archive *archive, bool *found, GError **error)
{
    if (!db_exec(archive->db, error,
                 "UPDATE %s SET state='stopped', ended=NOW(3) WHERE %s AND state=%q",
                 archive->checks, archive->scope, RUNNING))
        return false;
    *found = db_affected_rows(archive->db) > 0;
    return db_exec(archive->db, error, "DELETE FROM %s WHERE %s", archive->tables, archive->scope);
}

bool archive_stop(Archive *archive, bool *found, GError **error)
{
    *found = false;
    return open_tables(archive, false, error) && (!archive->db || give_up(archive, found, error));
}

/* The latest check that compared rows, or 0. Checks that only count rows, or fail, say nothing of
 * the differences that it found, so it is kept however many of them follow. */
static bool find_last_full_check(Archive *archive, uint64_t *id, GError **error)
{
    g_autoptr(DbResult) row =
        db_query(archive->db, error,
                 "SELECT MAX(id) FROM %s WHERE %s AND LOCATE(%q, request) AND LOCATE(%q, summary)",
                 archive->checks, archive->scope, "\"quick\":false", "\"byTable\":[{");
    *id = row && db_result_next(row) ? db_result_number(row, 0) : 0;
    return row != NULL;
}

static bool begin_check(Archive *archive, const char *run_id, const char *request, GError **error)
{
    bool found = false;
    uint64_t full = 0;
    if (!give_up(archive, &found, error) || !find_last_full_check(archive, &full, error))
        return false;
    g_autoptr(DbResult) last = db_query(archive->db, error, "SELECT MAX(id) FROM %s WHERE %s",
                                        archive->checks, archive->scope);
    if (!last || !db_result_next(last))
        return false;
    uint64_t id = archive->id = db_result_number(last, 0) + 1;
    uint64_t brief = id - MIN(id, KEPT_REPLIES), forgotten = id - MIN(id, KEPT_SUMMARIES);
    return db_exec(archive->db, error,
                   "DELETE FROM %s WHERE %s AND id<=%u AND id<>%u; "
                   "DELETE FROM %s WHERE %s AND id<=%u AND id<>%u; "
                   "UPDATE %s SET reply=NULL WHERE %s AND id<=%u AND id<>%u AND reply IS NOT NULL; "
                   "INSERT INTO %s (task, id, format, run_id, owner, state, started, request) "
                   "VALUES (%x,%u,%u,%x,%x,%q,NOW(3),%s)",
                   archive->findings, archive->scope, brief, full, archive->checks, archive->scope,
                   forgotten, full, archive->checks, archive->scope, brief, full, archive->checks,
                   archive->task->name, id, (uint64_t)CHECK_META_FORMAT, run_id, archive->owner,
                   RUNNING, request);
}

static bool check_owned(bool owned, GError **error)
{
    return owned ||
           error_set(error, ERROR_FENCED, "the check was stopped, or another master has taken it");
}

bool archive_claim(Archive *archive, const char *run_id, const json_t *request, uint64_t *id,
                   GError **error)
{
    g_autofree char *literal = check_meta_literal(request);
    archive->id = *id;
    if (!open_tables(archive, true, error))
        return false;
    if (*id)
        return db_exec(archive->db, error,
                       "UPDATE %s SET owner=%x, request=%s WHERE %s AND id=%u AND state=%q",
                       archive->checks, archive->owner, literal, archive->scope, *id, RUNNING) &&
               check_owned(db_affected_rows(archive->db) == 1, error);
    bool begun = begin_check(archive, run_id, literal, error);
    *id = begun ? archive->id : 0;
    return begun;
}

bool archive_set_request(Archive *archive, uint64_t id, const json_t *request, GError **error)
{
    g_autofree char *literal = check_meta_literal(request);
    return open_tables(archive, true, error) &&
           db_exec(archive->db, error, "UPDATE %s SET request=%s WHERE %s AND id=%u",
                   archive->checks, literal, archive->scope, id);
}

bool archive_pin_owner(const Archive *archive, Db *db, GError **error)
{
    g_autoptr(DbResult) row = db_query(
        db, error, "SELECT 1 FROM %s WHERE %s AND id=%u AND state=%q AND owner=%x FOR UPDATE",
        archive->checks, archive->scope, archive->id, RUNNING, archive->owner);
    return row && check_owned(db_result_next(row), error);
}

static bool begin_owned(Archive *archive, GError **error)
{
    return open_tables(archive, true, error) && db_exec(archive->db, error, "BEGIN") &&
           archive_pin_owner(archive, archive->db, error);
}

bool archive_rewind(Archive *archive, GError **error)
{
    return begin_owned(archive, error) &&
           db_exec(archive->db, error,
                   "DELETE FROM %s WHERE %s; DELETE FROM %s WHERE %s AND id=%u; "
                   "UPDATE %s SET started=NOW(3) WHERE %s AND id=%u; COMMIT",
                   archive->tables, archive->scope, archive->findings, archive->scope, archive->id,
                   archive->checks, archive->scope, archive->id);
}

/* With a NULL label, of all tables. */
static bool read_findings(Archive *archive, uint64_t id, const char *label, json_t *findings,
                          GError **error)
{
    g_autofree char *only = label ? sql_format(" AND target=%x", label) : g_strdup("");
    g_autoptr(DbResult) rows = db_query(
        archive->db, error, "SELECT finding FROM %s WHERE %s AND id=%u%s ORDER BY target, number",
        archive->findings, archive->scope, id, only);
    while (rows && db_result_next(rows))
        if (json_array_append_new(findings, check_meta_json(rows, 0, error)) != 0)
            return false;
    return rows != NULL;
}

static bool load_table(void *data, const char *label, json_t **state, json_t *findings,
                       GError **error)
{
    Archive *archive = data;
    *state = NULL;
    g_autoptr(DbResult) row =
        open_tables(archive, true, error)
            ? db_query(archive->db, error, "SELECT state FROM %s WHERE %s AND id=%u AND target=%x",
                       archive->tables, archive->scope, archive->id, label)
            : NULL;
    if (!row || !db_result_next(row))
        return row != NULL;
    return read_findings(archive, archive->id, label, findings, error) &&
           (*state = check_meta_json(row, 0, error));
}

static bool add_findings(Archive *archive, const char *label, json_t *findings, GError **error)
{
    g_autoptr(GString) values = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        g_autofree char *literal = check_meta_literal(json_array_get(findings, i));
        sql_append(values, "%s(%x,%u,%x,%s)", values->len ? "," : "", archive->task->name,
                   archive->id, label, literal);
        if (values->len < PACKET_BYTES && i + 1 < json_array_size(findings))
            continue;
        if (!db_exec(archive->db, error, "INSERT INTO %s (task, id, target, finding) VALUES %s",
                     archive->findings, values->str))
            return false;
        g_string_truncate(values, 0);
    }
    return true;
}

static bool save_table(void *data, const char *label, json_t *state, json_t *findings, bool afresh,
                       GError **error)
{
    Archive *archive = data;
    g_autofree char *literal = check_meta_literal(state);
    return begin_owned(archive, error) &&
           (!afresh ||
            db_exec(archive->db, error, "DELETE FROM %s WHERE %s AND id=%u AND target=%x",
                    archive->findings, archive->scope, archive->id, label)) &&
           add_findings(archive, label, findings, error) &&
           db_exec(archive->db, error,
                   "REPLACE INTO %s (task, id, target, state) VALUES (%x,%u,%x,%s); COMMIT",
                   archive->tables, archive->task->name, archive->id, label, literal);
}

CheckStore archive_store(Archive *archive)
{
    return (CheckStore){load_table, save_table, archive};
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

bool archive_finish(Archive *archive, json_t *reply, GError **error)
{
    g_autoptr(json_t) summary = summary_of(reply);
    g_autoptr(json_t) brief = json_copy(reply);
    json_object_set_new(brief, "findings", json_array());
    g_autofree char *summary_literal = check_meta_literal(summary);
    g_autofree char *reply_literal = check_meta_literal(brief);
    return begin_owned(archive, error) &&
           db_exec(archive->db, error,
                   "UPDATE %s SET state='finished', ended=NOW(3), summary=%s, reply=%s "
                   "WHERE %s AND id=%u; DELETE FROM %s WHERE %s; COMMIT",
                   archive->checks, summary_literal, reply_literal, archive->scope, archive->id,
                   archive->tables, archive->scope);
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

json_t *archive_list(Archive *archive, unsigned limit, GError **error)
{
    if (!open_tables(archive, false, error))
        return NULL;
    g_autoptr(json_t) list = json_array();
    if (!archive->db)
        return g_steal_pointer(&list);
    uint64_t full = 0;
    if (!find_last_full_check(archive, &full, error))
        return NULL;
    g_autofree char *listed = sql_format(
        "SELECT id FROM %s WHERE %s AND format<=%u ORDER BY id=%u DESC, id DESC LIMIT %u",
        archive->checks, archive->scope, (uint64_t)CHECK_META_FORMAT, full, (uint64_t)limit);
    g_autoptr(DbResult) rows = db_query(
        archive->db, error,
        "SELECT id, state, " ISO_TIME("started") ", " ISO_TIME(
            "ended") ", request, "
                     "summary FROM %s JOIN (%s) AS listed USING (id) WHERE %s ORDER BY id DESC",
        archive->checks, listed, archive->scope);
    while (rows && db_result_next(rows))
        if (json_array_append_new(list, read_entry(rows, error)) != 0)
            return NULL;
    return rows ? g_steal_pointer(&list) : NULL;
}

bool archive_reply(Archive *archive, uint64_t id, json_t **reply, GError **error)
{
    *reply = NULL;
    if (!open_tables(archive, false, error))
        return false;
    g_autoptr(DbResult) row =
        archive->db
            ? db_query(archive->db, error, "SELECT format, state, reply FROM %s WHERE %s AND id=%u",
                       archive->checks, archive->scope, id)
            : NULL;
    if (archive->db && !row)
        return false;
    const char *state = row && db_result_next(row) ? db_result_text(row, 1) : NULL;
    if (g_strcmp0(state, RUNNING) == 0)
        return true;
    if (!state || !db_result_text(row, 2))
        return error_set(error, ERROR_NOT_FOUND, "check %" G_GUINT64_FORMAT " of task %s %s", id,
                         archive->task->name,
                         g_strcmp0(state, "stopped") == 0 ? "was stopped" : "is not stored");
    g_autoptr(json_t) stored = check_meta_verify_format(db_result_number(row, 0), error)
                                   ? check_meta_json(row, 2, error)
                                   : NULL;
    if (!stored || !read_findings(archive, id, NULL, json_object_get(stored, "findings"), error))
        return false;
    *reply = g_steal_pointer(&stored);
    return true;
}
