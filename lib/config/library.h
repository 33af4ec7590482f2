/* A task file's named entries (routes, filters, syncers and so on), and the references to them from
 * mysql-instances. Private to lib/config. It borrows the document. */
#pragma once
#include "lib/config/sections.h"

typedef struct Library Library;
/* Compiles every rule once, however many instances name it. */
Library *library_read(const Node *root, GError **error);
void library_free(Library *library);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Library, library_free)

/* Adds the rules that an entry of mysql-instances names, and the task's online DDL rules. */
bool library_add_rules(Library *library, const Node *instance, Rules *rules, GError **error);
/* Sets *section to an instance's settings for "mydumper", "loader", "syncer" or "validator", be
 * they inline or named; NULL if it has none. */
bool library_find_unit(Library *library, const Node *instance, const char *unit,
                       const Node **section, GError **error);
/* Call after the last instance. */
void library_warn_unused(const Library *library);

/* Equal for two rules with the same schema and table patterns. */
char *selector_key(const Rules *rules, const Rule *rule);
