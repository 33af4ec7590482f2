/* Single rules, and how they are put together into Rules. Only lib/config and lib/rules need this.
 * A rule is filled in once and then shared, by counted reference, between all the sources that name
 * it. */
#pragma once
#include "lib/rules/event.h"
#include "lib/rules/name_pattern.h"
#include "lib/rules/pattern.h"
#include "lib/rules/rules.h"

typedef enum {
    RULE_DO_SCHEMA,
    RULE_IGNORE_SCHEMA,
    RULE_DO_TABLE,
    RULE_IGNORE_TABLE,
    RULE_ROUTE,
    RULE_FILTER,
    RULE_MAPPING,
    RULE_EXPRESSION,
    RULE_SHADOW,
    RULE_TRASH,
} RuleKind;
enum {
    RULE_KIND_COUNT = RULE_TRASH + 1
};

typedef enum {
    EXTRACT_TABLE,
    EXTRACT_SCHEMA,
    EXTRACT_SOURCE,
    EXTRACT_COUNT,
} ExtractKind;

typedef struct {
    Pattern *pattern; /* NULL if the route has no such extractor */
    char *column;
} Extractor;

typedef struct {
    char *schema;
    char *table; /* NULL keeps the name */
    Extractor extractors[EXTRACT_COUNT];
} RouteRule;

typedef enum {
    ACTION_IGNORE,
    ACTION_DO,
    ACTION_ERROR,
} FilterAction;

typedef struct {
    FilterAction action;
    EventList events;
    GPtrArray *sql_patterns; /* Pattern */
} FilterRule;

typedef enum {
    MAPPING_ADD_PREFIX,
    MAPPING_ADD_SUFFIX,
    MAPPING_PARTITION_ID,
} MappingKind;

typedef struct {
    MappingKind kind;
    char *column;
    GPtrArray *arguments; /* strings */
} MappingRule;

typedef struct {
    FilterRowEvent event;
    char *before; /* SQL conditions on the row's images; NULL if there is none */
    char *after;
} ExpressionRule;

typedef struct {
    RuleKind kind;
    char *name;
    NamePattern *schema; /* NULL for RULE_SHADOW and RULE_TRASH alone */
    NamePattern *table;  /* NULL for a rule about whole schemas */
    union {
        RouteRule route;
        FilterRule filter;
        MappingRule mapping;
        ExpressionRule expression;
        Pattern *real_name; /* RULE_SHADOW and RULE_TRASH: its one group is the real table */
    };
} Rule;

/* Zeroed but for its empty arrays. It owns all that is put into it. */
Rule *rule_new(RuleKind kind, const char *name);
void rule_unref(Rule *rule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rule, rule_unref)
/* An empty array that owns its rules. */
GPtrArray *rule_array_new(void);

/* Fails with ERROR_RULE unless the arguments fit the kind of mapping. */
bool mapping_rule_check(const MappingRule *mapping, GError **error);

struct Rules {
    char *source_id;
    bool case_sensitive;
    GPtrArray *of_kind[RULE_KIND_COUNT]; /* Rule */
    bool asks_for_alters;                /* see rules_ask_for_alters */
    GPtrArray *peers;                    /* the Rules of the task's other sources, borrowed */
};

Rules *rules_new(const char *source_id, bool case_sensitive);
void rules_free(Rules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rules, rules_free)
/* Takes a reference of its own. */
void rules_add(Rules *rules, Rule *rule);

/* A schema's name is matched as that of a table called "". */
bool rule_matches(const Rules *rules, const Rule *rule, const TableName *name, bool *matched,
                  GError **error);
/* Whether it has a table pattern, with no wildcard. */
bool rule_names_one_table(const Rule *rule);
/* Where a route, which may be NULL, takes a name. The result borrows from both. */
TableName route_rule_target(const Rule *route, const TableName *from);
/* The route or mapping that decides for name, or NULL. One with a table pattern beats one without;
 * two at the deciding level are ERROR_RULE. */
bool rules_find_deciding(const Rules *rules, RuleKind kind, const TableName *name,
                         const Rule **deciding, GError **error);
