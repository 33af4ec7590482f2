#include "lib/db/bulk.h"

#include <errmsg.h>
#include <sys/socket.h>

#include "lib/db/connection.h"

struct DbStream {
    Db *db;
    MYSQL_RES *rows;
    Slice *values;
    uint64_t bytes;
    bool ended;
};

DbStream *db_stream_open(Db *db, Slice sql, GError **error)
{
    if (!db_send_text(db, sql, error))
        return NULL;
    MYSQL_RES *rows = mysql_use_result(db->link.mysql);
    if (!rows) {
        db_report_failure(db, error);
        return NULL;
    }
    DbStream *stream = g_new0(DbStream, 1);
    *stream = (DbStream){.db = db, .rows = rows, .values = g_new0(Slice, mysql_num_fields(rows))};
    return stream;
}

void db_stream_free(DbStream *stream)
{
    if (!stream->ended) {
        stream->db->abandoned = true;
        shutdown(stream->db->socket, SHUT_RDWR); /* or the library would read the rest */
    }
    mysql_free_result(stream->rows);
    g_free(stream->values);
    g_free(stream);
}

bool db_stream_next(DbStream *stream, const Slice **row, GError **error)
{
    MYSQL_ROW fields = mysql_fetch_row(stream->rows);
    *row = fields ? stream->values : NULL;
    if (!fields) {
        stream->ended = true;
        return mysql_errno(stream->db->link.mysql) == 0 || db_report_failure(stream->db, error);
    }
    const unsigned long *lengths = mysql_fetch_lengths(stream->rows);
    for (unsigned i = 0, count = mysql_num_fields(stream->rows); i < count; i++) {
        stream->values[i] = slice_of(fields[i], lengths[i]);
        stream->bytes += lengths[i] + 1;
    }
    return true;
}

unsigned db_stream_columns(const DbStream *stream)
{
    return mysql_num_fields(stream->rows);
}

uint64_t db_stream_bytes(const DbStream *stream)
{
    return stream->bytes;
}

static int infile_open(void **file, G_GNUC_UNUSED const char *name, void *offered)
{
    *file = offered;
    return offered == NULL;
}

static int infile_read(void *file, char *buffer, unsigned size)
{
    ByteReader *reader = file;
    Slice piece = byte_reader_take(reader, MIN(size, reader->rest.size));
    memcpy(buffer, piece.data, piece.size);
    return (int)piece.size;
}

static void infile_close(G_GNUC_UNUSED void *file)
{
}

static int infile_error(G_GNUC_UNUSED void *file, char *message, unsigned size)
{
    g_strlcpy(message, "the server asked for a file, and is given none", size);
    return CR_UNKNOWN_ERROR;
}

void db_offer_data(MYSQL *mysql, ByteReader *data)
{
    mysql_set_local_infile_handler(mysql, infile_open, infile_read, infile_close, infile_error,
                                   data);
}

bool db_load(Db *db, Slice sql, Slice data, GError **error)
{
    ByteReader reader = byte_reader_of(data);
    db_offer_data(db->link.mysql, &reader);
    bool loaded = db_run(db, sql, NULL, error);
    db_offer_data(db->link.mysql, NULL);
    return loaded;
}
