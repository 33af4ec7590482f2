/* /metrics, in Prometheus's text format, and /status, as far as both daemons have them alike. */
#pragma once
#include "lib/rpc/http.h"

typedef struct {
    const char *program;
    const char *name;
    const char *address;
    int64_t started; /* Unix time */
} Identity;

/* What /status says of any daemon. */
json_t *identity_to_json(const Identity *identity);

/* Starts the reply to /metrics, with what it says of the process. */
void metrics_begin(HttpCall *call, const Identity *identity);
/* Comes before a metric's samples. One whose name ends with _total is a counter. */
void metrics_declare(GString *text, const char *name, const char *help);
/* The labels follow as name, value, and so on. */
void metrics_add(GString *text, const char *name, double value, ...) G_GNUC_NULL_TERMINATED;
/* Declares a metric that has no labels, and adds its sample. */
void metrics_add_single(GString *text, const char *name, const char *help, double value);
/* Those of sources and their subtasks, from the result of vitals_of_sources. */
void metrics_add_vitals(GString *text, const json_t *sources);
