/* What check-data shows on stderr, from a check's progress and its reply. */
#pragma once
#include "ctl/output/ticker.h"
#include "lib/rpc/json.h"

/* Draws the bar from check_progress's object. */
void check_report_progress(Ticker *ticker, const json_t *progress);
/* A line for each table, the first findings and warnings, and the verdict. */
void check_report_summary(const json_t *reply);
