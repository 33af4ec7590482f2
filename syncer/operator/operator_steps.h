/* An operator's statements as steps for the target. No I/O. */
#pragma once
#include "syncer/ddl/ddl_plan.h"
#include "syncer/operator/operator.h"

/* An array of DdlStep. schema, the default one, may be NULL; so may rules, to keep all names. */
GPtrArray *operator_steps(const Operator *op, const Rules *rules, const char *schema,
                          GError **error);
