#include "meta/records/warnings.h"

#include "lib/base/lock.h"
#include "meta/schema/meta_internal.h"

enum {
    MAX_TEXT_BYTES = 4000,
    RECENT_SURPLUS = 20,
};

struct Warnings {
    Meta *meta;
    pthread_mutex_t mutex;
    GPtrArray *stored;
    GPtrArray *pending;
    GPtrArray *surplus; /* the latest that found no room, so that a repeat is not logged again */
};

Warnings *warnings_new(const char *meta_schema, const char *task, const char *source_id)
{
    Warnings *warnings = g_new0(Warnings, 1);
    warnings->meta = meta_new(meta_schema, task, source_id);
    pthread_mutex_init(&warnings->mutex, NULL);
    warnings->stored = strings_new();
    warnings->pending = strings_new();
    warnings->surplus = strings_new();
    return warnings;
}

void warnings_free(Warnings *warnings)
{
    g_ptr_array_unref(warnings->surplus);
    g_ptr_array_unref(warnings->pending);
    g_ptr_array_unref(warnings->stored);
    pthread_mutex_destroy(&warnings->mutex);
    meta_free(warnings->meta);
    g_free(warnings);
}

static bool holds(GPtrArray *texts, const char *text)
{
    return g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL);
}

static bool is_kept(const Warnings *warnings, const char *text)
{
    return holds(warnings->stored, text) || holds(warnings->pending, text);
}

bool warnings_add(Warnings *warnings, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)MIN(strlen(text), MAX_TEXT_BYTES));
    LOCK_SCOPE(&warnings->mutex);
    if (is_kept(warnings, valid) || holds(warnings->surplus, valid))
        return false;
    if (warnings->stored->len + warnings->pending->len < WARNINGS_KEPT) {
        g_ptr_array_add(warnings->pending, g_steal_pointer(&valid));
        return true;
    }
    if (!is_kept(warnings, WARNINGS_OVERFLOW))
        g_ptr_array_add(warnings->pending, g_strdup(WARNINGS_OVERFLOW));
    if (warnings->surplus->len == RECENT_SURPLUS)
        g_ptr_array_remove_index(warnings->surplus, 0);
    g_ptr_array_add(warnings->surplus, g_steal_pointer(&valid));
    return true;
}

static void copy_new(const GPtrArray *from, GPtrArray *to)
{
    for (guint i = 0; i < from->len; i++)
        if (!holds(to, from->pdata[i]))
            g_ptr_array_add(to, g_strdup(from->pdata[i]));
}

void warnings_list(Warnings *warnings, GPtrArray *texts)
{
    LOCK_SCOPE(&warnings->mutex);
    copy_new(warnings->stored, texts);
    copy_new(warnings->pending, texts);
    copy_new(warnings->surplus, texts);
}

bool warnings_load(Warnings *warnings, Db *target, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(target, error, "SELECT text FROM %s WHERE %s ORDER BY number, digest",
                 warnings->meta->warning, warnings->meta->scope);
    if (!rows)
        return false;
    LOCK_SCOPE(&warnings->mutex);
    g_ptr_array_set_size(warnings->stored, 0);
    while (db_result_next(rows))
        g_ptr_array_add(warnings->stored, g_utf8_make_valid(db_result_text(rows, 0), -1));
    return true;
}

/* NULL if nothing is pending. */
static char *format_first_pending(Warnings *warnings)
{
    LOCK_SCOPE(&warnings->mutex);
    if (warnings->pending->len == 0)
        return NULL;
    const char *text = warnings->pending->pdata[0];
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return sql_format("INSERT INTO %s (task, source_id, digest, number, noted, text) "
                      "VALUES (%s,%x,%u,UTC_TIMESTAMP(),%x) ON DUPLICATE KEY UPDATE number=number",
                      warnings->meta->warning, warnings->meta->key, digest,
                      (uint64_t)warnings->stored->len, text);
}

bool warnings_store(Warnings *warnings, Db *target, GError **error)
{
    for (;;) {
        g_autofree char *insert = format_first_pending(warnings);
        if (!insert || !db_exec(target, error, "%s", insert))
            return !insert;
        LOCK_SCOPE(&warnings->mutex);
        g_ptr_array_add(warnings->stored, g_ptr_array_steal_index(warnings->pending, 0));
    }
}
