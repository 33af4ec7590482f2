#include "master/store/etcd/members.h"

#include "lib/base/error.h"
#include "lib/rpc/message.h"
#include "master/store/etcd/kv.h"

static bool read_known(MasterList *masters, const json_t *pair, Slice value, GError **error)
{
    MasterMember *member = arena_array(masters->arena, MasterMember, 1);
    member->record = message_unpack(masters->arena, &pb__master_record__descriptor, value, NULL);
    member->id = (uint64_t)kv_number(pair, "create_revision");
    if (!member->record)
        return error_set(error, ERROR_STORE, "it is not a master's record");
    if (member->record->format > MASTERS_FORMAT)
        return error_set(error, ERROR_FORMAT_VERSION,
                         "it has format version %u, and this program reads version %d",
                         member->record->format, MASTERS_FORMAT);
    g_ptr_array_add(masters->members, member);
    return true;
}

/* The value of each of these keys is the master's name. */
static void read_mark(MasterList *masters, const json_t *pair, StoreEntry entry)
{
    MasterMember *member = master_list_find(masters, arena_string(masters->arena, entry.value));
    if (!member)
        return;
    if (g_str_has_prefix(entry.key, MASTERS_ALIVE))
        member->lease = kv_number(pair, "lease");
    else if (g_str_has_prefix(entry.key, MASTERS_EVICTED))
        member->evicted = true;
    else if (g_str_equal(entry.key, MASTERS_LEADER))
        masters->leader = member;
}

static bool read_pairs(MasterList *masters, const json_t *pairs, size_t root_length, GError **error)
{
    for (int marks = 0; marks <= 1; marks++) {
        for (size_t i = 0; i < json_array_size(pairs); i++) {
            const json_t *pair = json_array_get(pairs, i);
            StoreEntry entry = kv_entry(pair, masters->arena);
            entry.key += root_length;
            bool known = g_str_has_prefix(entry.key, MASTERS_KNOWN);
            if (marks && !known)
                read_mark(masters, pair, entry);
            if (!marks && known && !read_known(masters, pair, entry.value, error)) {
                g_prefix_error(error, "read %s from etcd: ", entry.key);
                return false;
            }
        }
    }
    return true;
}

static MasterList *master_list_new(void)
{
    MasterList *masters = g_new0(MasterList, 1);
    masters->arena = arena_new();
    masters->members = g_ptr_array_new();
    return masters;
}

MasterList *master_list_of_one(const char *name, const char *address)
{
    MasterList *masters = master_list_new();
    Pb__MasterRecord *record = message_new(masters->arena, &pb__master_record__descriptor);
    record->name = message_string(masters->arena, name);
    record->address = message_string(masters->arena, address);
    MasterMember *member = arena_array(masters->arena, MasterMember, 1);
    *member = (MasterMember){.record = record, .id = 1, .lease = 1};
    g_ptr_array_add(masters->members, member);
    masters->leader = member;
    return masters;
}

MasterList *master_list_read(Etcd *etcd, EtcdWait wait, GError **error)
{
    g_autofree char *prefix = etcd_key(etcd, MASTERS_PREFIX);
    g_autoptr(json_t) reply =
        etcd_call(etcd, "kv/txn", kv_txn(NULL, KV_LIST(kv_get_prefix(prefix)), NULL), wait, error);
    if (!reply)
        return NULL;
    g_autoptr(MasterList) masters = master_list_new();
    return read_pairs(masters, kv_pairs(reply, 0), strlen(prefix) - strlen(MASTERS_PREFIX), error)
               ? g_steal_pointer(&masters)
               : NULL;
}

void master_list_free(MasterList *masters)
{
    if (!masters)
        return;
    g_ptr_array_unref(masters->members);
    arena_free(masters->arena);
    g_free(masters);
}

MasterMember *master_list_find(const MasterList *masters, const char *name)
{
    FOR_EACH (MasterMember, member, masters->members)
        if (g_str_equal(member->record->name, name))
            return member;
    return NULL;
}

bool master_list_has_other_candidate(const MasterList *masters, const char *name)
{
    FOR_EACH (const MasterMember, member, masters->members)
        if (member->lease && !member->evicted && !g_str_equal(member->record->name, name))
            return true;
    return false;
}

static bool change(Etcd *etcd, json_t *conditions, json_t *operations, GError **error)
{
    g_autoptr(json_t) reply = etcd_call(etcd, "kv/txn", kv_txn(conditions, operations, NULL),
                                        (EtcdWait){.timeout_ms = ETCD_TIMEOUT_MS}, error);
    return reply != NULL;
}

bool masters_evict(Etcd *etcd, const MasterMember *leader, GError **error)
{
    const char *name = leader->record->name;
    g_autofree char *lead = etcd_key(etcd, MASTERS_LEADER);
    g_autofree char *evicted = etcd_key(etcd, MASTERS_EVICTED "%s", name);
    return change(etcd, KV_LIST(kv_is_leased(lead, leader->lease)),
                  KV_LIST(kv_put(evicted, slice_of_string(name), leader->lease), kv_delete(lead)),
                  error);
}

bool masters_cancel_evictions(Etcd *etcd, GError **error)
{
    g_autofree char *evicted = etcd_key(etcd, MASTERS_EVICTED);
    return change(etcd, NULL, KV_LIST(kv_delete_prefix(evicted)), error);
}

bool masters_forget(Etcd *etcd, const char *name, GError **error)
{
    g_autofree char *alive = etcd_key(etcd, MASTERS_ALIVE "%s", name);
    g_autofree char *known = etcd_key(etcd, MASTERS_KNOWN "%s", name);
    return change(etcd, KV_LIST(kv_holds(alive, (Slice){0})), KV_LIST(kv_delete(known)), error);
}
