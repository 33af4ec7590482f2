/* Looks pending rows up, in batches and side by side. The target is asked first, and the source
 * only about rows that are not as the binlog left them. One thread uses a prober. */
#pragma once
#include "checker/validator/pending.h"

typedef struct {
    ValidationMode mode;
    int64_t passed_ms; /* the target is known to have all that the source had by then */
    bool final;        /* what is wrong now is an error */
    unsigned threads;
} ProbeTerms;

typedef struct {
    PendingRow *row;
    bool settled;    /* right, or an error; else its next look-up is scheduled */
    json_t *finding; /* of an error; the caller frees it */
} Probed;

typedef struct Prober Prober;
/* Its arguments outlive it. */
Prober *prober_new(const ValidatorConfig *config, Cancel *cancel);
void prober_free(Prober *prober);
/* Drops its connections, which point into plans. */
void prober_reset(Prober *prober);

/* Fills in each Probed, given its row; they are grouped by table. Fails at a transient error. After
 * any other error, the table is marked stale. */
bool prober_run(Prober *prober, const ProbeTerms *terms, Probed *rows, guint count, GError **error);
