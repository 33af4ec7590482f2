#include "loader/source/row_facts.h"

#include "lib/db/quote.h"
#include "target/row/row_sql.h"

enum {
    LARGEST_CELL = 64 * 1024,
    NO_FACT = -1,
};

#define STILL UINT_MAX

/* It holds in a snapshot that has at least `from` and at most `to` of the transactions. */
typedef struct {
    char *condition; /* on the row; NULL if the fact is that there is none */
    unsigned from;
    unsigned to;
} Fact;

typedef struct {
    const Binding *binding;
    char *key; /* the query's FROM and WHERE */
    GArray *facts;
    int existence;  /* the index of the fact that still says whether it is there */
    int *values;    /* the same for each of its cells; NO_FACT if nothing is known */
    unsigned since; /* from when on the cells that no change has set have had their values */
} KnownRow;

struct RowFacts {
    GPtrArray *rows;
    GHashTable *by_key;
    size_t bytes;
};

static void fact_clear(Fact *fact)
{
    g_free(fact->condition);
}

static void row_free(KnownRow *row)
{
    g_free(row->key);
    g_array_unref(row->facts);
    g_free(row->values);
    g_free(row);
}

RowFacts *row_facts_new(void)
{
    RowFacts *facts = g_new0(RowFacts, 1);
    facts->rows = POINTERS_FREED_BY(row_free);
    facts->by_key = g_hash_table_new(g_str_hash, g_str_equal);
    return facts;
}

void row_facts_free(RowFacts *facts)
{
    g_hash_table_unref(facts->by_key);
    g_ptr_array_unref(facts->rows);
    g_free(facts);
}

/* Takes condition. */
static int open_fact(RowFacts *facts, KnownRow *row, char *condition, unsigned from)
{
    facts->bytes += condition ? strlen(condition) : 0;
    g_array_append_val(row->facts, ((Fact){condition, from, STILL}));
    return (int)row->facts->len - 1;
}

static void close_fact(KnownRow *row, int *index, unsigned transaction)
{
    if (*index != NO_FACT)
        g_array_index(row->facts, Fact, *index).to = transaction;
    *index = NO_FACT;
}

static void set_existence(RowFacts *facts, KnownRow *row, bool exists, unsigned from)
{
    row->existence = open_fact(facts, row, exists ? g_strdup("TRUE") : NULL, from);
    row->since = from;
}

/* Keys are compared by their bytes, so 'a' and 'A' are two rows whatever the collation. */
static char *format_key(const Binding *binding, const Cell *image)
{
    if (!row_sql_has_identity(binding, image) || binding->has_generated_identity)
        return NULL;
    g_autoptr(GString) sql = g_string_new(NULL);
    sql_append(sql, " FROM %s WHERE TRUE", binding->target->quoted_name);
    const GArray *identity = binding_key(binding, 0)->inputs;
    for (guint i = 0; i < identity->len; i++)
        if (!row_sql_append_exact_match(g_string_append(sql, " AND "), binding,
                                        g_array_index(identity, unsigned, i), image, NULL))
            return NULL;
    /* A literal may have any byte, and the key is used as a C string. */
    return strlen(sql->str) == sql->len ? g_string_free(g_steal_pointer(&sql), false) : NULL;
}

/* existed is for a row that no earlier change has touched. NULL if the image does not name it. */
static KnownRow *find_row(RowFacts *facts, const Binding *binding, const Cell *image, bool existed)
{
    g_autofree char *key = format_key(binding, image);
    KnownRow *row = key ? g_hash_table_lookup(facts->by_key, key) : NULL;
    if (row || !key)
        return row && row->binding->columns->len == binding->columns->len ? row : NULL;
    row = g_new0(KnownRow, 1);
    *row = (KnownRow){binding, g_steal_pointer(&key), ARRAY_OF(Fact),
                      .values = g_new(int, binding->columns->len)};
    g_array_set_clear_func(row->facts, (GDestroyNotify)fact_clear);
    for (guint cell = 0; cell < binding->columns->len; cell++)
        row->values[cell] = NO_FACT;
    set_existence(facts, row, existed, 0);
    facts->bytes += strlen(row->key);
    g_ptr_array_add(facts->rows, row);
    g_hash_table_insert(facts->by_key, row->key, row);
    return row;
}

