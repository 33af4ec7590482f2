/* A source's status as the web page, the metrics and `dmctl top` show it.
 * No I/O. master/web/assets/types.d.ts lists the fields; one that does not apply is absent. */
#pragma once
#include "lib/rpc/json.h"
#include "proto/status.pb-c.h"

enum {
    /* For how long a status may be shown as the present, from the time when it was asked for. That
     * leaves a master the time to give up on a worker. */
    VITALS_VALID_MS = 8000,
};

/* Each value that a subtask's "state" can have, and then NULL. */
extern const char *const VITALS_STATES[];

/* A list with an entry for each source. */
json_t *vitals_of_sources(Pb__QueryStatusResponse *const *sources, size_t count);

/* A member of an object; 0 or empty if it is absent. */
json_int_t vitals_number(const json_t *object, const char *key);
const char *vitals_text(const json_t *object, const char *key);

/* The first error of a result, which may be NULL; NULL if there is none. */
const Pb__ProcessError *status_error(const Pb__ProcessResult *result);
/* Sets "error" to a Fault made of that one, if there is one. */
void vitals_set_error(json_t *object, const Pb__ProcessResult *result);
const char *status_stage_name(Pb__Stage stage);
