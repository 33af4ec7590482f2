/* What an interrupted copy can keep, and the gate that brings it up to date. The only I/O is the
 * gate's, which asks the source for the order of text keys. */
#pragma once
#include "loader/source/copy_order.h"

typedef enum {
    REUSE_KEEP,
    REUSE_RECOPY,   /* its rows must go */
    REUSE_REDEFINE, /* its definition too */
} ReuseKind;

typedef struct {
    ReuseKind kind;
    const char *reason; /* unless it is kept */
} Reuse;

/* Gives each table of the ledger its Reuse, under its TableName, which is borrowed. history leads
 * from the checkpoint to the inventory's snapshot and notes columns; it is NULL if there is none to
 * be had. */
GHashTable *reuse_decide(const Ledger *ledger, const Inventory *inventory, const CopyOrder *order,
                         const History *history);

/* The key that a table is cut by; NULL if it is read in one piece. */
RangeKey *reuse_range_key(const Inventory *inventory, const SourceObject *table);

/* Admits the rows in the ledger's chunks. Every entry is REUSE_KEEP. The arguments outlive it. */
typedef struct ChunkGate ChunkGate;
ChunkGate *chunk_gate_new(const Ledger *ledger, const Inventory *inventory, const CopyOrder *order,
                          Db *source);
void chunk_gate_free(ChunkGate *gate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ChunkGate, chunk_gate_free)
Gate chunk_gate_as_gate(ChunkGate *gate);
