/* The one rule for every address that a program listens on or calls: any but loopback needs mutual
 * TLS or --insecure. With TLS, loopback uses it too. With neither, the other end must belong to
 * this program's user, to root, or to one of allowed-users or allowed-groups. It holds for the
 * whole process, so that no server or client can be made without it. Until access_configure, only
 * loopback is allowed. The rest is callable from any thread. */
#pragma once
#include "lib/config/access.h"
#include "lib/rpc/socket_owner.h"

/* As PEM text. */
typedef struct {
    char *authority;
    char *certificate;
    char *key;
    const char *allowed_names; /* interned; NULL for any */
} AccessTls;

/* Reads and checks the files. Call it while the process has no server and no client. */
bool access_configure(const AccessSettings *settings, GError **error);
/* NULL without TLS. */
const AccessTls *access_tls(void);

/* Whether HOST:PORT names a loopback address by number, or localhost. No name is looked up, since
 * the answer could differ by the time that it is used. */
bool access_is_loopback(const char *address);
/* Applies the rule. action is for the refusal: "listen on" or "connect to". */
bool access_check_address(const char *address, const char *action, GError **error);
/* Whether allowed_names, as in AccessTls, admits a certificate with that common name. */
bool access_admits(const char *allowed_names, const char *name);

bool access_is_insecure(void);
/* Whether callers and listeners are told apart by their users: there is neither TLS nor --insecure.
 */
bool access_checks_callers(void);
/* Whether the user at caller's end of a connection is admitted. Sets *user to that user's name,
 * which the caller frees, unless the kernel no longer knows it. */
bool access_check_caller(const TcpEnd *caller, const TcpEnd *server, char **user, GError **error);
/* Whether address, which is HOST:PORT in numbers, may be called now. It is false with no error if
 * nothing listens there, as anyone could start to before the call. */
bool access_check_listener(const char *address, GError **error);
