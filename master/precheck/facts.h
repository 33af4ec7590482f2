/* What the prechecks learn besides their findings, which a plan is built
 * on. Strings are in the run's arena. One thread uses it. */
#pragma once
#include "lib/base/arena.h"
#include "lib/catalog/grant_list.h"

/* A grant's purpose, where a finding says more. */
#define NEEDED_TO_RUN "to run the task"

/* A source table that the task takes. */
typedef struct {
    TableName name;
    TableName target;
    bool copied; /* by a copy that is about to begin */
    bool has_key;
} TakenTable;

typedef struct {
    bool copies;          /* a copy is about to begin */
    int64_t binlog_since; /* Unix time of its oldest binlog; 0 if that was not read */
    GPtrArray *schemas;   /* the names of those that the task includes, and then NULL */
    GArray *tables;       /* TakenTable */
    GPtrArray *grants;    /* ListedGrant */
} CheckedSource;

typedef struct {
    CheckedSource *sources; /* in the order of the options' */
    size_t source_count;
    GPtrArray *target_grants; /* ListedGrant */
    GPtrArray *definitions;   /* Pb__PlanDefinition, with no limit */
} PrecheckFacts;

void precheck_facts_init(PrecheckFacts *facts, size_t source_count);
void precheck_facts_clear(PrecheckFacts *facts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PrecheckFacts, precheck_facts_clear)

/* The values of PlanDefinition.verdict. */
#define VERDICT_REFUSED "refused"
#define VERDICT_CHANGED "changed"
#define VERDICT_DOUBTFUL "doubtful"

void precheck_facts_add_definition(PrecheckFacts *facts, Arena *arena, const char *object,
                                   const char *verdict, const char *detail);
