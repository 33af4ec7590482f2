/* DM's task file, checked and resolved for each of its sources.
 * A TaskConfig owns its memory and, but for task_config_apply_source, never changes, so threads
 * may share it. */
#pragma once
#include "lib/binlog/position.h"
#include "lib/config/check.h"
#include "lib/config/copy.h"
#include "lib/config/source.h"
#include "lib/config/throttle.h"
#include "lib/config/validator.h"
#include "lib/db/db.h"
#include "lib/rules/rules.h"

/* What the name of each table that Sluice keeps in a meta schema starts with. */
#define META_TABLE_PREFIX "sluice_"

typedef enum {
    TASK_MODE_INCREMENTAL,
    TASK_MODE_FULL,
    TASK_MODE_ALL,
} TaskMode;

typedef enum {
    SHARD_MODE_NONE,          /* one source and no route, so nothing can be merged */
    SHARD_MODE_UNCOORDINATED, /* is-sharding: false. No locks, but no shard removes rows. */
    SHARD_MODE_PESSIMISTIC,
    SHARD_MODE_OPTIMISTIC,
} ShardMode;

/* One entry of mysql-instances. */
typedef struct {
    char *source_id;
    BinlogPoint start; /* from meta: a position, a GTID set or both; zeroed if there is none */
    Rules *rules;
    unsigned worker_count;
    unsigned checkpoint_flush_seconds;
    bool safe_mode;
    CopyConfig copy;
    ValidatorConfig validator;
} InstanceConfig;

typedef struct {
    char *name;
    TaskMode mode;
    bool validates_only; /* task-mode: validate; incremental, but something else feeds the target */
    char *meta_schema;
    bool remove_meta;
    ShardMode shard_mode;
    bool shard_mode_is_stated; /* the file has turned locks on, rather than left them on */
    bool strict_optimistic;    /* a change that all shards must make together is an error */
    DbConfig target;
    CheckConfig check;
    ThrottleConfig throttle;
    char *timezone; /* "+08:00" or a name, in which users' conditions are read; NULL if not given */
    GPtrArray *ignored_checks; /* strings; see task_config_ignores_check */
    GPtrArray *accounts;       /* strings, as written; see lib/catalog/accounts.h */
    GPtrArray *instances;      /* InstanceConfig */
    GPtrArray *warnings; /* strings: the keys that were accepted but have no effect, and why */
} TaskConfig;

/* origin names the file in errors, which read "ORIGIN:LINE: KEY: cause". */
TaskConfig *task_config_parse(Slice text, const char *origin, GError **error);
/* The same, where the password may be encrypted with key, which may be NULL. */
TaskConfig *task_config_parse_with_key(Slice text, const char *origin, const PasswordKey *key,
                                       GError **error);
void task_config_free(TaskConfig *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskConfig, task_config_free)

/* NULL if the task does not use that source. */
const InstanceConfig *task_config_instance(const TaskConfig *task, const char *source_id);
/* Whether ignore-checking-items has "all" or this item, spelt as in DM. */
bool task_config_ignores_check(const TaskConfig *task, const char *item);
/* Whether it has this very item. "all" passes the prechecks by, but waives no guard. */
bool task_config_waives_guard(const TaskConfig *task, const char *item);

/* Brings a source file's settings into the rules of its instance, if the task has one: they become
 * case-sensitive if either file says so, and gain the source's filters, except where the task has a
 * filter with the same schema and table patterns. Call it before the task is shared. The source
 * may be freed afterwards. */
void task_config_apply_source(TaskConfig *task, const SourceConfig *source);

static inline bool task_config_takes_locks(const TaskConfig *task)
{
    return task->shard_mode == SHARD_MODE_PESSIMISTIC || task->shard_mode == SHARD_MODE_OPTIMISTIC;
}
