#include "worker/core/worker.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "lib/rpc/message.h"

enum {
    TICK_MS = 200, /* how soon a deadline or a caller's departure is noticed */
    LEND_WAIT_MS = 1500,
    SWEEP_MS = 600000,
    SHARES_VALID_MS = 10000,
};

struct Worker {
    RelayDir *dir;
    const WorkerProfile *profile;
    SubtaskOwner owner;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    char *name;
    char *address;
    bool closing;
    Arena *arena; /* holds wanted */
    const Pb__Assignment *wanted;
    GPtrArray *sources;
    GPtrArray *subtasks;
    GPtrArray *loans;
    int64_t next_sweep_ms;
    int64_t shared_ms; /* when the master last gave shares of the rates */
    uint64_t check_seconds;
};

/* One step, chosen under the mutex and taken outside it. Specs are copies. */
typedef struct {
    const Pb__SourceSpec *open;
    bool has_subtasks;
    Source *close;
    const Pb__SubtaskSpec *spec;
    Source *create_on;
    Subtask *subtask;
    SubtaskStep step;
    const Pb__Assignment *sweep;
} WorkerStep;

/* The functions from here to choose_move need the mutex. */

static bool source_is_obsolete(const Worker *worker, const Source *source)
{
    return converge_source_is_obsolete(assignment_source(worker->wanted, source->spec->id),
                                       &source->facts, clock_now_ms());
}

static const Pb__SubtaskSpec *wanted_of(const Worker *worker, const Subtask *subtask)
{
    const Source *source = subtask_source(subtask);
    if (source_is_obsolete(worker, source))
        return NULL;
    return assignment_subtask(worker->wanted, source->spec->id, subtask_name(subtask));
}

static bool subtask_is_obsolete(const Worker *worker, Subtask *subtask)
{
    SubtaskFacts facts = subtask_facts(subtask);
    return converge_subtask_is_obsolete(wanted_of(worker, subtask), &facts);
}

static Source *find_source(const Worker *worker, const char *id)
{
    FOR_EACH (Source, source, worker->sources)
        if (g_str_equal(source->spec->id, id))
            return source;
    return NULL;
}

/* With a NULL task, any of the source's. */
static Subtask *find_subtask(const Worker *worker, const Source *source, const char *task)
{
    FOR_EACH (Subtask, subtask, worker->subtasks)
        if (subtask_source(subtask) == source &&
            (!task || g_str_equal(subtask_name(subtask), task)))
            return subtask;
    return NULL;
}

static Source *current_source(const Worker *worker, const char *id)
{
    Source *source = find_source(worker, id);
    return source && !source_is_obsolete(worker, source) ? source : NULL;
}

static Subtask *current_subtask(const Worker *worker, const char *source_id, const char *task)
{
    Subtask *subtask = find_subtask(worker, find_source(worker, source_id), task);
    return subtask && !subtask_is_obsolete(worker, subtask) ? subtask : NULL;
}

/* Asks those who have a source or a subtask on loan to return it. False if nobody has. */
static bool recall(const Worker *worker, const void *item)
{
    bool lent = false;
    FOR_EACH (const Loan, loan, worker->loans) {
        if (loan->source == item || g_ptr_array_find(loan->subtasks, item, NULL)) {
            cancel_fire(loan->cancel);
            lent = true;
        }
    }
    return lent;
}

static bool wants_subtasks(const Worker *worker, const char *source_id)
{
    for (size_t i = 0; i < worker->wanted->n_subtasks; i++)
        if (g_str_equal(worker->wanted->subtasks[i]->source, source_id))
            return true;
    return false;
}

static void steer_relays(const Worker *worker)
{
    FOR_EACH (const Source, source, worker->sources) {
        const Pb__SourceSpec *wanted = assignment_source(worker->wanted, source->spec->id);
        if (wanted)
            source_steer_relay(source, wanted, wants_subtasks(worker, wanted->id));
    }
}

/* A subtask that has to go keeps what it knew: with no peers it would wait for none. */
static void pass_on_assignment(const Worker *worker, Subtask *subtask)
{
    if (!subtask_shard_status(subtask) || subtask_is_obsolete(worker, subtask))
        return;
    shard_status_post_assignment(subtask_shard_status(subtask), worker->wanted);
    subtask_set_limits(subtask, wanted_of(worker, subtask));
}

