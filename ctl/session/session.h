/* What one command runs with: memory, and its way to the master. */
#pragma once
#include "ctl/parse/invocation.h"
#include "lib/config/access.h"
#include "lib/rpc/client.h"
#include "proto/master.pb-c.h"

/* The global flags; borrowed. */
typedef struct {
    const char *master_addr; /* NULL if none is known */
    int64_t rpc_timeout_ms;
    AccessSettings access;
} Settings;

/* The defaults, and $DM_MASTER_ADDR. */
Settings settings_default(void);
/* Overrides those that --config gives, and then those that the command line gives. */
bool settings_apply(Settings *settings, const Flags *flags, GError **error);

CtlSession *session_new(const Settings *settings);
/* Returns the signal that interrupted the command, or 0. */
int session_end(CtlSession *session);

/* Holds requests and replies until the session ends. */
Arena *session_arena(CtlSession *session);
/* From the first call on, a signal fires this and no longer ends the process. */
Cancel *session_cancel(CtlSession *session);
const AccessSettings *session_access(const CtlSession *session);
/* Names the master, before the first call. */
void session_set_master(CtlSession *session, const char *address);
/* For calls with options of their own. The session keeps it. */
RpcClient *session_client(CtlSession *session, GError **error);

/* Calls that change something are never sent twice; those that only read may be. */
void *session_change(CtlSession *session, const char *method, const void *request, GError **error);
void *session_read(CtlSession *session, const char *method, const void *request, GError **error);

/* Fills a request's repeated field with --worker and --source. */
void session_selectors(CtlSession *session, const Invocation *invocation, size_t *count,
                       char ***values);
