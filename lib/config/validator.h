/* An entry of a task file's validators. Plain values. */
#pragma once
#include <stdint.h>

typedef enum {
    VALIDATION_NONE,
    VALIDATION_FAST, /* whether a row is there */
    VALIDATION_FULL, /* and its values */
} ValidationMode;

typedef struct {
    ValidationMode mode;
    unsigned worker_count;
    unsigned batch_rows;
    int64_t validate_ms;    /* between look-ups of the changed rows */
    int64_t check_ms;       /* between polls for more of the binlog */
    int64_t error_delay_ms; /* a difference must stand for this long */
    int64_t flush_ms;
    uint64_t max_pending_bytes;
    uint64_t max_pending_rows;
} ValidatorConfig;

/* As the file spells them, by ValidationMode; ended by NULL. */
extern const char *const VALIDATION_MODES[];
