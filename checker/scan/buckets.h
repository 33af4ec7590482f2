/* Records, sorted into any number of buckets in one scratch file.
 * One thread uses it at a time. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

typedef struct Buckets Buckets;
Buckets *buckets_new(unsigned count, GError **error);
void buckets_free(Buckets *buckets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Buckets, buckets_free)

bool buckets_add(Buckets *buckets, unsigned number, Slice record, GError **error);
/* record lives until the call returns. */
typedef void RecordVisit(void *data, Slice record);
/* Visits one bucket's records, in no particular order. Nothing may be added afterwards. */
bool buckets_read(Buckets *buckets, unsigned number, RecordVisit *visit, void *data,
                  GError **error);
