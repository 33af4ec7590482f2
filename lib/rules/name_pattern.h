/* DM's patterns for schema and table names.
 * A wildcard (?, [a-c], [!a-c] and a closing *) matches the whole name; after ~ comes a regular
 * expression, which is searched. It never changes once made, so threads may share it. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef struct NamePattern NamePattern;
/* Fails with ERROR_PATTERN. */
NamePattern *name_pattern_compile(const char *text, GError **error);
/* Matches this name alone, whatever characters it has. */
NamePattern *name_pattern_literal(const char *name);
void name_pattern_free(NamePattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NamePattern, name_pattern_free)

/* As it was written; empty for NULL. */
const char *name_pattern_text(const NamePattern *pattern);
/* Whether it is written to match more names than one. */
bool name_pattern_is_wild(const NamePattern *pattern);
/* Case is chosen here because a source's file can make a task's rules case-sensitive. */
bool name_pattern_match(const NamePattern *pattern, const char *name, bool case_sensitive,
                        bool *matched, GError **error);
