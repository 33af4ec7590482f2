/* The kinds of change that can be judged one part at a time, and what each names. Whatever is not
 * certainly one of them is EFFECT_OTHER. An Effect owns its strings. */
#pragma once
#include "lib/sql/statement/statement.h"

typedef enum {
    EFFECT_OTHER,
    EFFECT_NONE, /* it has no meaning, as meaning.h puts it */
    /* The name is a column's. The first two are of a column that keeps its name, is not generated,
     * brings no key or constraint, and has no default that reads another column. */
    EFFECT_ADD_COLUMN,
    EFFECT_MODIFY_COLUMN, /* nor does its type limit values in a way that ColumnDef leaves out */
    EFFECT_DROP_COLUMN,
    EFFECT_SET_DEFAULT,
    EFFECT_DROP_DEFAULT,
    EFFECT_COLUMN_VISIBILITY,
    /* The name is a key's or a constraint's, and NULL if the server chooses it. */
    EFFECT_ADD_KEY, /* neither primary nor foreign */
    EFFECT_DROP_KEY,
    EFFECT_KEY_VISIBILITY,
    EFFECT_ADD_CHECK,
    EFFECT_DROP_CHECK,
    EFFECT_DROP_CONSTRAINT, /* of any kind */
    /* Table options and work on partitions that neither refuse nor change a row. */
    EFFECT_UPKEEP,
} EffectKind;

typedef struct {
    EffectKind kind;
    char *name;       /* in lower case */
    char *meaning;    /* all of the part's meanings */
    char *definition; /* of a column that is added: its meaning without comment and position */
} Effect;

/* One for each part of ALTER TABLE, CREATE INDEX or DROP INDEX. */
GArray *statement_effects(const Statement *statement);

static inline bool effect_names_column(const Effect *effect)
{
    return effect->kind >= EFFECT_ADD_COLUMN && effect->kind <= EFFECT_COLUMN_VISIBILITY;
}
