/* Directories for their owner alone. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* Creates the directory with mode 0700, or gives an existing one that mode. One that others seem to
 * need, such as /tmp or a volume shared with a database, is left as it is, with a warning. */
bool directory_make_private(const char *path, GError **error);
