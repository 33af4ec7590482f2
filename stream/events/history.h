/* Which tables a range of the binlog touches, and how. One thread uses it. */
#pragma once
#include "lib/sql/definition/table_def.h"
#include "relay/relay.h"

/* A bit for each of a table's columns. The last stands for all that follow too. */
typedef uint64_t ColumnMask;

static inline ColumnMask column_mask_of(unsigned column)
{
    return UINT64_C(1) << MIN(column, 63);
}

typedef struct {
    BinlogPos first_ddl; /* zeroed if it has none */
    bool ensured;        /* by CREATE .. IF NOT EXISTS, which is logged even if it did nothing */
    bool dropped;        /* a schema, with all of its tables */
    bool changed;        /* it has rows events */
    bool updated;
    bool deleted;
    bool partial; /* a row image lacks columns */
    /* Only if the history notes columns. */
    ColumnMask assigned; /* what an update has changed */
    ColumnMask unlogged; /* what an old row or an inserted one lacks */
} Touch;

typedef struct {
    BinlogPos pos;
    Statement *statement;
} PlacedDdl;

typedef struct {
    GHashTable *touches; /* TableName, also of a schema, to Touch */
    GArray *ddl;         /* PlacedDdl, in order: what makes, alters, renames or drops tables */
    bool opaque;         /* it has a statement that only the syncer can judge */
    uint64_t bytes;      /* of its transactions */
    bool notes_columns;  /* set by the caller; it takes reading every updated row */
} History;

/* Empty. */
History *history_new(void);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

/* Waits for the relay to have all up to `to`. */
History *history_read(Relay *relay, const BinlogPoint *from, const BinlogPoint *to, bool fold_names,
                      Cancel *cancel, GError **error);

/* Likewise adds the range from *point on, and moves *point to its end. */
bool history_extend(History *history, Relay *relay, BinlogPoint *point, const BinlogPoint *to,
                    bool fold_names, Cancel *cancel, GError **error);

/* For writing; made if there is none. */
Touch *history_touch(History *history, const TableName *name);
/* Zeroed if it was not touched. A table is also touched by the drop of its schema. */
Touch history_of(const History *history, const TableName *name);

/* Whether the table has no rows events, and no other table takes its name or its rows' place. */
bool history_keeps_rows(const History *history, const TableName *name);
/* TableName: the tables that are there at from, and that DDL then drops or renames. DROP DATABASE
 * does not name its tables, so those are the ones that have rows or DDL, and one called usual. If
 * that is NULL, it stands for the schema. A table that the history makes is left out. */
GPtrArray *history_list_departing(const History *history, const BinlogPos *from, const char *usual);

static inline bool touch_has_ddl(Touch touch)
{
    return touch.first_ddl.file[0];
}
