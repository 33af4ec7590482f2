/* The comparison of all but rows. Private to master/cutover.
 *
 * A difference is an obstacle if an application that works on the source could fail on the target,
 * or get other results there. A wider column, a further column that may be left out and a further
 * index are not obstacles. Each step adds obstacles to the reply, and fails only if a server cannot
 * be asked. One thread uses an Inspection. */
#pragma once
#include "checker/plan/plan.h"
#include "lib/catalog/grants.h"
#include "lib/sql/definition/constraints.h"
#include "master/cutover/cutover.h"
#include "master/objects/objects.h"

/* The kinds of obstacle, as --accept takes them. */
#define OBSTACLE_PRIVILEGE "privilege"
#define OBSTACLE_COLUMN "column"
#define OBSTACLE_KEY "key"
#define OBSTACLE_INDEX "index"
#define OBSTACLE_FOREIGN_KEY "foreign-key"
#define OBSTACLE_CHECK "check"
#define OBSTACLE_ENGINE "engine"
#define OBSTACLE_PARTITION "partition"
#define OBSTACLE_VIEW "view"
#define OBSTACLE_PROGRAM "program"
#define OBSTACLE_UNCHECKED "unchecked"
#define OBSTACLE_WARNING "warning"

typedef struct {
    const Cutover *cutover;
    Db *target;
    Grants *target_grants;
    CheckPlan *plan;
    Db *scratch;        /* for the scratch view; NULL until it is needed */
    GHashTable *views;  /* for views.c: what is known of each of the target's views */
    GPtrArray *partial; /* `schema`.`table`, by either side's name, of those not compared whole */
    ObjectPlan **programs; /* for programs.c; it points to NULL until that is needed */
} Inspection;

/* An obstacle is listed once, however many shards have it. */
void inspection_object(const Inspection *inspection, const char *kind, const char *hint,
                       const char *format, ...) G_GNUC_PRINTF(4, 5);
/* An obstacle that allows no verdict. source_id is NULL for the target. */
void inspection_report_unseen(const Inspection *inspection, const char *source_id,
                              const char *unseen, const char *grant);
/* A difference that is no obstacle. */
void inspection_warn(const Inspection *inspection, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* reprint.c */

/* A source's DDL as the task would run it on the target. g_free it. */
char *inspection_route(const Inspection *inspection, const CutoverSource *source,
                       const char *schema, const char *sql, GError **error);
/* Whether two bodies of views mean the same on the target, where schema is the default. */
bool inspection_same_query(Inspection *inspection, const char *schema, const char *wanted,
                           const char *actual, bool *same, GError **error);
/* Likewise for two expressions on the columns of one of its tables. */
bool inspection_same_expression(Inspection *inspection, const TableName *table, const char *wanted,
                                const char *actual, bool *same, GError **error);

/* A source's table, and a target table that holds its rows. */
typedef struct {
    Inspection *inspection;
    const CutoverSource *source;
    const CheckTable *table;
    const TablePart *from;
    const TablePart *to;
    const char *label;       /* of `to` */
    const GPtrArray *wanted; /* Constraint: those of `from`, under the target's names for columns */
    const GPtrArray *actual; /* those of `to` */
} TablePair;

static inline bool table_pair_is_merged(const TablePair *pair)
{
    return pair->table->parts[SIDE_SOURCE]->len > 1;
}

bool inspect_columns(const TablePair *pair, GError **error);
bool inspect_layout(const TablePair *pair, GError **error);
bool inspect_constraints(const TablePair *pair, GError **error);
/* Whether the JSON documents hold values that the check cannot compare. It reads whole tables. */
bool inspect_json(const TablePair *pair, GError **error);
bool inspect_tables(Inspection *inspection, const CutoverSource *source, GError **error);

/* Call it for each view in scope, and then inspect_views_finish. */
bool inspect_view(Inspection *inspection, const CutoverSource *source, const TableName *name,
                  GError **error);
void inspect_views_finish(const Inspection *inspection);

/* Compares a source's trigger, routine or event with the one of its name on the target. table is a
 * trigger's. */
bool inspect_program(const Inspection *inspection, const CutoverSource *source, const char *kind,
                     const TableName *name, const char *table, const TableName *routed,
                     GError **error);
/* cutover_list_missing's list. It also compares what both sides have, unless inspection is NULL. */
bool cutover_list_objects(const Cutover *cutover, Db *target, const Inspection *inspection,
                          GError **error);
/* Adds the stored warnings to the reply, and to the obstacles unless inspection is NULL. */
bool cutover_list_warnings(const Cutover *cutover, Db *target, const Inspection *inspection,
                           GError **error);
