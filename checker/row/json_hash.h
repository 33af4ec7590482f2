/* A hash of a JSON document's value, whatever its spacing, its escapes, the order of its keys and
 * the spelling of its numbers. Numbers keep every digit, and of a repeated key the last counts. No
 * I/O. */
#pragma once
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lib/base/arena.h"

/* False if text is not JSON. arena is for scratch. */
bool json_hash(Slice text, Arena *arena, XXH128_hash_t *hash);
