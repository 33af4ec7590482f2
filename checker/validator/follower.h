/* What a Validator's thread does, and shares with the others. */
#pragma once
#include <pthread.h>

#include "checker/validator/validator.h"

struct Validator {
    Syncer *syncer;
    HoldsBack *holds_back;
    void *data;
    const SyncerOptions *subtask;

    pthread_mutex_t command; /* guards the next two; is held across I/O */
    Cancel *stop;            /* NULL unless there is a thread to join */
    pthread_t thread;

    pthread_mutex_t mutex;
    BinlogPoint first;      /* where the syncer stood when it was started; may be zeroed */
    bool loaded;            /* else the record is to be read from the target */
    ValidatorStatus status; /* but for errors. Only the thread writes it, while there is one. */
};

/* Validates from the record's place on, until stop fires or something fails: it always sets *error.
 */
void follower_run(Validator *validator, Cancel *stop, GError **error);
