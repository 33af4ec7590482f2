#include "lib/base/certificate.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_STORE, X509_STORE_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_STORE_CTX, X509_STORE_CTX_free)

X509 *certificate_read(const char *pem)
{
    g_autoptr(BIO) input = BIO_new_mem_buf(pem, -1);
    return PEM_read_bio_X509(input, NULL, NULL, NULL);
}

char *certificate_common_name(const X509 *certificate)
{
    X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (index < 0)
        return g_strdup("");
    unsigned char *text = NULL;
    const X509_NAME_ENTRY *entry = X509_NAME_get_entry(subject, index);
    int size = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(entry));
    /* A NUL inside the name must not shorten it to an allowed one. */
    char *name = size > 0 ? g_utf8_make_valid((const char *)text, size) : g_strdup("");
    OPENSSL_free(text);
    return name;
}

char *certificate_fingerprint(const X509 *certificate)
{
    unsigned char *encoded = NULL;
    int size = i2d_X509(certificate, &encoded);
    char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, encoded, (gsize)MAX(size, 0));
    OPENSSL_free(encoded);
    return digest;
}

bool certificate_names_host(X509 *certificate, const char *host)
{
    return X509_check_ip_asc(certificate, host, 0) == 1 ||
           X509_check_host(certificate, host, 0, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL) == 1;
}

bool certificate_is_vouched_for(X509 *certificate, STACK_OF(X509) * chain, const char *authorities)
{
    g_autoptr(X509_STORE) store = X509_STORE_new();
    g_autoptr(X509_STORE_CTX) context = X509_STORE_CTX_new();
    bool vouched = store && context && X509_STORE_load_file(store, authorities) == 1 &&
                   X509_STORE_CTX_init(context, store, certificate, chain) == 1 &&
                   X509_verify_cert(context) == 1;
    ERR_clear_error();
    return vouched;
}
