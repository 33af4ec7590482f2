/* check-task's reply as text for a person. Pure. */
#pragma once
#include "proto/master.pb-c.h"

/* reply has a plan. g_free it. */
char *plan_report_format(const Pb__CheckTaskResponse *reply);
