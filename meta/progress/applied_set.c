#include "meta/progress/applied_set.h"

#include <jansson.h>

#include "lib/base/error.h"
#include "meta/schema/meta_internal.h"
#include "stream/events/point.h"

/* GTID numbers or file offsets, from first up to but not including last. */
typedef struct {
    uint64_t first;
    uint64_t last;
} AppliedRange;

typedef struct {
    GArray *ranges;
    bool tidy; /* sorted, and none touches the next */
} AppliedOrigin;

struct AppliedSet {
    BinlogPoint horizon;
    GHashTable *origins; /* a GTID's origin, or a file's name, to AppliedOrigin */
    AppliedOrigin *last; /* saves formatting the origin of each GTID */
    Gtid last_gtid;
};

static char *origin_name(const TransactionId *id)
{
    if (id->gtid.kind == GTID_NONE)
        return g_strdup(id->file);
    GString *name = g_string_new(NULL);
    gtid_append_origin(name, &id->gtid);
    return g_string_free(name, false);
}

static AppliedRange range_of(const TransactionId *id)
{
    return id->gtid.kind == GTID_NONE ? (AppliedRange){id->start, id->end}
                                      : (AppliedRange){id->gtid.number, id->gtid.number + 1};
}

char *transaction_id_format(const TransactionId *id)
{
    g_autofree char *origin = origin_name(id);
    return g_strdup_printf("%s:%" G_GUINT64_FORMAT, origin, range_of(id).first);
}

static void origin_free(AppliedOrigin *origin)
{
    g_array_unref(origin->ranges);
    g_free(origin);
}

AppliedSet *applied_set_new(const BinlogPoint *horizon)
{
    AppliedSet *set = g_new0(AppliedSet, 1);
    if (horizon)
        binlog_point_copy(&set->horizon, horizon);
    set->origins = string_map_new((GDestroyNotify)origin_free);
    return set;
}

void applied_set_free(AppliedSet *set)
{
    binlog_point_clear(&set->horizon);
    g_hash_table_unref(set->origins);
    g_free(set);
}

static AppliedOrigin *origin_named(AppliedSet *set, const char *name)
{
    AppliedOrigin *origin = g_hash_table_lookup(set->origins, name);
    if (!origin) {
        origin = g_new0(AppliedOrigin, 1);
        origin->ranges = ARRAY_OF(AppliedRange);
        g_hash_table_insert(set->origins, g_strdup(name), origin);
    }
    return origin;
}

static bool same_origin(const Gtid *a, const Gtid *b)
{
    return a->kind == GTID_MYSQL && b->kind == GTID_MYSQL &&
           memcmp(a->uuid, b->uuid, sizeof a->uuid) == 0 && strcmp(a->tag, b->tag) == 0;
}

static AppliedOrigin *origin_of(AppliedSet *set, const TransactionId *id)
{
    if (!same_origin(&set->last_gtid, &id->gtid)) {
        g_autofree char *name = origin_name(id);
        set->last = origin_named(set, name);
        set->last_gtid = id->gtid;
    }
    return set->last;
}

static void origin_add(AppliedOrigin *origin, AppliedRange range)
{
    g_array_append_val(origin->ranges, range);
    origin->tidy = false;
}

static int compare_ranges(gconstpointer a, gconstpointer b)
{
    uint64_t left = ((const AppliedRange *)a)->first;
    uint64_t right = ((const AppliedRange *)b)->first;
    return (left > right) - (left < right);
}

static void origin_tidy(AppliedOrigin *origin)
{
    if (origin->tidy)
        return;
    g_array_sort(origin->ranges, compare_ranges);
    guint kept = 0;
    for (guint i = 0; i < origin->ranges->len; i++) {
        AppliedRange range = g_array_index(origin->ranges, AppliedRange, i);
        AppliedRange *previous =
            kept ? &g_array_index(origin->ranges, AppliedRange, kept - 1) : NULL;
        if (previous && range.first <= previous->last)
            previous->last = MAX(previous->last, range.last);
        else
            g_array_index(origin->ranges, AppliedRange, kept++) = range;
    }
    g_array_set_size(origin->ranges, kept);
    origin->tidy = true;
}

