/* The events that a range of the relay has for some tables, in pages small enough to be sent to
 * another process. A page holds no statement's text. */
#pragma once
#include "lib/binlog/event.h"
#include "lib/sql/statement/statement.h"
#include "relay/relay.h"

/* All borrowed. */
typedef struct {
    const BinlogPoint *from;
    uint64_t skip; /* events of the first transaction that earlier pages had */
    const BinlogPoint *to;
    const GPtrArray *tables; /* TableName, the source's */
    bool fold_names;
} BinlogSliceRequest;

typedef struct {
    GByteArray *events;    /* table maps and rows, for binlog_slice_visit */
    uint64_t transactions; /* that end in this page, whichever tables they change */
    bool doubtful;         /* the tables may have changed in ways that the events do not show */
    bool drops;            /* some other table is dropped or renamed, and may have been a shard */
    BinlogPoint next;      /* this and skip are the next page's request */
    uint64_t skip;
} BinlogSlice;

void binlog_slice_clear(BinlogSlice *slice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BinlogSlice, binlog_slice_clear)

/* Fills *slice, which is zeroed. Waits for the relay to fetch what it lacks. */
bool binlog_slice_read(Relay *relay, const BinlogSliceRequest *request, BinlogSlice *slice,
                       Cancel *cancel, GError **error);

/* transaction counts the transactions that ended in the page before the event. */
typedef bool BinlogSliceVisit(void *data, const Event *event, uint64_t transaction, GError **error);
bool binlog_slice_visit(const BinlogSlice *slice, BinlogSliceVisit *visit, void *data,
                        GError **error);

/* Whether a statement names one of tables, or their schema, as DDL's subject. */
bool ddl_names_any(const Statement *statement, const GPtrArray *tables);

typedef enum {
    REACH_NONE,
    REACH_DROPS,  /* it drops or renames another table */
    REACH_TABLES, /* it may change one of the tables */
} EventReach;

/* Of an event that is neither a table map nor rows. */
EventReach event_reach(const Event *event, const GPtrArray *tables, bool fold_names);