static bool choose_subtask_step(Worker *worker, Arena *arena, WorkerStep *move)
{
    for (guint i = 0; i < worker->subtasks->len; i++) {
        Subtask *subtask = g_ptr_array_index(worker->subtasks, i);
        const Pb__SubtaskSpec *wanted = wanted_of(worker, subtask);
        SubtaskFacts facts = subtask_facts(subtask);
        SubtaskStep step = converge_subtask(wanted, &facts, clock_now_ms());
        if (step == STEP_NONE || (step == STEP_REMOVE && recall(worker, subtask)))
            continue;
        if (step == STEP_REMOVE)
            g_ptr_array_remove_index(worker->subtasks, i);
        if (step == STEP_START)
            pass_on_assignment(worker, subtask);
        *move = (WorkerStep){
            .subtask = subtask, .step = step, .spec = wanted ? message_copy(arena, wanted) : NULL};
        return true;
    }
    return false;
}

static bool choose_new_subtask(Worker *worker, Arena *arena, WorkerStep *move)
{
    for (size_t i = 0; i < worker->wanted->n_subtasks; i++) {
        const Pb__SubtaskSpec *spec = worker->wanted->subtasks[i];
        Source *source = current_source(worker, spec->source);
        if (source && !find_subtask(worker, source, spec->task)) {
            *move = (WorkerStep){.create_on = source, .spec = message_copy(arena, spec)};
            return true;
        }
    }
    return false;
}

static bool choose_source_step(Worker *worker, Arena *arena, WorkerStep *move)
{
    for (guint i = 0; i < worker->sources->len; i++) {
        Source *source = g_ptr_array_index(worker->sources, i);
        if (source_is_obsolete(worker, source) && !find_subtask(worker, source, NULL) &&
            !recall(worker, source)) {
            *move = (WorkerStep){.close = g_ptr_array_remove_index(worker->sources, i)};
            return true;
        }
    }
    for (size_t i = 0; i < worker->wanted->n_sources; i++) {
        if (!find_source(worker, worker->wanted->sources[i]->id)) {
            *move = (WorkerStep){.open = message_copy(arena, worker->wanted->sources[i]),
                                 .has_subtasks =
                                     wants_subtasks(worker, worker->wanted->sources[i]->id)};
            return true;
        }
    }
    return false;
}

/* Not before the first assignment, nor while a source that has to go is still open. */
static bool choose_sweep(Worker *worker, Arena *arena, WorkerStep *move)
{
    if (!*worker->wanted->cluster_id || clock_now_ms() < worker->next_sweep_ms ||
        worker->sources->len != worker->wanted->n_sources)
        return false;
    worker->next_sweep_ms = clock_now_ms() + SWEEP_MS;
    *move = (WorkerStep){.sweep = message_copy(arena, worker->wanted)};
    return true;
}

/* A source that was idle when the master went away must not be left with an idle one's share. */
static void let_shares_lapse(Worker *worker)
{
    if (!worker->shared_ms || clock_now_ms() - worker->shared_ms < SHARES_VALID_MS)
        return;
    worker->shared_ms = 0;
    for (guint i = 0; i < worker->subtasks->len; i++)
        subtask_set_share(g_ptr_array_index(worker->subtasks, i), 0);
}

/* Waits for something to do. False once the worker has closed. */
static bool choose_move(Worker *worker, Arena *arena, WorkerStep *move)
{
    LOCK_SCOPE(&worker->mutex);
    pthread_cond_broadcast(&worker->changed); /* for the move before */
    while (!worker->closing || worker->sources->len > 0) {
        if (choose_subtask_step(worker, arena, move) || choose_new_subtask(worker, arena, move) ||
            choose_source_step(worker, arena, move) || choose_sweep(worker, arena, move))
            return true;
        let_shares_lapse(worker);
        clock_wait_until(&worker->changed, &worker->mutex, clock_now_ms() + TICK_MS);
    }
    return false;
}

