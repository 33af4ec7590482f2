/* A table's record is a label of the kept events. Its numbers are those of FilterRowEvent, each
 * with a count as decimal text; BEGAN_EMPTY; from FIRST_WORD on, the words of the keys' Bloom
 * filter, likewise; and from UNKNOWN_KEYS on, the signatures of those keys. */
#include "meta/records/filtered_rows.h"

#include "meta/schema/meta_internal.h"
#include "stream/rows/key_bloom.h"

#define COLUMNS "(task, source_id, label, number, server_version, mariadb, checksums, event)"
#define FIRST_WORD 65536
#define UNKNOWN_KEYS (UINT64_C(1) << 32)
/* The limit keeps repeated exchanges of a partition from overflowing a count. */
#define ADD_COUNT                                                          \
    " ON DUPLICATE KEY UPDATE event=IF(number>=" G_STRINGIFY(              \
        FIRST_WORD) ",CAST(event AS UNSIGNED)|"                            \
                    "CAST(VALUES(event) AS UNSIGNED),LEAST(CAST(event AS " \
                    "UNSIGNED)+CAST(VALUES(event) AS UNSIGNED),1<<60))"

enum {
    BEGAN_EMPTY = FILTER_ROW_EVENT_COUNT,
    WORDS_PER_STATEMENT = 1000,
    MAX_WORDS_READ = 4 * KEY_BLOOM_WORDS, /* of all shards of a source together */
};

static char *label_of(const TableName *name)
{
    return kept_label(KEPT(KEPT_FILTERED_ROWS, name));
}

static void add_count(const Meta *meta, const TableName *name, uint64_t number, uint64_t count,
                      MetaWrites *writes)
{
    g_autofree char *label = label_of(name);
    meta_writes_add(writes, "INSERT INTO %s " COLUMNS " VALUES (%s,%x,%u,0,0,0,'%u')" ADD_COUNT,
                    meta->kept_event, meta->key, label, number, count);
}

static uint64_t number_of_signature(uint64_t signature)
{
    return signature >> 2 | UNKNOWN_KEYS << 1;
}

static int compare_words(const void *a, const void *b)
{
    return (int)((const BloomBits *)a)->word - (int)((const BloomBits *)b)->word;
}

static void add_keys(const Meta *meta, const TableName *name, const FilteredChanges *changes,
                     MetaWrites *writes)
{
    g_autofree char *label = label_of(name);
    GArray *keys = changes->keys;
    g_array_sort(keys, compare_words);
    for (guint next = 0; next < keys->len;) {
        GString *sql = g_string_new(NULL);
        sql_append(sql, "INSERT INTO %s " COLUMNS " VALUES ", meta->kept_event);
        for (unsigned words = 0; words < WORDS_PER_STATEMENT && next < keys->len; words++) {
            BloomBits merged = g_array_index(keys, BloomBits, next);
            for (; next < keys->len && g_array_index(keys, BloomBits, next).word == merged.word;
                 next++)
                merged.bits |= g_array_index(keys, BloomBits, next).bits;
            sql_append(sql, "%s(%s,%x,%u,0,0,0,'%u')", words ? "," : "", meta->key, label,
                       (uint64_t)FIRST_WORD + merged.word, merged.bits);
        }
        meta_writes_take(writes, g_string_append(sql, ADD_COUNT));
    }
    if (keys->len > 0)
        add_count(meta, name, number_of_signature(changes->signature), 1, writes);
    if (changes->has_unknown_keys)
        add_count(meta, name, UNKNOWN_KEYS, 1, writes);
}

void filtered_rows_copy(const Meta *meta, const TableName *from, const TableName *to,
                        MetaWrites *writes)
{
    g_autofree char *old_label = label_of(from), *new_label = label_of(to);
    meta_writes_add(writes,
                    "INSERT INTO %s " COLUMNS " SELECT %s,%x,kind,0,0,0,total FROM (SELECT number "
                    "AS kind, event AS total FROM %s WHERE %s AND label=%x) AS earlier" ADD_COUNT,
                    meta->kept_event, meta->key, new_label, meta->kept_event, meta->scope,
                    old_label);
}

void filtered_rows_forget(const Meta *meta, const TableName *name, MetaWrites *writes)
{
    (name->table ? kept_delete : kept_delete_in_schema)(meta, KEPT(KEPT_FILTERED_ROWS, name),
                                                        writes);
}

void filtered_rows_note_empty(const Meta *meta, const TableName *name, MetaWrites *writes)
{
    add_count(meta, name, BEGAN_EMPTY, 1, writes);
}

