/* throttle. */
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "ctl/session/session.h"
#include "lib/config/syntax/scalar.h"
#include "lib/daemon/throttle_message.h"

static bool read_flags(const Invocation *invocation, ThrottleOverrides *changes, GError **error)
{
    const char *lag = flags_value(invocation->flags, "max-replica-lag", NULL);
    if (lag && !scalar_read_duration(lag, &changes->max_replica_lag_ms))
        return invocation_refuse(
            invocation, error, "--max-replica-lag takes 0 or a duration such as 5s, not '%s'", lag);
    return invocation_read_number(invocation, "rows-per-second", 0, INT64_MAX,
                                  &changes->rows_per_second, error) &&
           invocation_read_number(invocation, "bytes-per-second", 0, INT64_MAX,
                                  &changes->bytes_per_second, error) &&
           invocation_read_number(invocation, "busy-threads", 0, INT32_MAX, &changes->busy_threads,
                                  error);
}

json_t *run_throttle(const Invocation *invocation, CtlSession *session, GError **error)
{
    Arena *arena = session_arena(session);
    ThrottleOverrides changes = throttle_overrides_from_message(NULL);
    Pb__ThrottleRequest request = PB__THROTTLE_REQUEST__INIT;
    if (!read_flags(invocation, &changes, error) ||
        !(request.name = file_or_task_name(arena, invocation->args[0], error)))
        return NULL;
    request.changes = throttle_overrides_to_message(arena, &changes);
    const Pb__ThrottleResponse *limits =
        (request.changes ? session_change : session_read)(session, "Throttle", &request, error);
    json_t *reply = reply_of_message(limits);
    /* As numbers, like the file's and those of check-limits. */
    if (reply)
        json_object_update_new(reply, json_pack("{s:I, s:I}", "rowsPerSecond",
                                                (json_int_t)limits->rowspersecond, "bytesPerSecond",
                                                (json_int_t)limits->bytespersecond));
    return reply;
}
