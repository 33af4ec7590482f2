/* The directory of `dmctl run`, and what one run leaves there for the next.
 * It holds run.json, a folder for each program and their logs. One run uses it at a time. A task's
 * progress is not here but in its target. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#define DATA_DIR_MASTER "master"

typedef struct DataDir DataDir;
/* Creates it if need be, and locks it. */
DataDir *data_dir_open(const char *path, GError **error);
void data_dir_close(DataDir *dir);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DataDir, data_dir_close)

const char *data_dir_path(const DataDir *dir);

/* Whether the master's store was filled from files with this digest. */
bool data_dir_has_files(const DataDir *dir, const char *digest);
/* Empties the store unless it was, so that no worker
 * applies anything under the rules of files that have been edited since. */
bool data_dir_use_files(DataDir *dir, const char *digest, GError **error);

/* Where the program listened last, or NULL. Keeping it keeps hints valid from run to run. */
const char *data_dir_address(const DataDir *dir, const char *program);
bool data_dir_set_address(DataDir *dir, const char *program, const char *address, GError **error);

/* Whether a run here has acted on the task's remove-meta. */
bool data_dir_meta_removed(const DataDir *dir, const char *task);
bool data_dir_set_meta_removed(DataDir *dir, const char *task, bool removed, GError **error);
