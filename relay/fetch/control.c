#include "relay/fetch/control.h"

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "relay/fetch/succession.h"
#include "relay/store/catalog.h"

void relay_set_duty(Relay *relay, RelayDuty duty)
{
    LOCK_SCOPE(&relay->mutex);
    if (relay->duty == duty)
        return;
    relay->duty = duty;
    if (relay_duty_halts(duty))
        relay_interrupt_locked(relay);
    pthread_cond_broadcast(&relay->changed);
}

bool relay_settle(Relay *relay, Cancel *cancel, GError **error)
{
    g_auto(RelayClient) client = {0};
    relay_client_join(&client, relay, cancel);
    if (!relay_client_take_turn(&client, error))
        return false;
    g_autoptr(GError) failure = NULL;
    relay_client_connect(&client, &failure);
    relay_client_end_turn(&client);
    LOCK_SCOPE(&relay->mutex);
    return !failure || relay->phase == PHASE_HALTED || error_move(error, &failure);
}

void relay_notice_end(Relay *relay, const BinlogPoint *end)
{
    const RelayFile *last = catalog_last(relay, NULL);
    LOCK_SCOPE(&relay->mutex);
    if (last && g_str_equal(last->dir->server_uuid, end->server_uuid)) {
        BinlogPos pos = end->pos;
        pos.suffix = last->dir->suffix;
        timeline_note(&relay->timeline, &pos, true, clock_now_ms());
    } else if (relay->phase == PHASE_STREAMING) {
        relay_interrupt_locked(relay);
    }
}

bool relay_check_identity(Relay *relay, const BinlogPoint *end, const char *identity,
                          GError **error)
{
    if (g_strcmp0(catalog_last_server(relay), end->server_uuid) != 0)
        return true;
    LOCK_SCOPE(&relay->mutex);
    if (!relay->identity || g_str_equal(relay->identity, identity))
        return true;
    if (relay->phase == PHASE_STREAMING)
        relay_interrupt_locked(relay);
    return error_set(error, ERROR_DB_CONNECTION,
                     "the source is now \"%s\", but the relay was fetched from \"%s\"", identity,
                     relay->identity);
}

static bool switch_server(const RelayClient *client, bool *switched, GError **error)
{
    Relay *relay = client->relay;
    g_auto(BinlogInfo) binlog = {0};
    if (!relay_client_park_fetcher(client, error) ||
        !source_read_binlog_info(relay->source, catalog_last_server(relay), client->cancel, &binlog,
                                 error))
        return false;
    const RelayFile *last = catalog_last(relay, NULL);
    *switched = last && !g_str_equal(last->dir->server_uuid, binlog.end.server_uuid);
    return !*switched || succession_follow(relay, &binlog, client->cancel, error);
}

bool relay_switch_server(Relay *relay, Cancel *cancel, bool *switched, GError **error)
{
    if (!relay->source->enable_gtid) {
        error_report(error, ERROR_UNSUPPORTED,
                     "source %s does not have enable-gtid, and without GTIDs positions of one "
                     "server mean nothing on another",
                     relay->source->source_id);
        return error_set_hint(error, RELAY_HINT_NEW_SERVER);
    }
    g_auto(RelayClient) client = {0};
    relay_client_join(&client, relay, cancel);
    if (!relay_client_take_turn(&client, error))
        return false;
    bool follows = switch_server(&client, switched, error);
    relay_client_end_turn(&client);
    return follows && relay_settle(relay, cancel, error);
}
