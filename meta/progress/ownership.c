#include "meta/progress/ownership.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "meta/schema/meta_internal.h"

struct Ownership {
    char *name;
    pthread_mutex_t mutex;
    OwnershipState state;
    unsigned committing;
};

Ownership *ownership_new(bool has_started)
{
    Ownership *ownership = g_new0(Ownership, 1);
    ownership->name = g_uuid_string_random();
    ownership->state.has_started = has_started;
    pthread_mutex_init(&ownership->mutex, NULL);
    return ownership;
}

void ownership_free(Ownership *ownership)
{
    pthread_mutex_destroy(&ownership->mutex);
    g_free(ownership->name);
    g_free(ownership);
}

const char *ownership_name(const Ownership *ownership)
{
    return ownership->name;
}

OwnershipState ownership_read(Ownership *ownership)
{
    LOCK_SCOPE(&ownership->mutex);
    return ownership->state;
}

void ownership_begin_claim(Ownership *ownership)
{
    LOCK_SCOPE(&ownership->mutex);
    ownership->state.revision++;
    ownership->state.claiming = true;
    ownership->state.connected = false;
}

void ownership_end_claim(Ownership *ownership, uint64_t epoch)
{
    LOCK_SCOPE(&ownership->mutex);
    OwnershipState *state = &ownership->state;
    state->revision++;
    state->epoch = epoch;
    state->commits = 0;
    state->claiming = false;
    state->connected = true;
}

void ownership_release(Ownership *ownership, uint64_t epoch)
{
    LOCK_SCOPE(&ownership->mutex);
    if (ownership->state.epoch == epoch) {
        ownership->state.revision++;
        ownership->state.connected = false;
    }
}

void ownership_reset(Ownership *ownership)
{
    LOCK_SCOPE(&ownership->mutex);
    ownership->state = (OwnershipState){.revision = ownership->state.revision + 1,
                                        .has_started = ownership->state.has_started};
}

void ownership_set_started(Ownership *ownership, bool has_started)
{
    LOCK_SCOPE(&ownership->mutex);
    ownership->state.has_started = has_started;
}

void ownership_begin_commit(Ownership *ownership)
{
    LOCK_SCOPE(&ownership->mutex);
    if (ownership->committing++ == 0)
        ownership->state.committing_since_ms = clock_now_ms();
}

void ownership_end_commit(Ownership *ownership, uint64_t epoch, bool acknowledged)
{
    LOCK_SCOPE(&ownership->mutex);
    ownership->state.committing_since_ms = --ownership->committing > 0 ? clock_now_ms() : 0;
    ownership->state.commits += acknowledged && ownership->state.epoch == epoch;
}
