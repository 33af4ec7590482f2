/* Where the master keeps what must survive it: bytes under text keys.
 * A back end fills in a StoreClass. Callable from any thread. */
#pragma once
#include "master/store/store_key.h"

typedef struct {
    const char *key;
    Slice value; /* with NULL data, the key is absent, or is to be deleted */
} StoreEntry;

typedef struct Store Store;

typedef struct {
    GArray *(*read)(Store *store, const char *prefix, Arena *arena, GError **error);
    bool (*write)(Store *store, StoreEntry expected, const GArray *changes, GError **error);
    void (*free)(Store *store);
} StoreClass;

struct Store {
    const StoreClass *class;
    const StoreKey *key; /* borrowed, and set before any use; the back end sees only ciphertext */
};

/* Each StoreEntry whose key starts with prefix, by key, all as of one moment. Their bytes are in
 * arena. */
GArray *store_read(Store *store, const char *prefix, Arena *arena, GError **error);

/* Makes all of the changes, which are StoreEntry, durably, or none of them. Fails with
 * ERROR_STORE_CONFLICT unless the store holds expected. */
bool store_write(Store *store, StoreEntry expected, const GArray *changes, GError **error);

static inline void store_free(Store *store)
{
    if (store)
        store->class->free(store);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

/* The embedded back end: a SQLite file in directory. No other process can open it meanwhile. */
Store *store_sqlite_open(const char *directory, GError **error);
/* That file. g_free it. */
char *store_sqlite_path(const char *directory);
