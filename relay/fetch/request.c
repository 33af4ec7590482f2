#include "relay/fetch/request.h"

#include "lib/base/error.h"
#include "relay/fetch/audit.h"
#include "relay/fetch/backfill.h"
#include "relay/fetch/control.h"
#include "relay/fetch/succession.h"
#include "relay/source/names.h"
#include "relay/store/catalog.h"
#include "relay/store/lookup.h"

typedef struct {
    const RelayClient *client;
    const BinlogPoint *start;
    BinlogInfo binlog;
    const RelayFile *last; /* NULL if the relay is empty */
    GError *dead_end;      /* why the relay can go no further; NULL if it is empty or streaming */
} FileRequest;

static void request_clear(FileRequest *request)
{
    binlog_info_clear(&request->binlog);
    g_clear_error(&request->dead_end);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FileRequest, request_clear)

static bool follows_present_server(const FileRequest *request)
{
    return request->last &&
           g_str_equal(request->last->dir->server_uuid, request->binlog.end.server_uuid);
}

static bool source_is_reset(const FileRequest *request)
{
    return follows_present_server(request) &&
           error_is(request->dead_end, ERROR_RELAY_SOURCE_CHANGED);
}

static bool report_overtaken(GError **error)
{
    return error_set(error, ERROR_DB_CONNECTION, "the source has just changed");
}

static bool assess(FileRequest *request, GError **error)
{
    const RelayClient *client = request->client;
    if (relay_is_streaming(client->relay) && audit_raises_doubt(client->relay, client->cancel) &&
        !relay_client_disconnect(client, error))
        return false;
    if (!relay_client_connect(client, &request->dead_end) &&
        !error_is(request->dead_end, ERROR_RELAY_POSITION) &&
        !error_is(request->dead_end, ERROR_RELAY_SOURCE_CHANGED))
        return error_move(error, &request->dead_end);
    const char *followed = catalog_last_server(client->relay);
    if (!source_read_binlog_info(client->relay->source,
                                 followed ? followed : request->start->server_uuid, client->cancel,
                                 &request->binlog, error))
        return false;
    relay_notice_end(client->relay, &request->binlog.end);
    request->last = catalog_last(client->relay, NULL);
    return !request->last || request->dead_end || follows_present_server(request) ||
           report_overtaken(error);
}

static bool start_dir(FileRequest *request, const char *name, GError **error)
{
    Relay *relay = request->client->relay;
    bool reset = source_is_reset(request);
    /* Fetching the same file again would end in the same place. */
    if (!reset && follows_present_server(request) && source_has_file(&request->binlog, name) &&
        binlog_name_compare(name, request->last->name) <= 0)
        return error_move(error, &request->dead_end);
    /* Another server gets the number that the relay in which the start was taken would give it. */
    const BinlogPoint *start = request->start;
    const char *present = request->binlog.end.server_uuid;
    bool switched = start->server_uuid[0] && !g_str_equal(start->server_uuid, present);
    if (!source_check_file(&request->binlog, name, error) ||
        !catalog_add_dir(relay, present, start->pos.suffix + switched,
                         reset ? LINK_RESET : LINK_GAP, name, NULL, error))
        return false;
    request->last = catalog_last(relay, NULL);
    relay_enter_phase(relay, PHASE_CONNECTING, NULL);
    return true;
}

/* Leaves the named file of the present server either held, or ahead of the fetcher. */
static bool provide(FileRequest *request, const char *name, GError **error)
{
    Relay *relay = request->client->relay;
    if (!request->last || request->dead_end)
        return start_dir(request, name, error);
    const RelaySubDir *dir = request->last->dir;
    if (catalog_find(relay, dir, name))
        return true;
    return source_check_file(&request->binlog, name, error) &&
           (binlog_name_compare(name, catalog_find(relay, dir, NULL)->name) > 0 ||
            backfill_from(request->client, dir, name, error));
}

static bool check_not_ahead(const FileRequest *request, GError **error)
{
    BinlogPos wanted = request->start->pos;
    const BinlogPos *end = &request->binlog.end.pos;
    wanted.suffix = 0;
    if (binlog_pos_compare(&wanted, end) <= 0)
        return true;
    g_autofree char *wanted_text = binlog_pos_format(&wanted);
    g_autofree char *end_text = binlog_pos_format(end);
    error_report(error, ERROR_RELAY_POSITION, "%s is past the end of the source's binlog, %s",
                 wanted_text, end_text);
    return error_set_hint(error, "check that the position is of this source; if its binlog was "
                                 "reset, " RELAY_HINT_START_OVER);
}

