/* tests/sim/server/binlog.h: a source's binlog, as MySQL 8.4 writes it with full row metadata and
 * no checksums. It is one file, with no format description. All columns are BIGINT. Nothing here
 * waits, so a reader only ever finds whole transactions. */
#pragma once
#include "tests/sim/server/server.h"

enum {
    BINLOG_CREATED = 1700000000 /* also the time of every event */
};

/* Those who wait on it are woken at the end of each transaction. */
typedef struct {
    Server *server;
    bool has_gtids;
    uint8_t *bytes;
    size_t size;
    List ends; /* the offset after each transaction */
} Binlog;

Binlog *binlog_new(Server *server, bool has_gtids);
void binlog_write_ddl(Binlog *binlog, const char *schema, const char *sql);
void binlog_begin(Binlog *binlog);
/* before is NULL for an insert, and after for a delete. */
void binlog_write_row(Binlog *binlog, const Table *table, const Value *before, const Value *after);
void binlog_commit(Binlog *binlog);

/* The GTID set, as text, of all before that offset. NULL unless a transaction can start there. */
const char *binlog_gtids_before(const Binlog *binlog, uint64_t offset);
