#include "lib/config/password.h"

#include <limits.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/error.h"

enum {
    IV_SIZE = 16,
    HEADER_SIZE = IV_SIZE + 1,
    SEPARATOR = '@',
    KEY_FILE_LIMIT = 256,
    /* A marked IV is the mark, random bytes and the MAC. */
    MARK_SIZE = 4,
    MAC_OFFSET = 8,
    MAC_SIZE = IV_SIZE - MAC_OFFSET,
};

static const uint8_t MARK[MARK_SIZE] = {0x4a, 0x5b, 0xa2, 0x71}; /* "Sluic" in base64 */

static const PasswordKey BUILT_IN_KEY = {.bytes = {
                                             0xa5, 0x29, 0xb7, 0x66, 0x59, 0x97, 0xf0, 0x43,
                                             0xa3, 0x0a, 0xc8, 0xfa, 0xdc, 0xb5, 0x1d, 0x6a,
                                             0xa0, 0x32, 0xc2, 0x26, 0xab, 0x5b, 0x77, 0x50,
                                             0x53, 0x0b, 0x12, 0xb8, 0xc1, 0xa1, 0x6a, 0x48,
                                         }};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

bool password_key_load(const char *path, PasswordKey *key, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "re");
    char text[KEY_FILE_LIMIT + 1] = {0};
    size_t size = file ? fread(text, 1, KEY_FILE_LIMIT, file) : 0;
    if (!file || ferror(file))
        return error_set_errno(error, "read the secret key %s", path);
    size_t decoded = 0;
    key->is_generated = false;
    if (size == KEY_FILE_LIMIT ||
        !OPENSSL_hexstr2buf_ex(key->bytes, sizeof key->bytes, &decoded, g_strstrip(text), '\0') ||
        decoded != sizeof key->bytes) {
        ERR_clear_error();
        error_report(error, ERROR_CONFIG, "%s: a secret key is 64 hexadecimal digits", path);
        return error_set_hint(error, "make one with: openssl rand -hex 32");
    }
    return true;
}

static bool run_cipher(const PasswordKey *key, const uint8_t *iv, bool encrypt, const uint8_t *in,
                       size_t size, uint8_t *out)
{
    g_autoptr(EVP_CIPHER_CTX) context = EVP_CIPHER_CTX_new();
    int written = 0;
    return context && size <= INT_MAX &&
           EVP_CipherInit_ex(context, EVP_aes_256_cfb128(), NULL, key->bytes, iv, encrypt) &&
           EVP_CipherUpdate(context, out, &written, in, (int)size);
}

static bool is_printable(const char *text, size_t size)
{
    if (!g_utf8_validate_len(text, size, NULL))
        return false;
    for (const char *at = text; at < text + size; at = g_utf8_next_char(at))
        if (g_unichar_iscntrl(g_utf8_get_char(at)))
            return false;
    return true;
}

static bool compute_mac(const PasswordKey *key, const uint8_t *iv, const char *password,
                        uint8_t *mac)
{
    g_autoptr(GString) text = g_string_new_len((const char *)iv, MAC_OFFSET);
    g_string_append(text, password);
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (!HMAC(EVP_sha256(), key->bytes, sizeof key->bytes, (const uint8_t *)text->str, text->len,
              digest, NULL))
        return false;
    memcpy(mac, digest, MAC_SIZE);
    return true;
}

static bool make_iv(const PasswordKey *key, const char *password, uint8_t *iv)
{
    if (RAND_bytes(iv, IV_SIZE) != 1)
        return false;
    if (key)
        memcpy(iv, MARK, MARK_SIZE);
    return !key || compute_mac(key, iv, password, iv + MAC_OFFSET);
}

char *password_encrypt(const char *password, const PasswordKey *key, GError **error)
{
    size_t size = strlen(password);
    if (!is_printable(password, size)) {
        error_report(error, ERROR_ARGUMENT, "a password to encrypt must be printable UTF-8");
        return NULL;
    }
    g_autofree uint8_t *sealed = g_malloc(HEADER_SIZE + size);
    sealed[IV_SIZE] = SEPARATOR;
    if (make_iv(key, password, sealed) &&
        run_cipher(key ? key : &BUILT_IN_KEY, sealed, true, (const uint8_t *)password, size,
                   sealed + HEADER_SIZE))
        return g_base64_encode(sealed, HEADER_SIZE + size);
    error_report(error, ERROR_UNSUPPORTED, "OpenSSL cannot encrypt with AES-256-CFB");
    return NULL;
}

static char *unseal(const uint8_t *sealed, size_t size, const PasswordKey *key)
{
    size -= HEADER_SIZE;
    g_autofree char *password = g_malloc0(size + 1);
    if (run_cipher(key, sealed, false, sealed + HEADER_SIZE, size, (uint8_t *)password) &&
        is_printable(password, size))
        return g_steal_pointer(&password);
    return NULL;
}

/* NULL unless text is in the encrypted form. */
static uint8_t *decode(const char *text, gsize *size)
{
    g_autofree uint8_t *sealed = g_base64_decode(text, size);
    if (*size < HEADER_SIZE || sealed[IV_SIZE] != SEPARATOR)
        return NULL;
    /* GLib passes over what is not base64, which a plain password may well hold. */
    g_autofree char *canonical = g_base64_encode(sealed, *size);
    return g_str_equal(canonical, text) ? g_steal_pointer(&sealed) : NULL;
}

static char *unseal_marked(const uint8_t *sealed, size_t size, const PasswordKey *key)
{
    g_autofree char *password = key ? unseal(sealed, size, key) : NULL;
    uint8_t mac[MAC_SIZE];
    bool is_right = password && compute_mac(key, sealed, password, mac) &&
                    CRYPTO_memcmp(mac, sealed + MAC_OFFSET, MAC_SIZE) == 0;
    return is_right ? g_steal_pointer(&password) : NULL;
}

char *password_decrypt(const char *text, const PasswordKey *key)
{
    gsize size = 0;
    g_autofree uint8_t *sealed = decode(text, &size);
    if (!sealed)
        return NULL;
    if (memcmp(sealed, MARK, MARK_SIZE) == 0)
        return unseal_marked(sealed, size, key);
    char *password = key && !key->is_generated ? unseal(sealed, size, key) : NULL;
    return password ? password : unseal(sealed, size, &BUILT_IN_KEY);
}

bool password_needs_key(const char *text)
{
    gsize size = 0;
    g_autofree uint8_t *sealed = decode(text, &size);
    return sealed && memcmp(sealed, MARK, MARK_SIZE) == 0;
}
