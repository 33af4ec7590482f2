/* What the `security` section of a database asks for, and what a connection got. Callable from any
 * thread. */
#pragma once
#include "lib/db/db.h"

enum {
    DB_FINGERPRINT_DIGITS = 64, /* SHA-256, in lower-case hexadecimal */
};

/* MySQL's name for it, such as VERIFY_CA. */
const char *db_tls_mode_name(DbTlsMode mode);
/* Case is ignored, and - may stand for _. */
bool db_tls_mode_parse(const char *name, DbTlsMode *mode, GError **error);
/* Takes the digits in either case, with or without colons. NULL if they are no fingerprint. */
char *db_fingerprint_parse(const char *text);

/* By number, or localhost. No name is looked up. */
bool db_host_is_loopback(const char *host);
/* The mode that is given. Else the strictest that the other keys allow, and PREFERRED only on
 * loopback. Never DB_TLS_NOT_GIVEN. */
DbTlsMode db_tls_mode(const DbConfig *config);
/* Refuses a mode that verifies, and has nothing to verify with. */
bool db_security_check(const DbConfig *config, GError **error);

/* Such as TLSv1.3, or NULL for clear text. */
const char *db_tls_version(const Db *db);
/* How a connection with that tls_version is protected, in words. g_free it. */
char *db_security_describe(const DbConfig *config, const char *tls_version);
/* Whether a server beyond loopback goes unverified, though no mode says that this is meant. */
bool db_security_is_unverified_by_default(const DbConfig *config);

typedef struct {
    char fingerprint[DB_FINGERPRINT_DIGITS + 1];
    bool is_public; /* db_public_authorities vouch for it, and it names the host */
} DbCertificate;

/* The path of the system's file of authorities. */
const char *db_public_authorities(void);
/* Fetches the server's certificate, and hangs up before the login. */
bool db_fetch_certificate(const DbConfig *config, Cancel *cancel, DbCertificate *certificate,
                          GError **error);
