/* One DDL statement as it is sent to the target, routed. No I/O. */
#pragma once
#include "lib/sql/definition/table_def.h"
#include "stream/events/query.h"

/* How to find out, after a crash, whether a statement ran. */
typedef enum {
    RECOVER_BY_REPEATING, /* running it twice does no harm */
    RECOVER_BY_DEFINITIONS,
    RECOVER_BY_MARKER,   /* a RENAME that may swap equal tables */
    RECOVER_BY_TABLE_ID, /* it moves rows and leaves the definitions as they were */
    RECOVER_BY_COLUMNS,  /* the definitions, unless columns take each other's names and places */
    RECOVER_BY_ASKING,
} RecoveryMethod;

/* One statement for the target. */
typedef struct {
    GString *sql;
    const Statement *statement; /* before routing */
    Statement *owned;           /* the same, if it is a user's */
    StatementKind kind;
    RecoveryMethod recovery;
    GPtrArray *tables;  /* TableName: the target's tables and schemas that it may change */
    const Query *query; /* whose session it needs; NULL for a user's statement; borrowed */
    char *schema;       /* the default one, routed; may be NULL */
    bool *keep;         /* of a source's statement: which of its parts are in sql */
    bool may_be_done;   /* by another shard; the target then refuses it as a repeat */
    TableName subject;  /* in a plan: the source's table that it is about */
    TableDef *source;   /* that table before the step, for own_types.h; NULL if unknown */
    char *charset;      /* the source's default for the columns that it defines; NULL if unknown */
} DdlStep;

/* From the parts that keep marks, or all if it is NULL. */
DdlStep *ddl_step_from_query(const Query *query, const bool *keep, const Router *router,
                             GError **error);
/* From a user's statement: as typed, or routed if there is a router and it is DDL. */
DdlStep *ddl_step_from_text(const char *sql, const char *schema, const Router *router,
                            GError **error);
/* From a statement of table_sql.h that does no harm if it runs twice. It frees sql. */
DdlStep *ddl_step_repeatable(char *sql, GError **error);
void ddl_step_free(DdlStep *step);
/* Whether it is ALTER TABLE, CREATE INDEX or DROP INDEX. */
bool ddl_step_alters(const DdlStep *step);
