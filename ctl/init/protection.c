#include "ctl/init/protection.h"

#include "lib/base/error.h"
#include "lib/db/security.h"
#include "lib/rpc/message.h"

bool init_protection_choose(Arena *arena, DbConfig *config, Cancel *cancel, GError **error)
{
    bool has_mode = config->tls_mode != DB_TLS_NOT_GIVEN;
    if (config->ssl_ca || (has_mode && config->tls_mode < DB_TLS_VERIFY_CA)) {
        config->tls_mode = db_tls_mode(config);
        return true;
    }
    DbCertificate certificate;
    g_autoptr(GError) cause = NULL;
    if (!db_fetch_certificate(config, cancel, &certificate, &cause)) {
        if (db_tls_mode(config) == DB_TLS_PREFERRED)
            return true;
        error_move(error, &cause);
        return error_set_hint(error, "check the host and the port, and that the server offers TLS "
                                     "1.2 or later; to reach it in clear text instead, add "
                                     "?ssl-mode=DISABLED to its URL");
    }
    if (certificate.is_public) {
        config->ssl_ca = message_string(arena, db_public_authorities());
    } else {
        config->cert_fingerprints = g_ptr_array_new();
        g_ptr_array_add(config->cert_fingerprints, message_string(arena, certificate.fingerprint));
    }
    /* Any customer of a public authority would pass VERIFY_CA. */
    config->tls_mode = certificate.is_public ? DB_TLS_VERIFY_IDENTITY : db_tls_mode(config);
    return true;
}

void init_protection_clear(DbConfig *config)
{
    g_clear_pointer(&config->cert_fingerprints, g_ptr_array_unref);
}
