#include "lib/catalog/key_collisions.h"

#include "lib/base/arena.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/catalog/key_range.h"
#include "lib/db/quote.h"

enum {
    PAGE_ROWS = 5000,
    UNPAGED_ROWS = 50000, /* of a table that no key can cut into pages */
    MAX_ROWS = 2000000,   /* each takes up to 32 bytes here */
    MERGED_BYTES = 64 << 20,
    MERGED_ROW_BYTES = 128, /* what a row takes beside its values */
    WEIGHTS_AT_ONCE = 500,
    STATEMENT_BYTES = 256 << 10,
    LONGEST_PART = 3072,
    SHOWN_CHARACTERS = 60,
    GRACE_MS = 1000, /* after the deadline, for confirming what the last page shows */
};

static bool is_no_pad(const char *collation)
{
    return !collation || strstr(collation, "_nopad_") || strstr(collation, "_0900_");
}

static bool part_keeps_apart(const ComparedPart *source, const ComparedPart *target)
{
    if (!name_equal(source->column, target->column))
        return false;
    /* Text that is cut at another place can differ in new ways, as "ß" equals "ss". */
    if (target->prefix && (!source->prefix || target->prefix < source->prefix ||
                           !source->collation != !target->collation))
        return false;
    if (!target->collation)
        return true;
    bool loses_spaces = is_no_pad(source->collation) && !source->trims &&
                        (target->trims || !is_no_pad(target->collation));
    return !loses_spaces && source->collation &&
           (g_str_equal(source->collation, target->collation) ||
            g_str_has_suffix(target->collation, "_bin"));
}

bool key_keeps_rows_apart(const GArray *source_key, const GArray *target_key)
{
    for (guint i = 0; i < source_key->len; i++) {
        bool kept = false;
        for (guint k = 0; k < target_key->len && !kept; k++)
            kept = part_keeps_apart(&g_array_index(source_key, ComparedPart, i),
                                    &g_array_index(target_key, ComparedPart, k));
        if (!kept)
            return false;
    }
    return true;
}

bool key_collisions_prepare(Db *source, const char *timezone, GError **error)
{
    /* Each server has one of the two limits. */
    db_exec(source, NULL, "SET max_execution_time=5000");
    db_exec(source, NULL, "SET max_statement_time=5");
    if (timezone)
        db_exec(source, NULL, "SET time_zone=%q", timezone);
    return db_exec(source, error,
                   "SET character_set_results=binary, sql_mode='ALLOW_INVALID_DATES', "
                   "lock_wait_timeout=1");
}

/* Rows with no NULL in the key, since no others collide. */
typedef struct {
    DbResult *result;
    uint64_t read;  /* with those that have a NULL */
    GArray *values; /* Slice, for each part of each row */
    GArray *hashes; /* gsize, for each row: of its weights, and never 0 */
} KeyPage;

