/* stream/schema/schema_bootstrap.h: where a source table's first definition comes from, when no
 * CREATE TABLE was seen: full row metadata if it is logged; else the source, if no ALTER lies
 * between; else the target, as far as the source bears it out. One thread uses it. */
#pragma once
#include "lib/binlog/table_map.h"
#include "lib/catalog/foreign_keys.h"
#include "lib/rules/rules.h"
#include "lib/sql/table_def.h"
#include "relay/relay.h"
#include "stream/events/history.h"
#include "stream/events/query.h"

/* All borrowed. */
typedef struct {
    const SourceConfig *source;
    const Rules *rules;
    Relay *relay;

    /* A copy of what a table's definition may be, such as that of the table that it is copied to.
     * ERROR_NOT_FOUND if there is none. */
    TableDef *(*guess)(void *data, const TableName *name, GError **error);
    void *guess_data;
    const BinlogPoint *reading; /* the start of the transaction being read; it moves */
    bool fold_names;
    bool several_sources; /* the task has more than this one */
    Cancel *cancel;
} OriginsOptions;

typedef struct Origins Origins;
Origins *origins_new(const OriginsOptions *options);
void origins_free(Origins *origins);

/* A definition that fits map. guess, which may be NULL, is tried ahead of the target's.
 * ERROR_SCHEMA_MISMATCH, with each candidate's fault, if none fits, or if the order of the columns
 * is in doubt. */
TableDef *origins_find_for_rows(Origins *origins, const TableName *name, const TableMap *map,
                                const TableDef *guess, GError **error);
/* A table whose rows are read in a column order that DDL still to come may show to be wrong. */
typedef struct {
    TableName table;
    BinlogPoint until; /* such DDL lies before this */
} AssumedOrder;
/* AssumedOrder: those that origins_find_for_rows has made since the caller last emptied it. */
GArray *origins_assumed_orders(Origins *origins);
/* Reads ahead, and sets *proven: whether the source bears out the order of def's columns at the
 * position being read. It is also set if the table's rows will be dropped on the target. */
bool origins_prove_order(Origins *origins, const TableName *name, const TableDef *def, bool *proven,
                         GError **error);
/* The DDL from about the position being read up to until, or further. It lives as origins does. */
const History *origins_read_ahead(Origins *origins, const BinlogPoint *until, GError **error);

/* Calls the options' guess. */
TableDef *origins_guess(Origins *origins, const TableName *name, GError **error);
/* Sets *def to the table's definition at the position being read, if the source still shows that
 * table unaltered, under whatever name; else to NULL. */
bool origins_find_unaltered(Origins *origins, const TableName *name, TableDef **def,
                            GError **error);
/* The statement being read takes the table's name away. Sets *coming: whether another table is
 * next renamed to it, or the source has a shadow that may yet be. */
bool origins_swap_is_coming(Origins *origins, const TableName *name, bool *coming, GError **error);
/* Sets *charset to a source schema's default, or to NULL if the source does not show it. */
bool origins_find_charset(Origins *origins, const char *schema, char **charset, GError **error);
/* ForeignKey, as the source has them now. */
GArray *origins_read_foreign_keys(Origins *origins, GError **error);
/* Sets *is_later: whether DDL after the position being read may have made that key. */
bool origins_key_is_later(Origins *origins, const ForeignKey *key, bool *is_later, GError **error);
/* Sets *leads_on: whether the source now shows that the name is a view's, or has triggers. The
 * answer is remembered until origins_forget_leads. */
bool origins_leads_on(Origins *origins, const TableName *name, bool *leads_on, GError **error);
void origins_forget_leads(Origins *origins);

/* For other questions about the source: its connection, which has just answered and stays open. */
Db *origins_connect(Origins *origins, GError **error);
/* origins_read_ahead up to where the source's binlog ends now. */
const History *origins_read_to_end(Origins *origins, GError **error);
/* Sets *stored to the name of a stored function that the query calls, or to NULL. */
bool origins_find_stored_call(Origins *origins, const Query *query, char **stored, GError **error);
