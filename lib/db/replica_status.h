/* What a server replicates from others, and how far it has come: its replication channels, and its
 * membership of a replication group or a Galera cluster. */
#pragma once
#include "lib/db/db.h"

/* What the server's unnamed channel is called in files and messages. */
#define REPLICA_DEFAULT_CHANNEL "default"

typedef enum {
    THREAD_STOPPED,
    THREAD_CONNECTING,
    THREAD_RUNNING,
} ThreadState;

typedef enum {
    REPLICATE_DO_DB,
    REPLICATE_IGNORE_DB,
    REPLICATE_DO_TABLE,
    REPLICATE_IGNORE_TABLE,
    REPLICATE_WILD_DO_TABLE,
    REPLICATE_WILD_IGNORE_TABLE,
    /* These three go by where a change was made, so they can hide changes to any table. */
    REPLICATE_IGNORE_SERVER_IDS,
    REPLICATE_DO_DOMAIN_IDS,
    REPLICATE_IGNORE_DOMAIN_IDS,
    REPLICATE_FILTER_COUNT,
} ReplicateFilter;

/* As SHOW REPLICA STATUS heads them. */
extern const char *const REPLICATE_FILTER_NAMES[REPLICATE_FILTER_COUNT];

/* No string is NULL, unless it says so. */
typedef struct {
    const char *name;
    const char *primary;      /* "host:port"; NULL for the channel of a replication group */
    const char *primary_uuid; /* empty on MariaDB */
    uint64_t primary_server_id;
    ThreadState receiver;
    ThreadState applier;
    uint64_t error_number; /* the applier's, else the receiver's; 0 if there is none */
    bool listening;        /* the receiver has stored all that has reached it */
    /* Places in the primary's binlog, as "file:offset"; for a group, GTID sets. */
    const char *received;
    const char *applied;
    uint64_t seconds_behind; /* 0 also if the server does not tell */
    /* On MySQL, these two are 0 before replica_status_count_heartbeats. */
    uint64_t heartbeats;        /* received */
    int64_t heartbeat_us;       /* their period; 0 if there are none */
    const char *received_gtids; /* may be empty, if it does not replicate by GTID */
    const char *filters[REPLICATE_FILTER_COUNT]; /* lists, with commas */
} ReplicaChannel;

typedef struct {
    GArray *channels; /* ReplicaChannel */
    /* The privilege for want of which channels may be missing here; NULL if all are shown. */
    const char *unseen;
    /* A set of the servers whose transactions come by dropped channels: MySQL's UUIDs, MariaDB's
     * server IDs, or "*" for any. */
    GHashTable *dropped_origins;
    bool logs_updates; /* what it replicates goes into its own binlog */
    bool read_only;
    const char *replicated_gtids; /* MariaDB's gtid_slave_pos; else empty */
    bool galera;
    uint64_t galera_nodes;
    bool galera_connected; /* it is ready, and in the cluster's primary component */
    GStringChunk *strings;
} ReplicaStatus;

/* A missing privilege is no error. */
ReplicaStatus *replica_status_read(Db *db, GError **error);
void replica_status_free(ReplicaStatus *status);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReplicaStatus, replica_status_free)

static inline const ReplicaChannel *replica_status_channel(const ReplicaStatus *status, guint index)
{
    return &g_array_index(status->channels, ReplicaChannel, index);
}

/* MySQL has them in performance_schema. Fails with ERROR_DB_REFUSED if that is off, or may not be
 * read. */
bool replica_status_count_heartbeats(ReplicaStatus *status, Db *db, GError **error);
/* names are strings. With "*" among them, unseen channels go too. */
void replica_status_drop_channels(ReplicaStatus *status, const GPtrArray *names);
/* The entries of a GTID set's text, split at its commas, that are of one of origins, which is like
 * dropped_origins; or else those that are not. */
char **replica_gtids_select(const char *gtids, GHashTable *origins, bool of_origins);
/* Whether changes of other servers can be reaching its tables now. */
bool replica_status_is_applying(const ReplicaStatus *status);
/* On a Galera node: returns once it has applied all that the cluster had committed at the call. */
bool replica_status_await_galera(Db *db, GError **error);
