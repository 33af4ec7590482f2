/* The replies of switchover and switchback. No I/O. */
#pragma once
#include "lib/rpc/json.h"
#include "proto/switchover.pb-c.h"

/* Of a switch that has ended, or that dmctl has stopped waiting for. trouble is what has failed on
 * this machine, or NULL. */
json_t *switch_reply_of_state(const Pb__SwitchState *state, const char *trouble);
json_t *switch_reply_of_dry_run(const Pb__SwitchResponse *response);
