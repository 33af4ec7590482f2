/* What one DDL event means for an online schema change.
 *
 * A shadow table is normally replicated like any other, and the target makes the source's swap.
 * That would lose whatever the target's table has on purpose, such as other shards' rows or a
 * trigger. Then the shadow is passed over from its CREATE TABLE on. At the swap the target's table
 * stays in place, gets the shadow's ALTERs, and is resynced. A shadow that was replicated and turns
 * out to be unfit only at the swap is dropped there instead.
 *
 * The session's thread makes the calls, in this order. Each does nothing with NULL. */
#pragma once
#include "meta/records/intent.h"
#include "meta/schema/writes.h"
#include "syncer/context/context.h"

typedef struct OnlineDdl OnlineDdl;
/* Decides, and marks in plan the parts that it takes over. earlier is the event's intent: once a
 * step has begun, the decision of that attempt holds. Until the result is freed, which is after
 * the plan's last use, scope_role gives the statement's tables the roles that were decided. */
bool online_ddl_open(SyncContext *sync, const Query *query, const Intent *earlier, DdlPlan *plan,
                     OnlineDdl **online, GError **error);
/* Call it before ddl_plan_add. Adds the steps that stand for those parts to the plan, and to
 * closing what is to be remembered. */
bool online_ddl_follow(OnlineDdl *online, MetaWrites *closing, GError **error);
void online_ddl_free(OnlineDdl *online);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OnlineDdl, online_ddl_free)

/* For the session's Scope. */
OnlineTables online_tables_of(SyncContext *sync);
