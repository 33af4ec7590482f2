/* What a block-allow list could include, told from its patterns alone and so also for schemas and
 * tables that nobody has seen. The arrays own the strings that they gain. */
#pragma once
#include "lib/rules/rules.h"

/* Each included schema is one of names, or begins with one of prefixes, which may be empty. */
void rules_name_schemas(const Rules *rules, GPtrArray *names, GPtrArray *prefixes);
/* Each included table of an included schema is one of names, unless *any is set. */
bool rules_name_tables(const Rules *rules, const char *schema, GPtrArray *names, bool *any,
                       GError **error);
