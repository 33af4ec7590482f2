/* Results too large to hold, and LOAD DATA from memory. Errors are as in db.h. */
#pragma once
#include "lib/db/db.h"

/* A result that is read a row at a time. Its connection can do nothing else meanwhile, and is good
 * only for db_close if the stream is freed before its end. */
typedef struct DbStream DbStream;
DbStream *db_stream_open(Db *db, Slice sql, GError **error);
void db_stream_free(DbStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DbStream, db_stream_free)

unsigned db_stream_columns(const DbStream *stream);
/* Sets *row to a value for each column, or to NULL at the end. SQL NULL has NULL data; any other
 * value is followed by a NUL byte. They live until the next call. */
bool db_stream_next(DbStream *stream, const Slice **row, GError **error);
/* About how much has been read so far. */
uint64_t db_stream_bytes(const DbStream *stream);

/* Runs LOAD DATA LOCAL with data as the file, whatever name the server asks for. No connection ever
 * opens a file for a server. Needs DbConfig.loads_data. */
bool db_load(Db *db, Slice sql, Slice data, GError **error);
