/* Errors as values: a code from one catalogue, a cause and a hint.
 * Every GError made here is in SLUICE_ERROR. Callers branch on the code, never on the text, add
 * context with g_prefix_error, and log an error once, where they handle it. A message puts a value
 * of a row in quotes, so that the web page can hide it. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#include "lib/base/collections.h"

/* X(name, number, class, scope, level, transient). Numbers and words are DM's where it has the
 * error. A transient error heals by itself, so the work is tried again after a delay. */
#define ERROR_CATALOGUE(X)                                                        \
    X(ERROR_DB_CONNECTION, 10003, "database", "not-set", "high", true)            \
    X(ERROR_DB_REFUSED, 10006, "database", "not-set", "high", false)              \
    X(ERROR_DB_BUSY, 10101, "database", "not-set", "medium", true)                \
    X(ERROR_DB_ACCESS, 10102, "database", "not-set", "high", false)               \
    X(ERROR_DB_READ_ONLY, 10103, "database", "not-set", "high", true)             \
    X(ERROR_SQL_OPERATION, 11017, "functional", "internal", "low", false)         \
    X(ERROR_ARGUMENT, 11201, "functional", "internal", "low", false)              \
    X(ERROR_CANCELLED, 11202, "functional", "internal", "low", false)             \
    X(ERROR_TIMEOUT, 11203, "functional", "internal", "medium", true)             \
    X(ERROR_IO, 11204, "functional", "internal", "high", false)                   \
    X(ERROR_DISK_FULL, 11205, "functional", "internal", "high", true)             \
    X(ERROR_FORMAT_VERSION, 11206, "functional", "internal", "high", false)       \
    X(ERROR_NOT_FOUND, 11207, "functional", "internal", "medium", false)          \
    X(ERROR_EXISTS, 11208, "functional", "internal", "medium", false)             \
    X(ERROR_UNSUPPORTED, 11209, "functional", "internal", "high", false)          \
    X(ERROR_SQL_SYNTAX, 11210, "functional", "internal", "high", false)           \
    X(ERROR_PATTERN, 11211, "functional", "internal", "medium", false)            \
    X(ERROR_INSECURE, 11230, "functional", "internal", "high", false)             \
    X(ERROR_BINLOG_CORRUPT, 11212, "functional", "upstream", "high", false)       \
    X(ERROR_CONFIG, 20101, "config", "internal", "medium", false)                 \
    X(ERROR_RULE, 20102, "config", "internal", "high", false)                     \
    X(ERROR_PRECHECK, 26005, "task-check", "internal", "medium", false)           \
    X(ERROR_RELAY_POSITION, 30101, "relay-unit", "upstream", "high", false)       \
    X(ERROR_RELAY_SOURCE_CHANGED, 30102, "relay-unit", "upstream", "high", false) \
    X(ERROR_RELAY_CORRUPT, 30103, "relay-unit", "internal", "high", false)        \
    X(ERROR_COPY, 34101, "load-unit", "downstream", "high", false)                \
    X(ERROR_SCHEMA_MISMATCH, 36027, "sync-unit", "internal", "high", false)       \
    X(ERROR_TARGET_DRIFT, 36101, "sync-unit", "downstream", "high", false)        \
    X(ERROR_FENCED, 36102, "sync-unit", "downstream", "high", false)              \
    X(ERROR_OUTCOME_UNKNOWN, 36103, "sync-unit", "downstream", "high", false)     \
    X(ERROR_VALUE_LOSS, 36104, "sync-unit", "downstream", "high", false)          \
    X(ERROR_META_CORRUPT, 36105, "sync-unit", "downstream", "high", false)        \
    X(ERROR_TABLE_ALTERED, 36120, "sync-unit", "downstream", "medium", true)      \
    X(ERROR_TARGET_CHANGED, 36130, "sync-unit", "downstream", "high", true)       \
    X(ERROR_TARGET_WENT_BACK, 36131, "sync-unit", "downstream", "high", true)     \
    X(ERROR_FOREIGN_ROWS, 36132, "sync-unit", "downstream", "high", false)        \
    X(ERROR_REPLICATION_LOOP, 36133, "sync-unit", "upstream", "high", false)      \
    X(ERROR_TWIN_TRIGGER, 36134, "sync-unit", "downstream", "high", false)        \
    X(ERROR_LOST_CASCADE, 36135, "sync-unit", "downstream", "high", false)        \
    X(ERROR_RESYNC, 36140, "sync-unit", "downstream", "high", false)              \
    X(ERROR_RESYNC_OVER, 36141, "sync-unit", "downstream", "low", true)           \
    X(ERROR_SHARD_CONFLICT, 36008, "sync-unit", "internal", "high", false)        \
    X(ERROR_LOCK_NOT_FOUND, 38019, "dm-master", "internal", "high", false)        \
    X(ERROR_LOCK_RESOLVING, 38020, "dm-master", "internal", "high", false)        \
    X(ERROR_LOCK_OWNER, 38024, "dm-master", "internal", "high", false)            \
    X(ERROR_STORE, 38101, "dm-master", "internal", "high", false)                 \
    X(ERROR_STORE_CONFLICT, 38102, "dm-master", "internal", "medium", true)       \
    X(ERROR_STORE_KEY, 38130, "dm-master", "internal", "high", false)             \
    X(ERROR_NOT_LEADER, 38105, "dm-master", "internal", "high", false)            \
    X(ERROR_RPC_UNAVAILABLE, 38103, "dm-master", "internal", "high", true)        \
    X(ERROR_RPC, 38104, "dm-master", "internal", "high", false)                   \
    X(ERROR_NOT_READY, 40101, "dm-worker", "internal", "medium", true)            \
    X(ERROR_NOT_RUNNING, 40050, "dm-worker", "internal", "high", false)           \
    X(ERROR_NOT_PAUSED, 40051, "dm-worker", "internal", "high", false)

typedef enum {
#define X(name, number, ...) name = (number),
    ERROR_CATALOGUE(X)
#undef X
} ErrorCode;

#define SLUICE_ERROR (sluice_error_quark())
GQuark sluice_error_quark(void);

void error_report(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Yields false, so that a failing function can `return error_set(...)`. */
#define error_set(error, code, ...) (error_report((error), (code), __VA_ARGS__), error_failure())
static inline bool error_failure(void)
{
    return false;
}

/* Reports "TEXT: strerror(errno)" as ERROR_IO or ERROR_DISK_FULL. Returns false. */
bool error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Says what the user can do about *error, replacing an earlier hint. Returns false. */
bool error_set_hint(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Puts context before the message of *error. Yields false. */
#define error_prefix(error, ...) (g_prefix_error((error), __VA_ARGS__), error_failure())
/* Records the database server's own error number. */
void error_set_server_code(GError **error, unsigned server_code);
/* Moves *from into *to, leaving *from NULL. Returns false. */
bool error_move(GError **to, GError **from);

bool error_is(const GError *error, ErrorCode code);
bool error_is_transient(const GError *error);
/* Transient, or cancelled: it says nothing about what was asked. */
#define error_is_inconclusive(error) \
    (error_is_transient(error) || error_is((error), ERROR_CANCELLED))
/* Empty if there is none. */
const char *error_hint(const GError *error);
/* Zero if the error did not come from a database server. */
unsigned error_server_code(const GError *error);
/* Whether that is one of codes, which end in 0. */
bool error_has_server_code(const GError *error, const unsigned *codes);
/* DM's form, "[code=N:class=C:scope=S:level=L] text", as valid UTF-8. The hint is left out. */
char *error_format(const GError *error);
