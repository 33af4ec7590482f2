/* Reaches the OpenSSL session that the client library opens. Private to lib/db. Neither library
 * shows the server's certificate, but OpenSSL announces every new session to the thread that makes
 * it. That is early enough to check the certificate before a password is sent. */
#pragma once
#include <openssl/ssl.h>

#include "lib/db/security.h"

typedef struct {
    const DbConfig *config; /* what the certificate must be; the library was given its ssl_ca */
    DbCertificate *fetched; /* if not NULL, it is filled and the connection is then broken */
    void (*on_start)(void *data); /* if not NULL, turns the library's own verifying off */
    void *data;
    bool started;      /* set once the library has loaded its certificates and keys */
    SSL *session;      /* set by a handshake that passed; owned by the library */
    GError *rejection; /* set by one that did not */
} TlsWatch;

void tls_library_init(void);
/* Applies watch to this thread's handshakes, until called again. NULL applies none. */
void tls_watch_thread(TlsWatch *watch);
