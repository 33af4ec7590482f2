#include "target/load/digest_check.h"

#include <xxhash.h>

#include "lib/db/bulk.h"
#include "lib/db/quote.h"
#include "target/row/generated.h"

enum {
    MOST_KEYS = 1000,
    MOST_KEY_BYTES = 256 * 1024,
    MOST_DIGESTS = 1024 * 1024, /* of 32 bytes */
};

/* One of a row's digests. The first of those that are equal counts for them all. */
typedef struct {
    uint64_t hash;
    uint64_t row;    /* the hash of the row's written columns */
    unsigned cell;   /* of the generated column; the binding's count of cells for the row itself */
    unsigned wanted; /* how many of the source's rows have it */
    unsigned found;  /* and of the target's */
} RowDigest;

struct GeneratedCheck {
    GArray *digests;
    GString *keys;
    unsigned key_count;
};

GeneratedCheck *generated_check_new(void)
{
    GeneratedCheck *check = g_new0(GeneratedCheck, 1);
    check->digests = ARRAY_OF(RowDigest);
    check->keys = g_string_new(NULL);
    return check;
}

void generated_check_free(GeneratedCheck *check)
{
    g_array_unref(check->digests);
    g_string_free(check->keys, true);
    g_free(check);
}

/* values are the columns of row_digest_append. */
static void append_digests(GArray *digests, const Binding *binding, const Slice *values)
{
    uint64_t row = XXH3_64bits(values->data, values->size);
    RowDigest digest = {.hash = row, .row = row, .cell = binding->columns->len, .wanted = 1};
    g_array_append_val(digests, digest);
    for (digest.cell = 0; digest.cell < binding->columns->len; digest.cell++) {
        if (!binding_column(binding, digest.cell)->compared)
            continue;
        values++;
        digest.hash = XXH3_64bits_withSeed(values->data, values->size, row + digest.cell);
        g_array_append_val(digests, digest);
    }
}

bool generated_check_add(GeneratedCheck *check, const RowFormat *format, const Slice *row,
                         GError **error)
{
    const RowStatements *statements = row_format_statements(format);
    append_digests(check->digests, row_format_binding(format), row + statements->first_digest);
    return !statements->key_columns ||
           row_format_append_key(
               format, row, g_string_append(check->keys, check->key_count++ ? "," : ""), error);
}

bool generated_check_is_empty(const GeneratedCheck *check)
{
    return check->digests->len == 0;
}

bool generated_check_is_full(const GeneratedCheck *check)
{
    return check->key_count >= MOST_KEYS || check->keys->len >= MOST_KEY_BYTES ||
           check->digests->len >= MOST_DIGESTS;
}

static int compare_digests(const void *a, const void *b)
{
    uint64_t left = ((const RowDigest *)a)->hash, right = ((const RowDigest *)b)->hash;
    return (left > right) - (left < right);
}

static void sort_and_count(GArray *digests)
{
    RowDigest *all = (RowDigest *)digests->data;
    qsort(all, digests->len, sizeof *all, compare_digests);
    guint last = 0;
    for (guint i = 1; i < digests->len; i++) {
        if (all[i].hash == all[last].hash)
            all[last].wanted++;
        else
            all[++last] = all[i];
    }
    g_array_set_size(digests, last + 1);
}

static RowDigest *find_digest(const GeneratedCheck *check, uint64_t hash)
{
    return bsearch(&(RowDigest){.hash = hash}, check->digests->data, check->digests->len,
                   sizeof(RowDigest), compare_digests);
}

static bool count_on_target(const GeneratedCheck *check, const Binding *binding, Db *db,
                            const char *sql, GError **error)
{
    for (guint i = 0; i < check->digests->len; i++)
        g_array_index(check->digests, RowDigest, i).found = 0;
    g_autoptr(GArray) theirs = ARRAY_OF(RowDigest);
    g_autoptr(DbStream) stream = db_stream_open(db, slice_of_string(sql), error);
    for (const Slice *row = NULL; stream && db_stream_next(stream, &row, error);) {
        if (!row)
            return true;
        append_digests(g_array_set_size(theirs, 0), binding, row);
        FOR_EACH_ELEMENT (RowDigest, their, theirs) {
            RowDigest *digest = find_digest(check, their->hash);
            if (digest)
                digest->found++;
        }
    }
    return false;
}

/* The first column that differs, or NULL. With drops_rows, another row may have kept a row out or
 * taken its place. */
static const BoundColumn *find_difference(const GeneratedCheck *check, const Binding *binding,
                                          bool drops_rows)
{
    unsigned first = binding->columns->len;
    FOR_EACH_ELEMENT (const RowDigest, digest, check->digests) {
        if (digest->cell >= first || digest->found >= digest->wanted)
            continue;
        const RowDigest *row = find_digest(check, digest->row);
        unsigned dropped = drops_rows && row->found < row->wanted ? row->wanted - row->found : 0;
        if (digest->found + dropped < digest->wanted)
            first = digest->cell;
    }
    return first < binding->columns->len ? binding_column(binding, first) : NULL;
}

bool generated_check_run(GeneratedCheck *check, const RowFormat *format, Db *db, GError **error)
{
    const RowStatements *statements = row_format_statements(format);
    const Binding *binding = row_format_binding(format);
    OnDuplicate way = row_format_options(format)->on_duplicate;
    bool drops_rows = way == ON_DUPLICATE_IGNORE || way == ON_DUPLICATE_REPLACE;
    sort_and_count(check->digests);
    g_autofree char *by_key = statements->key_columns
                                  ? sql_format("%s WHERE %s IN (%s)", statements->select_digests,
                                               statements->key_columns, check->keys->str)
                                  : NULL;
    if (by_key && !count_on_target(check, binding, db, by_key, error))
        return false;
    /* A key does not find its row if the target has computed or a trigger has changed it. */
    bool may_hide =
        by_key && find_difference(check, binding, drops_rows && !binding->has_generated_identity);
    if ((!by_key || may_hide) &&
        !count_on_target(check, binding, db, statements->select_digests, error))
        return false;
    const BoundColumn *column = find_difference(check, binding, drops_rows);
    g_array_set_size(check->digests, 0);
    g_string_truncate(check->keys, 0);
    check->key_count = 0;
    return !column || generated_report_difference(binding, column, error);
}
