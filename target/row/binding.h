/* How the rows of one source table, in one encoding, are written to a target table: which cell goes
 * to which column, by name, and what the target's keys mean for the cells. A Binding borrows its
 * map, definition and target. It never changes, so threads may share it. */
#pragma once
#include "lib/binlog/rows.h"
#include "lib/db/db.h"
#include "lib/fit/fit.h"
#include "target/table/target_table.h"

typedef struct {
    unsigned cell; /* its index in a row image */
    const MapColumn *encoding;
    const ColumnDef *source;
    const ColumnDef *target;
    char *quoted_name;
    const char *charset; /* of the cell's bytes; "binary" if they are to be stored as they are */
    bool by_label;       /* an ENUM or SET whose numbers mean something else on the target */
    bool converted;      /* its text is sent as UTF-8, as the target would not convert it */
    bool spelt_out; /* an upsert repeats its literal, as the target's VALUES() would spoil it */
    Fit fit;
    bool shifted;  /* a TIMESTAMP that is written at the binding's utc_offset */
    bool compared; /* the target generates it, and the result is compared with the source's value */
} BoundColumn;

/* A primary or unique key of the target. */
typedef struct {
    const KeyDef *def;
    GArray *inputs; /* the cells, as unsigned, that its value depends on */
    bool exact;     /* two rows have an equal key just if they have equal bytes in those */
} BoundKey;

/* Bit n stands for the nth of a binding's bulky cells. */
typedef uint64_t CellSet;

typedef struct {
    const TableMap *map;
    const TargetTable *target;
    DbFlavor flavor;   /* the target's */
    GArray *columns;   /* BoundColumn, one for each cell but the hidden ones */
    GArray *keys;      /* BoundKey; the first is the identity, if there is one */
    GArray *indexed;   /* the cells, as unsigned, that any index of the target depends on */
    GArray *bulky;     /* the cells, in order, that an update sends as '0' if they are unchanged */
    bool has_identity; /* a key that names one row and is never NULL */
    bool has_generated_identity; /* the target computes a column of that key */
    bool has_extras;             /* the target stores columns that the source does not have */
    bool has_enums;              /* a row may hold ENUM's error value, which strict mode refuses */
    bool generates;              /* the target computes a column */
    bool generates_not_null;     /* and one such column is NOT NULL */
    bool compares;               /* a column is compared; see generated.h */
    /* The columns are the source's own, so that leaving strict mode cannot change their values. */
    bool may_be_lenient;
    /* The target cannot be asked for a column's VALUES(), so an upsert takes a single row. */
    bool upserts_singly;
    /* Its statements run so many seconds east of UTC: in the task's time zone if the target has
     * defaults or triggers of its own, which may read the clock. A fixed offset, unlike a zone with
     * daylight saving, has a different text for each instant. */
    int utc_offset;
    uint64_t shape;    /* equal for bindings whose cells compare alike */
    char *column_list; /* "(`a`,`b`)", the written columns */
} Binding;

/* source has been checked against map. ERROR_SCHEMA_MISMATCH if the target lacks a column, or
 * would not store its values. */
Binding *binding_new(const TableMap *map, const TableDef *source, const TargetTable *target,
                     DbFlavor flavor, GError **error);
void binding_free(Binding *binding);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binding, binding_free)

static inline const BoundColumn *binding_column(const Binding *binding, unsigned cell)
{
    return &g_array_index(binding->columns, BoundColumn, cell);
}

/* Only for what no version of the target changes. */
static inline bool binding_target_can(const Binding *binding, Ability ability)
{
    return server_can(&(DbServer){.flavor = binding->flavor}, ability);
}

/* The column that goes to one of the target's; NULL if only the target has that. */
const BoundColumn *binding_find(const Binding *binding, const ColumnDef *target);

static inline const BoundKey *binding_key(const Binding *binding, unsigned index)
{
    return &g_array_index(binding->keys, BoundKey, index);
}

/* The target computes its generated columns itself. */
static inline bool bound_column_is_written(const BoundColumn *column)
{
    return !column->target->generated;
}

/* Whether the target takes two of its values as equal just if their bytes are. */
bool bound_column_compares_as_bytes(const BoundColumn *column);

/* Whether two images agree in the listed cells. */
bool cells_equal(const GArray *indexes, const Cell *a, const Cell *b);
/* Whether they agree in all columns that are written or compared. */
bool binding_rows_equal(const Binding *binding, const Cell *a, const Cell *b);
/* Whether they agree in the inputs of all keys. */
bool binding_keys_equal(const Binding *binding, const Cell *a, const Cell *b);
/* How many of the row's values are ENUM's error value. */
unsigned binding_count_enum_errors(const Binding *binding, const Cell *row);

static inline bool binding_row_has_enum_error(const Binding *binding, const Cell *row)
{
    return binding->has_enums && binding_count_enum_errors(binding, row) > 0;
}

/* The bulky cells in which two full images agree; none if that saves too little. */
CellSet binding_untouched_bulk(const Binding *binding, const Cell *a, const Cell *b);

enum {
    PREFETCH_STRIDE = 4 /* rows of work that outlast a read from memory */
};

/* GCC drops the call to a function that only prefetches, unless it is inlined first. */
#define PREFETCHER static inline __attribute__((always_inline)) void

/* Starts to fetch an image's first and last values, which are about to be read. row may be NULL. */
PREFETCHER binding_prefetch_values(const Binding *binding, const Cell *row)
{
    if (!row)
        return;
    __builtin_prefetch(row[0].data);
    __builtin_prefetch(row[binding->columns->len - 1].data);
}
