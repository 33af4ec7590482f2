#include "master/service/dm_clients.h"

#include "lib/base/error.h"
#include "proto/master.pb-c.h"

/* DM's dmctl has no user agent of its own, so it goes by the release of gRPC that it was built
 * with. DM 1.0 has 1.25 at most. */
static const char GO_AGENT[] = "grpc-go/1.";
enum {
    LAST_GRPC_OF_DM_1 = 25,
};

/* Those whose request or reply today's DM numbers otherwise. */
static const char *const RENUMBERED_CALLS[] = {
    "StartTask",    "UpdateTask",    "OperateTask",      "QueryStatus",
    "ShowDDLLocks", "UnlockDDLLock", "PurgeWorkerRelay", "OperateWorkerRelayTask",
    NULL,
};

/* Today's DM sends --start-time in the field that names the file here. */
static bool is_time(const char *text)
{
    static const char SHAPE[] = "0000-00-00 00:00:00";
    for (size_t i = 0; SHAPE[i]; i++)
        if (SHAPE[i] == '0' ? !g_ascii_isdigit(text[i]) : !text[i] || g_ascii_isdigit(text[i]))
            return false;
    return text[sizeof SHAPE - 1 + strspn(text + sizeof SHAPE - 1, "+-:Z0123456789")] == '\0';
}

static bool refuse(const char *method, const char *sign, GError **error)
{
    return error_set(error, ERROR_UNSUPPORTED,
                     "the dmctl of DM 2.0 and later is not supported: it numbers the fields of %s "
                     "otherwise. Nothing was done; use Sluice's dmctl, which has the same "
                     "commands. The caller was taken for DM's because %s",
                     method, sign);
}

bool dm_clients_filter(const char *method, const char *user_agent, void *request, GError **error)
{
    bool is_go = g_str_has_prefix(user_agent, GO_AGENT);
    bool is_dm_1 =
        is_go && g_ascii_strtoull(user_agent + strlen(GO_AGENT), NULL, 10) <= LAST_GRPC_OF_DM_1;
    if (is_go && !is_dm_1 && g_strv_contains(RENUMBERED_CALLS, method))
        return refuse(method,
                      "it has Go's default user agent; a Go client that is made from Sluice's "
                      "master.proto must set another, with grpc.WithUserAgent",
                      error);
    if (g_str_equal(method, "StartTask") && is_time(((Pb__StartTaskRequest *)request)->filename))
        return refuse(method, "field 4 holds a time, and Sluice's startTime is field 5", error);
    if (!g_str_equal(method, "UnlockDDLLock"))
        return true;
    Pb__UnlockDDLLockRequest *unlock = request;
    if (unlock->ambiguous && (!is_dm_1 || unlock->ambiguous != 1))
        return refuse(method, "it sets field 4, and Sluice's op and forceRemove are 5 and 8",
                      error);
    unlock->forceremove = unlock->forceremove || unlock->ambiguous;
    unlock->ambiguous = 0;
    return true;
}
