/* A task's full checks on its target: the position of the one that is under way, the findings of
 * the last few, and the summaries of many. A check has one owner at a time, and an earlier owner
 * can store nothing more. One thread at a time uses a CheckHistory. */
#pragma once
#include <jansson.h>

#include "meta/schema/meta.h"

/* Where a check's position is kept, so that a later one can go on from it. Never called from two
 * threads at once. A state is a small versioned object; one for another definition is not used. */
typedef struct {
    /* Sets *state to a new reference, or NULL, and appends the findings saved with it so far. */
    bool (*load)(void *data, const char *label, json_t **state, json_t *findings, GError **error);
    /* findings are those since the last save; with `afresh`, the table's earlier ones are void.
     * Called at most once a second for a table, and when it ends. Both are borrowed. */
    bool (*save)(void *data, const char *label, json_t *state, json_t *findings, bool afresh,
                 GError **error);
    void *data;
} CheckStore;

typedef struct CheckHistory CheckHistory;
/* Connects when it is first used, and again after a failure. Its arguments outlive it. */
CheckHistory *check_history_new(const TaskConfig *task, Cancel *cancel);
void check_history_free(CheckHistory *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CheckHistory, check_history_free)

typedef struct {
    uint64_t id; /* 0 if the task has had no check */
    int64_t age_ms;
    json_t *unfinished; /* its request, which the caller frees, if run_id left it unfinished */
} LatestCheck;

bool check_history_latest(CheckHistory *history, const char *run_id, LatestCheck *latest,
                          GError **error);
/* Takes over the unfinished check *id or, if that is 0, gives up any and begins another. request is
 * an object of the caller's. */
bool check_history_claim(CheckHistory *history, const char *run_id, const json_t *request,
                         uint64_t *id, GError **error);
/* These four are for the claimed check. A failure to own it is ERROR_FENCED. */
CheckStore check_history_store(CheckHistory *history);
/* Forgets its positions and findings, as if it had begun now. */
bool check_history_rewind(CheckHistory *history, GError **error);
bool check_history_finish(CheckHistory *history, json_t *reply, GError **error);
/* In a transaction of the caller's on the target, and from any thread: fails likewise, or keeps a
 * new owner out until that transaction ends. */
bool check_history_pin_owner(const CheckHistory *history, Db *db, GError **error);

bool check_history_set_request(CheckHistory *history, uint64_t id, const json_t *request,
                               GError **error);
/* Gives up any unfinished check, and sets *found. */
bool check_history_stop(CheckHistory *history, bool *found, GError **error);

/* The latest first: {id, state, started, ended, request's members, the totals of its reply, and
 * byTable}. That has the counts of up to 100 tables, first those in which something is amiss. */
json_t *check_history_list(CheckHistory *history, unsigned limit, GError **error);
/* Sets *reply to check-data's, or to NULL while the check is unfinished. ERROR_NOT_FOUND if it has
 * none any more, or was stopped. */
bool check_history_reply(CheckHistory *history, uint64_t id, json_t **reply, GError **error);
