/* Borrowed byte ranges, and a reader that cannot run past their end.
 * A read past the end yields zeros and sets `failed` for good, so a decoder checks once. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "lib/base/collections.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} Slice;

static inline Slice slice_of(const void *data, size_t size)
{
    return (Slice){data, size};
}

static inline Slice slice_of_string(const char *text)
{
    return slice_of(text, strlen(text));
}

static inline bool slice_equal(Slice a, Slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

typedef struct {
    Slice rest;
    bool failed;
} ByteReader;

static inline ByteReader byte_reader_of(Slice bytes)
{
    return (ByteReader){.rest = bytes};
}

static inline Slice byte_reader_take(ByteReader *reader, uint64_t size)
{
    if (size > reader->rest.size) {
        reader->failed = true;
        reader->rest.size = 0;
        return reader->rest;
    }
    Slice taken = {reader->rest.data, size};
    if (size > 0)
        reader->rest = (Slice){taken.data + size, reader->rest.size - size};
    return taken;
}

/* An unsigned integer of up to 8 bytes, least significant first. */
static inline uint64_t slice_little_endian(Slice bytes)
{
    uint32_t low, high;
    if (bytes.size >= sizeof low) { /* two reads, which may overlap */
        size_t skip = MIN(bytes.size, sizeof(uint64_t)) - sizeof high;
        memcpy(&low, bytes.data, sizeof low);
        memcpy(&high, bytes.data + skip, sizeof high);
        return GUINT32_FROM_LE(low) | (uint64_t)GUINT32_FROM_LE(high) << 8 * skip;
    }
    uint64_t value = 0;
    for (size_t i = bytes.size; i > 0; i--)
        value = value << 8 | bytes.data[i - 1];
    return value;
}

static inline uint64_t slice_big_endian(Slice bytes)
{
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | bytes.data[i];
    return value;
}

static inline uint64_t byte_reader_le(ByteReader *reader, size_t size)
{
    return slice_little_endian(byte_reader_take(reader, size));
}

static inline uint64_t byte_reader_be(ByteReader *reader, size_t size)
{
    return slice_big_endian(byte_reader_take(reader, size));
}
