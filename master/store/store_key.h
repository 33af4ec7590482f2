/* The key under which every value in the store is encrypted, so that neither a copy of the store
 * nor access to etcd gives the passwords away, and no record can be forged. The cipher is
 * AES-256-SIV, with the entry's key as associated data. It is deterministic, which
 * compare-and-write needs. A StoreKey never changes, so threads may share it. */
#pragma once
#include "lib/base/arena.h"
#include "lib/config/password.h"

typedef struct StoreKey StoreKey;
/* Reads the file at path. If that is empty, it reads secret.key, which it makes if it is missing:
 * in data_dir, or for a store that masters share, in the user's configuration directory. */
StoreKey *store_key_open(const char *path, const char *data_dir, bool shared, GError **error);
void store_key_free(StoreKey *key);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreKey, store_key_free)

/* The same secret for passwords in files, and the absolute path of its file. */
const PasswordKey *store_key_for_passwords(const StoreKey *key);
const char *store_key_path(const StoreKey *key);

/* These replace *value with bytes in arena. name is the entry's key. */
bool store_key_seal(const StoreKey *key, const char *name, Slice *value, Arena *arena,
                    GError **error);
/* Fails with ERROR_STORE_KEY if the value was sealed otherwise, or has changed. */
bool store_key_unseal(const StoreKey *key, const char *name, Slice *value, Arena *arena,
                      GError **error);
