#include "ctl/session/session.h"

#include "ctl/session/interrupt.h"
#include "lib/base/error.h"
#include "lib/config/server.h"
#include "lib/config/syntax/scalar.h"
#include "lib/rpc/access.h"
#include "lib/rpc/text_file.h"

enum {
    DEFAULT_RPC_TIMEOUT_MS = 10 * 60 * 1000,
};

struct CtlSession {
    Settings settings;
    Arena *arena;
    Cancel *cancel;
    Interrupt *interrupt;
    RpcClient *client;
    bool owns_master; /* it has started that master itself */
};

Settings settings_default(void)
{
    const char *address = g_getenv("DM_MASTER_ADDR");
    return (Settings){.master_addr = address && *address ? address : NULL,
                      .rpc_timeout_ms = DEFAULT_RPC_TIMEOUT_MS};
}

static bool apply_file(Settings *settings, const char *path, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    const char *text = file_read_text(arena, path, error);
    g_autoptr(CtlFile) file = text ? ctl_file_parse(slice_of_string(text), path, error) : NULL;
    if (!file)
        return false;
    if (file->master_addr)
        settings->master_addr = g_intern_string(file->master_addr);
    if (file->rpc_timeout_ms)
        settings->rpc_timeout_ms = file->rpc_timeout_ms;
    if (file->access.ssl_ca || file->access.ssl_cert || file->access.ssl_key ||
        file->access.allowed_names || file->access.allowed_users || file->access.allowed_groups ||
        file->access.insecure)
        settings->access = file->access;
    return true;
}

bool settings_apply(Settings *settings, const Flags *flags, GError **error)
{
    const char *path = flags_value(flags, "config", NULL);
    if (path && !apply_file(settings, path, error))
        return false;
    settings->master_addr = flags_value(flags, "master-addr", settings->master_addr);
    access_settings_apply(&settings->access, flags);
    const char *timeout = flags_value(flags, "rpc-timeout", NULL);
    if (timeout && (!scalar_read_duration(timeout, &settings->rpc_timeout_ms) ||
                    settings->rpc_timeout_ms <= 0))
        return error_set(error, ERROR_ARGUMENT,
                         "--rpc-timeout takes a duration such as 30s or 10m, not '%s'", timeout);
    return true;
}

CtlSession *session_new(const Settings *settings)
{
    CtlSession *session = g_new0(CtlSession, 1);
    session->settings = *settings;
    session->arena = arena_new();
    session->cancel = cancel_new();
    return session;
}

int session_end(CtlSession *session)
{
    rpc_client_free(session->client);
    int received = session->interrupt ? interrupt_end(session->interrupt) : 0;
    cancel_free(session->cancel);
    arena_free(session->arena);
    g_free(session);
    return received;
}

Arena *session_arena(CtlSession *session)
{
    return session->arena;
}

Cancel *session_cancel(CtlSession *session)
{
    if (!session->interrupt)
        session->interrupt = interrupt_start(session->cancel);
    return session->cancel;
}

const AccessSettings *session_access(const CtlSession *session)
{
    return &session->settings.access;
}

void session_set_master(CtlSession *session, const char *address)
{
    session->settings.master_addr = message_string(session->arena, address);
    session->owns_master = true;
}

RpcClient *session_client(CtlSession *session, GError **error)
{
    if (!session->settings.master_addr) {
        error_report(error, ERROR_ARGUMENT, "--master-addr not provided");
        error_set_hint(error, "give --master-addr HOST:PORT, or set DM_MASTER_ADDR");
        return NULL;
    }
    session_cancel(session); /* before gRPC starts its threads */
    AccessSettings access = session->settings.access;
    access.calls_system_users =
        !session->owns_master && !access.allowed_users && !access.allowed_groups;
    if (!session->client && access_configure(&access, error))
        session->client =
            rpc_client_new(session->settings.master_addr, &pb__master__descriptor, error);
    return session->client;
}

static void *call(CtlSession *session, const char *method, const void *request, bool repeatable,
                  GError **error)
{
    RpcClient *client = session_client(session, error);
    if (!client)
        return NULL;
    RpcOptions options = {session->settings.rpc_timeout_ms, session->cancel, repeatable};
    void *reply = rpc_client_call(client, method, request, options, session->arena, error);
    if (reply || !error)
        return reply;
    if (error_is(*error, ERROR_RPC_UNAVAILABLE) && !*error_hint(*error))
        error_set_hint(error, "check that dm-master is running, and that --master-addr names it; "
                              "if it uses TLS, give --ssl-ca, --ssl-cert and --ssl-key");
    else if (!repeatable && (error_is(*error, ERROR_TIMEOUT) || error_is(*error, ERROR_CANCELLED)))
        error_set_hint(error, "the command may still take effect: check before you repeat it");
    return NULL;
}

void *session_change(CtlSession *session, const char *method, const void *request, GError **error)
{
    return call(session, method, request, false, error);
}

void *session_read(CtlSession *session, const char *method, const void *request, GError **error)
{
    return call(session, method, request, true, error);
}

void session_selectors(CtlSession *session, const Invocation *invocation, size_t *count,
                       char ***values)
{
    g_auto(GStrv) selectors = invocation_selectors(invocation);
    *count = g_strv_length(selectors);
    *values = arena_array(session->arena, char *, *count);
    for (size_t i = 0; i < *count; i++)
        (*values)[i] = message_string(session->arena, selectors[i]);
}
