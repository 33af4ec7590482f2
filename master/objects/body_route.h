/* A program's body under the target's names. It does no I/O of its own. */
#pragma once
#include "lib/sql/statement/statement.h"

typedef struct {
    const SqlContext *context; /* its default schema is the program's, on the source */
    const char *new_schema;    /* the program's, on the target */
    Router router;
    /* Whether the source has that schema, table or view, or else that routine. It gets router.data.
     */
    bool (*exists)(const void *data, const TableName *name, bool is_routine);
    bool keeps_tables; /* only routines are routed */

    /* These get what the body uses. */
    GPtrArray *tables;    /* TableName, routed: those that the source has */
    GPtrArray *functions; /* strings: the bare words before brackets */
} BodyRouting;

/* Fails with ERROR_UNSUPPORTED where a name that routing changes may or may not be meant. */
char *body_route(const char *body, const BodyRouting *routing, GError **error);
/* A CREATE VIEW with only the schemas of its functions routed, which statement_rewrite leaves. */
char *body_route_functions(const char *view, const SqlContext *context, const Router *router,
                           GError **error);
