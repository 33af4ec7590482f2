/* What can be known to go wrong with a task before it starts.
 * The caller asks the servers itself, and changes nothing on them. An error blocks the start and a
 * warning does not. What only a fresh start depends on is never an error for a subtask whose
 * progress is on the target. */
#pragma once
#include "lib/config/task.h"
#include "master/precheck/facts.h"

/* One of the task's sources. */
typedef struct {
    const SourceConfig *config;
    const InstanceConfig *instance;
    int64_t start_time;        /* Unix time; 0 if not given */
    uint64_t relay_free_bytes; /* 0 if unknown */
    /* Whether its relay may hold a binlog file or, for "", any. NULL if it has no relay. */
    bool (*relay_may_hold)(void *worker, const char *name, Cancel *cancel);
    void *worker;
} PrecheckSource;

typedef struct {
    const TaskConfig *task; /* with task_config_apply_source done */
    const PrecheckSource *sources;
    size_t source_count;
    bool remove_meta;
    /* It is to replace a task that runs the other way, and the target's triggers and events will
     * be out of the way by then. */
    bool takes_over;
    int64_t max_errors; /* listed for one item, as is the next; 0 for DM's default */
    int64_t max_warnings;
    Cancel *cancel;
} PrecheckOptions;

/* The severity of an entry that is no finding: it says how one connection is protected. */
#define PRECHECK_CONNECTION "connection"

/* The findings, as Pb__CheckFinding in arena: errors first, and the connections last. NULL if a
 * server cannot be asked. With facts, which it fills for a plan, it reads rows for longer. */
GPtrArray *precheck_run(const PrecheckOptions *options, Arena *arena, PrecheckFacts *facts,
                        GError **error);
/* Fails with ERROR_PRECHECK, in DM's words and with the errors, if there is one. */
bool precheck_judge(const GPtrArray *findings, GError **error);
/* The warnings, one a line; empty if there are none. */
char *precheck_format_warnings(const GPtrArray *findings, Arena *arena);

/* A name in quotes, with its source unless source_id is NULL. */
char *precheck_label(Arena *arena, const TableName *name, const char *source_id);
/* Whether cause, which may be NULL, ends all asking, and is not the answer to one question. */
bool precheck_lost_server(const GError *cause);
