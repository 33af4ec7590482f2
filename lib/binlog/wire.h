/* Encodings that several kinds of event share. Private to lib/binlog. */
#pragma once
#include "lib/base/error.h"
#include "lib/binlog/event.h"

/* Places in an event's header. */
enum {
    WIRE_TYPE_OFFSET = 4,
    WIRE_SIZE_OFFSET = 9,
    WIRE_FLAGS_OFFSET = 17,
};

/* The protocol's length-encoded integer. */
static inline uint64_t wire_packed(ByteReader *reader)
{
    uint64_t first = byte_reader_le(reader, 1);
    if (first < 251)
        return first;
    if (first == 251 || first == 255) {
        reader->failed = true;
        return 0;
    }
    return byte_reader_le(reader, first == 254 ? 8 : first - 250);
}

static inline Slice wire_packed_bytes(ByteReader *reader)
{
    return byte_reader_take(reader, wire_packed(reader));
}

/* Bytes that follow their count, which takes `prefix` bytes. */
static inline Slice wire_counted_bytes(ByteReader *reader, size_t prefix)
{
    return byte_reader_take(reader, byte_reader_le(reader, prefix));
}

/* The integer of tagged GTIDs: the low one-bits of its first byte count the bytes after it. */
static inline uint64_t wire_varint(ByteReader *reader)
{
    unsigned first = (unsigned)byte_reader_le(reader, 1);
    unsigned more = (unsigned)__builtin_ctz(~first);
    uint64_t rest = byte_reader_le(reader, more);
    return more == 8 ? rest : (rest << 8 | first) >> (more + 1);
}

static inline bool wire_has_more(const ByteReader *reader)
{
    return reader->rest.size > 0 && !reader->failed;
}

/* Bit `index` of a bitmap that starts at the lowest bit. */
static inline bool wire_bit(Slice bitmap, size_t index)
{
    return bitmap.data[index / 8] >> (index % 8) & 1;
}

static inline void wire_store_le(uint8_t *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        out[i] = (uint8_t)(value >> (8 * i));
}

static inline bool wire_damaged(const Event *event, const char *what, GError **error)
{
    return error_set(error, ERROR_BINLOG_CORRUPT, "damaged %s event: %s",
                     event_type_name(event->type), what);
}

/* Fails if the reader, which reads the event's body, has run past its end. */
static inline bool wire_check(const ByteReader *reader, const Event *event, GError **error)
{
    return !reader->failed || wire_damaged(event, "a field does not fit in it", error);
}
