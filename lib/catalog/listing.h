/* Lists a server's schemas and tables, as far as the account can see them. One thread uses a
 * connection. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/table_name.h"

#define SYSTEM_SCHEMAS_SQL "'mysql','sys','information_schema','performance_schema'"

typedef enum {
    LIST_SCHEMAS = 1,
    LIST_TABLES = 2, /* with MariaDB's sequences */
    LIST_VIEWS = 4,
    LIST_DETAILS = 8, /* engines and sizes, for which the server may open every table */
} ListParts;

/* Its name comes first, so an array of these is also an array of TableName. */
typedef struct {
    TableName name;
    bool is_view;
    bool is_sequence;
    char *collation; /* a schema's default */
    /* With LIST_DETAILS. The numbers are the server's estimates. */
    char *engine;
    uint64_t rows;
    uint64_t bytes;
    uint64_t row_bytes;
} ServerObject;

/* ServerObject: the schemas, and then the tables and views, each by name. schemas, which ends in
 * NULL, narrows the tables and views. If it is NULL, all but those of the system's schemas are
 * listed. */
GPtrArray *server_list(Db *db, ListParts parts, const char *const *schemas, GError **error);

/* TableName: the first two columns of a query's rows. An empty or NULL table names a schema. */
GPtrArray *names_query(Db *db, GError **error, const char *format, ...);
