/* A note is SUBJECT, HOLDER and VALUE with tabs between them. The first two are escaped. */
#include "shard/union/notes.h"

#include "lib/base/collections.h"

#include <string.h>

/* With a NULL holder, what all notes on the subject start with. */
static char *prefix_of(const char *subject, const char *holder)
{
    g_autofree char *first = g_strescape(subject, NULL);
    g_autofree char *second = holder ? g_strescape(holder, NULL) : NULL;
    return g_strconcat(first, "\t", second, "\t", NULL);
}

static int compare_notes(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void notes_sort(GPtrArray *notes)
{
    g_ptr_array_sort(notes, compare_notes);
}

/* Where the notes with a prefix are, or would be. */
typedef struct {
    guint first;
    guint count;
} NoteRange;

static NoteRange find_range(const GPtrArray *notes, const char *prefix)
{
    NoteRange range = {0, 0};
    for (guint end = notes->len; range.first < end;) {
        guint middle = range.first + (end - range.first) / 2;
        if (strcmp(notes->pdata[middle], prefix) < 0)
            range.first = middle + 1;
        else
            end = middle;
    }
    while (range.first + range.count < notes->len &&
           g_str_has_prefix(notes->pdata[range.first + range.count], prefix))
        range.count++;
    return range;
}

const char *notes_get(const GPtrArray *notes, const char *subject, const char *holder)
{
    g_autofree char *prefix = prefix_of(subject, holder);
    NoteRange range = find_range(notes, prefix);
    return range.count ? (const char *)notes->pdata[range.first] + strlen(prefix) : NULL;
}

void notes_set(GPtrArray *notes, const char *subject, const char *holder, const char *value)
{
    g_autofree char *prefix = prefix_of(subject, holder);
    char *note = g_strconcat(prefix, value, NULL);
    NoteRange range = find_range(notes, prefix);
    g_ptr_array_remove_range(notes, range.first, range.count);
    g_ptr_array_insert(notes, (gint)range.first, note);
}

GPtrArray *notes_holders(const GPtrArray *notes, const char *subject)
{
    GPtrArray *holders = strings_new();
    g_autofree char *prefix = prefix_of(subject, NULL);
    NoteRange range = find_range(notes, prefix);
    for (guint i = 0; i < range.count; i++) {
        const char *rest = (const char *)notes->pdata[range.first + i] + strlen(prefix);
        g_autofree char *escaped = g_strndup(rest, strcspn(rest, "\t"));
        g_ptr_array_add(holders, g_strcompress(escaped));
    }
    return holders;
}

void notes_forget(GPtrArray *notes, const char *subject)
{
    g_autofree char *prefix = prefix_of(subject, NULL);
    NoteRange range = find_range(notes, prefix);
    g_ptr_array_remove_range(notes, range.first, range.count);
}
