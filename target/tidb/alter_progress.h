/* How far a split ALTER has come. It is stored as an intent's evidence, with all of its pieces: a
 * table that is half altered would be split in another way. Pure. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef struct {
    GPtrArray *pieces; /* strings */
    unsigned next;     /* the pieces before this one have run */
    char *digest;      /* of the definitions before the next piece was sent; NULL if it was not */
} AlterProgress;

void alter_progress_clear(AlterProgress *progress);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AlterProgress, alter_progress_clear)

char *alter_progress_format(const AlterProgress *progress);
/* Fills *progress, which is zeroed. It stays so if the evidence is of another kind. */
bool alter_progress_parse(const char *evidence, AlterProgress *progress, GError **error);
