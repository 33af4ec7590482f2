/* Column mappings and extracted columns, applied to row images, so that keys and statements see a
 * row as the target will hold it. It never changes once made. */
#pragma once
#include "lib/base/arena.h"
#include "lib/binlog/rows.h"
#include "lib/rules/rules.h"

typedef struct RowTransform RowTransform;
/* map and def outlive it. */
RowTransform *row_transform_new(const Rules *rules, const TableName *name, const TableMap *map,
                                const TableDef *def, GError **error);
void row_transform_free(RowTransform *transform);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowTransform, row_transform_free)

/* The encoding and definition of transformed rows. */
const TableMap *row_transform_map(const RowTransform *transform);
const TableDef *row_transform_def(const RowTransform *transform);
/* row has room for the columns of either map. New values go into arena. */
bool row_transform_apply(const RowTransform *transform, Cell *row, Arena *arena, GError **error);