void filtered_rows_add(const Meta *meta, const TableName *name, const FilteredChanges *changes,
                       MetaWrites *writes)
{
    for (unsigned event = 0; event < FILTER_ROW_EVENT_COUNT; event++)
        if (changes->counts.rows[event] > 0)
            add_count(meta, name, event, changes->counts.rows[event], writes);
    add_keys(meta, name, changes, writes);
}

static void set_word(FilteredTable *table, uint64_t word, uint64_t bits)
{
    if (!table->words)
        table->words = g_new0(uint64_t, KEY_BLOOM_WORDS);
    table->words[word] = bits;
}

static void take_row(const DbResult *row, const GPtrArray *names, const GPtrArray *labels,
                     FilteredTable *tables)
{
    uint64_t number = db_result_number(row, 1);
    for (guint i = 0; i < names->len; i++) {
        if (!g_str_equal(labels->pdata[i], db_result_text(row, 0)))
            continue;
        if (number < FILTER_ROW_EVENT_COUNT)
            tables[i].dropped.rows[number] = db_result_number(row, 2);
        else if (number == BEGAN_EMPTY)
            tables[i].began_empty = true;
        else if (number >= UNKNOWN_KEYS)
            tables[i].signature = tables[i].signature ? UNKNOWN_KEYS : number;
        else if (number >= FIRST_WORD && number < FIRST_WORD + KEY_BLOOM_WORDS)
            set_word(&tables[i], number - FIRST_WORD, db_result_number(row, 2));
    }
}

/* A full copy has its own record of what it found on the target. */
static bool read_copies(const Meta *meta, Db *db, const GPtrArray *names, FilteredTable *tables,
                        GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++) {
        const TableName *name = names->pdata[i];
        sql_append(sql, "%s(%x,%x)", i ? "," : "", name->schema, name->table);
    }
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT source_schema, source_table FROM %s WHERE %s AND origin IN ('created',"
                 "'found empty') AND (source_schema,source_table) IN (%s)",
                 meta->copy, meta->scope, sql->str);
    while (rows && db_result_next(rows)) {
        TableName copied = {(char *)db_result_text(rows, 0), (char *)db_result_text(rows, 1)};
        for (guint i = 0; i < names->len; i++)
            tables[i].began_empty |= table_name_equal(names->pdata[i], &copied);
    }
    return rows != NULL;
}

bool filtered_rows_read(const Meta *meta, Db *db, const GPtrArray *names, FilteredTable *tables,
                        bool *complete, GError **error)
{
    g_autoptr(GPtrArray) labels = strings_new();
    g_autoptr(GString) list = g_string_new(NULL);
    g_autofree char *recorded = kept_label(KEPT(KEPT_FILTERS_RECORDED));
    for (guint i = 0; i < names->len; i++) {
        tables[i] = (FilteredTable){0};
        g_ptr_array_add(labels, label_of(names->pdata[i]));
        sql_append(list, ",%x", labels->pdata[i]);
    }
    /* One statement, so that the counts and the keys are of one moment. */
    g_autofree char *select =
        sql_format("SELECT label, number, event FROM %s WHERE %s AND label IN (%x%s) AND",
                   meta->kept_event, meta->scope, recorded, list->str);
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "(%s (number<%u OR number>=%u)) UNION ALL "
                 "(%s number BETWEEN %u AND %u LIMIT %u)",
                 select, (uint64_t)FIRST_WORD, UNKNOWN_KEYS, select, (uint64_t)FIRST_WORD,
                 UNKNOWN_KEYS - 1, (uint64_t)MAX_WORDS_READ + 1);
    unsigned words = 0;
    *complete = false;
    while (rows && db_result_next(rows)) {
        *complete |= g_str_equal(db_result_text(rows, 0), recorded);
        words +=
            db_result_number(rows, 1) >= FIRST_WORD && db_result_number(rows, 1) < UNKNOWN_KEYS;
        take_row(rows, names, labels, tables);
    }
    for (guint i = 0; words > MAX_WORDS_READ && i < names->len; i++)
        tables[i].signature = UNKNOWN_KEYS;
    return rows && read_copies(meta, db, names, tables, error);
}

void filtered_table_clear(FilteredTable *table)
{
    g_clear_pointer(&table->words, g_free);
}

KeyRecord filtered_table_find(const FilteredTable *table, uint64_t signature, uint64_t hash,
                              FilterRowEvent event)
{
    if (!table->words || table->signature != number_of_signature(signature))
        return KEY_UNKNOWN;
    BloomBits wanted = key_bloom_bits(hash, event);
    return (table->words[wanted.word] & wanted.bits) == wanted.bits ? KEY_RECORDED
                                                                    : KEY_NOT_RECORDED;
}
