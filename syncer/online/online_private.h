/* What the files that make up online_ddl.h share. */
#pragma once
#include <jansson.h>

#include "meta/records/intent.h"
#include "meta/records/kept.h"
#include "syncer/online/online_ddl.h"

/* The texts of KEPT_ONLINE_STATE. */
#define STATE_REPLICATED "replicated"
#define STATE_PASSED_OVER "passed over"

/* A query that is not the event's. */
typedef struct {
    GBytes *body;
    Query query;
    const TableName *as; /* as for ddl_plan_add */
    TableDef *source;    /* that table before the statement; NULL if unknown */
} OwnQuery;

struct OnlineDdl {
    SyncContext *sync;
    const Meta *meta;
    const Query *query;
    DdlPlan *plan;
    json_t *facts;
    GPtrArray *queries; /* OwnQuery */
    GPtrArray *steps;   /* those of them that are to be planned, in order */
    MetaWrites *closing;
    GError *refusal; /* why the task must stop, unless an operator has the event */
};

/* facts.c. The steps change the target, so a decision that is made again after a crash must not
 * look at it anew. What was seen is stored before the first step runs. */

bool facts_load(OnlineDdl *online, const Intent *earlier, GError **error);
bool facts_store(OnlineDdl *online, GError **error);
/* NULL if it is not known yet. */
const char *fact_recall(const OnlineDdl *online, const char *kind, const TableName *name);
const char *fact_note(OnlineDdl *online, const char *kind, const TableName *name, const char *text);
/* SHOW CREATE TABLE of where a source's table is routed to; empty if that is absent. */
const char *fact_target_text(OnlineDdl *online, const TableName *name, GError **error);
bool fact_is_merged(OnlineDdl *online, const TableName *name, bool *merged, GError **error);

/* online_tables.c: what is remembered of the tools' tables. */

void online_pin(OnlineDdl *online, const TableName *name, TableRole role);
/* Sets *role, and *real, which is zeroed, unless the target has no table that name is after. */
bool online_find_real(OnlineDdl *online, const TableName *name, OnlineRole *role, TableName *real,
                      GError **error);
/* Sets *count to how many events are kept for real if they are that shadow's, and else to 0. */
bool online_count_kept(const OnlineDdl *online, const TableName *real, const TableName *shadow,
                       uint64_t *count, GError **error);

/* target_extras.c */

/* A shadow, as it was before its ALTERs. Zeroed, it is LIKE the real table, or not known. */
typedef struct {
    const TableDef *def;
    const char *text; /* its CREATE TABLE; may be NULL */
} Model;
/* Sets *extras: whether the target's table has something that a swap with the source's table of
 * the name shadow would lose. */
bool target_has_extras(OnlineDdl *online, const TableName *real, const TableName *shadow,
                       Model model, bool *extras, GError **error);
/* The source's definition of a table before the statement, or NULL if it is not known for sure. */
bool online_find_definition(OnlineDdl *online, const TableName *name, TableDef **def,
                            GError **error);

/* replay.c */

/* Sets *extras likewise, at the swap. */
bool replay_is_needed(OnlineDdl *online, const TableName *real, const TableName *shadow,
                      bool *extras, GError **error);
/* Has the target's table for real made what shadow is, in place or else by a rebuild. */
bool replay_swap(OnlineDdl *online, const TableName *real, const TableName *shadow, GError **error);
/* Adds a step that is planned as if the source had logged it. */
bool replay_add_statement(OnlineDdl *online, const char *sql, GError **error);
void own_query_free(OwnQuery *own);

/* renames.c */

bool renames_follow(OnlineDdl *online, GError **error);
/* A swap by hand, or pt-online-schema-change's drop_swap, may clear the name by a DROP TABLE. */
bool renames_follow_drop(OnlineDdl *online, const TableName *name, GError **error);
