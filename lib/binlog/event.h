/* Binlog events of MySQL 5.7 to 9.x and MariaDB, and their simple bodies. Nothing here copies:
 * results point into the event's bytes. Damaged input of any kind gives ERROR_BINLOG_CORRUPT and
 * never a read out of bounds. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"
#include "lib/binlog/gtid.h"

enum {
    EVENT_HEADER_SIZE = 19,
    EVENT_CHECKSUM_SIZE = 4,
    EVENT_FLAG_THREAD_SPECIFIC = 0x04, /* the session used a temporary table or CONNECTION_ID() */
    EVENT_FLAG_ARTIFICIAL = 0x20,
    EVENT_FLAG_IGNORABLE = 0x80,
};
#define BINLOG_MAGIC "\xfe\x62\x69\x6e"

typedef enum {
    EVENT_QUERY = 2,
    EVENT_STOP = 3,
    EVENT_ROTATE = 4,
    EVENT_INTVAR = 5,
    EVENT_APPEND_BLOCK = 9,
    EVENT_DELETE_FILE = 11,
    EVENT_RAND = 13,
    EVENT_USER_VAR = 14,
    EVENT_FORMAT_DESCRIPTION = 15,
    EVENT_XID = 16,
    EVENT_BEGIN_LOAD_QUERY = 17,
    EVENT_EXECUTE_LOAD_QUERY = 18,
    EVENT_TABLE_MAP = 19,
    EVENT_WRITE_ROWS_V1 = 23,
    EVENT_UPDATE_ROWS_V1 = 24,
    EVENT_DELETE_ROWS_V1 = 25,
    EVENT_INCIDENT = 26,
    EVENT_HEARTBEAT = 27,
    EVENT_IGNORABLE = 28,
    EVENT_ROWS_QUERY = 29,
    EVENT_WRITE_ROWS = 30,
    EVENT_UPDATE_ROWS = 31,
    EVENT_DELETE_ROWS = 32,
    EVENT_GTID = 33,
    EVENT_ANONYMOUS_GTID = 34,
    EVENT_PREVIOUS_GTIDS = 35,
    EVENT_TRANSACTION_CONTEXT = 36,
    EVENT_VIEW_CHANGE = 37,
    EVENT_XA_PREPARE = 38,
    EVENT_PARTIAL_UPDATE_ROWS = 39,
    EVENT_TRANSACTION_PAYLOAD = 40,
    EVENT_HEARTBEAT_V2 = 41,
    EVENT_TAGGED_GTID = 42,
    EVENT_MARIADB_ANNOTATE_ROWS = 160,
    EVENT_MARIADB_CHECKPOINT = 161,
    EVENT_MARIADB_GTID = 162,
    EVENT_MARIADB_GTID_LIST = 163,
    EVENT_MARIADB_START_ENCRYPTION = 164,
    EVENT_MARIADB_QUERY_COMPRESSED = 165,
    EVENT_MARIADB_WRITE_ROWS_COMPRESSED_V1 = 166,
    EVENT_MARIADB_UPDATE_ROWS_COMPRESSED_V1 = 167,
    EVENT_MARIADB_DELETE_ROWS_COMPRESSED_V1 = 168,
    EVENT_MARIADB_WRITE_ROWS_COMPRESSED = 169,
    EVENT_MARIADB_UPDATE_ROWS_COMPRESSED = 170,
    EVENT_MARIADB_DELETE_ROWS_COMPRESSED = 171,
} EventType;

/* What a file's format description says about the events after it. */
typedef struct {
    bool checksums;
    bool mariadb;
    unsigned server_version; /* as 80402 */
} BinlogFormat;

typedef struct {
    Slice raw; /* header, body and checksum */
    Slice body;
    BinlogFormat format;
    uint32_t timestamp;
    uint32_t server_id;
    uint32_t log_pos; /* the header's end offset; wraps at 4 GiB */
    uint16_t flags;
    uint8_t type;
} Event;

/* The whole event's size, from its first EVENT_HEADER_SIZE bytes. */
uint32_t event_size(const uint8_t *header);
/* raw is exactly one event. A format description is read by its own rules and updates *format. */
bool event_parse(Slice raw, BinlogFormat *format, Event *event, GError **error);
/* True also if the event has no checksum. */
bool event_verify_checksum(const Event *event, GError **error);
/* As SHOW BINLOG EVENTS names it, or "Unknown". */
const char *event_type_name(uint8_t type);

typedef struct {
    Slice file;
    uint64_t offset;
} RotateEvent;
bool event_decode_rotate(const Event *event, RotateEvent *rotate, GError **error);

/* True for the four types that start a transaction, anonymous ones included. */
bool event_is_gtid(const Event *event);
bool event_decode_gtid(const Event *event, Gtid *gtid, GError **error);
/* When the server that logged it committed, in Unix microseconds; 0 before MySQL 8.0 and on
 * MariaDB. */
uint64_t event_gtid_commit_time(const Event *event);
/* True if the event also stands for a BEGIN or an XA START, as most of MariaDB's GTID events do. */
bool event_gtid_opens(const Event *event);
/* A Previous_gtids event or MariaDB's Gtid_list. */
GtidSet *event_decode_gtid_set(const Event *event, GError **error);

/* A session setting that a statement may or may not have been logged with. */
typedef enum {
    SETTING_ABSENT,
    SETTING_OFF,
    SETTING_ON,
} QuerySetting;

typedef struct {
    Slice schema;
    Slice sql;
    Slice time_zone;          /* empty if not logged */
    Slice default_collations; /* MariaDB's character_set_collations; see query_default_collation */
    uint64_t sql_mode;
    uint32_t thread_id;
    uint32_t microseconds;
    uint32_t seconds_taken; /* from the header's time to its logging; wraps if that is earlier */
    uint16_t error_code;
    uint16_t client_collation; /* collation IDs; 0 if not logged */
    uint16_t connection_collation;
    uint16_t server_collation;
    uint16_t utf8mb4_collation;
    uint16_t time_names;               /* the number of lc_time_names; 0 is en_US */
    uint16_t auto_increment_increment; /* 1 if not logged */
    uint16_t auto_increment_offset;
    bool foreign_key_checks;
    QuerySetting explicit_defaults_for_timestamp;
    QuerySetting default_table_encryption;
    /* MariaDB's binlog_alter_two_phase logs an ALTER when it starts, and again when it commits or
     * rolls back. This is true of the copies that must not be run: all but the commit. */
    bool uncommitted_alter;
} QueryEvent;
bool event_decode_query(const Event *event, QueryEvent *query, GError **error);
/* The ID of a collation that the session made its character set's default; 0 past the last. */
unsigned query_default_collation(const QueryEvent *query, unsigned index);
/* An event's body with the query's schema, text, sql_mode, collations, foreign_key_checks and
 * explicit_defaults_for_timestamp. */
GBytes *event_encode_query(const QueryEvent *query);
/* The statement alone, for less work. */
bool event_query_sql(const Event *event, Slice *sql, GError **error);
/* The bits as a value for SET sql_mode on a server of the given kind and version, without the
 * modes that it does not have. */
char *query_sql_mode_names(uint64_t sql_mode, bool from_mariadb, bool to_mariadb,
                           unsigned to_version);

typedef struct {
    bool one_phase;
    char xid[300]; /* as XA COMMIT spells it in the binlog: X'..',X'..',1 */
} XaPrepareEvent;
bool event_decode_xa_prepare(const Event *event, XaPrepareEvent *prepare, GError **error);
