/* The sources and subtasks of one dm-worker, converging on its assignment.
 * A thread of its own takes every step, and alone creates and frees sources and subtasks. Other
 * threads borrow them, and what is on loan is not freed. Callable from any thread.
 * Its mutex is taken before a subtask's, and is never held across I/O. */
#pragma once
#include "worker/subtask/subtask.h"

/* What the worker was started with. */
typedef struct {
    const char *name;           /* NULL for its address */
    const char *settings;       /* for `config worker` */
    bool joins;                 /* else a master that has it in [[deploy]] visits it */
    uint32_t keepalive_seconds; /* 0 for the master's default */
    /* The source of its own DM 1.0 file, or NULL. */
    const char *source_id;
    const char *source_text;
} WorkerProfile;

typedef struct Worker Worker;
/* dir and profile outlive the worker, which does nothing until it is given an assignment. */
Worker *worker_new(RelayDir *dir, const WorkerProfile *profile, GError **error);
/* Stops every subtask and relay. Nothing may be on loan. */
void worker_free(Worker *worker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Worker, worker_free)

const WorkerProfile *worker_profile(const Worker *worker);
/* Only the first call counts. Until then the worker refuses assignments. */
void worker_set_address(Worker *worker, const char *address);
/* Its heartbeat: its name, its assignment's revision, and its own source if that is not in it. */
Pb__HeartbeatRequest *worker_describe(Worker *worker, Arena *arena);
/* Takes up the master's reply to a heartbeat. */
void worker_take_reply(Worker *worker, const Pb__HeartbeatResponse *reply);
/* For how long the oldest check or resync of its tasks has run, by that reply. */
uint64_t worker_check_seconds(Worker *worker);

/* Of the sources that it has open. g_strfreev it. */
char **worker_source_ids(Worker *worker);

/* Copies the assignment, unless it holds one as new. Fails if it is meant for another worker. */
bool worker_assign(Worker *worker, const Pb__Assignment *assignment, const char *caller,
                   GError **error);
/* Waits until that part of the assignment is carried out, and returns how it went. */
bool worker_await(Worker *worker, const Pb__AwaitRequest *request, Cancel *cancel, GError **error);

typedef struct {
    Worker *worker;
    Source *source;
    GPtrArray *subtasks; /* Subtask: the subject's, or with no task all of the source's */
    Cancel *cancel;      /* fires when the caller goes, or what is on loan has to */
    Cancel *caller;
} Loan;

/* Fills *loan, which is zeroed. Waits a moment for a subject that the worker does not have yet, as
 * after a restart, and then fails with ERROR_NOT_READY. */
bool worker_lend(Worker *worker, const Pb__Subject *subject, Cancel *caller, Loan *loan,
                 GError **error);
void loan_return(Loan *loan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loan, loan_return)
