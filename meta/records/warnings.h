/* A subtask's warnings that bear on the data, in memory and on the target.
 *
 * A warning is stored before any commit that could pass its event, so one that a crash loses is
 * given again. The copy and the syncers of one source each have a list, and share the stored rows.
 * The first WARNINGS_KEPT are kept, and WARNINGS_OVERFLOW stands for the rest. Callable from any
 * thread; its mutex is never held across I/O. */
#pragma once
#include "lib/db/db.h"

enum {
    WARNINGS_KEPT = 100
};

#define WARNINGS_OVERFLOW "there were more warnings than are kept; the worker's log has them all"
/* Follows a table's name. No check can settle it, as the source shows the check no more. */
#define WARNING_JSON_TYPES                                                                    \
    "this source cannot list the types in large JSON documents, so decimals, whole doubles, " \
    "times "                                                                                  \
    "and bytes inside them have become plain numbers and strings"

typedef struct Warnings Warnings;
Warnings *warnings_new(const char *meta_schema, const char *task, const char *source_id);
void warnings_free(Warnings *warnings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Warnings, warnings_free)

/* False if it is known already. */
bool warnings_add(Warnings *warnings, const char *text);
/* Appends a copy of each that texts lacks, oldest first. */
void warnings_list(Warnings *warnings, GPtrArray *texts);

/* Takes the target's in place of those that were stored or loaded before. */
bool warnings_load(Warnings *warnings, Db *target, GError **error);
/* Stores the new ones, with no I/O if there are none. One thread at a time calls it, and target is
 * in no transaction. */
bool warnings_store(Warnings *warnings, Db *target, GError **error);