/* False if no fact tells that value from all others. Two JSON documents may print alike. */
static bool note_value(RowFacts *facts, KnownRow *row, const Binding *binding, unsigned cell,
                       const Cell *image, unsigned from)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    if ((image[cell].state != CELL_PRESENT && image[cell].state != CELL_NULL) ||
        image[cell].size > LARGEST_CELL ||
        !row_sql_append_exact_match(sql, binding, cell, image, NULL) ||
        strlen(sql->str) != sql->len)
        return false;
    row->values[cell] = open_fact(facts, row, g_string_free(g_steal_pointer(&sql), false), from);
    return binding_column(binding, cell)->source->type != COLUMN_JSON;
}

/* One change of one row, which keeps its key. */
typedef struct {
    RowFacts *facts;
    unsigned transaction;
    const Binding *binding;
    const Cell *before;
    const Cell *after;
} RowStep;

static bool follow_cell(const RowStep *step, KnownRow *row, unsigned cell)
{
    const Cell *before = step->before, *after = step->after;
    if (!bound_column_is_written(binding_column(step->binding, cell)) ||
        (before && after &&
         (after[cell].state == CELL_ABSENT || cell_equal(&before[cell], &after[cell]))))
        return true;
    if (before && row->values[cell] == NO_FACT)
        note_value(step->facts, row, step->binding, cell, before, row->since);
    close_fact(row, &row->values[cell], step->transaction);
    if (!after || note_value(step->facts, row, step->binding, cell, after, step->transaction + 1))
        return true;
    /* An empty fact, so that a later old image is not taken for the value since the start. */
    if (row->values[cell] == NO_FACT)
        row->values[cell] = open_fact(step->facts, row, g_strdup("TRUE"), step->transaction + 1);
    return false;
}

static bool follow(const RowStep *step)
{
    const Cell *image = step->before ? step->before : step->after;
    KnownRow *row = find_row(step->facts, step->binding, image, step->before != NULL);
    bool whole = row != NULL;
    for (guint cell = 0; row && cell < step->binding->columns->len; cell++)
        whole &= follow_cell(step, row, cell);
    if (row && !(step->before && step->after)) {
        close_fact(row, &row->existence, step->transaction);
        set_existence(step->facts, row, step->after != NULL, step->transaction + 1);
    }
    return whole;
}

bool row_facts_add(RowFacts *facts, unsigned transaction, const Binding *binding,
                   const Cell *before, const Cell *after)
{
    if (!binding->has_identity)
        return false;
    if (!before || !after)
        return follow(&(RowStep){facts, transaction, binding, before, after});
    g_autofree Cell *whole = g_memdup2(after, binding->columns->len * sizeof *after);
    for (guint cell = 0; cell < binding->columns->len; cell++)
        if (whole[cell].state == CELL_ABSENT)
            whole[cell] = before[cell];
    if (cells_equal(binding_key(binding, 0)->inputs, before, whole))
        return follow(&(RowStep){facts, transaction, binding, before, after});
    bool left = follow(&(RowStep){facts, transaction, binding, before, NULL});
    return follow(&(RowStep){facts, transaction, binding, NULL, whole}) && left;
}

unsigned row_facts_count(const RowFacts *facts)
{
    return facts->rows->len;
}

size_t row_facts_bytes(const RowFacts *facts)
{
    return facts->bytes;
}

void row_facts_append_query(const RowFacts *facts, unsigned index, GString *sql)
{
    const KnownRow *row = facts->rows->pdata[index];
    for (guint i = 0; i < row->facts->len; i++) {
        const Fact *fact = &g_array_index(row->facts, Fact, i);
        g_string_append(sql, i ? "," : "SELECT ");
        g_string_append(sql, fact->condition ? fact->condition : "FALSE");
    }
    g_string_append(sql, row->key);
}

void row_facts_rule_out(const RowFacts *facts, unsigned index, const bool *holds, bool *possible,
                        unsigned most)
{
    const KnownRow *row = facts->rows->pdata[index];
    for (guint i = 0; i < row->facts->len; i++) {
        const Fact *fact = &g_array_index(row->facts, Fact, i);
        if (fact->condition ? holds && holds[i] : !holds)
            continue;
        for (unsigned n = fact->from; n <= MIN(fact->to, most); n++)
            possible[n] = false;
    }
}
