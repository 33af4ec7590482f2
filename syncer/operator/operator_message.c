#include "syncer/operator/operator_message.h"

#include "lib/rpc/message.h"

OperatorRequest operator_read_message(const Pb__OperatorRequest *message)
{
    return (OperatorRequest){
        .action = message->op == PB__ERROR_OP__Skip      ? OPERATOR_SKIP
                  : message->op == PB__ERROR_OP__Replace ? OPERATOR_REPLACE
                                                         : OPERATOR_INJECT,
        .anchor = message->anchor == PB__ANCHOR__WholeTransaction ? ANCHOR_TRANSACTION
                  : message->anchor == PB__ANCHOR__EventStart     ? ANCHOR_START
                                                                  : ANCHOR_END,
        .position = *message->position ? message->position : NULL,
        .pattern = *message->pattern ? message->pattern : NULL,
        .statements = (const char *const *)message->statements,
        .statement_count = message->n_statements,
    };
}

Pb__PendingOperator *operator_describe(const Operator *op, Arena *arena)
{
    static const char *const ANCHORS[] = {
        [ANCHOR_END] = "end", [ANCHOR_START] = "start", [ANCHOR_TRANSACTION] = "transaction"};
    Pb__PendingOperator *entry = message_new(arena, &pb__pending_operator__descriptor);
    entry->id = message_string(arena, op->id);
    entry->op = message_string(arena, operator_action_name(op->action));
    entry->anchor = message_string(arena, op->position ? ANCHORS[op->anchor] : NULL);
    entry->binlogpos = message_string(arena, op->position);
    entry->sqlpattern = message_string(arena, op->pattern);
    for (guint i = 0; i < op->statements->len; i++)
        MESSAGE_APPEND(arena, entry, sqls, message_string(arena, op->statements->pdata[i]));
    return entry;
}
