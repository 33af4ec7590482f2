/* A PCRE2 expression, searched unanchored in UTF-8 text under a match limit. It never changes once
 * compiled, so threads may share it. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef struct Pattern Pattern;
/* Fails with ERROR_PATTERN, giving the cause and the offset. */
Pattern *pattern_compile(const char *expression, bool ignore_case, GError **error);
void pattern_free(Pattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pattern, pattern_free)

/* Fails with ERROR_PATTERN if the limit is reached: that is never taken for "no match". */
bool pattern_match(const Pattern *pattern, const char *text, bool *matched, GError **error);

unsigned pattern_group_count(const Pattern *pattern);
/* Sets *groups to the texts of all capture groups, joined, or to NULL if nothing matches. */
bool pattern_capture(const Pattern *pattern, const char *text, char **groups, GError **error);
