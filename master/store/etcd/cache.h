/* The leader's copy of the store, which spares etcd a read for each heartbeat. Within one term
 * nobody else writes, so the copy holds until this master's next write. Callable from any thread;
 * writes come one at a time. */
#pragma once
#include "master/store/store.h"

typedef struct Cache Cache;
Cache *cache_new(void);
void cache_free(Cache *cache);

/* As store_read; NULL unless the copy is of that term. Sets *version, for cache_fill. */
GArray *cache_read(Cache *cache, uint64_t term, const char *prefix, Arena *arena,
                   uint64_t *version);
/* Keeps a copy of the whole store, unless a write has overlapped the read since that version. */
void cache_fill(Cache *cache, uint64_t term, uint64_t version, const GArray *entries);

void cache_begin_write(Cache *cache);
/* Call it only after a write that is known to be made. Until then an earlier one may still reach
 * etcd at any time, so nothing is kept. */
void cache_end_write(Cache *cache);

/* Those of entries whose keys start with prefix, copied into arena. */
GArray *cache_select(const GArray *entries, const char *prefix, Arena *arena);
