/* The inside of a Syncer and of its Session, for the files that make them up. */
#pragma once
#include "meta/records/intent.h"
#include "meta/schema/writes.h"
#include "stream/events/transaction_reader.h"
#include "syncer/apply/pipeline.h"
#include "syncer/ddl/ddl_plan.h"
#include "syncer/ddl/temporary_tables.h"
#include "syncer/route/row_decoder.h"
#include "syncer/session/session.h"
#include "syncer/session/syncer.h"
#include "syncer/state/barrier.h"
#include "syncer/writers/lost_cascades.h"

/* After a batch fails, smaller ones follow up to its end, until the failure has one event. */
typedef enum {
    CAUTION_NONE,
    CAUTION_SMALL_BATCHES,
    CAUTION_ROW_BY_ROW,
} Caution;

enum {
    SMALL_BATCH_TRANSACTIONS = 128
};

/* What outlasts a session. Other threads use only the first five fields. */
struct Syncer {
    SyncerOptions options;
    Meta *meta;
    SyncStatus *status;
    Merger *merger;
    Barrier *barrier;

    CascadeWatch *cascades;
    SyncFlags flags;
    Caution caution;
    BinlogPoint caution_until;
    int64_t keeps_fk_order_until_ms; /* after a batch has failed; see syncer/plan/waves.h */
    bool registered;                 /* in this run */
    bool narrowed; /* the last session failed in a way that a more cautious one can name */
};

/* The transaction being read. */
typedef struct {
    const Transaction *source;
    TransactionId id;
    /* It has the pipeline to itself, so it may stream, run DDL or meet an operator. */
    bool alone;
    bool wants_alone; /* it must be read again, alone */
    bool is_huge;     /* it is applied in pieces */
    bool guarded;     /* an intent covers its rows for tables that cannot roll back */
    bool spared;      /* an operator was left for the catch-up that will apply a parked event */
    unsigned ordinal; /* of the event being read */
    unsigned inner;   /* the same if it shares its position with others, else 0 */
    const Operator *replaced_by; /* the last operator whose statements were added */
    uint64_t kept;               /* how many events of a prepared XA transaction have been kept */
    size_t first_byte;           /* the batch's size when it began */
    /* For pieces.h: */
    unsigned committed_events; /* an earlier session has committed so many */
    uint64_t open_bytes;       /* sent since the last commit */
    int64_t open_since_ms;
    ThrottleAmount unpaid; /* its rows that the throttle has yet to admit */
    BinlogPos event_end;
    char *event_sql; /* for the report of a failure; may be NULL */
} OpenTransaction;

struct Session {
    Syncer *syncer;
    SyncContext sync;
    Pipeline *pipeline;
    RelayReader *relay;
    TransactionReader *reader;
    TemporaryTables *temporary_tables;
    FilteredLog *filtered;
    OpenTransaction reading;
    bool after_dm;        /* this session found DM's checkpoint */
    BinlogPoint replay;   /* DM may have applied what comes before this; zeroed if it did not run */
    unsigned unsubmitted; /* transactions read since the last batch was started */
    /* Of the batch being filled: its last transaction, and those before. */
    ThrottleAmount unpaid_last;
    ThrottleAmount unpaid_earlier;
};

static inline bool is_shard_catchup(const Session *session)
{
    return session->syncer->options.role == SYNCER_SHARD_CATCHUP;
}

static inline const MergeHooks *merging(const Session *session)
{
    return session->syncer->options.merge_hooks;
}

/* session.c: runs one session. True if it was stopped. */
bool session_run(Syncer *syncer, const SyncerRun *run, GError **error);

/* start.c: fills a session that has only its syncer and run. */
bool session_start(Session *session, GError **error);
void session_clear(Session *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

/* barrier_offer.c: between two transactions, stands still for whoever wants a barrier. */
bool session_offer_barrier(Session *session, bool idle, GError **error);
/* Ends the session's writes, and its pipeline. cause, which may be NULL, is what ended it. */
void session_leave_barrier(Session *session, const GError *cause);

/* throttle.c. The transaction that was just read has joined the batch. */
void session_throttle_count(Session *session);
/* Whether the batch or, if it is alone, the transaction's next piece has a second's worth. */
bool session_throttle_is_full(const Session *session, bool alone);
/* Pipeline.admit; also for before a transaction that runs alone. Offers barriers while it waits. */
bool session_throttle_batch(void *session, GError **error);
/* Before each piece of a transaction that runs alone. */
bool session_throttle_piece(Session *session, GError **error);

/* limit.c: SyncerRun.until. The first refuses, at the start, a limit that cannot be met. */
bool session_check_limit(const Session *session, GError **error);
/* Whether to stop before the transaction or, with NULL, before whatever comes next. */
bool session_is_at_limit(const Session *session, const Transaction *next);
/* Always false; with ERROR_CANCELLED if the target stands exactly there. */
bool session_stop_at_limit(Session *session, GError **error);

/* transaction.c: adds a transaction to the batch, or applies it alone. */
bool session_read_transaction(Session *session, const Transaction *transaction, GError **error);
bool session_read_event(Session *session, const PlacedEvent *placed, GError **error);
/* Both run with the transaction's rows. The transaction is alone. */
Change *session_add_statement(Session *session, const char *sql);
void session_add_writes(Session *session, const MetaWrites *writes);

/* Whether the transaction is alone; if not, asks that it be. */
bool session_is_alone(Session *session);

/* query.c: a query event, or any event that an operator has matched. */
bool session_read_query(Session *session, const Event *event, Operator *op, GError **error);
bool session_replace_rows(Session *session, const Operator *op, GError **error);

/* ddl.c */
bool session_run_ddl(Session *session, const Query *query, bool filtered, Operator *op,
                     GError **error);
/* Nothing is in flight. Frees op. */
bool session_inject(Session *session, Operator *op, GError **error);

/* xa.c */
bool session_keep_xa_event(Session *session, const Event *event, GError **error);
bool session_end_xa(Session *session, const char *xid, bool commit, GError **error);

/* failure.c: makes *error fit for the user, or asks for a more cautious session. */
void session_explain(Session *session, GError **error);
/* Removes an operator whose own SQL has failed for good. Returns false. */
bool session_drop_failed_operator(Session *session, const Operator *op, GError **error);
