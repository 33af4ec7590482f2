/* The stored form is "pieces NEXT DIGEST PIECE..", with each piece in base64. */
#include "target/tidb/alter_progress.h"

#include "lib/base/error.h"

#define MARK "pieces "
#define NOT_SENT "-"

enum {
    FIRST_PIECE = 3
};

void alter_progress_clear(AlterProgress *progress)
{
    g_clear_pointer(&progress->pieces, g_ptr_array_unref);
    g_clear_pointer(&progress->digest, g_free);
    progress->next = 0;
}

char *alter_progress_format(const AlterProgress *progress)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, MARK "%u %s", progress->next,
                    progress->digest ? progress->digest : NOT_SENT);
    FOR_EACH (const char, piece, progress->pieces) {
        g_autofree char *encoded = g_base64_encode((const guchar *)piece, strlen(piece));
        g_string_append_printf(text, " %s", encoded);
    }
    return g_string_free(text, false);
}

bool alter_progress_parse(const char *evidence, AlterProgress *progress, GError **error)
{
    if (!g_str_has_prefix(evidence, MARK))
        return true;
    g_auto(GStrv) words = g_strsplit(evidence, " ", -1);
    guint count = g_strv_length(words);
    guint64 next = 0;
    if (count <= FIRST_PIECE ||
        !g_ascii_string_to_unsigned(words[1], 10, 0, count - FIRST_PIECE - 1, &next, NULL))
        return error_set(error, ERROR_META_CORRUPT, "the record of a split ALTER cannot be read");
    progress->next = (unsigned)next;
    progress->digest = g_str_equal(words[2], NOT_SENT) ? NULL : g_strdup(words[2]);
    progress->pieces = strings_new();
    for (guint i = FIRST_PIECE; i < count; i++) {
        gsize size = 0;
        g_autofree guchar *piece = g_base64_decode(words[i], &size);
        g_ptr_array_add(progress->pieces, g_strndup((const char *)piece, size));
    }
    return true;
}