static void key_page_clear(KeyPage *page)
{
    g_clear_pointer(&page->result, db_result_free);
    g_clear_pointer(&page->values, g_array_unref);
    g_clear_pointer(&page->hashes, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyPage, key_page_clear)

typedef struct {
    const CollisionSearch *search;
    const RangeKey *order; /* NULL if the table is one page */
    GPtrArray *bounds;     /* where each page ends; NULL for the last */
    GPtrArray *paddings;   /* GString, for each part: the weight that a comparison pads with */
} KeyScan;

static const ComparedPart *part_at(const KeyScan *scan, guint index)
{
    return &g_array_index(scan->search->key, ComparedPart, index % scan->search->key->len);
}

/* value is UTF-8 if the part has a collation. */
static void append_as_stored(GString *sql, const ComparedPart *part, Slice value, bool trims)
{
    while (part->collation && trims && value.size > 0 && value.data[value.size - 1] == ' ')
        value.size--;
    g_string_append(sql, part->collation ? "CONVERT(_utf8mb4 " : "");
    quote_hex(sql, value);
    if (!part->collation)
        return;
    g_autofree char *charset = g_strndup(part->collation, strcspn(part->collation, "_"));
    g_autoptr(GString) collation = g_string_new(part->collation);
    /* Every server knows the shorter name, and older ones no other. */
    g_string_replace(collation, "utf8mb3_", "utf8_", 1);
    sql_append(sql, " USING %n) COLLATE %n", g_str_equal(charset, "utf8mb3") ? "utf8" : charset,
               collation->str);
}

static void free_string(void *string)
{
    g_string_free(string, true);
}

static bool read_paddings(const KeyScan *scan, GError **error)
{
    for (guint i = 0; i < scan->search->key->len; i++) {
        g_autoptr(GString) space = g_string_new(NULL);
        append_as_stored(space, part_at(scan, i), slice_of_string(" "), false);
        g_autoptr(DbResult) row =
            db_query(scan->search->target, error, "SELECT %s = '', WEIGHT_STRING(%s)", space->str,
                     space->str);
        if (!row || !db_result_next(row))
            return false;
        Slice weight = db_result_number(row, 0) ? db_result_bytes(row, 1) : (Slice){0};
        g_ptr_array_add(scan->paddings,
                        g_string_new_len((const char *)weight.data, (gssize)weight.size));
    }
    return true;
}

static const GString *padding_at(const KeyScan *scan, guint index)
{
    return scan->paddings->pdata[index % scan->paddings->len];
}

static void append_value(GString *sql, const KeyScan *scan, const KeyPage *page, guint index)
{
    const ComparedPart *part = part_at(scan, index);
    append_as_stored(sql, part, g_array_index(page->values, Slice, index),
                     part->trims || padding_at(scan, index)->len > 0);
}

static void append_select(GString *sql, const KeyScan *scan, guint page)
{
    const CollisionSearch *search = scan->search;
    for (guint i = 0; i < search->key->len; i++) {
        const ComparedPart *part = part_at(scan, i);
        const ColumnDef *column = table_def_column(
            search->def, (unsigned)table_def_find_column(search->def, part->column));
        const char *value = part->collation                ? "CONVERT(%n USING utf8mb4)"
                            : column->type == COLUMN_FLOAT ? "CAST(%n + 0e0 AS BINARY)"
                                                           : "CAST(%n AS BINARY)";
        g_string_append(sql, i ? ", LEFT(" : "SELECT LEFT(");
        sql_append(sql, value, column->name);
        sql_append(sql, ", %u)", (uint64_t)(part->prefix ? part->prefix : LONGEST_PART + 1));
    }
    KeyRange range = {page ? scan->bounds->pdata[page - 1] : NULL, scan->bounds->pdata[page]};
    range_key_append_from(sql, scan->order, search->table, &range);
    if (search->where)
        sql_append(sql, " AND (%s\n)", search->where);
    if (!scan->order)
        sql_append(sql, " LIMIT %u", (uint64_t)UNPAGED_ROWS);
}

/* FNV-1a. Two rows with one hash are only candidates, which the target then compares. */
static uint64_t hash_part(uint64_t hash, Slice weight, const GString *padding)
{
    static const uint64_t PRIME = 0x100000001b3;
    while (padding->len > 0 && weight.size >= padding->len &&
           memcmp(weight.data + weight.size - padding->len, padding->str, padding->len) == 0)
        weight.size -= padding->len;
    for (size_t i = 0; i < weight.size; i++)
        hash = (hash ^ weight.data[i]) * PRIME;
    return (hash ^ weight.size) * PRIME;
}

static bool weigh(const KeyScan *scan, KeyPage *page, GError **error)
{
    static const uint64_t BASIS = 0xcbf29ce484222325;
    guint width = scan->search->key->len;
    for (guint first = 0, end = 0; first < page->values->len; first = end) {
        g_autoptr(GString) sql = g_string_new("SELECT 0");
        for (; end < page->values->len &&
               (end % width || (end - first < WEIGHTS_AT_ONCE && sql->len < STATEMENT_BYTES));
             end++) {
            if (!part_at(scan, end)->collation)
                continue;
            g_string_append(sql, ",WEIGHT_STRING(");
            append_value(sql, scan, page, end);
            g_string_append(sql, ") w");
        }
        g_autoptr(DbResult) row = db_query(scan->search->target, error, "%s", sql->str);
        if (!row || !db_result_next(row))
            return false;
        uint64_t hash = BASIS;
        for (guint i = first, column = 1; i < end; i++) {
            Slice weight = part_at(scan, i)->collation ? db_result_bytes(row, column++)
                                                       : g_array_index(page->values, Slice, i);
            hash = hash_part(i % width ? hash : BASIS, weight, padding_at(scan, i));
            gsize whole = (gsize)hash | 1;
            if (i % width == width - 1)
                g_array_append_val(page->hashes, whole);
        }
    }
    return true;
}

/* One statement reads both pages, so a row that has moved from one to the other shows once. */
static bool read_pages(const KeyScan *scan, guint first, guint second, KeyPage *page,
                       GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    append_select(sql, scan, first);
    if (second != first)
        append_select(g_string_append(sql, " UNION ALL "), scan, second);
    *page = (KeyPage){db_query(scan->search->source, error, "%s", sql->str), 0, ARRAY_OF(Slice),
                      ARRAY_OF(gsize)};
    for (; page->result && db_result_next(page->result); page->read++) {
        guint width = scan->search->key->len, filled = 0;
        while (filled < width && db_result_text(page->result, filled))
            filled++;
        for (guint i = 0; filled == width && i < width; i++) {
            Slice value = db_result_bytes(page->result, i);
            if (!part_at(scan, i)->prefix && value.size > LONGEST_PART)
                return error_set(error, ERROR_UNSUPPORTED, "`%s` has values of more than %d bytes",
                                 part_at(scan, i)->column, LONGEST_PART);
            g_array_append_val(page->values, value);
        }
    }
    return page->result && weigh(scan, page, error);
}

static void append_shown(GString *text, const KeyScan *scan, const KeyPage *page, guint row)
{
    guint width = scan->search->key->len;
    for (guint i = 0; i < width; i++) {
        Slice value = g_array_index(page->values, Slice, (row * width) + i);
        g_string_append(text, i ? ", " : "(");
        const char *start = (const char *)value.data;
        bool is_text = g_utf8_validate_len(start, value.size, NULL);
        bool is_long = (is_text ? (size_t)g_utf8_strlen(start, (gssize)value.size) : value.size) >
                       SHOWN_CHARACTERS;
        if (is_long)
            value.size = is_text
                             ? (size_t)(g_utf8_offset_to_pointer(start, SHOWN_CHARACTERS) - start)
                             : SHOWN_CHARACTERS;
        (is_text ? quote_bytes : quote_hex)(text, value);
        g_string_append(text, is_long ? ".." : "");
    }
    g_string_append_c(text, ')');
}

/* Sets *example if the target takes the two rows for one. */
static bool compare_rows(const KeyScan *scan, const KeyPage *page, guint a, guint b, char **example,
                         GError **error)
{
    guint width = scan->search->key->len;
    g_autoptr(GString) sql = g_string_new("SELECT 1");
    for (guint i = 0; i < width; i++) {
        append_value(g_string_append(sql, " AND "), scan, page, (a * width) + i);
        append_value(g_string_append(sql, " = "), scan, page, (b * width) + i);
    }
    g_autoptr(DbResult) row = db_query(scan->search->target, error, "%s", sql->str);
    if (!row || !db_result_next(row) || !db_result_number(row, 0))
        return row != NULL;
    GString *text = g_string_new(NULL);
    append_shown(text, scan, page, a);
    append_shown(g_string_append(text, " and "), scan, page, b);
    *example = g_string_free(text, false);
    return true;
}

static bool confirm(const KeyScan *scan, guint first, guint second, gsize hash, char **example,
                    GError **error)
{
    g_auto(KeyPage) page = {0};
    if (!read_pages(scan, first, second, &page, error))
        return false;
    for (guint row = 0, earlier = G_MAXUINT; row < page.hashes->len && !*example; row++) {
        if (g_array_index(page.hashes, gsize, row) != hash)
            continue;
        if (earlier != G_MAXUINT && !compare_rows(scan, &page, earlier, row, example, error))
            return false;
        earlier = row;
    }
    return true;
}

typedef struct {
    const KeyDef *key;
    const char *shard;
    Slice *values;
} MergedRow;

struct MergedKeys {
    Arena *arena;
    GHashTable *rows; /* a hash of the key and its weights, to MergedRow */
    size_t bytes;
};

MergedKeys *merged_keys_new(void)
{
    MergedKeys *keys = g_new(MergedKeys, 1);
    *keys = (MergedKeys){arena_new(), g_hash_table_new(NULL, NULL), 0};
    return keys;
}

void merged_keys_free(MergedKeys *keys)
{
    g_hash_table_unref(keys->rows);
    arena_free(keys->arena);
    g_free(keys);
}

static MergedRow *keep_row(const CollisionSearch *search, const Slice *values)
{
    MergedKeys *merged = search->merged;
    MergedRow *row = arena_array(merged->arena, MergedRow, 1);
    *row = (MergedRow){search->target_key, search->shard,
                       arena_array(merged->arena, Slice, search->key->len)};
    for (guint i = 0; i < search->key->len; i++) {
        uint8_t *bytes = arena_array(merged->arena, uint8_t, values[i].size + 1);
        row->values[i] = slice_of(memcpy(bytes, values[i].data, values[i].size), values[i].size);
        merged->bytes += values[i].size;
    }
    merged->bytes += MERGED_ROW_BYTES;
    return row;
}

/* Compares a row with those of other shards, and keeps it for the shards to come. */
static bool meet_other_shards(const KeyScan *scan, const KeyPage *page, guint row,
                              CollisionOutcome *outcome, GError **error)
{
    const CollisionSearch *search = scan->search;
    guint width = search->key->len;
    const Slice *values = &g_array_index(page->values, Slice, (size_t)row * width);
    void *hash = GSIZE_TO_POINTER(g_array_index(page->hashes, gsize, row) ^
                                  GPOINTER_TO_SIZE(search->target_key));
    const MergedRow *earlier = g_hash_table_lookup(search->merged->rows, hash);
    if (!earlier && search->merged->bytes < MERGED_BYTES)
        g_hash_table_insert(search->merged->rows, hash, keep_row(search, values));
    if (!earlier || earlier->key != search->target_key || earlier->shard == search->shard)
        return true;
    g_auto(KeyPage) pair = {.values = ARRAY_OF(Slice)};
    g_array_append_vals(g_array_append_vals(pair.values, earlier->values, width), values, width);
    bool compared = compare_rows(scan, &pair, 0, 1, &outcome->example, error);
    outcome->other_shard = outcome->example ? earlier->shard : NULL;
    return compared;
}

/* seen maps each hash to the last page that had it. */
static bool scan_next_page(const KeyScan *scan, GHashTable *seen, CollisionOutcome *outcome,
                           GError **error)
{
    const CollisionSearch *search = scan->search;
    guint number = scan->bounds->len;
    KeyRange range = {number ? scan->bounds->pdata[number - 1] : NULL, NULL};
    if (scan->order &&
        !range_key_cut(scan->order, search->source, search->table, PAGE_ROWS, &range, error))
        return false;
    g_ptr_array_add(scan->bounds, range.through);
    g_auto(KeyPage) page = {0};
    if (!read_pages(scan, number, number, &page, error))
        return false;
    for (guint row = 0; row < page.hashes->len && !outcome->example; row++) {
        gsize hash = g_array_index(page.hashes, gsize, row);
        void *earlier = NULL;
        bool repeats = g_hash_table_lookup_extended(seen, GSIZE_TO_POINTER(hash), NULL, &earlier);
        if (repeats && clock_now_ms() > search->deadline_ms + GRACE_MS)
            return true;
        if (repeats &&
            !confirm(scan, GPOINTER_TO_UINT(earlier), number, hash, &outcome->example, error))
            return false;
        if (search->merged && !outcome->example &&
            !meet_other_shards(scan, &page, row, outcome, error))
            return false;
        g_hash_table_insert(seen, GSIZE_TO_POINTER(hash), GUINT_TO_POINTER(number));
    }
    outcome->rows += page.read;
    outcome->complete = scan->order ? !range.through : page.read < UNPAGED_ROWS;
    return true;
}

bool key_collisions_search(const CollisionSearch *search, CollisionOutcome *outcome, GError **error)
{
    *outcome = (CollisionOutcome){0};
    g_autoptr(RangeKey) order = range_key_new(search->def);
    g_autoptr(GPtrArray) bounds = strings_new();
    g_autoptr(GPtrArray) paddings = g_ptr_array_new_with_free_func(free_string);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    KeyScan scan = {search, order, bounds, paddings};
    while (!outcome->complete && !outcome->example && outcome->rows < MAX_ROWS &&
           (order || bounds->len == 0) && clock_now_ms() < search->deadline_ms)
        if ((bounds->len == 0 && !read_paddings(&scan, error)) ||
            !scan_next_page(&scan, seen, outcome, error))
            return false;
    outcome->complete &= !search->merged || search->merged->bytes < MERGED_BYTES;
    return true;
}
