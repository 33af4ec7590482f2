/* DM's encrypted passwords: base64 of an IV, "@" and AES-256-CFB text.
 * A NULL key means DM 1.0's built-in one, which is public and so only hides a password from a
 * glance. Under any other key, the IV holds a mark and a MAC of the password, so that a wrong key
 * is known for certain. DM reads such a password all the same. Callable from any thread. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint8_t bytes[32];
    bool is_generated; /* by the master, so that it opens only passwords with the mark */
} PasswordKey;

/* Reads a secret-key-path file: 64 hex digits. */
bool password_key_load(const char *path, PasswordKey *key, GError **error);

char *password_encrypt(const char *password, const PasswordKey *key, GError **error);
/* NULL if text is not in the encrypted form, or if no key opens it. One with no mark is tried with
 * key and then with the built-in one, and printable UTF-8 is the only sign of the right key. */
char *password_decrypt(const char *text, const PasswordKey *key);
/* Whether text has the mark: it is an encrypted password, and the built-in key does not open it. */
bool password_needs_key(const char *text);
