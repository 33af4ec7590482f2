/* A query event, read as the source read it. */
#pragma once
#include "lib/binlog/event.h"
#include "lib/sql/statement/statement.h"

/* For the words that the server itself writes, which have one spelling. */
bool query_starts_with(const QueryEvent *query, const char *words);

/* origin and event borrow the binlog event's body. */
typedef struct {
    Event origin;
    QueryEvent event;

    uint32_t timestamp;
    bool by_server;       /* the CREATE of CREATE .. SELECT, in the words of SHOW CREATE TABLE */
    SqlContext context;   /* how its text was read, and how the target must read it */
    char *schema;         /* the default one; empty if there is none */
    char *text;           /* as valid UTF-8, for filters and messages */
    Statement *statement; /* NULL if it could not be parsed */
    GError *parse_error;  /* why not */

    /* What the event does not say. The syncer fills these in for DDL. */
    char *default_engine;  /* for a CREATE TABLE that names none; NULL means InnoDB */
    bool in_utc;           /* the time zone that the event names is UTC on the source */
    bool may_be_temporary; /* it may be about a temporary table that hides the real one */
} Query;

/* Fills *query, which is zeroed. Fails only if the event is damaged. in_transaction says that the
 * event shares its transaction with others. */
bool query_decode(const Event *event, bool fold_names, bool in_transaction, Query *query,
                  GError **error);
/* Makes the DDL statement what is left of it with the parts that keep marks, at least one. */
bool query_keep_parts(Query *query, const bool *keep, GError **error);
/* The names of the collations in MariaDB's character_set_collations, borrowed, and then NULL. */
GPtrArray *query_default_collations(const Query *query);
void query_clear(Query *query);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Query, query_clear)
