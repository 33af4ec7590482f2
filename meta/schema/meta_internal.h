/* The names and the SQL that only meta/ may use. The SQL means the same in any session. */
#pragma once
#include "lib/db/quote.h"
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"

#define META_TABLE_PROGRESS META_TABLE_PREFIX "progress"
#define META_TABLE_INTENT META_TABLE_PREFIX "intent"
#define META_TABLE_WRITER META_TABLE_PREFIX "writer"
#define META_TABLE_CHECK META_TABLE_PREFIX "check"
#define META_TABLE_CHECK_TABLE META_TABLE_PREFIX "check_table"
#define META_TABLE_CHECK_FINDING META_TABLE_PREFIX "check_finding"
#define META_TABLE_VALIDATOR META_TABLE_PREFIX "validator"
#define META_TABLE_VALIDATOR_ERROR META_TABLE_PREFIX "validator_error"
#define META_TABLE_KEPT META_TABLE_PREFIX "kept_event"

struct Meta {
    char *schema;
    char *task_name;
    char *task;    /* "x'..'" */
    char *task_id; /* a short name for the task, unique on the target */
    char *key;     /* "x'..',x'..'": the values of task and source_id */
    char *scope;   /* a condition that selects this subtask's rows */
    char *id;      /* a short name for the subtask, unique on the target */
    /* Quoted names. */
    char *progress;
    char *intent;
    char *definition;
    char *operators;
    char *copy;
    char *chunk;
    char *late_key;
    char *join;
    char *shard;
    char *kept_event;
    char *writer;
    char *warning;
    char *resync;
};

/* Adds one statement, from a format as for sql_append. */
void meta_writes_add(MetaWrites *writes, const char *format, ...);
/* The same for a statement that is built already. It takes sql. */
void meta_writes_take(MetaWrites *writes, GString *sql);
/* checkpoint_commit then makes these writes only if the query has one row. */
void meta_writes_require(MetaWrites *writes, const char *query);
/* That query, or NULL. writes may be NULL. */
const char *meta_writes_condition(const MetaWrites *writes);

/* Whether rows, a query's result that it frees, has any. It fails if that is NULL. */
static inline bool meta_found(DbResult *rows, bool *found)
{
    g_autoptr(DbResult) owned = rows;
    *found = owned && db_result_next(owned);
    return owned != NULL;
}

/* The same for the first value, which is 0 if there is none. */
static inline bool meta_number(DbResult *rows, uint64_t *number)
{
    g_autoptr(DbResult) owned = rows;
    *number = owned && db_result_next(owned) ? db_result_number(owned, 0) : 0;
    return owned != NULL;
}
