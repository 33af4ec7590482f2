/* Places in a source's binlog, and DM's names for them. Plain values. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/binlog/gtid.h"

enum {
    BINLOG_NAME_SIZE = 256,
    SERVER_UUID_SIZE = 40,
    BINLOG_FIRST_OFFSET = 4,
};

typedef struct {
    uint32_t suffix;             /* the relay sub-directory's number; 0 if not given */
    char file[BINLOG_NAME_SIZE]; /* as on disk, "mysql-bin.000003"; empty if unknown */
    uint64_t offset;
} BinlogPos;

/* Takes "mysql-bin.000003" or "mysql-bin|000001.000003". Refuses a name with a slash. */
bool binlog_pos_set_name(BinlogPos *pos, const char *name, GError **error);
/* Takes NAME:OFFSET. Fails with ERROR_ARGUMENT and DM's texts: "the format should be filename:pos,
 * position string P" and "the pos should be digital, position string P". */
bool binlog_pos_parse(const char *text, BinlogPos *pos, GError **error);
/* "mysql-bin|000001.000003", or the plain name if suffix is 0. */
char *binlog_pos_name(const BinlogPos *pos);
/* "NAME:3270", as in query-error. */
char *binlog_pos_format(const BinlogPos *pos);
/* "(NAME, 3270)", as in query-status. */
char *binlog_pos_format_status(const BinlogPos *pos);
/* By suffix (unless either is 0), then file number, then offset. */
int binlog_pos_compare(const BinlogPos *a, const BinlogPos *b);

/* A transaction boundary with all that identifies it, on this relay or another. */
typedef struct {
    BinlogPos pos;
    char server_uuid[SERVER_UUID_SIZE]; /* empty if unknown */
    GtidSet *gtids;                     /* owned; what came before it; NULL if unknown */
} BinlogPoint;

void binlog_point_clear(BinlogPoint *point);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BinlogPoint, binlog_point_clear)
/* Replaces *to, which is zeroed or holds a point, with a deep copy. */
void binlog_point_copy(BinlogPoint *to, const BinlogPoint *from);
