/* Follows one server's binlog for what changes a task's tables, apart from the writes that are
 * expected there. Where the binlog cannot tell, as after a failover or a purge, it doubts
 * everything. One thread uses a watch. */
#pragma once
#include "checker/changes/changed_keys.h"
#include "lib/binlog/position.h"

/* All of it outlives the watch. */
typedef struct {
    const DbConfig *server;
    /* Sets *routed, which is zeroed, to the target's name for a table or a schema that matters. */
    bool (*route)(const void *data, const TableName *name, TableName *routed);
    const void *data;
    const char *writer;        /* the task whose rows are expected; or NULL */
    const GArray *own_threads; /* uint64_t: the connections whose statements are; or NULL */
    /* Passes over all that the writer's progress row cannot vouch for, though it may be the
     * writer's: statements, rows that cannot roll back, and a binlog that is lost. */
    bool only_certain;
    Doubts *doubts;
    GHashTable *logged; /* gets the routed name, in lower case, of each table with rows; or NULL */
} WatchOptions;

typedef struct ChangeWatch ChangeWatch;
ChangeWatch *change_watch_new(const WatchOptions *options, const BinlogPoint *start);
void change_watch_free(ChangeWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ChangeWatch, change_watch_free)

/* From now on the keys of that source's rows go to keys, and do not put their table in doubt. With
 * a NULL plan they do again. The arguments live until the next call, or the end. Call it also when
 * the options' route has changed. */
void change_watch_collect(ChangeWatch *watch, const CheckPlan *plan, const char *source_id,
                          ChangedKeys *keys);
/* Reads on up to end, which the server has just given. After a failure it may be called again. */
bool change_watch_read(ChangeWatch *watch, const BinlogPoint *end, Cancel *cancel, GError **error);
