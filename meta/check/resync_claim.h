/* The writes to a resync's record by the master that carries it out.
 *
 * A claim puts a random owner into the record. DDL on the table, a new request and a later claim
 * each void it, and every call below then fails with ERROR_FENCED. Keep one connection from the
 * claim to the end, so that a target that has lost repairs cannot be told that they are done. One
 * thread uses a claim, but for resync_claim_pin. */
#pragma once
#include "meta/check/resync.h"

/* All borrowed. */
typedef struct {
    const Meta *meta;
    Db *db;
    const char *owner;
} ResyncClaim;

/* Claims the task's records that are not stuck, and lists them. */
GPtrArray *resync_claim_all(const ResyncClaim *claim, GError **error);
/* Sets *position to where the last owner's pass has got to, or to NULL. */
bool resync_claim_read_position(const ResyncClaim *claim, const TableName *target, char **position,
                                GError **error);

typedef struct {
    uint64_t rows;
    uint64_t estimated_rows;
    uint64_t repaired_rows;
    const char *position; /* NULL to keep the last */
} ResyncProgress;

bool resync_claim_save(const ResyncClaim *claim, const TableName *target,
                       const ResyncProgress *progress, GError **error);
/* Keeps the claim from being voided until the transaction on db ends. With displaced, that has
 * deleted rows which were in a repair's way, so another pass must follow. */
bool resync_claim_pin(const ResyncClaim *claim, Db *db, const TableName *target, bool displaced,
                      GError **error);
/* Shows cause in the status. */
bool resync_claim_fail(const ResyncClaim *claim, const TableName *target, const GError *cause,
                       bool stuck, GError **error);
/* Makes a repair a rebuild; request is as for resync_request. */
bool resync_claim_rebuild(const ResyncClaim *claim, const Resync *request, GError **error);
/* The same, for a table whose definition is right. Until DDL or a new request comes, the record
 * has RESYNC_LIKE_TARGET as its position. It stores the request's reason too. */
bool resync_claim_refill(const ResyncClaim *claim, const Resync *request, GError **error);
#define RESYNC_LIKE_TARGET "like the target's table"
bool resync_claim_set_built(const ResyncClaim *claim, const TableName *target, GError **error);

/* What a pass over all of a table's rows has come to. */
typedef struct {
    bool repaired;
    bool unfinished; /* some rows are not known to be right */
    /* Resync: the requests for the tables that its foreign keys cascade to, which follow if it was
     * wrong. */
    const GArray *children;
} ResyncPass;

/* Removes the record and sets *closed, unless rows may have gone wrong again behind the pass. */
bool resync_claim_end_pass(const ResyncClaim *claim, const TableName *target,
                           const ResyncPass *pass, bool *closed, GError **error);
