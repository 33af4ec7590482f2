/* The kinds of server, and what each can do from which version on. Code outside lib/db asks for an
 * ability, and never for the kind or the version. The exception is the SQL dialect, of which there
 * are two: MariaDB's, and everyone else's. Pure. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    DB_MYSQL,
    DB_MARIADB,
    DB_TIDB,
} DbFlavor;

typedef struct {
    DbFlavor flavor;
    unsigned version;            /* the flavor's own, as 80402 or 101119 */
    uint64_t max_allowed_packet; /* less framing: the longest text that can be sent */
    unsigned lower_case_table_names;
    bool logs_statements;  /* its binlog_format is STATEMENT or MIXED */
    uint64_t memory_quota; /* of a session, without TAKES_ANY_SIZE; 0 if it is not known */
} DbServer;

typedef enum {
    IS_SUPPORTED_SOURCE,
    IS_SUPPORTED_TARGET,

    /* As a source */
    HAS_BINLOG,
    HAS_BINARY_LOG_STATUS,    /* the later name of SHOW MASTER STATUS */
    TELLS_SNAPSHOT_POSITION,  /* in Binlog_snapshot_file and _position */
    DROPS_TEMPORARY_UNLOGGED, /* so making a temporary table leaves its binlog alone */

    /* The catalog */
    HAS_PROGRAMS,               /* triggers, routines and events */
    HAS_DATA_DICTIONARY,        /* in place of .frm files and mysql.proc */
    HAS_SHOW_ROUTINE,           /* the privilege */
    HAS_MYSQL_PRIVILEGES,       /* MySQL's rules for what an account may see and set */
    CACHES_TABLE_STATISTICS,    /* for information_schema_stats_expiry seconds */
    LISTS_TRIGGERS_SLOWLY,      /* it reads a schema's folder unless it is given one table */
    LISTS_INNODB_FOREIGN_KEYS,  /* in innodb_sys_foreign, which is quicker */
    CONVERTS_SHOWN_DEFINITIONS, /* SHOW CREATE TABLE can turn a byte into "?" */
    SHOWS_MEMBERS_BY_RECURSION, /* two ways to read the exact bytes of an ENUM's members */
    SHOWS_MEMBERS_BY_TEMPORARY_TABLE,

    /* Definitions */
    HAS_PERIODS, /* and system versioning */
    HONOURS_ENGINE_OPTION,
    PARTITIONS_ONLY_NATIVELY, /* so only InnoDB and NDB tables */
    HAS_LINEAR_PARTITIONS,    /* and does not take LINEAR HASH for HASH */
    NUMBERS_ONLY_INTEGERS,    /* with AUTO_INCREMENT */
    LIMITS_MEMBER_LENGTH,     /* of ENUM and SET, to 255 characters */
    HASHES_LONG_UNIQUE_KEYS,  /* so they may have any length */
    HAS_SPATIAL_COLUMNS,
    HAS_FULLTEXT_INDEXES,
    RESTRICTS_CHECKS, /* one name in a schema, and no column that a foreign key changes */

    /* Privileges */
    DENIES_BEFORE_LOOKING, /* a missing privilege is reported even for a missing table */
    HAS_SESSION_VARIABLES_ADMIN,
    HAS_XA_RECOVER_ADMIN,
    HAS_SYSTEM_USER,
    HAS_SET_USER_ID,
    HAS_SET_ANY_DEFINER,   /* its successor, with ALLOW_NONEXISTENT_DEFINER */
    SPLITS_SUPER_BY_WORDS, /* into SET USER, BINLOG ADMIN and others */
    HAS_ROLES,
    TAKES_HEX_HASHES,      /* in IDENTIFIED WITH .. AS */
    HAS_PASSWORD_POLICIES, /* PASSWORD HISTORY, FAILED_LOGIN_ATTEMPTS and an account's ATTRIBUTE */

    /* Values */
    KEEPS_JSON_TYPES,     /* dates, decimals and bytes inside a document */
    HAS_JSON_TABLE,       /* by which those types can be read */
    KEEPS_JSON_NUMBERS,   /* a DECIMAL in a document does not become a DOUBLE */
    CONVERTS_TEXT,        /* between character sets; else it takes all text for UTF-8 */
    UPSERTS_WIDE_BITS,    /* VALUES() of a BIT(57) or wider does not reverse its bytes */
    HAS_MYSQL_COLLATIONS, /* all that MySQL 5.7 has, with the same defaults */
    HAS_0900_COLLATIONS,  /* utf8mb4_0900_ai_ci and utf8mb4_0900_bin, at least */
    KEEPS_MINUS_ZERO,
    HAS_TIMESTAMPS_AFTER_2038,
    DEFAULTS_TO_0900_COLLATION, /* for utf8mb4 */
    HAS_COLLATION_MAP,          /* character_set_collations */

    /* Sessions */
    HAS_USER_CONNECTION_LIMIT, /* max_user_connections */
    HAS_READ_ONLY_SESSIONS,
    HAS_SQL_NOTES,
    HAS_NOTE_VERBOSITY,     /* not in its older versions, which refuse the setting */
    HAS_PRIMARY_KEY_POLICY, /* sql_require_primary_key; likewise */
    HAS_DEFAULT_ENCRYPTION, /* default_table_encryption */
    HAS_LOCAL_NAMED_LOCKS,  /* GET_LOCK is quick, and tells who holds a lock */
    IS_CLUSTER, /* many servers show one store, each with its own AUTO_INCREMENT range */

    /* Statements */
    READS_LATER_DDL, /* what came after MySQL 5.7: RENAME COLUMN, invisible indexes, new collations
                      */
    COMBINES_ALTER_CLAUSES,  /* one may name what another adds, or frees */
    REFUSES_UNSUPPORTED_DDL, /* and does not pass over it with a warning */
    ENFORCES_CHECKS,
    ENFORCES_FOREIGN_KEYS, /* and does not only list them */
    HAS_DESCENDING_INDEXES,
    HAS_SEQUENCES, /* as tables of one row */
    HAS_RECURSIVE_QUERIES,
    HAS_FOREIGN_KEY_POLICY,    /* restrict_fk_on_non_standard_key */
    DDL_BLOCKS_OTHERS,         /* while it waits for a metadata lock, or copies a table */
    RUNS_DDL_AS_JOBS,          /* which outlive their connection, and ignore its clock */
    SORTS_INDEX_BUILDS,        /* so an index is cheaper to add after a load */
    LOADS_DATA_IN_TRANSACTION, /* before 7.6, TiDB's LOAD DATA commits */
    WRITES_BY_TEMPORARY_TABLE, /* it is quick to delete by a join with one */
    SCANS_IN_KEY_ORDER,        /* an aggregate gets rows in the order of the primary key */

    /* At run time */
    TAKES_ANY_SIZE,      /* a transaction need not fit in memory, nor a row in 6 MiB */
    PARSES_AS_IT_RUNS,   /* so a syntax error comes at its own statement of a packet */
    NAMES_PARENT_SCHEMA, /* in referential_constraints */
    HAS_THREADS_RUNNING,
    HEEDS_LOCK_WAIT_TIMEOUT,
    HAS_AUTO_RANDOM,
} Ability;

bool server_can(const DbServer *server, Ability ability);
/* How many bytes of changes one transaction may hold, and one value of a meta table. */
uint64_t server_transaction_limit(const DbServer *server);
uint64_t server_record_limit(const DbServer *server);
/* As "MySQL". */
const char *server_kind_name(const DbServer *server);

static inline bool server_is_mariadb(const DbServer *server)
{
    return server->flavor == DB_MARIADB;
}
