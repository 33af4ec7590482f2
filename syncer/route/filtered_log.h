/* What a session's filters have dropped, until it is stored as in meta/records/filtered_rows.h, and
 * what DDL does to that record. The session's thread uses it. */
#pragma once
#include "meta/progress/checkpoint.h"
#include "meta/schema/writes.h"
#include "syncer/route/scope.h"

typedef struct {
    const Meta *owner;   /* a catch-up writes to the main stream's record */
    GHashTable *pending; /* for Scope.filtered */
} FilteredLog;
FilteredLog *filtered_log_new(const Meta *owner);
void filtered_log_free(FilteredLog *log);
/* Does no I/O if nothing is pending. */
bool filtered_log_store(FilteredLog *log, Checkpoint *checkpoint, GError **error);

/* For one part of a source's DDL. runs is whether the target runs it too. */
bool filtered_log_follow(const Meta *meta, const Scope *scope, const Statement *statement,
                         unsigned index, bool runs, MetaWrites *writes, GError **error);
