/* What the page shows, read through the master's own API, so that a follower shows what the leader
 * knows. master/web/assets/types.d.ts has the shapes. No value of a row is in a result unless
 * shows_values is set. Callable from any thread. */
#pragma once
#include "lib/rpc/json.h"
#include "master/api/api.h"

typedef struct {
    Master *master;
    bool shows_values;
} Viewer;

/* A Snapshot. It never fails, but has "problem" in place of what could not be read. */
json_t *view_cluster(const Viewer *viewer, Cancel *cancel);
/* A task's Details, likewise with "problems". This asks its target. */
json_t *view_task(const Viewer *viewer, const char *task, Cancel *cancel);

/* For the views themselves. */

/* Calls a method of pb.Master. The reply is in arena, and may be a refusal. */
void *view_ask(const Viewer *viewer, const char *method, const void *request, Cancel *cancel,
               Arena *arena, GError **error);
/* The same, but a refusal is an error. */
void *view_call(const Viewer *viewer, const char *method, const void *request, Cancel *cancel,
                Arena *arena, GError **error);
/* Takes the values out of a string, or each of a list. Anything else stays. */
void view_hide(const Viewer *viewer, json_t *texts, char *(*redact)(const char *));
/* A new reference to a row's value, or to what stands for it: even NULL is hidden. */
json_t *view_value(const Viewer *viewer, json_t *value);
