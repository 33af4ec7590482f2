#include "relay/store/sizes.h"

#include <inttypes.h>

#include "relay/store/disk.h"

#define SIZES_NAME "relay.sizes"

/* The line break comes first and the name last, so a torn line names no file and spoils no other.
 */
bool sizes_record(const char *directory, const char *name, uint64_t size, GError **error)
{
    g_autofree char *line = g_strdup_printf("\n%" PRIu64 " %s", size, name);
    return disk_append(directory, SIZES_NAME, slice_of_string(line), error);
}

GHashTable *sizes_load(const char *directory)
{
    GHashTable *sizes = string_map_new(NULL);
    g_autofree char *path = g_build_filename(directory, SIZES_NAME, NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return sizes;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *rest = NULL;
        uint64_t size = g_ascii_strtoull(*line, &rest, 10);
        if (size > 0 && *rest == ' ')
            g_hash_table_insert(sizes, g_strdup(rest + 1), GSIZE_TO_POINTER(size));
    }
    return sizes;
}
