/* Why the target refuses a row as a duplicate. The target may hold that very row already. Or it may
 * take two of the source's rows for one, such as 'a' and 'A' under a collation that ignores case;
 * then overwriting or ignoring either of them loses a row. Below, refusal is the target's error. */
#pragma once
#include "target/row/binding.h"

bool duplicate_key_is_cause(const GError *refusal);

/* A hint that names the collations, if the key that refusal names has a column whose collation on
 * the target is not the source's; else NULL. Does no I/O. */
char *duplicate_key_advise_on_collation(const Binding *binding, const GError *refusal);

/* Whether any unique key has such a column. */
bool duplicate_key_has_other_collation(const Binding *binding);

/* Sets *held to whether the target has a row with exactly row's bytes in that key. */
bool duplicate_key_is_held(Db *target, const Binding *binding, const Cell *row,
                           const GError *refusal, bool *held, GError **error);

/* Appends the condition that, in such a key, the target has a row that is equal to the image after
 * only by its collation. The image before, which may be NULL, does not count. Does no I/O. */
bool duplicate_key_append_collision(GString *sql, const Binding *binding, const Cell *before,
                                    const Cell *after, GError **error);
/* The hint for the first key in which the target now shows such a row; else NULL. */
char *duplicate_key_advise_on_collision(Db *target, const Binding *binding, const Cell *before,
                                        const Cell *after);

/* Whether an overwrite can replace no other row than the one that the source has changed: the
 * target has one unique key, which tells apart all that the source does. Does no I/O. */
bool duplicate_key_means_same_row(const Binding *binding);