static void enlist(Worker *worker, GPtrArray *list, void *item)
{
    LOCK_SCOPE(&worker->mutex);
    g_ptr_array_add(list, item);
    steer_relays(worker); /* the assignment may have changed since the move was chosen */
}

static void *converge(void *data)
{
    Worker *worker = data;
    g_autoptr(Arena) arena = arena_new();
    for (WorkerStep move; choose_move(worker, arena, &move); arena_reset(arena)) {
        if (move.open)
            enlist(worker, worker->sources, source_open(move.open, move.has_subtasks, worker->dir));
        else if (move.sweep)
            relay_dir_sweep(worker->dir, move.sweep);
        else if (move.close)
            source_close(move.close);
        else if (move.create_on)
            enlist(worker, worker->subtasks,
                   subtask_new(move.spec, move.create_on, &worker->owner));
        else if (move.step == STEP_REMOVE)
            subtask_free(move.subtask);
        else
            subtask_take_step(move.subtask, move.step, move.spec);
    }
    return NULL;
}

static void announce_change(void *data)
{
    Worker *worker = data;
    LOCK_SCOPE(&worker->mutex);
    pthread_cond_broadcast(&worker->changed);
}

Worker *worker_new(RelayDir *dir, const WorkerProfile *profile, GError **error)
{
    g_autoptr(Worker) worker = g_new0(Worker, 1);
    worker->dir = dir;
    worker->profile = profile;
    worker->owner = (SubtaskOwner){.changed = announce_change, .data = worker};
    pthread_mutex_init(&worker->mutex, NULL);
    clock_cond_init(&worker->changed);
    worker->arena = arena_new();
    worker->wanted = message_new(worker->arena, &pb__assignment__descriptor);
    worker->sources = g_ptr_array_new();
    worker->subtasks = g_ptr_array_new();
    worker->loans = g_ptr_array_new();
    worker->has_thread = thread_start(&worker->thread, converge, worker, error);
    return worker->has_thread ? g_steal_pointer(&worker) : NULL;
}

void worker_free(Worker *worker)
{
    {
        LOCK_SCOPE(&worker->mutex);
        worker->closing = true;
        worker->wanted = message_new(worker->arena, &pb__assignment__descriptor);
        pthread_cond_broadcast(&worker->changed);
    }
    if (worker->has_thread)
        pthread_join(worker->thread, NULL);
    g_ptr_array_unref(worker->sources);
    g_ptr_array_unref(worker->subtasks);
    g_ptr_array_unref(worker->loans);
    arena_free(worker->arena);
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->mutex);
    g_free(worker->name);
    g_free(worker->address);
    g_free(worker);
}

const WorkerProfile *worker_profile(const Worker *worker)
{
    return worker->profile;
}

void worker_set_address(Worker *worker, const char *address)
{
    LOCK_SCOPE(&worker->mutex);
    if (worker->address)
        return;
    worker->name = g_strdup(worker->profile->name ? worker->profile->name : address);
    worker->address = g_strdup(address);
    worker->owner.worker_address = worker->address;
}

/* What a heartbeat says of one subtask. With the mutex held. */
static void describe_subtask(const Worker *worker, Subtask *subtask, Pb__HeartbeatRequest *self,
                             Arena *arena)
{
    char *task = message_string(arena, subtask_name(subtask));
    char *source = message_string(arena, subtask_source(subtask)->spec->id);
    ShardStatus *shard_status = subtask_shard_status(subtask);
    g_autoptr(GPtrArray) spent = shard_status ? shard_status_copy_spent(shard_status) : NULL;
    for (guint i = 0; spent && i < spent->len; i++)
        MESSAGE_APPEND(arena, self, spentoperators, message_string(arena, spent->pdata[i]));
    const Pb__SubtaskSpec *spec = wanted_of(worker, subtask);
    if (spec && !spec->has_started && !subtask_is_obsolete(worker, subtask) &&
        subtask_has_started(subtask)) {
        Pb__StartedSubtask *started = message_new(arena, &pb__started_subtask__descriptor);
        started->task = task;
        started->source = source;
        started->runid = message_string(arena, spec->run_id);
        MESSAGE_APPEND(arena, self, started, started);
    }
    if (subtask_awaits_resync(subtask))
        MESSAGE_APPEND(arena, self, resyncingtasks, task);
    if (!subtask_throttle(subtask))
        return;
    ThrottleUse use = throttle_use(subtask_throttle(subtask));
    Pb__RateUse *entry = message_new(arena, &pb__rate_use__descriptor);
    entry->task = task;
    entry->source = source;
    entry->fraction = use.fraction;
    entry->waits = use.waits;
    MESSAGE_APPEND(arena, self, rateuses, entry);
}

