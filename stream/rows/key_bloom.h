/* A Bloom filter of the keys of a source table's dropped changes. The stream hashes row images, and
 * a check hashes the rows that it reads, so both must come to one text for a value. Parts of a key
 * whose types have no such text are left out. The hashes are stored. Pure. */
#pragma once
#include "lib/rules/rules.h"
#include "lib/sql/definition/table_def.h"

enum {
    KEY_BLOOM_WORDS = 1 << 14 /* of 64 bits; 2 % of other keys seem to be among 100,000 */
};

/* The indexes, as unsigned, of the columns that name a row: all of them in a table with no key. */
GArray *key_bloom_columns(const TableDef *def);
/* Stands for a column of that name and type; 0 if it is left out. The sum of a key's IDs is its
 * signature. Hashes can be compared only if their signatures are equal, and not 0. */
uint64_t key_bloom_column_id(const char *name, const ColumnDef *column);
/* Adds one value, in any order. It is the text of a number or a time, or a string in charset; NULL
 * data is SQL NULL. False if the string cannot be decoded. */
bool key_bloom_hash(uint64_t *hash, uint64_t id, const ColumnDef *column, const char *charset,
                    Slice value);

typedef struct {
    unsigned word;
    uint64_t bits;
} BloomBits;

/* What is set for a key that may be missing, different or extra, as after that dropped event. */
BloomBits key_bloom_bits(uint64_t hash, FilterRowEvent event);
