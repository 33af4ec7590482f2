/* The kinds of event that DM's filters name. One change can be of several kinds: dropping a column
 * is both `alter table` and `drop column`. Pure; callable from any thread. */
#pragma once
#include "lib/rules/rules.h"

typedef enum {
    KIND_INSERT,
    KIND_UPDATE,
    KIND_DELETE,

    KIND_CREATE_DATABASE,
    KIND_ALTER_DATABASE,
    KIND_CREATE_TABLE,
    KIND_ALTER_TABLE,
    KIND_CREATE_INDEX,
    KIND_CREATE_VIEW,
    KIND_DROP_VIEW,
    KIND_ADD_COLUMN,
    KIND_ADD_PRIMARY_KEY,
    KIND_ADD_FOREIGN_KEY,
    KIND_DROP_FOREIGN_KEY,
    KIND_ADD_PARTITION,

    /* From here on they are `incompatible ddl changes`. */
    KIND_DROP_DATABASE,
    KIND_DROP_TABLE,
    KIND_TRUNCATE_TABLE,
    KIND_RENAME_TABLE,
    KIND_DROP_INDEX,
    KIND_RENAME_INDEX,
    KIND_DROP_PRIMARY_KEY,
    KIND_DROP_UNIQUE_KEY,
    KIND_CONSTRAINT,
    KIND_DROP_COLUMN,
    KIND_RENAME_COLUMN,
    KIND_COLUMN_TYPE,
    KIND_RANGE_DECREASE,
    KIND_PRECISION_DECREASE,
    KIND_COLUMN_DEFAULT,
    KIND_COLUMN_ORDER,
    KIND_REMOVE_AUTO_INCREMENT,
    KIND_CHARSET,
    KIND_COLLATION,
    KIND_ENGINE,
    KIND_DROP_PARTITION,
    KIND_TRUNCATE_PARTITION,
    KIND_REORGANIZE_PARTITION,
    KIND_REBUILD_PARTITION,
    KIND_COALESCE_PARTITION,
    KIND_EXCHANGE_PARTITION,
    KIND_COUNT,
} EventKind;

typedef uint64_t EventKinds;
#define KIND_BIT(kind) ((EventKinds)1 << (kind))

/* A filter's `events`, in which the first entry that applies decides. Zeroed, it is empty. */
typedef struct {
    EventKinds listed;
    EventKinds closed; /* by `none`, `none dml` or `none ddl`: later entries cannot list these */
} EventList;

/* DM's names, counted from 0; NULL past the last. */
const char *event_name(unsigned index);
/* Appends the name of that index. Returns false if it is one that only TiDB's changes have. */
bool event_list_add(EventList *list, unsigned index);

typedef struct {
    EventKinds certain;
    EventKinds possible; /* what only the table's earlier definition could rule in or out */
    /* DM's names for a change that loses nothing, such as `precision decrease` for a wider DECIMAL.
     * They stop a task as in DM, but never drop the change, which later rows may need. */
    EventKinds stopping;
} EventClass;

EventClass event_class_of_rows(FilterRowEvent event);
/* before, the table's definition ahead of the statement, may be NULL. */
EventClass event_class_of_part(const Statement *statement, unsigned index, const TableDef *before);
