#include "relay/store/meta.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "relay/store/disk.h"

enum {
    FORMAT_VERSION = 1
};
#define META_NAME "relay.meta"
/* Flat TOML is a key file that lacks its group. */
#define GROUP "meta"

static const char *const LINK_NAMES[] = {
    [LINK_GAP] = "gap",
    [LINK_GTID] = "gtid",
    [LINK_RESET] = "reset",
};

void relay_meta_clear(RelayMeta *meta)
{
    relay_mark_clear(&meta->mark);
}

/* Binlog names have no quotes, backslashes or control characters, so nothing needs an escape. */
bool relay_meta_write(const char *directory, RelayLink link, const char *file,
                      const RelayMark *mark, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_append_printf(text, "binlog-name = \"%s\"\nbinlog-pos = %" PRIu64 "\n", file,
                           mark->end);
    if (mark->gtids) {
        g_autofree char *gtids = gtid_set_format(mark->gtids);
        g_string_append_printf(text, "binlog-gtid = \"%s\"\n", gtids);
    }
    g_string_append_printf(text, "anchor-pos = %" PRIu64 "\nlink = \"%s\"\nformat-version = %d\n",
                           mark->anchor, LINK_NAMES[link], FORMAT_VERSION);
    return disk_replace(directory, META_NAME, slice_of(text->str, text->len), error);
}

/* NULL if missing or not in quotes. */
static char *read_string(GKeyFile *keys, const char *key)
{
    g_autofree char *value = g_key_file_get_value(keys, GROUP, key, NULL);
    size_t size = value ? strlen(value) : 0;
    if (size < 2 || value[0] != '"' || value[size - 1] != '"')
        return NULL;
    return g_strndup(value + 1, size - 2);
}

static bool read_link(GKeyFile *keys, RelayLink *link)
{
    g_autofree char *name = read_string(keys, "link");
    for (size_t i = 0; i < G_N_ELEMENTS(LINK_NAMES); i++) {
        if (g_strcmp0(name, LINK_NAMES[i]) == 0) {
            *link = (RelayLink)i;
            return true;
        }
    }
    return false;
}

static bool read_keys(GKeyFile *keys, RelayMeta *meta)
{
    g_autofree char *name = read_string(keys, "binlog-name");
    g_autofree char *gtids = read_string(keys, "binlog-gtid");
    BinlogPos pos = {0};
    if (!name || !binlog_pos_set_name(&pos, name, NULL) || !read_link(keys, &meta->link))
        return false;
    g_strlcpy(meta->file, pos.file, sizeof meta->file);

    RelayMark *mark = &meta->mark;
    mark->end = g_key_file_get_uint64(keys, GROUP, "binlog-pos", NULL);
    mark->anchor = g_key_file_get_uint64(keys, GROUP, "anchor-pos", NULL);
    mark->gtids = gtids ? gtid_set_parse(gtids, NULL) : NULL;
    return mark->anchor >= BINLOG_FIRST_OFFSET && mark->anchor <= MIN(mark->end, UINT32_MAX) &&
           (mark->gtids || (!gtids && mark->end == BINLOG_FIRST_OFFSET));
}

bool relay_meta_exists(const char *directory)
{
    g_autofree char *path = g_build_filename(directory, META_NAME, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool relay_meta_read(const char *directory, RelayMeta *meta, GError **error)
{
    g_autofree char *path = g_build_filename(directory, META_NAME, NULL);
    g_autofree char *text = NULL;
    g_autoptr(GError) unreadable = NULL;
    if (!g_file_get_contents(path, &text, NULL, &unreadable))
        return error_set(error, ERROR_RELAY_CORRUPT, "%s", unreadable->message);

    g_autofree char *grouped = g_strconcat("[" GROUP "]\n", text, NULL);
    g_autoptr(GKeyFile) keys = g_key_file_new();
    bool parsed = g_key_file_load_from_data(keys, grouped, strlen(grouped), G_KEY_FILE_NONE, NULL);
    uint64_t version = g_key_file_get_uint64(keys, GROUP, "format-version", NULL);
    if (version > FORMAT_VERSION)
        return error_set(error, ERROR_FORMAT_VERSION,
                         "%s has format version %" PRIu64 ", and this program reads up to %d", path,
                         version, FORMAT_VERSION);
    if (parsed && g_key_file_has_key(keys, GROUP, "binlog-gtid", NULL) &&
        !g_key_file_has_key(keys, GROUP, "anchor-pos", NULL)) {
        error_report(error, ERROR_FORMAT_VERSION, "%s was written by DM", path);
        return error_set_hint(error, "give the worker an empty relay directory");
    }
    return (parsed && version > 0 && read_keys(keys, meta)) ||
           error_set(error, ERROR_RELAY_CORRUPT, "%s is damaged", path);
}
