#include "master/web/trend.h"

#include <stdbool.h>

#include "lib/base/collections.h"
#include "lib/base/lock.h"
#include "lib/daemon/vitals.h"

enum {
    UNKNOWN = -1
};

typedef struct {
    int64_t time;
    int64_t lag;
    int64_t rate;
} Point;

struct Trends {
    pthread_mutex_t mutex;
    GHashTable *by_task; /* GArray of Point, oldest first */
};

Trends *trends_new(void)
{
    Trends *trends = g_new(Trends, 1);
    pthread_mutex_init(&trends->mutex, NULL);
    trends->by_task = string_map_new((GDestroyNotify)g_array_unref);
    return trends;
}

void trends_free(Trends *trends)
{
    pthread_mutex_destroy(&trends->mutex);
    g_hash_table_unref(trends->by_task);
    g_free(trends);
}

static Point *last_of(GArray *points)
{
    return &g_array_index(points, Point, points->len - 1);
}

static Point *point_at(Trends *trends, const char *task, int64_t time)
{
    GArray *points = g_hash_table_lookup(trends->by_task, task);
    if (!points) {
        points = ARRAY_OF(Point);
        g_hash_table_insert(trends->by_task, g_strdup(task), points);
    }
    /* The clock may have been set back. */
    while (points->len > 0 && last_of(points)->time > time)
        g_array_set_size(points, points->len - 1);
    if (points->len == 0 || last_of(points)->time < time)
        g_array_append_vals(points, &(Point){time, UNKNOWN, UNKNOWN}, 1);
    while (g_array_index(points, Point, 0).time < time - TREND_SECONDS)
        g_array_remove_index(points, 0);
    return last_of(points);
}

static void add_subtask(Point *point, const json_t *subtask)
{
    if (json_object_get(subtask, "lag"))
        point->lag = MAX(point->lag, vitals_number(subtask, "lag"));
    if (json_object_get(subtask, "rowsPerSecond"))
        point->rate = MAX(point->rate, 0) + vitals_number(subtask, "rowsPerSecond");
}

static gboolean is_gone(G_GNUC_UNUSED void *task, void *points, void *time)
{
    return last_of(points)->time != *(int64_t *)time;
}

void trends_add(Trends *trends, int64_t unix_time, const json_t *sources)
{
    LOCK_SCOPE(&trends->mutex);
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *subtasks = json_object_get(json_array_get(sources, i), "subtasks");
        for (size_t k = 0; k < json_array_size(subtasks); k++) {
            const json_t *subtask = json_array_get(subtasks, k);
            add_subtask(point_at(trends, vitals_text(subtask, "task"), unix_time), subtask);
        }
    }
    g_hash_table_foreach_remove(trends->by_task, is_gone, &unix_time);
}

static json_t *value_of(int64_t number)
{
    return number == UNKNOWN ? json_null() : json_integer(number);
}

static void append_task(void *task, void *array, void *list)
{
    const GArray *points = array;
    json_t *rows = json_array();
    FOR_EACH_ELEMENT (const Point, point, points)
        json_array_append_new(rows, json_pack("[I, o, o]", (json_int_t)point->time,
                                              value_of(point->lag), value_of(point->rate)));
    json_array_append_new(list, json_pack("{s:o, s:o}", "task", json_text(task), "points", rows));
}

json_t *trends_to_json(Trends *trends)
{
    json_t *list = json_array();
    LOCK_SCOPE(&trends->mutex);
    g_hash_table_foreach(trends->by_task, append_task, list);
    return list;
}
