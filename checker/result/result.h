/* What a full check has found, and the verdict that follows from it. check_result_verdict is the
 * only code that says "equal". The reply's `result`, `consistent` and `msg` are derived from it. No
 * I/O. A CheckResult owns its array of tables, and borrows all else from the check and its plan. */
#pragma once
#include "checker/result/omissions.h"
#include "checker/row/verdict.h"

typedef struct {
    uint64_t rows; /* of the sources */
    uint64_t of_kind[VERDICT_KIND_COUNT];
    uint64_t repaired;
    uint64_t kept; /* extra rows that are not deleted, as they may be the only copy */
    /* The filtered rows again: by the kind of difference that a dropped event excuses, and those
     * for which no dropped event is on record. */
    uint64_t excused[VERDICT_KIND_COUNT];
    uint64_t unrecorded;
} Counts;

/* Missing, extra, different and colliding rows, including the repaired and the kept. */
uint64_t counts_differences(const Counts *counts);
/* The differences that are neither repaired nor kept. */
uint64_t counts_unrepaired(const Counts *counts);

typedef struct {
    const CheckTable *table;
    Counts counts;
    uint64_t estimated_rows;
    bool done;
    bool resumed;
    const char *surplus[VERDICT_KIND_COUNT]; /* why some rows of a kind are not excused; or NULL */
    const char *obstacle;                    /* to the repair of the first unrepaired row */
    const char *error;                       /* NULL unless the table could not be read */
} TableOutcome;

typedef struct {
    const GError *failure; /* if set, the check as a whole failed, and has no tables */
    TableOutcome *tables;
    unsigned table_count;
    Omissions omitted;
    const GPtrArray *warnings; /* strings, about no one table */
    const json_t *findings;

    /* Only for a task of a cluster. */
    const char *task;
    uint64_t id;       /* in the check history */
    bool resumed;      /* the check went on from an unfinished one */
    const char *pause; /* why the task was not running when the check began; or NULL */
    bool saw_backlog;  /* rows were compared as of a paused task's position, not the sources' */
} CheckResult;

void check_result_clear(CheckResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CheckResult, check_result_clear)

/* The first that applies. A repaired row no longer counts as a difference. */
typedef enum {
    CHECK_INCOMPLETE,    /* a table failed or is unfinished, or a row is undecided */
    CHECK_DIFFERS,       /* in rows, or by a missing table or column */
    CHECK_BEHIND,        /* equal only as far as a paused task has come */
    CHECK_NO_DIFFERENCE, /* but source data went unchecked: see omissions_block_cutover */
    CHECK_EQUAL,
} CheckVerdict;

CheckVerdict check_result_verdict(const CheckResult *result);

/* check-data's reply, which the check history stores: {result, msg, consistent, tables: [{target,
 * method, rows, missing, extra, ..}], warnings, findings, omissions} and, with an ID, {id,
 * resumed}. A failure has only the first four and its hint. */
json_t *check_result_to_json(const CheckResult *result);
