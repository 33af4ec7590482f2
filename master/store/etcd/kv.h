/* etcd's transactions as JSON. Pure.
 * In the gateway's JSON, bytes are base64, 64-bit numbers are strings, and what is zero, false or
 * empty is left out. A function takes the JSON that it is given, unless that is const. */
#pragma once
#include "lib/rpc/json.h"
#include "master/store/store.h"

/* Conditions. */

/* With NULL data, that the key is absent. */
json_t *kv_holds(const char *key, Slice value);
json_t *kv_is_leased(const char *key, int64_t lease);

/* Operations. */

/* lease is 0 for a key that stays. */
json_t *kv_put(const char *key, Slice value, int64_t lease);
json_t *kv_delete(const char *key);
json_t *kv_get(const char *key);
/* A prefix is text, and is not empty. */
json_t *kv_get_prefix(const char *prefix);
json_t *kv_delete_prefix(const char *prefix);
/* Up to limit of the keys after that one, or with NULL from the first; as they were at revision,
 * or with 0 as they are. */
json_t *kv_get_page(const char *prefix, const char *after, int64_t limit, int64_t revision);

/* Two operations, which get a key before the prefix and one after it, if there are any. */
json_t *kv_find_outside(const char *prefix);

/* The request for "kv/txn". Each argument is an array, or NULL for none. */
json_t *kv_txn(json_t *conditions, json_t *then, json_t *otherwise);
#define KV_LIST(...) kv_list((json_t *[]){__VA_ARGS__, NULL})
json_t *kv_list(json_t *const *items);

/* Replies. */

bool kv_succeeded(const json_t *reply);
/* The array of pairs that the transaction's operation with this index got; NULL if none. */
const json_t *kv_pairs(const json_t *reply, size_t index);
/* Whether that operation got a page, and not the last. */
bool kv_has_more(const json_t *reply, size_t index);
/* In arena. */
StoreEntry kv_entry(const json_t *pair, Arena *arena);
int64_t kv_number(const json_t *object, const char *field);
json_t *kv_number_new(int64_t number);
