#include "master/store/etcd/kv.h"

#include <inttypes.h>

static json_t *encode(Slice bytes)
{
    g_autofree char *text = g_base64_encode(bytes.data, bytes.size);
    return json_string(text);
}

static Slice decode(const json_t *object, const char *field, Arena *arena)
{
    const char *text = json_string_value(json_object_get(object, field));
    if (!text || !*text)
        return slice_of_string("");
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(text, &size);
    return arena_copy(arena, slice_of(bytes, size));
}

static json_t *on_key(const char *key)
{
    return json_pack("{s:o}", "key", encode(slice_of_string(key)));
}

static json_t *with(json_t *object, const char *field, json_t *value)
{
    json_object_set_new(object, field, value);
    return object;
}

/* UTF-8 has no byte 0xFF, so raising the last one never carries. */
static json_t *on_prefix(const char *prefix)
{
    g_autofree char *end = g_strdup(prefix);
    end[strlen(end) - 1]++;
    return with(on_key(prefix), "range_end", encode(slice_of_string(end)));
}

static json_t *equals(const char *key, const char *target, const char *field, json_t *value)
{
    json_t *condition = with(on_key(key), "result", json_string("EQUAL"));
    return with(with(condition, "target", json_string(target)), field, value);
}

json_t *kv_holds(const char *key, Slice value)
{
    return value.data ? equals(key, "VALUE", "value", encode(value))
                      : equals(key, "CREATE", "create_revision", kv_number_new(0));
}

json_t *kv_is_leased(const char *key, int64_t lease)
{
    return equals(key, "LEASE", "lease", kv_number_new(lease));
}

json_t *kv_put(const char *key, Slice value, int64_t lease)
{
    json_t *put = with(with(on_key(key), "value", encode(value)), "lease", kv_number_new(lease));
    return json_pack("{s:o}", "request_put", put);
}

json_t *kv_delete(const char *key)
{
    return json_pack("{s:o}", "request_delete_range", on_key(key));
}

json_t *kv_get(const char *key)
{
    return json_pack("{s:o}", "request_range", on_key(key));
}

json_t *kv_get_prefix(const char *prefix)
{
    return json_pack("{s:o}", "request_range", on_prefix(prefix));
}

json_t *kv_get_page(const char *prefix, const char *after, int64_t limit, int64_t revision)
{
    json_t *range = with(on_prefix(prefix), "limit", kv_number_new(limit));
    if (after)
        with(range, "key", encode(slice_of(after, strlen(after) + 1)));
    return json_pack("{s:o}", "request_range", with(range, "revision", kv_number_new(revision)));
}

static json_t *find_between(json_t *first, json_t *end)
{
    return json_pack("{s:{s:o, s:o, s:o, s:b}}", "request_range", "key", first, "range_end", end,
                     "limit", kv_number_new(1), "keys_only", true);
}

/* A zero byte is the lowest key, and as the end of a range it means that there is no end. */
json_t *kv_find_outside(const char *prefix)
{
    g_autoptr(json_t) own = on_prefix(prefix);
    Slice zero = slice_of("", 1);
    return KV_LIST(find_between(encode(zero), json_incref(json_object_get(own, "key"))),
                   find_between(json_incref(json_object_get(own, "range_end")), encode(zero)));
}

json_t *kv_delete_prefix(const char *prefix)
{
    return json_pack("{s:o}", "request_delete_range", on_prefix(prefix));
}

json_t *kv_txn(json_t *conditions, json_t *then, json_t *otherwise)
{
    return json_pack("{s:o*, s:o*, s:o*}", "compare", conditions, "success", then, "failure",
                     otherwise);
}

json_t *kv_list(json_t *const *items)
{
    json_t *list = json_array();
    for (; *items; items++)
        json_array_append_new(list, *items);
    return list;
}

bool kv_succeeded(const json_t *reply)
{
    return json_is_true(json_object_get(reply, "succeeded"));
}

static const json_t *range_field(const json_t *reply, size_t index, const char *field)
{
    const json_t *response = json_array_get(json_object_get(reply, "responses"), index);
    return json_object_get(json_object_get(response, "response_range"), field);
}

const json_t *kv_pairs(const json_t *reply, size_t index)
{
    return range_field(reply, index, "kvs");
}

bool kv_has_more(const json_t *reply, size_t index)
{
    return json_is_true(range_field(reply, index, "more"));
}

StoreEntry kv_entry(const json_t *pair, Arena *arena)
{
    return (StoreEntry){arena_string(arena, decode(pair, "key", arena)),
                        decode(pair, "value", arena)};
}

int64_t kv_number(const json_t *object, const char *field)
{
    const char *text = json_string_value(json_object_get(object, field));
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

json_t *kv_number_new(int64_t number)
{
    return json_sprintf("%" PRId64, number);
}
