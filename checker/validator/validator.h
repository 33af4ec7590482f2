/* The incremental check of one subtask. A thread of its own follows the relay behind the syncer,
 * and looks the changed rows up in the target. All that must survive is on the target, so a
 * Validator may be dropped at any time. Callable from any thread. */
#pragma once
#include "meta/check/validator_record.h"
#include "syncer/session/syncer.h"

typedef struct Validator Validator;
/* Whether some tables are behind the syncer's position, as while they are parked or copied. */
typedef bool HoldsBack(void *data);
/* Does no I/O. syncer outlives it; it need never run, if something else feeds the target. */
Validator *validator_new(Syncer *syncer, HoldsBack *holds_back, void *data);
void validator_free(Validator *validator);

/* Starts the validator as its stored record says, or as the task file says. Call it on the syncer's
 * thread whenever a run has started. Does no I/O. */
void validator_wake(Validator *validator);

/* Ends its thread until the next wake, and stores nothing. */
void validator_rest(Validator *validator);
/* Whether the validator runs and has a binlog position. If so, fills *point, from which the relay
 * is to be kept. True with *point untouched if all of the relay is to be kept. */
bool validator_needs(Validator *validator, BinlogPoint *point);

/* The calls below reach the target on a connection of their own, until cancel fires. */

/* VALIDATION_NONE means the last mode. With a start_time it begins there; else it goes on from its
 * place or, if it has none, from the syncer's. */
bool validator_start(Validator *validator, ValidationMode mode, int64_t start_time, Cancel *cancel,
                     GError **error);
bool validator_stop(Validator *validator, Cancel *cancel, GError **error);
/* Once it has read that far, each row that is wrong becomes an error at once. */
bool validator_set_cutover(Validator *validator, const BinlogPoint *place, Cancel *cancel,
                           GError **error);
/* As row_errors_list and row_errors_mark. */
json_t *validator_list_errors(Validator *validator, RowErrorState state, Cancel *cancel,
                              GError **error);
bool validator_mark_errors(Validator *validator, uint64_t id, RowErrorState state,
                           uint64_t *changed, Cancel *cancel, GError **error);

typedef struct {
    ValidatorRecord record;
    uint64_t pending[ROW_KIND_COUNT];
    uint64_t errors[ROW_ERROR_STATE_COUNT];
    json_t *tables; /* {source, target, running, message} for those that have had changes */
    GError *fault;  /* what stopped it, or what it is retrying; else NULL */
} ValidatorStatus;

/* Fills *status, which is zeroed. */
bool validator_status(Validator *validator, ValidatorStatus *status, Cancel *cancel,
                      GError **error);
void validator_status_clear(ValidatorStatus *status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ValidatorStatus, validator_status_clear)
