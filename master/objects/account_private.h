/* What the planning of accounts and that of their grants share. */
#pragma once
#include "master/objects/account.h"
#include "master/objects/objects_private.h"

/* An account or a role that the target has, or is to have. */
typedef struct {
    AccountName name; /* on the target */
    char *quoted;
    bool is_role;     /* it is there because another holds it */
    Account *present; /* the target's; NULL if it is to be created */
    GPtrArray *parts; /* AccountPart: all whose privileges it gets */
    GArray *roles;    /* PlannedRole */
} PlannedAccount;

typedef struct {
    ObjectSource *source;
    const Account *account;
} AccountPart;

typedef struct {
    const PlannedAccount *role;
    bool is_admin;
    bool is_default;
} PlannedRole;

struct AccountPlan {
    ObjectPlanner *planner;
    GPtrArray *read;    /* Account: all that were read from sources */
    GPtrArray *planned; /* PlannedAccount */
    GHashTable *plugins;
};
