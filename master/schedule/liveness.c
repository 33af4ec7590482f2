#include "master/schedule/liveness.h"

#include "lib/base/collections.h"
#include "lib/base/lock.h"

enum {
    MISSES_NEEDED = 2,
};

typedef struct {
    int64_t silent_since_ms;
    unsigned misses;
} Contact;

struct Liveness {
    pthread_mutex_t mutex;
    GHashTable *contacts;  /* ID to Contact */
    int64_t head_start_ms; /* the silence that a worker is taken to begin with */
};

Liveness *liveness_new(void)
{
    Liveness *liveness = g_new0(Liveness, 1);
    pthread_mutex_init(&liveness->mutex, NULL);
    liveness->contacts = string_map_new(g_free);
    return liveness;
}

void liveness_free(Liveness *liveness)
{
    g_hash_table_unref(liveness->contacts);
    pthread_mutex_destroy(&liveness->mutex);
    g_free(liveness);
}

/* With the mutex held. */
static Contact *contact_of(Liveness *liveness, const char *worker, int64_t now_ms)
{
    Contact *contact = g_hash_table_lookup(liveness->contacts, worker);
    if (!contact) {
        contact = g_new(Contact, 1);
        *contact = (Contact){.silent_since_ms = now_ms - liveness->head_start_ms};
        g_hash_table_insert(liveness->contacts, g_strdup(worker), contact);
    }
    return contact;
}

void liveness_heard(Liveness *liveness, const char *worker, int64_t now_ms)
{
    LOCK_SCOPE(&liveness->mutex);
    *contact_of(liveness, worker, now_ms) = (Contact){.silent_since_ms = now_ms};
}

void liveness_missed(Liveness *liveness, const char *worker, int64_t now_ms)
{
    LOCK_SCOPE(&liveness->mutex);
    contact_of(liveness, worker, now_ms)->misses++;
}

void liveness_reset(Liveness *liveness)
{
    LOCK_SCOPE(&liveness->mutex);
    g_hash_table_remove_all(liveness->contacts);
    liveness->head_start_ms = LIVENESS_OVERDUE_MS;
}

WorkerHealth liveness_judge(Liveness *liveness, const char *worker, uint32_t ttl_seconds,
                            int64_t now_ms)
{
    int64_t ttl_ms = (int64_t)(ttl_seconds ? ttl_seconds : LIVENESS_DEFAULT_TTL_SECONDS) * 1000;
    LOCK_SCOPE(&liveness->mutex);
    const Contact *contact = g_hash_table_lookup(liveness->contacts, worker);
    if (!contact)
        return WORKER_OVERDUE;
    int64_t silence_ms = now_ms - contact->silent_since_ms;
    if (contact->misses >= MISSES_NEEDED && silence_ms >= ttl_ms)
        return WORKER_LOST;
    return contact->misses == 0 && silence_ms < LIVENESS_OVERDUE_MS ? WORKER_ALIVE : WORKER_OVERDUE;
}
