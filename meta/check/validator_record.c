#include "meta/check/validator_record.h"

#include "lib/base/error.h"
#include "lib/rpc/json.h"
#include "meta/check/stored_json.h"
#include "meta/schema/meta_internal.h"

static const char *const STATES[] = {"", "new", "ignored", "resolved"};

void validator_record_clear(ValidatorRecord *record)
{
    binlog_point_clear(&record->from);
    binlog_point_clear(&record->read);
    binlog_point_clear(&record->cutover);
    *record = (ValidatorRecord){0};
}

void validator_record_copy(ValidatorRecord *to, const ValidatorRecord *from)
{
    validator_record_clear(to);
    *to = *from;
    to->from = to->read = to->cutover = (BinlogPoint){0};
    binlog_point_copy(&to->from, &from->from);
    binlog_point_copy(&to->read, &from->read);
    binlog_point_copy(&to->cutover, &from->cutover);
}

static char *scope_of(const SubtaskRun *subtask)
{
    return sql_format("task=%x AND source_id=%x", subtask->task->name,
                      subtask->instance->source_id);
}

static json_t *point_to_json(const BinlogPoint *point)
{
    g_autofree char *name = binlog_pos_name(&point->pos);
    g_autofree char *gtids = point->gtids ? gtid_set_format(point->gtids) : NULL;
    return json_pack("{s:s, s:I, s:s, s:s*}", "file", name, "offset", (json_int_t)point->pos.offset,
                     "server", point->server_uuid, "gtids", gtids);
}

static bool point_from_json(json_t *value, BinlogPoint *point)
{
    const char *name, *server, *gtids = NULL;
    json_int_t offset;
    if (json_unpack(value, "{s:s, s:I, s:s, s?s}", "file", &name, "offset", &offset, "server",
                    &server, "gtids", &gtids) != 0 ||
        (*name && !binlog_pos_set_name(&point->pos, name, NULL)))
        return false;
    point->pos.offset = (uint64_t)offset;
    g_strlcpy(point->server_uuid, server, sizeof point->server_uuid);
    return !gtids || (point->gtids = gtid_set_parse(gtids, NULL));
}

static bool record_from_json(json_t *value, ValidatorRecord *record, const char **run_id)
{
    int full, running;
    json_int_t start_time, counts[ROW_KIND_COUNT], unstored;
    json_t *from, *read, *cutover;
    if (json_unpack(value, "{s:s, s:b, s:b, s:I, s:o, s:o, s:o, s:[III], s:I}", "run", run_id,
                    "full", &full, "running", &running, "startTime", &start_time, "from", &from,
                    "read", &read, "cutover", &cutover, "processed", &counts[0], &counts[1],
                    &counts[2], "unstored", &unstored) != 0)
        return false;
    *record = (ValidatorRecord){.mode = full ? VALIDATION_FULL : VALIDATION_FAST,
                                .running = running,
                                .start_time = start_time,
                                .processed = {counts[0], counts[1], counts[2]},
                                .unstored = (uint64_t)unstored};
    return point_from_json(from, &record->from) && point_from_json(read, &record->read) &&
           point_from_json(cutover, &record->cutover);
}

bool validator_record_save(const SubtaskRun *subtask, Db *db, const ValidatorRecord *record,
                           GError **error)
{
    g_autoptr(json_t) value =
        json_pack("{s:s, s:b, s:b, s:I, s:o, s:o, s:o, s:[III], s:I}", "run", subtask->run_id,
                  "full", record->mode == VALIDATION_FULL, "running", record->running, "startTime",
                  (json_int_t)record->start_time, "from", point_to_json(&record->from), "read",
                  point_to_json(&record->read), "cutover", point_to_json(&record->cutover),
                  "processed", (json_int_t)record->processed[0], (json_int_t)record->processed[1],
                  (json_int_t)record->processed[2], "unstored", (json_int_t)record->unstored);
    g_autofree char *literal = check_meta_literal(value);
    return db_exec(db, error,
                   "REPLACE INTO %t (task, source_id, format, record) VALUES (%x,%x,%u,%s)",
                   subtask->task->meta_schema, META_TABLE_VALIDATOR, subtask->task->name,
                   subtask->instance->source_id, (uint64_t)CHECK_META_FORMAT, literal);
}

/* Sets *current if this run of the task stored it. */
static bool read_record(const SubtaskRun *subtask, Db *db, ValidatorRecord *record, bool *current,
                        GError **error)
{
    const char *schema = subtask->task->meta_schema;
    g_autofree char *scope = scope_of(subtask);
    g_autoptr(DbResult) row = db_query(db, error, "SELECT format, record FROM %t WHERE %s", schema,
                                       META_TABLE_VALIDATOR, scope);
    if (!row || !db_result_next(row))
        return row != NULL;
    g_autoptr(json_t) value = check_meta_verify_format(db_result_number(row, 0), error)
                                  ? check_meta_json(row, 1, error)
                                  : NULL;
    const char *run_id = NULL;
    if (!value)
        return false;
    if (!record_from_json(value, record, &run_id))
        return error_set(error, ERROR_META_CORRUPT, "the validator's stored state cannot be read");
    *current = g_str_equal(run_id, subtask->run_id);
    if (*current || !subtask->remove_meta)
        return true;
    validator_record_clear(record);
    return db_exec(db, error, "DELETE FROM %t WHERE %s; DELETE FROM %t WHERE %s", schema,
                   META_TABLE_VALIDATOR_ERROR, scope, schema, META_TABLE_VALIDATOR, scope);
}

