#include "lib/binlog/gtid.h"

#include <inttypes.h>

#include "lib/binlog/wire.h"

/* Both ends are included. */
typedef struct {
    uint64_t first;
    uint64_t last;
} GtidRange;

/* The GTIDs of one MySQL UUID and tag, or of one MariaDB domain, whose only range starts at 0. */
typedef struct {
    Gtid id;
    GArray *ranges; /* sorted, never empty, with a gap between any two */
} GtidOrigin;

struct GtidSet {
    GTree *origins; /* Gtid to the GtidOrigin that holds it */
};

static bool uuid_has_dash_before(size_t byte)
{
    return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

static void append_uuid(GString *text, const Gtid *gtid)
{
    static const char DIGITS[] = "0123456789abcdef";
    for (size_t i = 0; i < sizeof gtid->uuid; i++) {
        if (uuid_has_dash_before(i))
            g_string_append_c(text, '-');
        g_string_append_c(text, DIGITS[gtid->uuid[i] >> 4]);
        g_string_append_c(text, DIGITS[gtid->uuid[i] & 15]);
    }
}

void gtid_append_origin(GString *text, const Gtid *gtid)
{
    if (gtid->kind == GTID_MARIADB) {
        g_string_append_printf(text, "%" PRIu32 "-%" PRIu32, gtid->domain, gtid->server_id);
        return;
    }
    append_uuid(text, gtid);
    if (gtid->tag[0])
        g_string_append_printf(text, ":%s", gtid->tag);
}

bool gtid_assign_tag(Gtid *gtid, Slice tag)
{
    if (tag.size >= sizeof gtid->tag)
        return false;
    memset(gtid->tag, 0, sizeof gtid->tag);
    for (size_t i = 0; i < tag.size; i++) {
        char c = (char)tag.data[i];
        if (c != '_' && !g_ascii_isalpha(c) && (i == 0 || !g_ascii_isdigit(c)))
            return false;
        gtid->tag[i] = g_ascii_tolower(c);
    }
    return true;
}

static int compare_origins(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    const Gtid *a = left;
    const Gtid *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->kind == GTID_MARIADB)
        return (a->domain > b->domain) - (a->domain < b->domain);
    int order = memcmp(a->uuid, b->uuid, sizeof a->uuid);
    return order != 0 ? order : strcmp(a->tag, b->tag);
}

static void origin_free(void *data)
{
    GtidOrigin *origin = data;
    g_array_unref(origin->ranges);
    g_free(origin);
}

static GtidRange *origin_range(const GtidOrigin *origin, unsigned index)
{
    return &g_array_index(origin->ranges, GtidRange, index);
}

