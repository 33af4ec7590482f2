#include "master/store/etcd/cache.h"

#include "lib/base/lock.h"

struct Cache {
    pthread_mutex_t mutex;
    uint64_t version;
    bool writing;
    uint64_t term;
    Arena *arena;
    GArray *entries; /* NULL if there is no copy */
};

Cache *cache_new(void)
{
    Cache *cache = g_new0(Cache, 1);
    pthread_mutex_init(&cache->mutex, NULL);
    cache->arena = arena_new();
    return cache;
}

static void drop_copy(Cache *cache)
{
    g_clear_pointer(&cache->entries, g_array_unref);
    arena_reset(cache->arena);
}

void cache_free(Cache *cache)
{
    drop_copy(cache);
    arena_free(cache->arena);
    pthread_mutex_destroy(&cache->mutex);
    g_free(cache);
}

GArray *cache_select(const GArray *entries, const char *prefix, Arena *arena)
{
    GArray *selected = ARRAY_OF(StoreEntry);
    for (guint i = 0; i < entries->len; i++) {
        StoreEntry entry = g_array_index(entries, StoreEntry, i);
        if (!g_str_has_prefix(entry.key, prefix))
            continue;
        entry.key = arena_string(arena, slice_of_string(entry.key));
        entry.value = entry.value.size ? arena_copy(arena, entry.value) : slice_of_string("");
        g_array_append_val(selected, entry);
    }
    return selected;
}

GArray *cache_read(Cache *cache, uint64_t term, const char *prefix, Arena *arena, uint64_t *version)
{
    LOCK_SCOPE(&cache->mutex);
    *version = cache->version;
    return cache->entries && cache->term == term ? cache_select(cache->entries, prefix, arena)
                                                 : NULL;
}

void cache_fill(Cache *cache, uint64_t term, uint64_t version, const GArray *entries)
{
    LOCK_SCOPE(&cache->mutex);
    if (!term || cache->writing || version != cache->version)
        return;
    drop_copy(cache);
    cache->term = term;
    cache->entries = cache_select(entries, "", cache->arena);
}

void cache_begin_write(Cache *cache)
{
    LOCK_SCOPE(&cache->mutex);
    cache->writing = true;
    drop_copy(cache);
}

void cache_end_write(Cache *cache)
{
    LOCK_SCOPE(&cache->mutex);
    cache->writing = false;
    cache->version++;
}
