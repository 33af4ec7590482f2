/* Which error numbers heal by themselves. Private to lib/db. No I/O. */
#pragma once
#include "lib/base/error.h"
#include "lib/db/db.h"

/* For an error of the client library or of a server of that flavor, after login. */
ErrorCode db_failure_classify(DbFlavor flavor, unsigned number, const char *text);

/* Reports "Error NUMBER: TEXT". Returns false. */
bool db_failure_report(GError **error, ErrorCode code, unsigned number, const char *text);
