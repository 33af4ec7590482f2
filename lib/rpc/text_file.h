/* Reads a file that a flag or an argument names. */
#pragma once
#include "lib/base/arena.h"

/* Refuses a file that is not UTF-8 text, or is too large for a request. The result is in arena. */
char *file_read_text(Arena *arena, const char *path, GError **error);
/* The file's first line, as an editor may have saved it. */
char *file_read_password(Arena *arena, const char *path, GError **error);
