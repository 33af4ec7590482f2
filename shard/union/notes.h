/* Optimistic mode's memory of changes that some shards have made and others have not. A note gives
 * a subject's value for one holder, which is a shard's label or the target. Notes are strings in a
 * sorted array that owns them. They are stored, so later releases must read them. */
#pragma once
#include <glib.h>

#define NOTES_TARGET ""

void notes_sort(GPtrArray *notes);
/* NULL if there is none. It is valid until the notes change. */
const char *notes_get(const GPtrArray *notes, const char *subject, const char *holder);
void notes_set(GPtrArray *notes, const char *subject, const char *holder, const char *value);
/* Those who have a value for the subject, in an array that owns its strings. */
GPtrArray *notes_holders(const GPtrArray *notes, const char *subject);
void notes_forget(GPtrArray *notes, const char *subject);
