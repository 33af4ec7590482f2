/* One source's binlog, kept in local files in DM's layout, for any number of readers. The files are
 * whole copies of the source's. Readers see only whole transactions. A thread of the relay's own
 * fetches, and reconnects after transient errors. Callable from any thread.
 */
#pragma once
#include "lib/config/source.h"
#include "relay/store/duty.h"

/* Locks directory, which is this source's alone, and cuts a torn tail. Does not wait for the
 * source. The config outlives the relay, and the relay outlives its readers. */
Relay *relay_open(const SourceConfig *source, const char *directory, RelayDuty duty,
                  GError **error);
void relay_close(Relay *relay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Relay, relay_close)

typedef struct {
    char *sub_dir;   /* "<server_uuid>.000001"; NULL before the first fetch */
    BinlogPoint end; /* of what readers can see */
    GError *error;   /* why it is not fetching, or NULL; a transient error is being retried */
    RelayDuty duty;
    int64_t binlog_off_ms; /* when its server was last found to keep no binlog; 0 if never */
} RelayStatus;

/* Fills *status, which is zeroed. Does no I/O. */
void relay_status(Relay *relay, RelayStatus *status);
void relay_status_clear(RelayStatus *status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RelayStatus, relay_status_clear)

/* The server that a position is of: that of its suffix; with none, that of the newest sub-directory
 * that holds it, or else of the newest. False if there is no such sub-directory. Does no I/O. */
bool relay_find_server(Relay *relay, const BinlogPos *pos, char server_uuid[SERVER_UUID_SIZE]);
/* Whether a sub-directory after that of a reader's position is of that server. Does no I/O. */
bool relay_goes_on_to(Relay *relay, const BinlogPos *pos, const char *server_uuid);

/* The age of the first transaction after applied, a point from a reader of this relay, for a caller
 * who cannot tell that there is none. source_now_ms is the Unix time by the source's clock. */
uint64_t relay_lag_seconds(Relay *relay, const BinlogPoint *applied, int64_t source_now_ms);
