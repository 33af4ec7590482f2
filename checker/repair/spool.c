/* A record is its phase, its server's number, and three strings with their lengths before them: the
 * server's name, its PostgreSQL database or nothing, and the SQL. */
#include "checker/repair/spool.h"

#include <unistd.h>

#include "lib/base/scratch.h"

enum {
    PIECE_BYTES = 2 << 20
};

struct Spool {
    FILE *file;
};

Spool *spool_new(GError **error)
{
    FILE *file = scratch_open(error);
    return file ? g_memdup2(&(Spool){file}, sizeof(Spool)) : NULL;
}

void spool_free(Spool *spool)
{
    (void)fclose(spool->file);
    g_free(spool);
}

static bool write_number(FILE *file, uint64_t number)
{
    uint32_t stored = GUINT32_TO_LE((uint32_t)number);
    return fwrite(&stored, sizeof stored, 1, file) == 1;
}

static bool write_string(FILE *file, Slice text)
{
    return write_number(file, text.size) && fwrite(text.data, 1, text.size, file) == text.size;
}

static bool take_repair(void *data, const CheckServer *server, RepairPhase phase, Slice sql,
                        GError **error)
{
    FILE *file = ((Spool *)data)->file;
    const char *database = server->postgres_database ? server->postgres_database : "";
    return (write_number(file, phase) && write_number(file, server->index) &&
            write_string(file, slice_of_string(server->name)) &&
            write_string(file, slice_of_string(database)) && write_string(file, sql)) ||
           scratch_fail(error);
}

RepairSink spool_sink(Spool *spool)
{
    return (RepairSink){take_repair, spool};
}

bool spool_finish(Spool *spool, GError **error)
{
    return fflush(spool->file) == 0 || scratch_fail(error);
}

bool spool_read(const Spool *spool, uint64_t offset, Arena *arena, Slice *bytes, GError **error)
{
    void *piece = arena_alloc(arena, PIECE_BYTES);
    ssize_t size = pread(fileno(spool->file), piece, PIECE_BYTES, (off_t)offset);
    *bytes = slice_of(piece, size < 0 ? 0 : (size_t)size);
    return size >= 0 || scratch_fail(error);
}

struct Unspooler {
    RepairSink sink;
    GByteArray *rest;
    Arena *arena;
    GHashTable *servers; /* by number */
};

Unspooler *unspooler_new(RepairSink sink)
{
    Unspooler *unspooler = g_new(Unspooler, 1);
    *unspooler = (Unspooler){sink, g_byte_array_new(), arena_new(), g_hash_table_new(NULL, NULL)};
    return unspooler;
}

void unspooler_free(Unspooler *unspooler)
{
    g_byte_array_unref(unspooler->rest);
    arena_free(unspooler->arena);
    g_hash_table_unref(unspooler->servers);
    g_free(unspooler);
}

static Slice read_string(ByteReader *reader)
{
    return byte_reader_take(reader, byte_reader_le(reader, sizeof(uint32_t)));
}

static const CheckServer *server_of(Unspooler *unspooler, unsigned index, Slice name,
                                    Slice database)
{
    CheckServer *server = g_hash_table_lookup(unspooler->servers, GUINT_TO_POINTER(index));
    if (server)
        return server;
    server = arena_array(unspooler->arena, CheckServer, 1);
    *server = (CheckServer){index, arena_string(unspooler->arena, name), SIDE_TARGET, NULL,
                            database.size ? arena_string(unspooler->arena, database) : NULL};
    g_hash_table_insert(unspooler->servers, GUINT_TO_POINTER(index), server);
    return server;
}

bool unspooler_take(Unspooler *unspooler, Slice bytes, GError **error)
{
    GByteArray *rest = g_byte_array_append(unspooler->rest, bytes.data, (guint)bytes.size);
    ByteReader reader = byte_reader_of(slice_of(rest->data, rest->len));
    for (;;) {
        size_t left = reader.rest.size;
        RepairPhase phase =
            byte_reader_le(&reader, sizeof(uint32_t)) ? REPAIR_WRITE : REPAIR_REMOVE;
        unsigned index = (unsigned)byte_reader_le(&reader, sizeof(uint32_t));
        Slice name = read_string(&reader);
        Slice database = read_string(&reader);
        Slice sql = read_string(&reader);
        if (reader.failed) {
            g_byte_array_remove_range(rest, 0, rest->len - (guint)left);
            return true;
        }
        if (!unspooler->sink.take(unspooler->sink.data, server_of(unspooler, index, name, database),
                                  phase, sql, error))
            return false;
    }
}
