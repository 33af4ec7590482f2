/* Binlogs written by hand, and relay directories that hold them. */
#pragma once
#include "tests/unit/unit.h"

#include "lib/base/error.h"
#include "relay/read/reader.h"

#define SERVER_A "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"
#define SERVER_B "bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb"

/* Its transactions all carry GTIDs of SERVER_A. */
typedef struct {
    GByteArray *bytes;
    GArray *ends; /* uint64_t: of the opening events, then of each transaction */
    bool checksums;
    uint64_t earlier; /* the files before it hold GTIDs 1 to this */
} Binlog;

Binlog *binlog_new(uint64_t earlier, bool checksums);
void binlog_free(Binlog *binlog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binlog, binlog_free)
/* Adds GTID, BEGIN, a row event of that size and a commit. */
void binlog_add(Binlog *binlog, uint64_t number, size_t row_size);
/* With the small transactions earlier + 1 to last. */
Binlog *binlog_of_range(uint64_t earlier, uint64_t last);
/* Where the file ends after that many transactions. */
uint64_t binlog_end(const Binlog *binlog, unsigned transactions);

/* A relay directory, and a source that refuses every connection. */
typedef struct {
    char *path;
    char *sub_dir; /* the last one added */
    int socket;
    SourceConfig source;
    Relay *relay;
} Site;

Site *site_new(void);
void site_free(Site *site);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Site, site_free)
void site_add_dir(Site *site, const char *name);
/* These write into the last sub-directory. */
void site_write(const Site *site, const char *name, const void *bytes, size_t size);
/* Writes relay.meta, claiming that many transactions of a binlog with consecutive GTIDs. */
void site_write_meta(const Site *site, const char *name, const Binlog *binlog,
                     unsigned transactions, const char *link);
/* Writes the file, and a relay.meta that claims all of it. */
void site_add_file(const Site *site, const char *name, const Binlog *binlog, const char *link);
GBytes *site_read(const Site *site, const char *name);
void site_open(Site *site);
