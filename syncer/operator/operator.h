/* One user's instruction to skip, replace or precede one binlog event.
 */
#pragma once
#include "lib/binlog/position.h"
#include "lib/rules/pattern.h"

typedef enum {
    OPERATOR_SKIP,
    OPERATOR_REPLACE,
    OPERATOR_INJECT, /* runs its statements, then the event */
} OperatorAction;

/* How a position names its event. */
typedef enum {
    ANCHOR_END,         /* DM 1.0: the event's end */
    ANCHOR_START,       /* today's DM: the event's start, or its transaction's for DDL */
    ANCHOR_TRANSACTION, /* any place in a transaction, meaning all of it */
} OperatorAnchor;

/* As the user gave it; borrowed. With neither position nor pattern it means the failed event. */
typedef struct {
    OperatorAction action;
    OperatorAnchor anchor;
    const char *position; /* NULL or empty if not given, as is pattern */
    const char *pattern;  /* ~ and an expression, or else the whole text */
    const char *const *statements;
    size_t statement_count;
} OperatorRequest;

typedef struct {
    char *id; /* a UUID */
    OperatorAction action;
    OperatorAnchor anchor;
    char *position; /* NULL if it has a pattern, and the other way round */
    char *pattern;
    GPtrArray *statements; /* strings */
    BinlogPos pos;         /* position, parsed */
    Pattern *expression;   /* pattern, compiled; NULL for a literal */
    unsigned inner;        /* which of the events that share the position; 0 for all */
    bool routed;           /* its DDL names the source's tables, as in today's DM */
    BinlogPos matched;     /* the end of the event that it has matched; zeroed while pending */
    /* Whose binlog pos or matched is in, since a suffix holds only for one relay. May be empty. */
    char server_uuid[SERVER_UUID_SIZE];
    bool elsewhere; /* another server's binlog is being read */
} Operator;

/* Checks the request, which names at most one of position and pattern. */
Operator *operator_new(const OperatorRequest *request, GError **error);
void operator_free(Operator *op);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Operator, operator_free)

/* "SKIP", "REPLACE" or "INJECT". */
const char *operator_action_name(OperatorAction action);

/* The stored form, which leaves out the ID and the match. */
char *operator_to_json(const Operator *op);
Operator *operator_from_json(const char *id, const char *json, GError **error);

/* Whether both are for the same position or pattern. */
bool operator_same_target(const Operator *a, const Operator *b);
/* Whether its pattern matches one of texts, which are strings. */
bool operator_matches_texts(const Operator *op, const GPtrArray *texts, bool *matched,
                            GError **error);
/* Logs "[sql-operator] WHAT ..." with all that identifies it. */
void operator_log(const Operator *op, const char *task, const char *what);
