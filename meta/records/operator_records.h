/* A subtask's operators on the target. Each is stored as its request, in JSON. One thread uses a
 * connection. */
#pragma once
#include "meta/schema/meta.h"
#include "meta/schema/writes.h"

/* Borrowed. */
typedef struct {
    const char *id;
    const char *request;
    const char
        *matched; /* the position of the event that it is bound to; NULL while it is pending */
} OperatorRecord;

typedef bool (*OperatorVisitor)(void *data, const OperatorRecord *record, GError **error);
/* Visits the operators of that run of the task, oldest first. */
bool operator_records_read(const Meta *meta, Db *db, const char *run_id, OperatorVisitor visit,
                           void *data, GError **error);
void operator_record_add(const Meta *meta, const char *run_id, const OperatorRecord *record,
                         MetaWrites *writes);
void operator_record_delete(const Meta *meta, const char *id, MetaWrites *writes);
/* A transient error if it has been deleted meanwhile. */
bool operator_record_update(const Meta *meta, Db *db, const OperatorRecord *record, GError **error);
