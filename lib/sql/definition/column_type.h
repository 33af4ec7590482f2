/* The names of column types, with all their synonyms. */
#pragma once
#include "lib/sql/definition/table_def.h"
#include "lib/sql/lex/cursor.h"

typedef struct {
    const char *name;    /* the regular spelling */
    const char *phrases; /* every spelling */
    ColumnType type;
    uint32_t length;     /* ColumnDef's, or its text_size, if no brackets follow */
    const char *charset; /* the one that the name implies */
} TypeName;

/* Takes a type's name, but not the brackets after it. NULL if it is unknown. */
const TypeName *type_name_read(Cursor *cursor);
/* The name under which a column's type is stored. */
const TypeName *type_name_of(const ColumnDef *column);
/* Whether columns of the type have a character set. */
bool column_type_is_string(ColumnType type);
