/* Where a source table's first definition comes from, when no CREATE TABLE was seen: full row
 * metadata if it is logged; else the source, if no ALTER lies between; else the target, as far as
 * the source confirms it. One thread uses it. */
#pragma once
#include "lib/binlog/table_map.h"
#include "lib/catalog/foreign_keys.h"
#include "lib/rules/rules.h"
#include "lib/sql/definition/table_def.h"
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
} BootstrapOptions;

typedef struct SchemaBootstrap SchemaBootstrap;
SchemaBootstrap *bootstrap_new(const BootstrapOptions *options);
void bootstrap_free(SchemaBootstrap *bootstrap);

/* A definition that fits map. guess, which may be NULL, is tried ahead of the target's.
 * ERROR_SCHEMA_MISMATCH, with each candidate's fault, if none fits, or if the order of the columns
 * is in doubt. */
TableDef *bootstrap_find_for_rows(SchemaBootstrap *bootstrap, const TableName *name,
                                  const TableMap *map, const TableDef *guess, GError **error);
/* A table whose rows are read in a column order that DDL still to come may show to be wrong. */
typedef struct {
    TableName table;
    BinlogPoint until; /* such DDL lies before this */
} AssumedOrder;
/* AssumedOrder: those that bootstrap_find_for_rows has made since the caller last emptied it. */
GArray *bootstrap_assumed_orders(SchemaBootstrap *bootstrap);
/* Reads ahead, and sets *proven: whether the source confirms the order of def's columns at the
 * position being read. It is also set if the table's rows will be dropped on the target. */
bool bootstrap_prove_order(SchemaBootstrap *bootstrap, const TableName *name, const TableDef *def,
                           bool *proven, GError **error);
/* The DDL from about the position being read up to until, or further. bootstrap owns it. */
const History *bootstrap_read_ahead(SchemaBootstrap *bootstrap, const BinlogPoint *until,
                                    GError **error);

/* Calls the options' guess, and marks its types as assumed. */
TableDef *bootstrap_guess(SchemaBootstrap *bootstrap, const TableName *name, GError **error);
/* Sets *def to the table's definition at the position being read, if the source still shows that
 * table unaltered, under whatever name; else to NULL. */
bool bootstrap_find_unaltered(SchemaBootstrap *bootstrap, const TableName *name, TableDef **def,
                              GError **error);
/* Sets *can: whether the relay is running, and the backlog is short enough to wait for. */
bool bootstrap_can_read_to_end(SchemaBootstrap *bootstrap, bool *can, GError **error);
/* Whether DDL names the table, from the position being read as far as has been read ahead. */
bool bootstrap_has_ddl_ahead(const SchemaBootstrap *bootstrap, const TableName *name);
/* The statement being read takes the table's name away. Sets *coming: whether another table is
 * next renamed to it, or the source has a shadow that may yet be. */
bool bootstrap_swap_is_coming(SchemaBootstrap *bootstrap, const TableName *name, bool *coming,
                              GError **error);
/* Sets *charset to a source schema's default, or to NULL if the source does not show it. */
bool bootstrap_find_charset(SchemaBootstrap *bootstrap, const char *schema, char **charset,
                            GError **error);
/* ForeignKey, as the source has them now. */
GArray *bootstrap_read_foreign_keys(SchemaBootstrap *bootstrap, GError **error);
/* Sets *is_later: whether DDL after the position being read may have made that key. */
bool bootstrap_key_is_later(SchemaBootstrap *bootstrap, const ForeignKey *key, bool *is_later,
                            GError **error);
/* Sets *leads_on: whether a write to name may change other tables, as the source now shows it to be
 * a view or to have triggers. The answer is remembered until bootstrap_forget_leads. */
bool bootstrap_leads_on(SchemaBootstrap *bootstrap, const TableName *name, bool *leads_on,
                        GError **error);
void bootstrap_forget_leads(SchemaBootstrap *bootstrap);

/* For other questions about the source: its connection, which has just answered and stays open. */
Db *bootstrap_connect(SchemaBootstrap *bootstrap, GError **error);
/* bootstrap_read_ahead up to where the source's binlog ends now. */
const History *bootstrap_read_to_end(SchemaBootstrap *bootstrap, GError **error);
/* Sets *stored to the name of a stored function that the query calls, or to NULL. */
bool bootstrap_find_stored_call(SchemaBootstrap *bootstrap, const Query *query, char **stored,
                                GError **error);
