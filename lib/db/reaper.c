#include "lib/db/reaper.h"

#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "lib/db/cluster.h"
#include "lib/db/connection.h"
#include "lib/db/identity.h"

enum {
    /* A short statement is let finish, as it may write a table that cannot roll back. */
    GRACE_MS = 500,
    EXIT_WAIT_MS = 2000,
};

typedef struct {
    DbConfig *login;
    char *lock; /* NULL where the token serves */
    char *token;
    char *identity; /* may be NULL */
    int64_t sent_ms;
} Victim;

/* The process's own, like the client library. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    unsigned running;
    Cancel *exiting;
} reapers = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void wait_for_reapers(void)
{
    LOCK_SCOPE(&reapers.mutex);
    int64_t deadline_ms = clock_now_ms() + EXIT_WAIT_MS;
    while (reapers.running > 0 && clock_wait_until(&reapers.changed, &reapers.mutex, deadline_ms))
        continue;
    cancel_fire(reapers.exiting);
    while (reapers.running > 0)
        pthread_cond_wait(&reapers.changed, &reapers.mutex);
}

void reaper_init(void)
{
    if (reapers.exiting)
        return;
    clock_cond_init(&reapers.changed);
    reapers.exiting = cancel_new();
    (void)atexit(wait_for_reapers);
}

static void count_reapers(int change)
{
    LOCK_SCOPE(&reapers.mutex);
    reapers.running += (unsigned)change;
    pthread_cond_broadcast(&reapers.changed);
}

static bool kill_holder(const Victim *victim, GError **error)
{
    if (!cancel_sleep(reapers.exiting, victim->sent_ms + GRACE_MS - clock_now_ms(), error))
        return false;
    g_autoptr(Db) db = victim->identity
                           ? db_connect_to(victim->login, victim->identity, reapers.exiting, error)
                           : db_connect_anywhere(victim->login, reapers.exiting, error);
    if (!db)
        return false;
    g_clear_pointer(&db->login, db_login_config_free); /* nobody ends this one's statements */
    PeerState state = PEER_GONE;
    if (!victim->lock)
        return db_cluster_end(db, victim->token, false, &state, error);
    g_autoptr(DbResult) row = db_query(db, error, "SELECT IS_USED_LOCK(%q)", victim->lock);
    uint64_t holder = row && db_result_next(row) ? db_result_number(row, 0) : 0;
    return row && (holder == 0 || db_exec(db, error, "KILL %u", holder));
}

static void victim_free(Victim *victim)
{
    db_login_config_free(victim->login);
    g_free(victim->lock);
    g_free(victim->token);
    g_free(victim->identity);
    g_free(victim);
}

static void *run_reaper(void *data)
{
    Victim *victim = data;
    GError *failure = NULL;
    if (!kill_holder(victim, &failure))
        log_write(LOG_DEBUG, "a statement that was given up could not be ended: %s",
                  failure->message);
    g_clear_error(&failure);
    victim_free(victim);
    mysql_thread_end();
    count_reapers(-1);
    return NULL;
}

void reaper_end(Db *db)
{
    Victim *victim = g_new0(Victim, 1);
    *victim = (Victim){g_steal_pointer(&db->login), g_strdup(db->lock), g_strdup(db->token),
                       g_strdup(db->identity), db->sent_ms};
    pthread_t thread;
    count_reapers(1);
    if (thread_start(&thread, run_reaper, victim, NULL)) {
        pthread_detach(thread);
        return;
    }
    victim_free(victim);
    count_reapers(-1);
}
