/* What one subtask's validator keeps on the target: how it is set, how far it has come, and the
 * rows that it found wrong. Each call is on the caller's connection, after check_meta_open. */
#pragma once
#include <jansson.h>

#include "lib/binlog/rows.h"
#include "meta/schema/meta.h"

enum {
    ROW_KIND_COUNT = ROW_DELETE + 1
};

/* Whose record it is. All borrowed. */
typedef struct {
    const TaskConfig *task;
    const InstanceConfig *instance;
    const char *run_id;
    bool remove_meta;
} SubtaskRun;
/* From any struct that has those fields. */
#define SUBTASK_RUN(of) (&(SubtaskRun){(of)->task, (of)->instance, (of)->run_id, (of)->remove_meta})

typedef struct {
    ValidationMode mode; /* VALIDATION_NONE if it was never started */
    bool running;
    int64_t start_time;  /* with no place yet: begin at this Unix time; or 0 */
    BinlogPoint from;    /* all changes before it are validated; zeroed if there is no place yet */
    BinlogPoint read;    /* and all before this are counted */
    BinlogPoint cutover; /* zeroed if there is none */
    uint64_t processed[ROW_KIND_COUNT];
    uint64_t unstored; /* errors beyond max-findings */
} ValidatorRecord;

void validator_record_clear(ValidatorRecord *record);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ValidatorRecord, validator_record_clear)
/* Replaces *to, which is zeroed or holds a record. */
void validator_record_copy(ValidatorRecord *to, const ValidatorRecord *from);

/* Fills *record, which is zeroed. After start-task the task file says whether it runs. db is NULL
 * if the tables do not exist. */
bool validator_record_load(const SubtaskRun *subtask, Db *db, ValidatorRecord *record,
                           GError **error);
bool validator_record_save(const SubtaskRun *subtask, Db *db, const ValidatorRecord *record,
                           GError **error);

typedef enum {
    ROW_ERROR_ANY,
    ROW_ERROR_NEW,
    ROW_ERROR_IGNORED,
    ROW_ERROR_RESOLVED,
} RowErrorState;
enum {
    ROW_ERROR_STATE_COUNT = ROW_ERROR_RESOLVED + 1
};

/* Stores a finding about the row with that key, in place of an earlier one. An ignored one stays
 * ignored while it is the same. Clears *stored if there is no room. */
bool row_errors_add(const SubtaskRun *subtask, Db *db, const char *label, Slice key,
                    const json_t *finding, bool *stored, GError **error);
/* Adds to counts, by RowErrorState. */
bool row_errors_count(const SubtaskRun *subtask, Db *db, uint64_t *counts, GError **error);
/* Oldest first: {id, state, time, finding}. */
json_t *row_errors_list(const SubtaskRun *subtask, Db *db, RowErrorState state, GError **error);
/* Gives one, or with an ID of 0 all, that state; ROW_ERROR_ANY removes them. */
bool row_errors_mark(const SubtaskRun *subtask, Db *db, uint64_t id, RowErrorState state,
                     uint64_t *changed, GError **error);
