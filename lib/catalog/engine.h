/* What a storage engine can do. Names are in any case, and NULL stands for the server's default,
 * which is taken to be InnoDB. No I/O. */
#pragma once
#include <stdbool.h>

bool engine_is_transactional(const char *engine);
/* Whether START TRANSACTION WITH CONSISTENT SNAPSHOT covers its rows. */
bool engine_has_snapshots(const char *engine);
/* False if its rows are other tables' or other servers', or it keeps none. */
bool engine_holds_rows(const char *engine);
