/* The sections that files have in common or that are large enough for a file of their own: their
 * keys, and readers of nodes that have passed keys_check. Private to lib/config. A reader that
 * fails leaves what it made for its caller to clear. */
#pragma once
#include "lib/binlog/position.h"
#include "lib/config/check.h"
#include "lib/config/copy.h"
#include "lib/config/source.h"
#include "lib/config/syntax/keys.h"
#include "lib/config/task.h"
#include "lib/db/db.h"
#include "lib/rules/rule.h"

enum {
    MAX_THREADS = 1024,
    MAX_SOURCE_ID_LENGTH = 32,
};

/* target-database and from */
extern const Key DATABASE_KEYS[];
bool database_read(const Node *section, const PasswordKey *key, DbConfig *db, GError **error);
void database_clear(DbConfig *db);

/* For names that become part of a path and of a row's key. */
bool identifier_check(const Node *node, long max_length, GError **error);
/* Zero, which DM writes for "not set", gives otherwise too. */
unsigned count_or(const Node *section, const char *key, unsigned otherwise);
/* Either node may be NULL. */
bool start_read(const Node *binlog_name, const Node *gtids, BinlogPoint *start, GError **error);
/* The user's SQL, if node is not NULL, must be one balanced expression. */
bool condition_check(const Node *node, const char *condition, GError **error);

/* The keys that a source file shares with DM 1.0's dm-worker.toml. */
extern const Key SOURCE_KEYS[];
/* Checks and reads a whole source file. */
SourceConfig *source_config_of(Document *document, const PasswordKey *key, GError **error);

extern const Key DUMPER_KEYS[];
extern const Key LOADER_KEYS[];
/* Either section may be NULL. */
bool copy_read(const Node *dumper, const Node *loader, CopyConfig *copy, GError **error);
void copy_clear(CopyConfig *copy);

/* Each appends the rules of one entry to an array from rule_array_new. */
typedef bool RuleReader(const Node *entry, GPtrArray *rules, GError **error);
RuleReader table_list_read, route_read, filter_read, mapping_read, expression_read;
extern const Key TABLE_LIST_KEYS[], ROUTE_KEYS[], FILTER_KEYS[], MAPPING_KEYS[], EXPRESSION_KEYS[];
/* The shadow and trash rules that the top of a task file asks for. */
RuleReader online_ddl_read;

extern const Key VALIDATOR_KEYS[];
/* section may be NULL. */
bool validator_read(const Node *section, ValidatorConfig *validator, GError **error);

extern const Key CHECK_KEYS[];
/* From the top of a task file. target is read already, and gets PostgreSQL's port where due. */
bool check_config_read(const Node *root, const PasswordKey *key, DbConfig *target,
                       CheckConfig *check, GError **error);
void check_config_clear(CheckConfig *check);

extern const Key THROTTLE_KEYS[];
/* section may be NULL. */
bool throttle_config_read(const Node *section, const PasswordKey *key, ThrottleConfig *throttle,
                          GError **error);

extern const Key TASK_KEYS[];
/* Checks and reads a whole task file. */
TaskConfig *task_config_of(Document *document, const PasswordKey *key, GError **error);
