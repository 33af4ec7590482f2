/* The client library's blocking login, under the TLS mode of lib/db/security.h. Private to lib/db.
 * No password is sent to a server that falls short of the mode. */
#pragma once
#include "lib/db/login.h"
#include "lib/db/security.h"

bool handshake_log_in(const DbConfig *config, DbLink *link, GError **error);
bool handshake_fetch_certificate(const DbConfig *config, DbCertificate *certificate,
                                 GError **error);
