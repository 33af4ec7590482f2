/* The tables of gh-ost, pt-online-schema-change and Spirit, as far as the task file decides about
 * them. Pure; callable from any thread.
 *
 * By default they are replicated under the rules of the real table: if `t` is routed to `w`.`u`,
 * `_t_gho` goes to `w`.`_u_gho`, and the target makes the same swap as the source. Where the
 * target's table must stay in place, the shadow is left out and its ALTERs are replayed instead;
 * see syncer/online/online_ddl.h. With `online-ddl: false` no name means anything. */
#pragma once
#include "lib/rules/rules.h"

typedef enum {
    ONLINE_REAL,
    ONLINE_SHADOW, /* the altered copy, which is later renamed to the real table */
    ONLINE_LOG,    /* a changelog or checkpoint that only the tool reads */
    ONLINE_TRASH,  /* the real table after the swap; or else a backup with such a name */
} OnlineRole;

/* Sets *role, and *real, which is zeroed, to the table that this one stands for, or to itself. */
bool rules_online_role(const Rules *rules, const TableName *table, OnlineRole *role,
                       TableName *real, GError **error);
/* pt-online-schema-change puts more underscores before a name that an earlier run has left taken.
 * Call this while there is no table *real: it moves that to the next candidate, if there is one. */
bool online_next_real(const TableName *table, TableName *real);
/* Sets *real, which is zeroed, to the candidate whose rules the table takes. It stays zeroed for a
 * table that has no tool's name. */
bool rules_online_model(const Rules *rules, const TableName *table, TableName *real,
                        GError **error);

/* The tables that a source has. Zeroed, it has every table. */
typedef struct {
    bool (*has)(const void *data, const TableName *name);
    const void *data;
} TableSet;
/* As rules_online_role, but a table is real unless the source has an included table for it. */
OnlineRole rules_online_role_among(const Rules *rules, const TableName *table, TableSet present,
                                   TableName *real);

/* Whether the task file has `online-ddl: true` or `online-ddl-scheme`. */
bool rules_ask_for_alters(const Rules *rules);
/* Whether filters, extracted columns or a merging route make the target's table other than a copy
 * of real, or would make it so for its tool's table. */
bool rules_shape_table(const Rules *rules, const TableName *real, const TableName *tools);
/* Whether either of these holds, or another schema or source may feed the same target table. */
bool rules_may_replay_alters(const Rules *rules, const TableName *real, const TableName *tools);
/* Whether a copy and a check leave the table out: it is a shadow or a log of such a table. */
bool rules_online_leaves_out(const Rules *rules, const TableName *table, TableSet present);
