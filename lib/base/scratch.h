/* Files for what does not fit in memory. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* An unnamed file in $TMPDIR, to write and read back. Closing it frees its space. */
FILE *scratch_open(GError **error);
/* Reports errno as a failure of such a file. Returns false. */
bool scratch_fail(GError **error);
