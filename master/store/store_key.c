/* A sealed value is a format byte, the tag, and the ciphertext of the value and one more byte:
 * OpenSSL's SIV cannot take an empty text. */
#include "master/store/store_key.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/directory.h"
#include "lib/base/error.h"
#include "lib/base/log.h"

enum {
    SEAL_FORMAT = 1,
    TAG_SIZE = 16,
    HEADER_SIZE = 1 + TAG_SIZE,
    SIV_KEY_SIZE = 64,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

struct StoreKey {
    char *path;
    PasswordKey secret;
    EVP_CIPHER *cipher;
    uint8_t bytes[SIV_KEY_SIZE];
};

static bool write_new_key(const char *path, GError **error)
{
    PasswordKey fresh;
    char text[2 * sizeof fresh.bytes + 1];
    if (RAND_priv_bytes(fresh.bytes, sizeof fresh.bytes) != 1 ||
        !OPENSSL_buf2hexstr_ex(text, sizeof text, NULL, fresh.bytes, sizeof fresh.bytes, '\0'))
        return error_set(error, ERROR_UNSUPPORTED, "OpenSSL cannot make a random key");
    text[sizeof text - 1] = '\n';
    g_autoptr(GError) cause = NULL;
    GFileSetContentsFlags safely = G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    if (!g_file_set_contents_full(path, text, sizeof text, safely, 0600, &cause))
        return error_set(error, ERROR_IO, "%s", cause->message);
    log_info("made the key %s; the store cannot be read without it", path);
    return true;
}

/* The lock has masters that start together agree on one key. */
static bool make_if_missing(const char *directory, const char *path, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    if (!directory_make_private(directory, error))
        return false;
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(error, "open %s", directory);
    bool made = (flock(fd, LOCK_EX) == 0 || error_set_errno(error, "lock %s", directory)) &&
                (g_file_test(path, G_FILE_TEST_EXISTS) || write_new_key(path, error)) &&
                (fsync(fd) == 0 || error_set_errno(error, "sync %s", directory));
    close(fd);
    return made;
}

static char *default_path(const char *data_dir, bool shared, GError **error)
{
    g_autofree char *directory =
        shared ? g_build_filename(g_get_user_config_dir(), "sluice", NULL) : g_strdup(data_dir);
    g_autofree char *path = g_build_filename(directory, "secret.key", NULL);
    if (make_if_missing(directory, path, error))
        return g_steal_pointer(&path);
    if (shared)
        error_set_hint(error, "give every master the same --secret-key-path");
    return NULL;
}

StoreKey *store_key_open(const char *path, const char *data_dir, bool shared, GError **error)
{
    static const uint8_t PURPOSE[] = "sluice store";
    g_autoptr(StoreKey) key = g_new0(StoreKey, 1);
    g_autofree char *file = *path ? g_strdup(path) : default_path(data_dir, shared, error);
    if (!file || !password_key_load(file, &key->secret, error))
        return NULL;
    key->path = g_canonicalize_filename(file, NULL);
    key->secret.is_generated = !*path;
    struct stat status;
    if (stat(key->path, &status) == 0 && (status.st_mode & S_IROTH))
        log_warn("every user can read the key %s; chmod 600 it", key->path);

    /* Derived, since `encrypt` uses the same secret with another cipher. */
    key->cipher = EVP_CIPHER_fetch(NULL, "AES-256-SIV", NULL);
    if (key->cipher && HMAC(EVP_sha512(), key->secret.bytes, sizeof key->secret.bytes, PURPOSE,
                            sizeof PURPOSE - 1, key->bytes, NULL))
        return g_steal_pointer(&key);
    error_report(error, ERROR_UNSUPPORTED, "OpenSSL cannot encrypt with AES-256-SIV");
    return NULL;
}

void store_key_free(StoreKey *key)
{
    if (!key)
        return;
    EVP_CIPHER_free(key->cipher);
    g_free(key->path);
    g_free(key);
}

const PasswordKey *store_key_for_passwords(const StoreKey *key)
{
    return &key->secret;
}

const char *store_key_path(const StoreKey *key)
{
    return key->path;
}

/* Works in place on sealed, which is laid out as a sealed value of that size. */
static bool run_cipher(const StoreKey *key, const char *name, bool encrypt, uint8_t *sealed,
                       size_t size)
{
    g_autoptr(EVP_CIPHER_CTX) context = EVP_CIPHER_CTX_new();
    uint8_t *tag = sealed + 1;
    uint8_t *text = sealed + HEADER_SIZE;
    int written = 0;
    bool done =
        context && size <= INT_MAX &&
        EVP_CipherInit_ex(context, key->cipher, NULL, key->bytes, NULL, encrypt) &&
        (encrypt || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, tag) > 0) &&
        EVP_CipherUpdate(context, NULL, &written, (const uint8_t *)name, (int)strlen(name)) &&
        EVP_CipherUpdate(context, text, &written, text, (int)(size - HEADER_SIZE)) &&
        EVP_CipherFinal_ex(context, text, &written) &&
        (!encrypt || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag) > 0);
    ERR_clear_error();
    return done;
}

bool store_key_seal(const StoreKey *key, const char *name, Slice *value, Arena *arena,
                    GError **error)
{
    size_t size = HEADER_SIZE + value->size + 1;
    uint8_t *sealed = arena_array(arena, uint8_t, size);
    sealed[0] = SEAL_FORMAT;
    memcpy(sealed + HEADER_SIZE, value->data, value->size);
    sealed[size - 1] = 0;
    *value = slice_of(sealed, size);
    return run_cipher(key, name, true, sealed, size) ||
           error_set(error, ERROR_STORE, "OpenSSL cannot encrypt %s", name);
}

bool store_key_unseal(const StoreKey *key, const char *name, Slice *value, Arena *arena,
                      GError **error)
{
    size_t size = value->size;
    uint8_t *sealed = arena_array(arena, uint8_t, size + 1);
    memcpy(sealed, value->data, size);
    if (size > 0 && sealed[0] != SEAL_FORMAT)
        return error_set(error, ERROR_FORMAT_VERSION,
                         "%s in the store has format version %d, and this program reads version %d",
                         name, sealed[0], SEAL_FORMAT);
    if (size <= HEADER_SIZE || !run_cipher(key, name, false, sealed, size)) {
        error_report(error, ERROR_STORE_KEY,
                     "the key %s does not open %s in the store: it was written with another key, "
                     "or is damaged",
                     key->path, name);
        return error_set_hint(error, "give --secret-key-path the key that the store was made "
                                     "with; the master that made it named the file in its log");
    }
    *value = slice_of(sealed + HEADER_SIZE, size - HEADER_SIZE - 1);
    return true;
}
