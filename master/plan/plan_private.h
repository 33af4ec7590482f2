/* What the parts of a plan share. One thread uses all of it. */
#pragma once
#include "lib/catalog/listing.h"
#include "lib/rpc/message.h"
#include "master/plan/migration_plan.h"

/* One source, while it is connected. */
typedef struct {
    const PrecheckOptions *options;
    const PrecheckSource *source;
    PrecheckFacts *all_facts;
    CheckedSource *facts;
    Arena *arena;
    Db *db;
    Db *target;
    const Grants *grants;
    const Grants *target_grants;
    GPtrArray *listed; /* ServerObject: all that the source shows, with sizes */
    size_t limit;      /* of each list, which keeps the reply within its size */
    Pb__PlanSource *plan;
} SourcePlanning;

#define PLAN_WARN(planning, ...)                                  \
    MESSAGE_APPEND((planning)->arena, (planning)->plan, warnings, \
                   message_printf((planning)->arena, __VA_ARGS__))

/* Each fills its part of the plan. They run in this order. */

/* Also the locks, and the duration. */
bool plan_tables(const SourcePlanning *planning, GError **error);
bool plan_binlog(const SourcePlanning *planning, GError **error);
/* Views, triggers, routines and events. */
bool plan_objects(const SourcePlanning *planning, GError **error);
bool plan_accounts(const SourcePlanning *planning, GError **error);
/* Those whose lack is no finding. */
bool plan_grants(const SourcePlanning *planning, GError **error);

/* Lists those of privileges, as in "SELECT, INSERT", that the account lacks on object. */
void plan_need(GPtrArray *list, const Grants *grants, const char *privileges,
               const TableName *object, const char *purpose);
/* What creating a view of that definer, as "user@host", needs on the target. */
void plan_view_grants(const SourcePlanning *planning, const TableName *view,
                      const TableName *routed, const char *definer);
