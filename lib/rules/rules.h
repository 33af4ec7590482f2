/* What one task does with one source's tables and events: DM's block-allow list, routes and event
 * filters. All rules see the source's names; online_ddl.h has the tables that take another's rules.
 * Rules never change once built, so threads may share them. */
#pragma once
#include "lib/sql/definition/table_def.h"
#include "lib/sql/statement/statement.h"

typedef struct Rules Rules;

/* Whether a table, or a schema, is replicated at all. System schemas never are. */
bool rules_include(const Rules *rules, const TableName *name, bool *included, GError **error);
/* Sets *to, which is zeroed. Two routes that match at the deciding level are ERROR_RULE. */
bool rules_route(const Rules *rules, const TableName *from, TableName *to, GError **error);
/* Whether a route with a wildcard names that table, or that schema, as its target. */
bool rules_merge_into(const Rules *rules, const TableName *target);
bool rules_have_routes(const Rules *rules);
bool rules_have_mappings(const Rules *rules);
/* rules_route, for statement_rewrite. */
Router rules_router(const Rules *rules);

typedef enum {
    FILTER_INSERT,
    FILTER_UPDATE,
    FILTER_DELETE,
} FilterRowEvent;
enum {
    FILTER_ROW_EVENT_COUNT = FILTER_DELETE + 1
};

/* Whether it has any event filter or expression filter. */
bool rules_have_filters(const Rules *rules);

/* Each sets *kept. A filter with the action Error fails with ERROR_RULE, naming itself. */
bool rules_keep_rows(const Rules *rules, const TableName *table, FilterRowEvent event, bool *kept,
                     GError **error);
/* One part of a DDL statement, judged as if its table were name: the real table, for a shadow's
 * ALTER. before is that table's definition ahead of the statement, or NULL. Events such as `value
 * range decrease` need it: without, a filter whose verdict hangs on one fails with ERROR_RULE. */
bool rules_keep_part_as(const Rules *rules, const Statement *statement, unsigned index,
                        const TableName *name, const TableDef *before, bool *kept, GError **error);
/* rules_keep_part_as under the part's own name. */
bool rules_keep_part_of(const Rules *rules, const Statement *statement, unsigned index,
                        const TableDef *before, bool *kept, GError **error);
/* The same with no definition. */
bool rules_keep_part(const Rules *rules, const Statement *statement, unsigned index, bool *kept,
                     GError **error);
/* A statement's raw text; statement is NULL if that cannot be parsed. Only filters with an
 * sql-pattern and the schema pattern * can drop it, and not by a pattern that matches just some of
 * its parts. Not for BEGIN, COMMIT and their like, which a Do would drop. */
bool rules_keep_text(const Rules *rules, const char *default_schema, const char *sql,
                     const Statement *statement, bool *kept, GError **error);
