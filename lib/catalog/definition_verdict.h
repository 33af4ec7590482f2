/* What a target would make of a CREATE TABLE, by the rules that a
 * server applies only when it runs one. For example, MySQL 8 parses a partitioned MyISAM table, and
 * then refuses to create it. Pure. */
#pragma once
#include "lib/catalog/target_traits.h"
#include "lib/sql/definition/table_def.h"

/* Each array owns its strings, and has none twice. */
typedef struct {
    GPtrArray *refusals;
    GPtrArray *changes;
    GPtrArray *doubts;      /* what the target needs, and cannot be asked about */
    GPtrArray *constraints; /* as "CHECK `c`": those whose names no other table may have */
} DefinitionVerdict;

void definition_verdict_init(DefinitionVerdict *verdict);
void definition_verdict_clear(DefinitionVerdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DefinitionVerdict, definition_verdict_clear)
/* Adds to one of a verdict's arrays. */
void definition_verdict_add(GPtrArray *list, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* sql is in the target's dialect, and def is read from it. */
void definition_judge(const char *sql, const TableDef *def, const TargetTraits *target,
                      DefinitionVerdict *verdict);
/* Adds what an error of target_try_parsing says of the definition itself, if anything. */
void definition_judge_parsing(const GError *refusal, DefinitionVerdict *verdict);

/* The collation that the target gives a column of def; NULL if it has none, or that is unknown. */
const char *definition_collation_on(const TargetTraits *target, const ColumnDef *column);