void worker_take_reply(Worker *worker, const Pb__HeartbeatResponse *reply)
{
    LOCK_SCOPE(&worker->mutex);
    worker->shared_ms = clock_now_ms();
    worker->check_seconds = reply->checkseconds;
    for (size_t i = 0; i < reply->n_rateshares; i++) {
        const Pb__RateShare *entry = reply->rateshares[i];
        Subtask *subtask = current_subtask(worker, entry->source, entry->task);
        if (subtask)
            subtask_set_share(subtask, entry->share);
    }
}

uint64_t worker_check_seconds(Worker *worker)
{
    LOCK_SCOPE(&worker->mutex);
    return worker->check_seconds;
}

Pb__HeartbeatRequest *worker_describe(Worker *worker, Arena *arena)
{
    Pb__HeartbeatRequest *self = message_new(arena, &pb__heartbeat_request__descriptor);
    LOCK_SCOPE(&worker->mutex);
    self->name = message_string(arena, worker->name);
    self->address = message_string(arena, worker->address);
    self->clusterid = message_string(arena, worker->wanted->cluster_id);
    self->revision = worker->wanted->revision;
    for (guint i = 0; i < worker->subtasks->len; i++)
        describe_subtask(worker, g_ptr_array_index(worker->subtasks, i), self, arena);
    const WorkerProfile *profile = worker->profile;
    self->keepaliveseconds = profile->keepalive_seconds;
    const Pb__SourceSpec *held =
        profile->source_id ? assignment_source(worker->wanted, profile->source_id) : NULL;
    if (!held || !g_str_equal(held->config, profile->source_text)) {
        self->sourceid = message_string(arena, profile->source_id);
        self->sourceconfig = message_string(arena, profile->source_text);
    }
    return self;
}

char **worker_source_ids(Worker *worker)
{
    LOCK_SCOPE(&worker->mutex);
    char **ids = g_new0(char *, worker->sources->len + 1);
    for (guint i = 0; i < worker->sources->len; i++)
        ids[i] = g_strdup(((const Source *)g_ptr_array_index(worker->sources, i))->spec->id);
    return ids;
}

bool worker_assign(Worker *worker, const Pb__Assignment *assignment, const char *caller,
                   GError **error)
{
    LOCK_SCOPE(&worker->mutex);
    if (g_strcmp0(assignment->worker_name, worker->name) != 0)
        return error_set(error, ERROR_RPC_UNAVAILABLE, "the worker at this address is not %s",
                         assignment->worker_name);
    if (!assignment_supersedes(assignment, worker->wanted))
        return true;
    g_autoptr(GString) work = g_string_new(NULL);
    for (size_t i = 0; i < assignment->n_sources; i++)
        g_string_append_printf(work, ", source %s", assignment->sources[i]->id);
    for (size_t i = 0; i < assignment->n_subtasks; i++)
        g_string_append_printf(work, ", task %s on %s", assignment->subtasks[i]->task,
                               assignment->subtasks[i]->source);
    g_autofree char *one_line = g_strescape(work->str, NULL);
    log_audit("Assign by %s: revision %" G_GUINT64_FORMAT "%s", caller, assignment->revision,
              one_line);
    arena_reset(worker->arena);
    worker->wanted = message_copy(worker->arena, assignment);
    for (guint i = 0; i < worker->subtasks->len; i++)
        pass_on_assignment(worker, g_ptr_array_index(worker->subtasks, i));
    steer_relays(worker);
    pthread_cond_broadcast(&worker->changed);
    return true;
}

/* With the mutex held, as for the next two. */
static bool has_gone(const Worker *worker, const Pb__Subject *subject)
{
    Source *source = find_source(worker, subject->source);
    if (!*subject->task)
        return !source || !source_is_obsolete(worker, source);
    Subtask *subtask = find_subtask(worker, source, subject->task);
    return !subtask || !subtask_is_obsolete(worker, subtask);
}

