/* The file of --fix-sql. Repairs for a target other than the task's own go to PATH.NAME. Nothing is
 * at PATH until it is finished. One thread uses it at a time. */
#pragma once
#include "checker/repair/repair_sql.h"

typedef struct FixFile FixFile;
/* Fails at once if path cannot be written. */
FixFile *fix_file_open(const char *path, GError **error);
void fix_file_free(FixFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FixFile, fix_file_free)

RepairSink fix_file_sink(FixFile *file);
bool fix_file_finish(FixFile *file, GError **error);
