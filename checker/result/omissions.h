/* What a verdict does not cover: all that a check excused, left out or could not see. Each kind is
 * counted in the reply's `msg`, and listed in its `omissions`. No I/O.
 */
#pragma once
#include <jansson.h>

#include "lib/sql/table_name.h"

#include <stdint.h>

typedef enum {
    OMISSION_UNREADABLE,
    OMISSION_ENGINE,
    OMISSION_ABSENT,
    OMISSION_DEFINITIONS,
    OMISSION_QUICK,
    OMISSION_FILTERED,
    OMISSION_UNRECORDED,
    OMISSION_RESUMED,
    OMISSION_ONLY,
    OMISSION_RANGE,
    OMISSION_IGNORED_COLUMNS,
    OMISSION_TARGET_COLUMNS,
    OMISSION_TARGET_TABLES,
    OMISSION_ONLINE_DDL_UNASKED,
    OMISSION_ONLINE_DDL,
    OMISSION_SEQUENCES,
} OmissionKind;
enum {
    OMISSION_KIND_COUNT = OMISSION_SEQUENCES + 1
};

/* Zeroed, it is empty. */
typedef struct {
    uint64_t counts[OMISSION_KIND_COUNT];
    char *names[OMISSION_KIND_COUNT]; /* of the first few tables; may be NULL */
} Omissions;

/* Counts one table, and names it. */
void omissions_add_table(Omissions *omissions, OmissionKind kind, const TableName *name);
void omissions_clear(Omissions *omissions);

/* Whether source data may lie unchecked that the task file did not leave out. */
bool omissions_block_cutover(const Omissions *omissions);
/* [{kind, count, text, blocksCutover}], with a hint for each that blocks. */
json_t *omissions_to_json(const Omissions *omissions);
