/* The relay as a run of transactions, each a run of plain events. A transaction is scanned to its
 * end before its first event is handed out. So its end is known from the start, and what it rolled
 * back is never seen. One thread uses a reader. */
#pragma once
#include "relay/read/reader.h"

typedef struct {
    BinlogPos start;
    uint64_t end_offset; /* in the same file */
    Gtid gtid;
    uint32_t timestamp; /* of its commit, or else the latest that its events show */
    uint64_t event_count;
    bool has_query; /* beyond those that frame it */
    bool is_marker; /* a lone event between transactions, such as a rotation */
    /* An XA transaction that is prepared here and decided later; else empty. */
    char prepared_xid[sizeof((XaPrepareEvent *)NULL)->xid];
} Transaction;

/* The events inside a compressed one all have its offsets. */
typedef struct {
    Event event;
    uint64_t start_offset;
    uint64_t end_offset;
    bool inner;       /* it shares them with other events */
    bool may_replace; /* MariaDB has annotated its statement, which is a REPLACE or a LOAD */
} PlacedEvent;

typedef struct TransactionReader TransactionReader;
/* relay outlives it. */
TransactionReader *transaction_reader_new(RelayReader *relay);
void transaction_reader_free(TransactionReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TransactionReader, transaction_reader_free)

/* Moves to the next transaction, passing over what is left of this one. Never waits: *transaction
 * is NULL if the relay has no more, and else lives until the next call. */
bool transaction_reader_begin(TransactionReader *reader, const Transaction **transaction,
                              GError **error);
/* The next event that may change the target, or NULL at the transaction's end. It lives until the
 * next call. Events that only frame or annotate a transaction are left out. */
bool transaction_reader_next(TransactionReader *reader, const PlacedEvent **event, GError **error);

/* Goes back to the transaction's first event. */
void transaction_reader_rewind(TransactionReader *reader);

/* Moves point, which is at the transaction's start, to its end. */
void transaction_reader_advance(const TransactionReader *reader, BinlogPoint *point);