static bool check_gtids_usable(const FileRequest *request, const char *server_uuid, GError **error)
{
    const BinlogPoint *start = request->start;
    if (!start->pos.file[0])
        return request->binlog.logs_gtids ||
               error_set(error, ERROR_RELAY_POSITION,
                         "the start is a GTID set, but the source does not have gtid_mode=ON");
    if (start->gtids && request->client->relay->source->enable_gtid)
        return succession_check_gtids_shared(&request->binlog, error);
    g_autofree char *where = binlog_pos_format(&start->pos);
    error_report(error, ERROR_RELAY_SOURCE_CHANGED,
                 "%s is a position of server %s, but the source is now server %s", where,
                 server_uuid, request->binlog.end.server_uuid);
    return error_set_hint(error, RELAY_HINT_NEW_SERVER);
}

static bool check_not_before_reset(const FileRequest *request, const char *server_uuid,
                                   GError **error)
{
    uint32_t suffix = request->start->pos.suffix;
    if (suffix == 0 || !(source_is_reset(request) ||
                         lookup_was_reset(request->client->relay, server_uuid, suffix)))
        return true;
    g_autofree char *where = binlog_pos_format(&request->start->pos);
    error_report(error, ERROR_RELAY_SOURCE_CHANGED, "the source's binlog was reset after %s",
                 where);
    return error_set_hint(error, RELAY_HINT_START_OVER);
}

/* Sets found->file if the relay holds the start, and otherwise name to the source's file. */
static bool choose_file(FileRequest *request, StartFile *found, char *name, GError **error)
{
    Relay *relay = request->client->relay;
    const BinlogPoint *start = request->start;
    const char *present = request->binlog.end.server_uuid;
    const RelaySubDir *home = lookup_home(relay, start);
    const char *server_uuid = start->server_uuid[0] ? start->server_uuid
                              : home                ? home->server_uuid
                                                    : present;
    bool held_is_stale = source_is_reset(request) && start->pos.suffix == 0;
    if (start->pos.file[0] && !held_is_stale)
        found->file = lookup_position(relay, server_uuid, home, &start->pos);
    found->by_position = found->file || (start->pos.file[0] && g_str_equal(server_uuid, present));
    if (found->file)
        return true;
    if (!check_not_before_reset(request, server_uuid, error))
        return false;
    if (found->by_position) {
        g_strlcpy(name, start->pos.file, BINLOG_NAME_SIZE);
        return check_not_ahead(request, error);
    }

    if (!check_gtids_usable(request, server_uuid, error) ||
        (!request->dead_end && !lookup_gtids_anywhere(relay, start->gtids, &found->file, error)))
        return false;
    if (found->file)
        return true;
    if ((start->pos.file[0] && !succession_check(relay, &request->binlog, start->gtids,
                                                 request->client->cancel, error)) ||
        !feed_locate(relay->source, &request->binlog, start->gtids, request->client->cancel, name,
                     error))
        return false;
    const BinlogPos *end = &request->binlog.end.pos;
    int order = binlog_name_compare(name, end->file);
    found->source_size = order < 0 ? UINT64_MAX : order == 0 ? end->offset : 0;
    return true;
}

static bool await_file(const RelayClient *client, const RelaySubDir *dir, const char *name,
                       const RelayFile **file, GError **error)
{
    for (;;) {
        const RelayFile *last = catalog_last(client->relay, NULL);
        *file = catalog_find(client->relay, dir, name);
        if (*file)
            return true;
        if (last->dir != dir || binlog_name_compare(last->name, name) >= 0)
            return report_overtaken(error);
        uint64_t whole = UINT64_MAX;
        if (!catalog_await_growth(client, last, &whole, error))
            return false;
    }
}

bool request_start_file(const RelayClient *client, const BinlogPoint *start, StartFile *found,
                        GError **error)
{
    Relay *relay = client->relay;
    *found = (StartFile){.by_position = true};
    if (!start->pos.file[0] && !start->gtids)
        return error_set(error, ERROR_ARGUMENT, "the start has neither a position nor a GTID set");
    const RelaySubDir *home = lookup_home(relay, start);
    if (home)
        found->file = lookup_position(relay, home->server_uuid, home, &start->pos);
    if (found->file) {
        relay_rouse(relay);
        return true;
    }

    if (!relay_client_take_turn(client, error))
        return false;
    g_auto(FileRequest) request = {.client = client, .start = start};
    char name[BINLOG_NAME_SIZE] = "";
    bool ok = assess(&request, error) && choose_file(&request, found, name, error) &&
              (found->file || provide(&request, name, error));
    relay_client_end_turn(client);
    return ok && (found->file || await_file(client, request.last->dir, name, &found->file, error));
}
