/* What one DDL event means for the target, after lists, filters and routes. It reads tracked
 * definitions, so make it before the tracker follows the event. */
#pragma once
#include "syncer/route/scope.h"
#include "target/ddl/ddl_step.h"

/* The last word on a part that the rules keep: it may clear *keep, or fail. */
typedef struct {
    bool (*judge)(void *data, const Statement *statement, unsigned index, const TableName *name,
                  bool *keep, GError **error);
    void *data;
} PartVeto;

/* How far a table may be from its source after a statement. */
typedef enum {
    RESYNC_VALUES, /* it has the right definition, but may have other values or other rows */
    RESYNC_KEYS,   /* and a row may have another key than on the source, as after AUTO_INCREMENT */
    /* The target cannot follow the statement, so the plan has no step for that table. It is built
     * anew from the source. Not for a merged table. */
    RESYNC_REBUILD,
} ResyncKind;

typedef struct {
    TableName table; /* the source's name for it after the statement */
    ResyncKind kind;
    char *reason; /* such as "column `c` has a non-deterministic default" */
} ResyncNeed;

/* What an online schema change makes of a part of the event's statement. */
typedef enum {
    PART_PLANNED,
    PART_TAKEN_OVER, /* it is not run, as the target's table stays in place */
    PART_DROPPED,    /* likewise, and a step drops the table that it renames */
} PartHandling;

typedef struct {
    GPtrArray *steps;   /* DdlStep; empty if the target has nothing to do */
    GPtrArray *texts;   /* strings: all that a pattern is tried on */
    GString *error_sql; /* the wrapped texts, joined by spaces */
    bool complete;      /* no filter dropped a part that concerns an included table */
    bool changes_primary_key;
    bool in_doubt;   /* it may be about a temporary table, so a resync stands in for it */
    GArray *resyncs; /* ResyncNeed, at most one for each table */
    /* For each part of the event's own statement, whether it moves a table that the target lacks.
     * The caller may set it; the plan owns it. */
    bool *passed_over;
    /* For each part of handled, the event's own statement; NULL if all are PART_PLANNED. */
    PartHandling *handling;
    const Statement *handled;
    /* The source's definition that the target's table has followed so far, as CREATE TABLE, in case
     * the table is built anew. NULL if the tracker has it. */
    char *followed;
    PartVeto veto; /* the caller's; may be zeroed */
    bool merged;   /* the veto has found that the statement is about a merged table */
    bool begun; /* the caller's: the target may have run it already, so its tables prove nothing */
} DdlPlan;

DdlPlan *ddl_plan_new(void);
void ddl_plan_free(DdlPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DdlPlan, ddl_plan_free)

/* Adds a statement, which outlives the plan. With as, it was run on that table's shadow, and is
 * planned as if it had been run on the table. */
bool ddl_plan_add(DdlPlan *plan, const Scope *scope, const Query *query, const TableName *as,
                  GError **error);
/* Adds a step that drops those of the target's tables or views (TableName), if there are any. */
bool ddl_plan_add_drop(DdlPlan *plan, const GPtrArray *names, bool views, GError **error);
/* Where the caller sets how that part of statement is handled. */
PartHandling *ddl_plan_handling(DdlPlan *plan, const Statement *statement, unsigned index);
PartHandling ddl_plan_handling_of(const DdlPlan *plan, unsigned index);
/* Has the table resynced once the statement is through. Of two needs, the graver counts. */
void ddl_plan_need_resync(DdlPlan *plan, const TableName *table, ResyncKind kind,
                          const char *reason);
/* NULL if that table has none. */
const ResyncNeed *ddl_plan_find_need(const DdlPlan *plan, const TableName *table);
/* Appends both forms of one part's text to texts. */
bool ddl_part_append_texts(GPtrArray *texts, const Statement *statement, unsigned index,
                           const Router *router, GError **error);
/* Whether it takes a partition's rows out of the table. */
static inline bool ddl_part_removes_partition(const StatementPart *part)
{
    return part->clause == CLAUSE_DROP_PARTITION || part->clause == CLAUSE_TRUNCATE_PARTITION ||
           part->clause == CLAUSE_EXCHANGE_PARTITION;
}
