/* Cuts a line of the shell into words.
 * Only white space and quotes are special, so patterns and positions are typed as they are. A quote
 * groups only at the start of a word or of a flag's value, and ends at its twin before white space.
 * Unquoted SQL becomes one word, byte for byte, up to a flag outside its strings and brackets. */
#pragma once
#include <glib.h>

/* Ends with NULL; g_strfreev it. Fails if a quote is not closed. */
char **line_split(const char *line, GError **error);