/* Whether the wait is over. Sets *failure if it ended badly. */
static bool is_settled(const Worker *worker, const Pb__AwaitRequest *request, GError **failure)
{
    const Pb__Subject *subject = request->subject;
    if (request->gone)
        return has_gone(worker, subject);
    const Pb__SubtaskSpec *spec =
        assignment_subtask(worker->wanted, subject->source, subject->task);
    bool wanted = *subject->task ? spec && spec->turn == request->turn &&
                                       g_str_equal(spec->run_id, request->run_id)
                                 : assignment_source(worker->wanted, subject->source) != NULL;
    if (!wanted) {
        error_report(failure, ERROR_CANCELLED, "a later command has overtaken this one");
        return true;
    }
    if (*subject->task) {
        Subtask *subtask = current_subtask(worker, subject->source, subject->task);
        return subtask && subtask_turn_is_settled(subtask, request->turn, failure);
    }
    const Source *source = current_source(worker, subject->source);
    if (source && source->failure)
        g_propagate_error(failure, g_error_copy(source->failure));
    return source != NULL;
}

/* Whether the worker has all that the subject means. */
static bool collect(const Worker *worker, const Pb__Subject *subject, GPtrArray *subtasks)
{
    g_ptr_array_set_size(subtasks, 0);
    for (size_t i = 0; i < worker->wanted->n_subtasks; i++) {
        const Pb__SubtaskSpec *spec = worker->wanted->subtasks[i];
        if (!g_str_equal(spec->source, subject->source) ||
            (*subject->task && !g_str_equal(spec->task, subject->task)))
            continue;
        Subtask *subtask = current_subtask(worker, spec->source, spec->task);
        if (!subtask || subtask_facts(subtask).turn == 0)
            return false;
        g_ptr_array_add(subtasks, subtask);
    }
    return !*subject->task || subtasks->len > 0;
}

static bool check_subject(const Pb__Subject *subject, GError **error)
{
    return subject || error_set(error, ERROR_ARGUMENT, "the request names no source");
}

bool worker_await(Worker *worker, const Pb__AwaitRequest *request, Cancel *cancel, GError **error)
{
    if (!check_subject(request->subject, error))
        return false;
    g_autoptr(GError) failure = NULL;
    LOCK_SCOPE(&worker->mutex);
    while (!is_settled(worker, request, &failure) && cancel_check(cancel, &failure))
        clock_wait_until(&worker->changed, &worker->mutex, clock_now_ms() + TICK_MS);
    return !failure || error_move(error, &failure);
}

bool worker_lend(Worker *worker, const Pb__Subject *subject, Cancel *caller, Loan *loan,
                 GError **error)
{
    if (!check_subject(subject, error))
        return false;
    g_autoptr(GPtrArray) subtasks = g_ptr_array_new();
    int64_t deadline_ms = clock_now_ms() + LEND_WAIT_MS;
    LOCK_SCOPE(&worker->mutex);
    Source *source = NULL;
    while (!(source = current_source(worker, subject->source)) ||
           !collect(worker, subject, subtasks))
        if (!clock_wait_until(&worker->changed, &worker->mutex, deadline_ms))
            return error_set(error, ERROR_NOT_READY,
                             "the worker has not taken up its work on source %s yet",
                             subject->source);
    *loan = (Loan){worker, source, g_steal_pointer(&subtasks), cancel_new(), caller};
    cancel_watch(caller, thread_pass_signal, loan->cancel);
    g_ptr_array_add(worker->loans, loan);
    return true;
}

void loan_return(Loan *loan)
{
    Worker *worker = loan->worker;
    if (!worker)
        return;
    LOCK_SCOPE(&worker->mutex);
    g_ptr_array_remove_fast(worker->loans, loan);
    cancel_unwatch(loan->caller, loan->cancel);
    cancel_free(loan->cancel);
    g_ptr_array_unref(loan->subtasks);
    *loan = (Loan){0};
    pthread_cond_broadcast(&worker->changed);
}
