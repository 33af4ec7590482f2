/* The threads that move a copy's chunks from the snapshot to the target. Each streams a chunk from
 * a reader into its own sink, so it holds one packet's rows. Where the snapshot has fewer readers
 * than there are threads, they take turns: chunks are small then, and a thread reads all of one
 * before it writes. Private to loader. */
#pragma once
#include "loader/steps/attempt.h"
#include "loader/steps/jobs.h"

/* The size of a chunk that suits the attempt's snapshot. */
uint64_t lanes_chunk_bytes(const CopyAttempt *attempt);
/* Returns when jobs and kept hand out no more. kept is read by the snapshot's keeper. After a
 * failure, *failed is the table that it was at, if any. */
bool lanes_run(CopyAttempt *attempt, Jobs *jobs, Jobs *kept, const CopyJob **failed,
               GError **error);
