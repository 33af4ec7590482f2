/* Text as one word of a command that users paste. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* Quoted only if need be, for both a shell and dmctl's. g_free it. */
char *shell_word(const char *text);

/* error_set_hint for a hint with commands in it: each %s stands for word, quoted for a shell. A
 * command goes in backquotes, or on a line of its own with no full stop. Returns false. */
bool shell_word_hint(GError **error, const char *hint, const char *word);
