/* What a source says about itself and its binlog. */
#pragma once
#include "lib/config/source.h"

#define RELAY_HINT_PRIVILEGES "the source's user needs REPLICATION SLAVE and REPLICATION CLIENT"
#define RELAY_HINT_START_OVER                                                                  \
    "bring the target up to a position that the source has, put that in the task's meta, and " \
    "run stop-task and start-task --remove-meta"
#define RELAY_HINT_NEW_SERVER                                                                 \
    "if both log GTIDs, set enable-gtid in the source's file and run operate-source update; " \
    "otherwise " RELAY_HINT_START_OVER

typedef struct {
    BinlogPoint end;
    GPtrArray *files; /* names, oldest first; never empty */
    bool logs_gtids;  /* every transaction gets one */
    bool mariadb;
    bool local_gtids; /* it is a Galera node whose GTIDs mean nothing on the others */
} BinlogInfo;

/* Fills *binlog, which is zeroed, on a connection of its own. It is of the server preferred_uuid,
 * which may be NULL, as long as the source's address still leads there. */
bool source_read_binlog_info(const SourceConfig *source, const char *preferred_uuid, Cancel *cancel,
                             BinlogInfo *binlog, GError **error);
void binlog_info_clear(BinlogInfo *binlog);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BinlogInfo, binlog_info_clear)

bool source_has_file(const BinlogInfo *binlog, const char *name);
/* Fails with ERROR_RELAY_POSITION if the file is purged or was never there. */
bool source_check_file(const BinlogInfo *binlog, const char *name, GError **error);
/* Fails with ERROR_RELAY_POSITION if gtids are of the other kind of server. */
bool source_check_gtid_form(bool mariadb, const GtidSet *gtids, GError **error);

/* The part of gtids that the server has issued itself. */
GtidSet *source_own_gtids(const GtidSet *gtids, const char *server_uuid, GError **error);

/* Looks for that server behind the address, and sets *found. If it is there, all later connections
 * of the config go to it. */
bool source_seek(const DbConfig *config, const char *server_uuid, bool *found, Cancel *cancel,
                 GError **error);
/* Connects, failing with a transient error if another server than that answers. */
Db *source_connect(const SourceConfig *source, const char *server_uuid, Cancel *cancel,
                   GError **error);
/* Asks the source where its binlog ends now, on a connection of its own. Fills *end, which is
 * zeroed; its suffix is 0. */
bool relay_source_end(const SourceConfig *source, Cancel *cancel, BinlogPoint *end, GError **error);
/* relay_source_end on the caller's connection. */
bool source_read_end(Db *db, BinlogPoint *end, GError **error);
/* BinlogPos: the end of each of its binlog files, oldest first; never empty. */
GArray *source_list_files(Db *db, GError **error);
