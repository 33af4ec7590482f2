/* The master and workers of one `dmctl run`, as child processes.
 * They die with the thread that started them, however it ends, so only the main thread may. */
#pragma once
#include "ctl/run/data_dir.h"
#include "lib/config/access.h"

typedef struct Children Children;
/* dir outlives it. Every child is given access. */
Children *children_new(DataDir *dir, const AccessSettings *access);
/* Stops them, the last one started first, and waits for each. */
void children_free(Children *children);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Children, children_free)

/* With run's flags: on --master-addr, or else a free port on loopback. Returns the address; it may
 * not listen yet. */
const char *children_start_master(Children *children, const Flags *flags, GError **error);
/* name is also that of its folder and its log. */
bool children_start_worker(Children *children, const char *name, GError **error);

/* False, with the end of its log, if one of them has ended. */
bool children_check(Children *children, GError **error);
