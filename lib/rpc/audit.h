/* The log of who changed what.
 * A call is taken to change something unless it is known not to, so a new one cannot be missed.
 * Callable from any thread. */
#pragma once
#include <stdbool.h>

#include "lib/rpc/json.h"

bool audit_wants(const char *method, const void *request);
/* One line of JSON with the fields that are set, and with no password. g_free it. */
char *audit_describe_request(const void *request);
/* "done", or "failed" if there is an error or any result in reply is false. */
const char *audit_describe_outcome(const void *reply, const GError *error);
