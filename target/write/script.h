/* Statements sent to the target several at a time, each with the number of rows that it must match,
 * and the warnings that it may raise. One thread uses a script. */
#pragma once
#include "target/row/write_warnings.h"
#include "target/table/definition_check.h"
#include "target/write/change.h"

#define ANY_ROWS UINT64_MAX

typedef struct {
    Db *db;
    GString *sql;       /* append a statement here, between script_open and script_close */
    GArray *statements; /* what is known of each */
    size_t start;       /* of the open statement */
    GPtrArray *checks;  /* arrays of DefinitionQuery */
    int utc_offset;     /* of the session, once all so far has run */
    bool names_failure; /* whatever fails must be put down to its own statement */
    /* Sets of TargetTable: those that a tolerant change has not fitted, and those where such a
     * change with a partial image has changed a key. */
    GHashTable *misfits;
    GHashTable *moved_keys;
    /* After a failure: */
    const Change *failed_change; /* NULL if the statement stood for several, or none */
    char *failed_sql;
} Script;

void script_init(Script *script, Db *db);
void script_clear(Script *script);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Script, script_clear)

/* The statement runs in UTC. */
GString *script_open(Script *script);
/* The statement has literals of the binding, and runs at its offset. */
GString *script_open_for(Script *script, const Binding *binding);
/* Whether the open statement should take no more rows. */
bool script_statement_is_full(const Script *script);
/* Sends what has gathered once there is enough. A query's rows are those that it returns. change
 * may be NULL. */
bool script_close(Script *script, uint64_t rows, const Change *change, GError **error);
/* The same for a statement that stores values, whose warnings are judged. */
bool script_close_write(Script *script, const Write *write, uint64_t rows, const Change *change,
                        GError **error);
/* The same for a query that finds a row only if the generated column at cell differs. */
bool script_close_comparison(Script *script, const Binding *binding, unsigned cell,
                             const Change *change, GError **error);
/* Adds the queries of definition_check.h for an array of TableUse, with their locks. */
bool script_check_tables(Script *script, const GArray *uses, GError **error);
/* A whole statement whose count does not matter. */
bool script_add(Script *script, const char *sql, const Change *change, GError **error);
/* The open statement is part of a fence, and must match one row. */
void script_close_fence(Script *script);
/* Sends the rest, and leaves the session in UTC. A wrong count is ERROR_TARGET_DRIFT, unless
 * its change is tolerant. */
bool script_flush(Script *script, GError **error);

/* What a fence that matches no row fails with. It is a transient error: the next claim finds out
 * what has happened. Returns false. */
bool fence_lost(GError **error);
