/* A sub-directory's relay.sizes: how long each finished file is. A file that has lost whole
 * transactions at its end looks sound, and only this tells. Lines are only appended, so any thread
 * may record one. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Durable once it returns. */
bool sizes_record(const char *directory, const char *name, uint64_t size, GError **error);
/* Names to GSIZE_TO_POINTER(size). What cannot be read is left out. */
GHashTable *sizes_load(const char *directory);
