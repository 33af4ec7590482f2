#include "relay/store/state.h"

#include "lib/base/error.h"
#include "lib/base/lock.h"

/* A transient error stays in view while it is retried; any other may have been put right. */
static void ask_for_attempt(Relay *relay)
{
    if (relay->phase == PHASE_STOPPED || relay->phase == PHASE_HALTED)
        g_clear_error(&relay->error);
    relay->phase = PHASE_CONNECTING;
    pthread_cond_broadcast(&relay->changed);
}

void relay_enter_phase(Relay *relay, RelayPhase phase, const GError *error)
{
    LOCK_SCOPE(&relay->mutex);
    if (phase != PHASE_STREAMING || !error_is(relay->error, ERROR_DISK_FULL)) {
        g_clear_error(&relay->error);
        relay->error = error ? g_error_copy(error) : NULL;
    }
    /* Whoever has interrupted this attempt waits for the next. */
    if (phase != PHASE_STREAMING || !cancel_fired(relay->attempt))
        relay->phase = phase;
    pthread_cond_broadcast(&relay->changed);
}

bool relay_is_streaming(Relay *relay)
{
    LOCK_SCOPE(&relay->mutex);
    return relay->phase == PHASE_STREAMING;
}

void relay_rouse(Relay *relay)
{
    LOCK_SCOPE(&relay->mutex);
    if (relay->phase == PHASE_STOPPED && !relay->turn_taken)
        ask_for_attempt(relay);
}

void relay_interrupt_locked(Relay *relay)
{
    if (relay->attempt)
        cancel_fire(relay->attempt);
    if (relay->phase == PHASE_STREAMING)
        ask_for_attempt(relay);
}

static bool is_resting(const Relay *relay)
{
    return relay->phase == PHASE_BACKING_OFF || relay->phase == PHASE_STOPPED ||
           relay->phase == PHASE_HALTED;
}

bool relay_check_fetching(const Relay *relay, GError **error)
{
    if (!is_resting(relay))
        return true;
    g_propagate_error(error, g_error_copy(relay->error));
    return false;
}

static void wake_client(void *data)
{
    const RelayClient *client = data;
    LOCK_SCOPE(&client->relay->mutex);
    pthread_cond_broadcast(&client->relay->changed);
}

void relay_client_join(RelayClient *client, Relay *relay, Cancel *cancel)
{
    *client = (RelayClient){.relay = relay, .cancel = cancel};
    cancel_watch(cancel, wake_client, client);
}

void relay_client_leave(RelayClient *client)
{
    cancel_unwatch(client->cancel, client);
    LOCK_SCOPE(&client->relay->mutex);
    g_ptr_array_remove_fast(client->relay->readers, client);
}

void relay_client_read(RelayClient *client, const RelayFile *file)
{
    Relay *relay = client->relay;
    LOCK_SCOPE(&relay->mutex);
    client->reading = file;
    if (!g_ptr_array_find(relay->readers, client, NULL))
        g_ptr_array_add(relay->readers, client);
}

bool relay_client_wait(const RelayClient *client, GError **error)
{
    if (!cancel_check(client->cancel, error))
        return false;
    pthread_cond_wait(&client->relay->changed, &client->relay->mutex);
    return true;
}

bool relay_client_take_turn(const RelayClient *client, GError **error)
{
    Relay *relay = client->relay;
    LOCK_SCOPE(&relay->mutex);
    while (relay->turn_taken)
        if (!relay_client_wait(client, error))
            return false;
    relay->turn_taken = true;
    return true;
}

void relay_client_end_turn(const RelayClient *client)
{
    LOCK_SCOPE(&client->relay->mutex);
    client->relay->turn_taken = client->relay->parked = false;
    pthread_cond_broadcast(&client->relay->changed);
}

static bool await_attempt(const RelayClient *client, GError **error)
{
    while (client->relay->phase == PHASE_CONNECTING)
        if (!relay_client_wait(client, error))
            return false;
    return true;
}

bool relay_client_connect(const RelayClient *client, GError **error)
{
    Relay *relay = client->relay;
    LOCK_SCOPE(&relay->mutex);
    if (is_resting(relay) || (relay->phase == PHASE_IDLE && relay->duty != DUTY_ON_DEMAND))
        ask_for_attempt(relay);
    return await_attempt(client, error) && relay_check_fetching(relay, error);
}

bool relay_client_disconnect(const RelayClient *client, GError **error)
{
    Relay *relay = client->relay;
    LOCK_SCOPE(&relay->mutex);
    if (relay->phase == PHASE_STREAMING)
        relay_interrupt_locked(relay);
    return await_attempt(client, error);
}

bool relay_client_park_fetcher(const RelayClient *client, GError **error)
{
    Relay *relay = client->relay;
    LOCK_SCOPE(&relay->mutex);
    relay->parked = true;
    relay_interrupt_locked(relay);
    while (relay->attempt)
        if (!relay_client_wait(client, error))
            return false;
    return true;
}
