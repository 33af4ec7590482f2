#include "master/store/store.h"

GArray *store_read(Store *store, const char *prefix, Arena *arena, GError **error)
{
    g_autoptr(GArray) entries = store->class->read(store, prefix, arena, error);
    for (guint i = 0; entries && store->key && i < entries->len; i++) {
        StoreEntry *entry = &g_array_index(entries, StoreEntry, i);
        if (!store_key_unseal(store->key, entry->key, &entry->value, arena, error))
            return NULL;
    }
    return g_steal_pointer(&entries);
}

static bool seal(const Store *store, StoreEntry *entry, Arena *arena, GError **error)
{
    return !store->key || !entry->value.data ||
           store_key_seal(store->key, entry->key, &entry->value, arena, error);
}

bool store_write(Store *store, StoreEntry expected, const GArray *changes, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GArray) sealed = ARRAY_OF(StoreEntry);
    g_array_append_vals(sealed, changes->data, changes->len);
    for (guint i = 0; i < sealed->len; i++)
        if (!seal(store, &g_array_index(sealed, StoreEntry, i), arena, error))
            return false;
    return seal(store, &expected, arena, error) &&
           store->class->write(store, expected, sealed, error);
}
