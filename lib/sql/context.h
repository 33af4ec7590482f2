/* The session settings that decide what SQL text means. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* How the server read the text. Zeroed, it means a current MySQL with default modes and UTF-8. */
typedef struct {
    const char *default_schema;
    const char *charset;     /* the client's, by MySQL's name */
    uint64_t sql_mode;       /* the binlog's bits */
    unsigned server_version; /* such as 80402; decides version comments */
    bool mariadb;
    bool fold_names;         /* lower_case_table_names=1: schema and table names are lower-cased */
    bool legacy_timestamps;  /* explicit_defaults_for_timestamp=OFF */
    bool utf8mb4_is_0900;    /* utf8mb4 with no COLLATE means utf8mb4_0900_ai_ci */
    bool skips_foreign_keys; /* foreign_key_checks=0 */
} SqlContext;
