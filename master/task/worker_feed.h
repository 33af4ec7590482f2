/* A task's workers as the ReplicationFeed of a check. It follows a source to another worker. A
 * worker that is away gives transient errors. */
#pragma once
#include "checker/binlog/feed.h"
#include "lib/config/task.h"
#include "master/store/store.h"

/* Its arguments outlive it. */
typedef struct WorkerFeed WorkerFeed;
WorkerFeed *worker_feed_new(Store *store, const TaskConfig *task);
void worker_feed_free(WorkerFeed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkerFeed, worker_feed_free)

const ReplicationFeed *worker_feed_interface(const WorkerFeed *feed);
/* Fails unless that source's rows have all been copied. */
bool worker_feed_check_copied(WorkerFeed *feed, unsigned source, Cancel *cancel, GError **error);
