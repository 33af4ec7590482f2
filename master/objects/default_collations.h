/* A character set with no COLLATE means its default collation, in which servers differ. Pure. */
#pragma once
#include "lib/catalog/target_traits.h"
#include "master/objects/program.h"

/* Each character set whose default would change, to the target's name for the source's default. */
GHashTable *default_collations_changed(const TargetTraits *source, const TargetTraits *target);

/* The text, with that collation wherever it declares something of such a set. g_free it. Sets
 * *converts if an expression converts to one. That stays as it is, as a COLLATE there would also
 * outrank the collation of a column that it is compared with. */
char *default_collations_name(const char *text, const SqlContext *context, GHashTable *changed,
                              bool *converts);
/* The same, in place, for a program's parameters and body. Returns whether it converts. */
bool default_collations_name_in(Program *program, const SqlContext *context, GHashTable *changed);
