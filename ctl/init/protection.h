/* The `security` section that init writes for a server. */
#pragma once
#include "lib/base/arena.h"
#include "lib/db/db.h"

/* Completes what the URL has given, before any password is sent. Unless that says otherwise, the
 * server is verified: by the system's authorities if they vouch for it, and else by pinning the
 * certificate that it shows now. Only on loopback may it lack TLS unasked.
 * Call init_protection_clear afterwards. */
bool init_protection_choose(Arena *arena, DbConfig *config, Cancel *cancel, GError **error);
void init_protection_clear(DbConfig *config);
