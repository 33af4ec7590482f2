/* Hashes the key values in one batch, to find the changes that may conflict.
 *
 * Values that the target takes as equal hash alike, and a foreign key's value hashes as the
 * parent's key does. A column is left out of the whole batch's hashes if one of its values cannot
 * be hashed so, which only makes more changes seem to conflict. No I/O; one thread uses a
 * KeyHasher. */
#pragma once
#include "syncer/plan/batch.h"

typedef struct KeyHasher KeyHasher;
/* batch outlives it. */
KeyHasher *key_hasher_new(const Batch *batch);
void key_hasher_free(KeyHasher *hasher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeyHasher, key_hasher_free)

/* image is one of the batch's. Each is false if the value has a NULL, and so equals no other. */

/* index is into the binding's keys. */
bool key_hash_unique(KeyHasher *hasher, const Binding *binding, unsigned index, const Cell *image,
                     uint64_t *hash);
/* index is into its table's references. */
bool key_hash_reference(KeyHasher *hasher, const Binding *binding, unsigned index,
                        const Cell *image, uint64_t *hash);
