/* sync-diff-inspector's TOML file, as the task that it amounts to.
 * A SyncDiffConfig owns its memory and never changes, so threads may share it. */
#pragma once
#include "lib/config/task.h"

typedef struct {
    TaskConfig *task;   /* whose warnings are the file's */
    GPtrArray *sources; /* DbConfig, one for each of the task's instances */
    char *state_dir;    /* under output-dir; NULL if there is none */
    char *fix_dir;      /* likewise, and NULL with export-fix-sql off */
} SyncDiffConfig;

/* origin names the file in errors, which read "ORIGIN:LINE: KEY: cause". */
SyncDiffConfig *sync_diff_config_parse(Slice text, const char *origin, GError **error);
void sync_diff_config_free(SyncDiffConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SyncDiffConfig, sync_diff_config_free)
