/* What the events of one binlog file add up to so far. No I/O. */
#pragma once
#include "lib/binlog/boundary.h"
#include "lib/binlog/position.h"

/* The end of the last whole transaction in a file. It lies at the file's start or after all of its
 * opening events, never between them. */
typedef struct {
    uint64_t end;
    /* Where a dump starts in order to compare the source with what is held: at the last transaction
     * or, if that is large, near its end. Below 4 GiB, since no dump can start later. */
    uint64_t anchor;
    GtidSet *gtids; /* owned; all up to end; NULL if no file has told yet */
} RelayMark;

void relay_mark_clear(RelayMark *mark);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RelayMark, relay_mark_clear)
/* Replaces *to, which is zeroed or holds a mark, with a deep copy. */
void relay_mark_copy(RelayMark *to, const RelayMark *from);
/* The mark of a file without events. It borrows gtids, so it is copied but not cleared. */
RelayMark relay_mark_of_new_file(GtidSet *gtids);

typedef struct {
    RelayMark mark;
    uint64_t offset; /* the end of the last event */
    uint64_t anchor; /* these two join the mark when the transaction ends */
    Gtid gtid;
    Boundary boundary;
} Tail;

/* Replaces *tail, which is zeroed or holds one. */
void tail_start(Tail *tail, const RelayMark *mark);
void tail_clear(Tail *tail);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tail, tail_clear)
bool tail_advance(Tail *tail, const Event *event, GError **error);

/* True for the event that lists the GTIDs of all earlier files. */
bool event_lists_earlier_gtids(const Event *event);
/* Adds those GTIDs to *gtids, which may be NULL. */
bool event_merge_earlier_gtids(const Event *event, GtidSet **gtids, GError **error);
/* Fails with ERROR_BINLOG_CORRUPT if the header says that the event starts elsewhere. */
bool event_check_offset(const Event *event, uint64_t offset, GError **error);