/* The index of the first range that ends at or after the number. */
static unsigned origin_search(const GtidOrigin *origin, uint64_t number)
{
    unsigned low = 0;
    unsigned high = origin->ranges->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (origin_range(origin, middle)->last < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void origin_add(GtidOrigin *origin, GtidRange range)
{
    unsigned start = origin_search(origin, range.first > 0 ? range.first - 1 : 0);
    unsigned end = start;
    for (; end < origin->ranges->len; end++) {
        const GtidRange *next = origin_range(origin, end);
        if (next->first > range.last && next->first - range.last > 1)
            break;
        range = (GtidRange){MIN(range.first, next->first), MAX(range.last, next->last)};
    }
    if (end == start) {
        g_array_insert_val(origin->ranges, start, range);
        return;
    }
    *origin_range(origin, start) = range;
    if (end > start + 1)
        g_array_remove_range(origin->ranges, start + 1, end - start - 1);
}

static bool origin_holds(const GtidOrigin *origin, GtidRange range)
{
    if (!origin)
        return false;
    unsigned index = origin_search(origin, range.last);
    return index < origin->ranges->len && origin_range(origin, index)->first <= range.first;
}

/* The caller adds a range to an origin that is new. */
static GtidOrigin *ensure_origin(GtidSet *set, const Gtid *id)
{
    GtidOrigin *origin = g_tree_lookup(set->origins, id);
    if (!origin) {
        origin = g_new(GtidOrigin, 1);
        *origin = (GtidOrigin){*id, ARRAY_OF(GtidRange)};
        g_tree_insert(set->origins, &origin->id, origin);
    }
    return origin;
}

static GTreeNode *first_node(const GtidSet *set)
{
    return g_tree_node_first(set->origins);
}

GtidSet *gtid_set_new(void)
{
    GtidSet *set = g_new(GtidSet, 1);
    set->origins = g_tree_new_full(compare_origins, NULL, NULL, origin_free);
    return set;
}

GtidSet *gtid_set_copy(const GtidSet *set)
{
    GtidSet *copy = gtid_set_new();
    gtid_set_merge(copy, set);
    return copy;
}

void gtid_set_free(GtidSet *set)
{
    if (!set)
        return;
    g_tree_unref(set->origins);
    g_free(set);
}

void gtid_set_add_range(GtidSet *set, const Gtid *gtid, uint64_t last)
{
    origin_add(ensure_origin(set, gtid), (GtidRange){gtid->number, last});
}

void gtid_set_add(GtidSet *set, const Gtid *gtid)
{
    if (gtid->kind == GTID_MYSQL) {
        gtid_set_add_range(set, gtid, gtid->number);
    } else if (gtid->kind == GTID_MARIADB && gtid->number > 0) { /* 0-0-0 is DM's empty set */
        GtidOrigin *origin = ensure_origin(set, gtid);
        origin->id.server_id = gtid->server_id;
        g_array_set_size(origin->ranges, 1);
        *origin_range(origin, 0) = (GtidRange){0, gtid->number};
    }
}

void gtid_set_merge(GtidSet *set, const GtidSet *other)
{
    for (GTreeNode *node = first_node(other); node; node = g_tree_node_next(node)) {
        const GtidOrigin *from = g_tree_node_value(node);
        GtidOrigin *to = ensure_origin(set, &from->id);
        if (!origin_holds(to, *origin_range(from, 0)))
            to->id.server_id = from->id.server_id;
        for (unsigned i = 0; i < from->ranges->len; i++)
            origin_add(to, *origin_range(from, i));
    }
}

bool gtid_set_contains(const GtidSet *set, const Gtid *gtid)
{
    return origin_holds(g_tree_lookup(set->origins, gtid), (GtidRange){gtid->number, gtid->number});
}

bool gtid_set_covers(const GtidSet *set, const GtidSet *other)
{
    for (GTreeNode *node = first_node(other); node; node = g_tree_node_next(node)) {
        const GtidOrigin *wanted = g_tree_node_value(node);
        const GtidOrigin *held = g_tree_lookup(set->origins, &wanted->id);
        for (unsigned i = 0; i < wanted->ranges->len; i++)
            if (!origin_holds(held, *origin_range(wanted, i)))
                return false;
    }
    return true;
}

static uint64_t origin_last(const GtidOrigin *origin)
{
    return origin_range(origin, origin->ranges->len - 1)->last;
}

bool gtid_set_goes_beyond(const GtidSet *set, const GtidSet *other)
{
    for (GTreeNode *node = first_node(set); node; node = g_tree_node_next(node)) {
        const GtidOrigin *origin = g_tree_node_value(node);
        const GtidOrigin *limit = g_tree_lookup(other->origins, &origin->id);
        if (!limit || origin_last(origin) > origin_last(limit))
            return true;
    }
    return false;
}

bool gtid_set_is_empty(const GtidSet *set)
{
    return g_tree_nnodes(set->origins) == 0;
}

static void append_ranges(GString *text, const GtidOrigin *origin)
{
    if (origin->id.kind == GTID_MARIADB) {
        g_string_append_printf(text, "-%" PRIu64, origin_range(origin, 0)->last);
        return;
    }
    for (unsigned i = 0; i < origin->ranges->len; i++) {
        const GtidRange *range = origin_range(origin, i);
        g_string_append_printf(text, ":%" PRIu64, range->first);
        if (range->last > range->first)
            g_string_append_printf(text, "-%" PRIu64, range->last);
    }
}

char *gtid_set_format(const GtidSet *set)
{
    GString *text = g_string_new(NULL);
    const Gtid *previous = NULL;
    for (GTreeNode *node = first_node(set); node; node = g_tree_node_next(node)) {
        const GtidOrigin *origin = g_tree_node_value(node);
        const Gtid *id = &origin->id;
        if (previous && id->tag[0] && memcmp(previous->uuid, id->uuid, sizeof id->uuid) == 0) {
            g_string_append_printf(text, ":%s", id->tag);
        } else {
            g_string_append(text, previous ? "," : "");
            gtid_append_origin(text, id);
        }
        append_ranges(text, origin);
        previous = id;
    }
    return g_string_free(text, false);
}

static void encode_number(GByteArray *bytes, uint64_t number, unsigned size)
{
    uint8_t encoded[8];
    wire_store_le(encoded, number, size);
    g_byte_array_append(bytes, encoded, size);
}

GBytes *gtid_set_encode(const GtidSet *set)
{
    bool tagged = false;
    for (GTreeNode *node = first_node(set); node; node = g_tree_node_next(node))
        tagged |= ((const Gtid *)g_tree_node_key(node))->tag[0] != '\0';

    /* Servers before 8.3 read only the form without tags. The other has a 1 at both ends. */
    GByteArray *bytes = g_byte_array_new();
    uint64_t count = (uint64_t)g_tree_nnodes(set->origins);
    encode_number(bytes, tagged ? UINT64_C(1) << 56 | count << 8 | 1 : count, 8);
    for (GTreeNode *node = first_node(set); node; node = g_tree_node_next(node)) {
        const GtidOrigin *origin = g_tree_node_value(node);
        g_byte_array_append(bytes, origin->id.uuid, sizeof origin->id.uuid);
        if (tagged) {
            unsigned size = (unsigned)strlen(origin->id.tag);
            encode_number(bytes, size << 1, 1); /* as wire_varint reads it */
            g_byte_array_append(bytes, (const uint8_t *)origin->id.tag, size);
        }
        encode_number(bytes, origin->ranges->len, 8);
        for (unsigned i = 0; i < origin->ranges->len; i++) {
            encode_number(bytes, origin_range(origin, i)->first, 8);
            encode_number(bytes, origin_range(origin, i)->last + 1, 8);
        }
    }
    return g_byte_array_free_to_bytes(bytes);
}

static bool parse_number(char *text, uint64_t min, uint64_t max, uint64_t *number)
{
    return g_ascii_string_to_unsigned(g_strstrip(text), 10, min, max, number, NULL);
}

static bool parse_uuid(const char *text, Gtid *gtid)
{
    if (!g_uuid_string_is_valid(text))
        return false;
    for (size_t i = 0; i < sizeof gtid->uuid; i++, text += 2) {
        text += uuid_has_dash_before(i);
        gtid->uuid[i] =
            (uint8_t)(g_ascii_xdigit_value(text[0]) * 16 + g_ascii_xdigit_value(text[1]));
    }
    return true;
}

/* These three cut up their text. "7" or "7-9". */
static bool parse_range(GtidSet *set, Gtid *gtid, char *text)
{
    if (g_str_equal(text, "0")) /* how DM writes an empty set */
        return true;
    uint64_t last = 0;
    char *first = strsep(&text, "-");
    if (!parse_number(first, 1, GTID_MYSQL_MAX_NUMBER, &gtid->number) ||
        !parse_number(text ? text : first, gtid->number, GTID_MYSQL_MAX_NUMBER, &last))
        return false;
    gtid_set_add_range(set, gtid, last);
    return true;
}

/* "uuid:1-5:7:tag:1-2" */
static bool parse_mysql(GtidSet *set, char *text)
{
    Gtid gtid = {.kind = GTID_MYSQL};
    bool valid = parse_uuid(g_strstrip(strsep(&text, ":")), &gtid);
    while (valid && text) {
        char *part = g_strstrip(strsep(&text, ":"));
        if (g_ascii_isdigit(part[0]))
            valid = parse_range(set, &gtid, part);
        else
            valid = part[0] && text && gtid_assign_tag(&gtid, slice_of_string(part));
    }
    return valid;
}

/* "domain-server-number" */
static bool parse_mariadb(GtidSet *set, char *text)
{
    uint64_t parts[2];
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (!parse_number(strsep(&text, "-"), 0, UINT32_MAX, &parts[i]) || !text)
            return false;
    Gtid gtid = {GTID_MARIADB, .domain = (uint32_t)parts[0], .server_id = (uint32_t)parts[1]};
    if (!parse_number(text, 0, UINT64_MAX, &gtid.number))
        return false;
    gtid_set_add(set, &gtid);
    return true;
}

GtidSet *gtid_set_parse(const char *text, GError **error)
{
    g_autoptr(GtidSet) set = gtid_set_new();
    g_autofree char *copy = g_strdup(text);
    bool mysql = strchr(text, ':') != NULL;
    for (char *rest = copy; rest;) {
        char *item = g_strstrip(strsep(&rest, ","));
        int size = (int)MIN(strlen(item), 200);
        if (size == 0 || (mysql ? parse_mysql(set, item) : parse_mariadb(set, item)))
            continue;
        error_report(error, ERROR_ARGUMENT,
                     "invalid GTID set at \"%.*s\": expected UUID:1-5 (MySQL) or 0-1-5 (MariaDB)",
                     size, text + (item - copy));
        return NULL;
    }
    return g_steal_pointer(&set);
}
