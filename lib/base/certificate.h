/* What a peer's certificate is judged by. Callable from any thread. */
#pragma once
#include <glib.h>
#include <openssl/x509.h>
#include <stdbool.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)

/* The first one in PEM text, or NULL. */
X509 *certificate_read(const char *pem);
/* Valid UTF-8, and empty if there is none. g_free it. */
char *certificate_common_name(const X509 *certificate);
/* Its SHA-256, in lower-case hexadecimal. g_free it. */
char *certificate_fingerprint(const X509 *certificate);
/* host is a name or an IP address. */
bool certificate_names_host(X509 *certificate, const char *host);
/* Whether it chains, through those in chain, to an authority in the PEM file at that path. */
bool certificate_is_vouched_for(X509 *certificate, STACK_OF(X509) * chain, const char *authorities);
