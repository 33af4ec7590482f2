/* The progress rows, which say exactly which transactions the target has.
 *
 * Row 0 is the checkpoint, and each lane has one more, which it updates in the transaction that
 * holds its rows. A row has a base (all before it is applied), the transactions after the base that
 * its writer applied, and a stamp that rises with each batch. A batch starts only when the last is
 * all in, so the row with the highest stamp has the true base.
 *
 * A worker claims the rows before it writes. Say lane 1 committed transactions 11 and 13, and the
 * worker died before lane 2 committed 12. The next claim finds base 10 and the set {11, 13}, so
 * only 12 is applied. A claim also raises the epoch, which shuts out the last owner: see fence.h.
 */
#pragma once
#include "lib/config/task.h"
#include "meta/progress/applied_set.h"
#include "meta/progress/fence.h"
#include "meta/records/warnings.h"

typedef struct {
    Ownership *ownership;
    const char *run_id;
    bool remove_meta;
    const TaskConfig *task; /* if given, remove_meta also takes the sources that it lacks */
    uint64_t generation;
    unsigned lanes;
    Warnings *warnings; /* a checkpoint loads them, and stores them before it moves; may be NULL */
} Claim;

typedef struct {
    uint64_t generation;
    uint64_t epoch;
    uint64_t stamp;
    BinlogPoint base; /* zeroed if the subtask has never started */
    AppliedSet *applied;
} Progress;

/* Ends the last owner's connections, raises the epoch and folds all rows into row 0. This settles
 * every COMMIT whose reply was lost. db becomes the control connection. Fills *progress, which is
 * zeroed.
 *
 * ERROR_FENCED if the rows have a higher generation, or another worker has claimed them since this
 * owner did. ERROR_TARGET_WENT_BACK, once, if they lack what this owner has committed: the caller
 * forgets what it remembers of the target, and claims again. */
bool progress_claim(const Meta *meta, Db *db, const Claim *claim, Progress *progress,
                    GError **error);
void progress_clear(Progress *progress);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Progress, progress_clear)

/* Assignments for fence_begin. applied may be NULL. */
char *progress_format_mark(uint64_t stamp, const BinlogPoint *base, AppliedSet *applied);
/* For a run that has stored a checkpoint, where the target has none. Returns false. */
bool progress_report_gone(const Meta *meta, const char *task, GError **error);

/* These two only read, and need no claim. */
/* Fills *base, which is zeroed, if there is a checkpoint. With run_id, it also sets *is_of_run if
 * that run of the task has claimed the rows. */
bool progress_peek(const Meta *meta, Db *db, const char *run_id, BinlogPoint *base, bool *is_of_run,
                   GError **error);
/* Sets *found if there is a checkpoint, a copy under way, or DM's checkpoint. A meta schema that is
 * absent, or that the account may not read, holds none. */
bool progress_exists(Db *target, const char *meta_schema, const char *task, const char *source_id,
                     bool *found, GError **error);
