/* tests/sim/scenario/judge.h: compares the target's committed rows with what the application wrote.
 * It uses none of the product's code, and reads no meta table. What it finds wrong fails the run.
 */
#pragma once
#include "tests/sim/scenario/workload.h"

/* Holds at every moment: no transaction is in the target twice, in part, or before one whose rows
 * it changes. */
void judge_rows(const Workload *workload, const Server *target);
/* For when the product says that this source is synced: every transaction of it is there. */
void judge_synced(const Workload *workload, const Server *target, const Binlog *binlog);
/* For the end: the tables have the sources' names and columns. */
void judge_definitions(const Workload *workload, const Server *target);
