/* How the connection to each server is protected. */
#include "lib/db/security.h"
#include "lib/rpc/message.h"
#include "master/precheck/precheck_private.h"

void precheck_connection(Findings *findings, GPtrArray *connections, const char *source_id,
                         const DbConfig *config, const Db *db)
{
    g_autofree char *protection = db_security_describe(config, db_tls_version(db));
    Pb__CheckFinding *entry = message_new(findings->arena, &pb__check_finding__descriptor);
    entry->severity = PRECHECK_CONNECTION;
    entry->msg =
        message_printf(findings->arena, "%s%s at %s:%u: %s", source_id ? "source " : "target",
                       source_id ? source_id : "", config->host, config->port, protection);
    g_ptr_array_add(connections, entry);
    if (db_security_is_unverified_by_default(config))
        findings_add(findings, SEVERITY_WARNING, "connection_security",
                     "under security, give ssl-ca or cert-fingerprints, or accept this with "
                     "mode: REQUIRED",
                     "%s, so whoever can divert the connection gets the password", entry->msg);
}
