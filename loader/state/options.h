/* What a copy is asked to do. */
#pragma once
#include "syncer/state/options.h"

/* Narrows the copy beyond the task's rules. name is the source's, and may be a schema's. */
typedef struct {
    bool (*admits)(void *data, const TableName *name, bool *admitted, GError **error);
    void *data;
} TableFilter;

/* Everything here outlives the loader. */
typedef struct {
    SyncerOptions subtask;  /* of the syncer that follows; its state_name names the copy too */
    TableFilter filter;     /* zeroed for all that the rules include */
    bool ignores_selection; /* -B, -T and --regex do not narrow it */
    /* The rows are repaired afterwards, so one reader with no lock will do, for any engine. */
    bool needs_no_position;
} LoaderOptions;