bool validator_record_load(const SubtaskRun *subtask, Db *db, ValidatorRecord *record,
                           GError **error)
{
    bool current = false;
    if (db && !read_record(subtask, db, record, &current, error))
        return false;
    ValidationMode mode = subtask->instance->validator.mode;
    if (!current) {
        record->running = mode != VALIDATION_NONE;
        record->mode = record->running ? mode : record->mode;
    }
    return true;
}

bool row_errors_add(const SubtaskRun *subtask, Db *db, const char *label, Slice key,
                    const json_t *finding, bool *stored, GError **error)
{
    const TaskConfig *task = subtask->task;
    g_autofree char *hash = g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const guchar *)label,
                                                    strlen(label), key.data, key.size);
    g_autofree char *scope = scope_of(subtask);
    g_autofree char *literal = check_meta_literal(finding);
    if (!db_exec(db, error,
                 "UPDATE %t SET status=IF(status=%q AND finding=%s, status, %q), finding=%s, "
                 "found=NOW() WHERE %s AND row_hash=%q",
                 task->meta_schema, META_TABLE_VALIDATOR_ERROR, STATES[ROW_ERROR_IGNORED], literal,
                 STATES[ROW_ERROR_NEW], literal, scope, hash))
        return false;
    if (db_affected_rows(db) > 0)
        return true;
    uint64_t counts[ROW_ERROR_STATE_COUNT] = {0};
    if (!row_errors_count(subtask, db, counts, error))
        return false;
    *stored = counts[ROW_ERROR_ANY] < task->check.max_findings;
    return !*stored || db_exec(db, error,
                               "INSERT INTO %t (task, source_id, row_hash, status, found, finding) "
                               "VALUES (%x,%x,%q,%q,NOW(),%s)",
                               task->meta_schema, META_TABLE_VALIDATOR_ERROR, task->name,
                               subtask->instance->source_id, hash, STATES[ROW_ERROR_NEW], literal);
}

static RowErrorState state_named(const char *name)
{
    RowErrorState state = ROW_ERROR_RESOLVED;
    while (state > ROW_ERROR_NEW && !g_str_equal(name, STATES[state]))
        state--;
    return state;
}

bool row_errors_count(const SubtaskRun *subtask, Db *db, uint64_t *counts, GError **error)
{
    g_autofree char *scope = scope_of(subtask);
    g_autoptr(DbResult) rows =
        db_query(db, error, "SELECT status, COUNT(*) FROM %t WHERE %s GROUP BY status",
                 subtask->task->meta_schema, META_TABLE_VALIDATOR_ERROR, scope);
    while (rows && db_result_next(rows)) {
        counts[state_named(db_result_text(rows, 0))] += db_result_number(rows, 1);
        counts[ROW_ERROR_ANY] += db_result_number(rows, 1);
    }
    return rows != NULL;
}

json_t *row_errors_list(const SubtaskRun *subtask, Db *db, RowErrorState state, GError **error)
{
    g_autofree char *scope = scope_of(subtask);
    g_autoptr(DbResult) rows = db_query(
        db, error,
        "SELECT id, status, found, finding FROM %t WHERE %s AND %q IN ('', status) ORDER BY id",
        subtask->task->meta_schema, META_TABLE_VALIDATOR_ERROR, scope, STATES[state]);
    g_autoptr(json_t) list = rows ? json_array() : NULL;
    while (rows && db_result_next(rows)) {
        json_t *finding = check_meta_json(rows, 3, error);
        if (!finding)
            return NULL;
        json_array_append_new(list, json_pack("{s:s, s:i, s:s, s:o}", "id", db_result_text(rows, 0),
                                              "state", state_named(db_result_text(rows, 1)), "time",
                                              db_result_text(rows, 2), "finding", finding));
    }
    return g_steal_pointer(&list);
}

bool row_errors_mark(const SubtaskRun *subtask, Db *db, uint64_t id, RowErrorState state,
                     uint64_t *changed, GError **error)
{
    const char *schema = subtask->task->meta_schema;
    g_autofree char *scope = scope_of(subtask);
    g_autofree char *action = state == ROW_ERROR_ANY
                                  ? sql_format("DELETE FROM %t", schema, META_TABLE_VALIDATOR_ERROR)
                                  : sql_format("UPDATE %t SET status=%q", schema,
                                               META_TABLE_VALIDATOR_ERROR, STATES[state]);
    bool done = db_exec(db, error, "%s WHERE %s AND %u IN (0, id)", action, scope, id);
    *changed = done ? db_affected_rows(db) : 0;
    return done;
}
