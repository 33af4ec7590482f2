/* The SQL that makes the target hold exactly the expected rows. No I/O. */
#pragma once
#include "checker/row/verdict.h"

/* All removals of a set of repairs must run before its writes, which may need their unique values.
 */
typedef enum {
    REPAIR_REMOVE,
    REPAIR_WRITE,
} RepairPhase;

/* sql is one or more statements, each ending in ";\n", or a line of comment, and lives until the
 * call returns. */
typedef struct {
    bool (*take)(void *data, const CheckServer *server, RepairPhase phase, Slice sql,
                 GError **error);
    void *data;
} RepairSink;

/* The statements that prepare a session for repairs. */
const char *repair_preamble(const CheckServer *server);
/* Why a difference cannot be repaired, as when the target cannot hold a value; else NULL. */
char *repair_obstacle(const CheckTable *table, const Verdict *verdict);
/* For a verdict that wants a repair and has no obstacle. */
bool repair_write(const CheckTable *table, const Verdict *verdict, const RepairSink *sink,
                  GError **error);

/* What is done to a row whose unique values change. */
typedef enum {
    REPAIR_IN_PLACE,   /* it is updated, which fails if another repair has yet to free them */
    REPAIR_ANEW,       /* it is deleted and inserted again */
    REPAIR_DISPLACING, /* and any other row that has them is deleted */
} RepairWay;

/* As repair_write, for a caller that runs the SQL on MySQL and reads the replies. Each write is
 * followed by WARNINGS_SQL. */
bool repair_write_live(const CheckTable *table, const Verdict *verdict, RepairWay way,
                       const RepairSink *sink, GError **error);
