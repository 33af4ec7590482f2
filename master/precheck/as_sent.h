/* A source's definition as the copy will send it to the target. */
#pragma once
#include "lib/catalog/definition_verdict.h"
#include "lib/rules/rules.h"

/* Sets up a session of the target as the copy does for that source's definitions. */
bool as_sent_prepare(Db *target, const DbServer *source, GError **error);

/* text, which the source shows for an object of schema, routed and in the target's dialect. Adds
 * to verdict what that changes; or else why there is no such text, and returns NULL. No I/O. */
char *as_sent_text(const char *text, const char *schema, const Rules *rules, const DbServer *source,
                   const DbServer *target, DefinitionVerdict *verdict);