void applied_set_add(AppliedSet *set, const TransactionId *id)
{
    origin_add(origin_of(set, id), range_of(id));
}

static int compare_number_to_range(const void *number, const void *range)
{
    uint64_t value = *(const uint64_t *)number;
    return (value >= ((const AppliedRange *)range)->last) -
           (value < ((const AppliedRange *)range)->first);
}

bool applied_set_contains(AppliedSet *set, const TransactionId *id)
{
    AppliedOrigin *origin = origin_of(set, id);
    origin_tidy(origin);
    uint64_t number = range_of(id).first;
    return origin->ranges->len > 0 && bsearch(&number, origin->ranges->data, origin->ranges->len,
                                              sizeof(AppliedRange), compare_number_to_range);
}

bool applied_set_is_spent(const AppliedSet *set, const BinlogPoint *point)
{
    return !set->horizon.pos.file[0] || point_reached(point, &set->horizon);
}

/* "gap+length" for each range, the gap counted from the end of the one before. */
static json_t *format_ranges(AppliedOrigin *origin)
{
    origin_tidy(origin);
    g_autoptr(GString) text = g_string_new(NULL);
    uint64_t end = 0;
    FOR_EACH_ELEMENT (const AppliedRange, range, origin->ranges) {
        g_string_append_printf(text, "%" G_GUINT64_FORMAT "+%" G_GUINT64_FORMAT " ",
                               range->first - end, range->last - range->first);
        end = range->last;
    }
    return json_string(text->str);
}

char *applied_set_format(AppliedSet *set)
{
    json_t *origins = json_object();
    FOR_EACH_ENTRY (name, origin, set->origins)
        json_object_set_new(origins, name, format_ranges(origin));
    g_autofree char *position = binlog_pos_format(&set->horizon.pos);
    g_autofree char *gtids = set->horizon.gtids ? gtid_set_format(set->horizon.gtids) : NULL;
    json_auto_t *root = json_pack("{s:s, s:s, s:s?, s:o}", "server", set->horizon.server_uuid,
                                  "horizon", position, "gtids", gtids, "origins", origins);
    return json_dumps(root, JSON_COMPACT);
}

static bool parse_ranges(AppliedOrigin *origin, const char *text)
{
    for (uint64_t end = 0; text && *text; text++) {
        char *rest = NULL;
        AppliedRange range = {.first = end + g_ascii_strtoull(text, &rest, 10)};
        if (*rest != '+')
            return false;
        end = range.last = range.first + g_ascii_strtoull(rest + 1, &rest, 10);
        if (*rest != ' ')
            return false;
        origin_add(origin, range);
        text = rest;
    }
    return text != NULL;
}

static bool merge_json(AppliedSet *set, json_t *root)
{
    const char *server = NULL;
    const char *position = NULL;
    json_t *gtids = NULL;
    json_t *origins = NULL;
    g_auto(BinlogPoint) horizon = {0};
    if (json_unpack(root, "{s:s, s:s, s:o, s:o}", "server", &server, "horizon", &position, "gtids",
                    &gtids, "origins", &origins) != 0 ||
        !json_is_object(origins) || !binlog_pos_parse(position, &horizon.pos, NULL))
        return false;
    g_strlcpy(horizon.server_uuid, server, sizeof horizon.server_uuid);
    if (json_is_string(gtids))
        horizon.gtids = gtid_set_parse(json_string_value(gtids), NULL);
    if (horizon.gtids && set->horizon.gtids)
        gtid_set_merge(horizon.gtids, set->horizon.gtids);
    if (!point_reached(&set->horizon, &horizon))
        binlog_point_copy(&set->horizon, &horizon);

    const char *name = NULL;
    json_t *ranges = NULL;
    json_object_foreach(
        origins, name,
        ranges) if (!parse_ranges(origin_named(set, name), json_string_value(ranges))) return false;
    return true;
}

bool applied_set_merge_text(AppliedSet *set, const char *text, GError **error)
{
    json_auto_t *root = json_loads(text, 0, NULL);
    return (root && merge_json(set, root)) ||
           error_set(error, ERROR_META_CORRUPT, "a progress row's list of transactions is damaged");
}
