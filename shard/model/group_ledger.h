/* Which of a group's records are stored, and as what, so that a step writes and others read only
 * the few that it has changed. No I/O. The group owns its ledger.
 *
 * It relies on a record being changed by assigning its fields, or those of its ShardChange, and
 * never by writing to what they point at. */
#pragma once
#include "shard/model/group.h"

/* Borrowed. The source is empty for a record of all sources. */
typedef struct {
    const char *source;
    const char *kind;
    uint64_t number;
} RecordKey;

typedef struct {
    RecordKey key;
    bool gone;
    Slice bytes;
} RecordChange;

/* Puts a stored record in the group, in the place of any with that key. */
bool group_ledger_put(Group *group, const RecordKey *key, Slice bytes, GError **error);
/* Takes it out of the group, if it is there. */
void group_ledger_remove(Group *group, const RecordKey *key);

/* The RecordChanges since the last call, which count as stored from now on. They live as long as
 * both arena and the group. The head is never among them. */
GArray *group_ledger_take_changes(Group *group, Arena *arena);
/* Sets *head, and returns whether that has changed since the last call. */
bool group_ledger_take_head(Group *group, Arena *arena, RecordChange *head);
/* How many records are stored beside the head. */
unsigned group_ledger_count(const Group *group);
