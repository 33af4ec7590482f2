/* What a relay's threads share, and how they wait for each other.
 *
 * The fetcher alone appends, and ends PHASE_CONNECTING; any other thread can only ask for it.
 * A reader that needs more than the relay holds first takes the turn, a lock that one reader holds
 * at a time. Only the turn's holder adds older files, or starts a sub-directory while the fetcher
 * rests; and nobody else rouses a resting fetcher meanwhile. The holder alone purges, and may park
 * the fetcher to act in its place. The mutex is never held across I/O. */
#pragma once
#include <pthread.h>

#include "lib/config/source.h"
#include "relay/store/duty.h"
#include "relay/store/meta.h"
#include "relay/store/timeline.h"

/* Lives as long as the relay, even if it is purged. */
typedef struct {
    char *path;
    char server_uuid[SERVER_UUID_SIZE];
    uint32_t suffix;
    RelayLink link;
    bool abandoned; /* under the mutex: it is damaged and its server gone, so no reader starts here
                     */
} RelaySubDir;

/* Likewise. */
typedef struct {
    const RelaySubDir *dir;
    char *path;
    char name[BINLOG_NAME_SIZE];
    uint64_t size;    /* under the mutex: how much readers may see */
    unsigned edition; /* under the mutex: how often a new copy has replaced it */
} RelayFile;

typedef enum {
    PHASE_IDLE, /* empty, until a reader says where to start */
    PHASE_CONNECTING,
    PHASE_STREAMING, /* the source's binlog is known to continue what is held */
    PHASE_BACKING_OFF,
    PHASE_STOPPED, /* until a reader opens */
    PHASE_HALTED,  /* by its duty */
} RelayPhase;

struct Relay {
    const SourceConfig *source;
    char *directory;
    int lock;
    Cancel *closing;
    pthread_t fetcher;
    bool fetcher_started;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    GPtrArray *dirs;  /* oldest first */
    GPtrArray *files; /* of all sub-directories, oldest first; only the last one grows */
    RelayMark mark;   /* of the last file */
    RelayPhase phase;
    GError *error; /* set when backing off, stopped or halted */
    RelayDuty duty;
    Cancel *attempt; /* ends what the fetcher is doing; NULL while it does nothing */
    bool turn_taken;
    bool parked;        /* by the turn's holder: the fetcher begins no attempt */
    GPtrArray *readers; /* RelayClient */
    GPtrArray *purged_dirs;
    GPtrArray *purged_files;
    Timeline timeline;
    int64_t binlog_off_ms;     /* as in RelayStatus */
    char *identity;            /* of the server that was last fetched from; NULL before that */
    int64_t diverged_since_ms; /* see succession.h; 0 if it has not */
};

/* error, which is copied, is NULL for PHASE_STREAMING. A full disk stays the relay's error there,
 * until something is published. */
void relay_enter_phase(Relay *relay, RelayPhase phase, const GError *error);
bool relay_is_streaming(Relay *relay);
/* Has a stopped fetcher try again, without waiting for it. */
void relay_rouse(Relay *relay);
/* With the mutex held: has the fetcher end its attempt, and begin another if it may. */
void relay_interrupt_locked(Relay *relay);
/* With the mutex held: fails with the relay's error if it is backing off, stopped or halted. */
bool relay_check_fetching(const Relay *relay, GError **error);

/* A thread that waits on the relay and can be cancelled. It stays in place while joined. */
typedef struct {
    Relay *relay;
    Cancel *cancel;
    /* Of a reader, under the mutex: no file from here on is purged, and none at all if NULL. */
    const RelayFile *reading;
} RelayClient;

void relay_client_join(RelayClient *client, Relay *relay, Cancel *cancel);
void relay_client_leave(RelayClient *client);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RelayClient, relay_client_leave)
/* Makes it a reader until it leaves, and sets reading. */
void relay_client_read(RelayClient *client, const RelayFile *file);
/* With the mutex held: waits for any change. */
bool relay_client_wait(const RelayClient *client, GError **error);

bool relay_client_take_turn(const RelayClient *client, GError **error);
void relay_client_end_turn(const RelayClient *client);
/* For the turn's holder: has a resting fetcher try again, and fails with the relay's error unless
 * it then streams or is idle. */
bool relay_client_connect(const RelayClient *client, GError **error);
/* For the turn's holder: has a streaming fetcher end its dump and try again, and waits. */
bool relay_client_disconnect(const RelayClient *client, GError **error);
/* For the turn's holder: ends the fetcher's attempt, and allows no other until the turn ends. */
bool relay_client_park_fetcher(const RelayClient *client, GError **error);
