/* Watches one server's load or lag, on a thread and a connection of its own. It has a connection
 * only while it is being read. One thread at a time uses a gauge. */
#pragma once
#include "lib/db/db.h"

enum {
    GAUGE_PROBLEM_SIZE = 256
};

typedef enum {
    GAUGE_LOAD, /* statements that others run */
    GAUGE_LAG,  /* of a replica, in milliseconds */
} GaugeKind;

typedef enum {
    GAUGE_PENDING, /* it was asked a moment ago */
    GAUGE_KNOWN,
    GAUGE_UNKNOWN,
} GaugeState;

typedef struct {
    GaugeState state;
    uint64_t value;
    char problem[GAUGE_PROBLEM_SIZE]; /* why it is unknown */
} GaugeReading;

typedef struct Gauge Gauge;
/* server outlives it. Does no I/O. */
Gauge *gauge_new(GaugeKind kind, const DbConfig *server);
void gauge_free(Gauge *gauge);

/* The latest reading, which is never more than a few seconds old. Does not wait. A load of up to
 * `harmless` need not be exact. */
GaugeReading gauge_read(Gauge *gauge, unsigned harmless);
