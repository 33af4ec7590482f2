/* DM's source file.
 * A SourceConfig owns its memory and never changes, so threads may share it. */
#pragma once
#include "lib/binlog/position.h"
#include "lib/config/password.h"
#include "lib/db/db.h"

typedef enum {
    SOURCE_FLAVOR_ANY,
    SOURCE_FLAVOR_MYSQL,
    SOURCE_FLAVOR_MARIADB,
} SourceFlavor;

/* Zero turns each of them off. */
typedef struct {
    int64_t interval_seconds;
    int64_t expires_hours;
    bool expires_unneeded; /* those hours count from when a file was last needed, not written */
    uint64_t remain_gib;
} PurgeConfig;

typedef struct {
    char *source_id;
    DbConfig from; /* with an affinity, so that all who use it reach one server */
    bool enable_gtid;
    GPtrArray *ignored_channels; /* names of replication channels that bring nothing to a task */
    bool accepts_filters;        /* its replication and binlog filters hide nothing from a task */
    bool enable_relay;           /* fetch the binlog even before a task needs it */
    BinlogPoint relay_start;     /* relay-binlog-name and relay-binlog-gtid; zeroed if neither */
    uint32_t server_id;          /* 0 to have one chosen */
    bool auto_resume;            /* checker.check-enable: whether transient errors are retried */
    int64_t backoff_min_ms;
    int64_t backoff_max_ms;
    PurgeConfig purge;
    bool enabled;        /* false: the source is known, but nothing runs for it */
    char *relay_dir;     /* NULL if not given; the worker's own relay-dir comes first */
    SourceFlavor flavor; /* what the server must turn out to be */
    bool case_sensitive; /* this and filters reach a task through task_config_apply_source */
    GPtrArray *filters;  /* Rule */
    GPtrArray *warnings; /* strings: the keys that were accepted but have no effect, and why */
} SourceConfig;

/* origin names the file in errors, which read "ORIGIN:LINE: KEY: cause". */
SourceConfig *source_config_parse(Slice text, const char *origin, GError **error);
/* The same, where the password may be encrypted with key, which may be NULL. */
SourceConfig *source_config_parse_with_key(Slice text, const char *origin, const PasswordKey *key,
                                           GError **error);
void source_config_free(SourceConfig *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceConfig, source_config_free)
