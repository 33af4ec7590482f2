/* Short ways to make GLib's arrays and hash tables, and to walk them. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#define ARRAY_OF(Type) g_array_new(false, false, sizeof(Type))
/* These own what is put into them. */
#define ARRAY_CLEARED_BY(Type, clear) array_cleared_by(sizeof(Type), (GDestroyNotify)(clear))
#define POINTERS_FREED_BY(free) g_ptr_array_new_with_free_func((GDestroyNotify)(free))
#define strings_new() POINTERS_FREED_BY(g_free)
#define string_map_new(free_value) \
    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value)

static inline GArray *array_cleared_by(guint size, GDestroyNotify clear)
{
    GArray *array = g_array_new(false, false, size);
    g_array_set_clear_func(array, clear);
    return array;
}

/* Each loop below declares `Type *item`. The outer `for` runs once, to declare it, so break and
 * continue work as usual. */
#define DECLARING(Type, item) \
    for (Type *item = NULL, **item##_once = &item; item##_once; item##_once = NULL)

/* Over a GPtrArray, and over the places in a GArray. The array may be NULL, and may grow meanwhile.
 */
#define FOR_EACH(Type, item, array)                                                       \
    DECLARING(Type, item)                                                                 \
    for (guint item##_at = 0;                                                             \
         (array) && item##_at < (array)->len && (item = (array)->pdata[item##_at], true); \
         item##_at++)
#define FOR_EACH_ELEMENT(Type, item, array)                                          \
    DECLARING(Type, item)                                                            \
    for (guint item##_at = 0; (array) && item##_at < (array)->len &&                 \
                              (item = &g_array_index(array, Type, item##_at), true); \
         item##_at++)

static inline GHashTableIter hash_table_iter_of(GHashTable *table)
{
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, table);
    return iter;
}

/* Over a GHashTable, whose keys must not change meanwhile. */
#define HASH_TABLE_LOOP(name, table, key, value)                 \
    for (GHashTableIter name##_iter = hash_table_iter_of(table); \
         g_hash_table_iter_next(&name##_iter, (void **)(key), (void **)(value));)
#define FOR_EACH_KEY(Type, item, table) \
    DECLARING(Type, item) HASH_TABLE_LOOP(item, table, &item, NULL)
#define FOR_EACH_VALUE(Type, item, table) \
    DECLARING(Type, item) HASH_TABLE_LOOP(item, table, NULL, &item)
#define FOR_EACH_ENTRY(key, value, table) \
    DECLARING(void, key) DECLARING(void, value) HASH_TABLE_LOOP(key, table, &key, &value)
