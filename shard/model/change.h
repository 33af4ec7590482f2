/* A shard's DDL in the form in which it waits for its turn, and from which any source can run it on
 * the target table. No I/O. */
#pragma once
#include "shard/model/group.h"
#include "syncer/ddl/ddl_plan.h"
#include "syncer/operator/operator.h"

/* steps are DdlStep that alter one table, in order. */
Pb__ShardChange *change_new(Arena *arena, const GPtrArray *steps, const Rules *rules,
                            const TableName *target, GError **error);
/* Whether the operator's statements do just what has that meaning. */
bool change_is_made_by(const char *meaning, const Operator *op);
/* As in errors: the wrapped texts, in brackets. */
char *change_format(const Pb__ShardChange *change);
/* The texts that patterns are tried on, borrowed. */
GPtrArray *change_texts(const Pb__ShardChange *change);
/* Whether an operator runs in its place. */
bool change_is_replaced(const Pb__ShardChange *change);
bool change_moves_primary_key(const Pb__ShardChange *change);
/* With NULL, takes the operator away. */
void change_set_operator(Arena *arena, Pb__ShardChange *change, const Operator *op);

/* Fills *query, which is zeroed and borrows from step. */
bool change_decode_step(const Pb__ShardStep *step, Query *query, GError **error);

/* A change's statements, read back. It borrows from the change. */
typedef struct {
    Operator *op;       /* may be NULL */
    GPtrArray *queries; /* Query */
    GPtrArray *steps;   /* DdlStep: the operator's, and then or else the event's own */
} ChangeScript;

/* Fills *script, which is zeroed. If the operator is at fault, it is set and steps is not. */
bool change_script_read(ChangeScript *script, const Pb__ShardChange *change, const Rules *rules,
                        const TableName *target, GError **error);
void change_script_clear(ChangeScript *script);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChangeScript, change_script_clear)
