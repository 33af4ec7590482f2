#include "master/store/etcd/election.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"
#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "lib/daemon/daemon.h"
#include "lib/rpc/message.h"
#include "master/store/etcd/kv.h"

enum {
    LEASE_MS = ELECTION_LEASE_SECONDS * 1000,
    PERIOD_MS = 1000,
    MIN_PERIOD_MS = 50,
    NAMESAKE_WAIT_MS = 3 * LEASE_MS, /* for a dead master's lease to end */
};

typedef struct {
    int64_t lease;
    int64_t since_ms; /* a member list requested earlier may predate that leader */
} LeaseWatch;

struct Election {
    Etcd *etcd;
    char *leader_key;
    Cancel *stop;
    Pb__MasterRecord self;
    void (*on_dismissed)(void);
    pthread_t thread;
    bool has_thread;

    /* The thread's. */
    bool has_joined;
    int64_t namesake_since_ms;
    GError *dismissal;

    pthread_mutex_t mutex;
    pthread_cond_t urged;
    bool urgent;
    int64_t lease; /* 0 if it has none; only the thread changes it */
    bool leads;
    uint64_t term;
    int64_t answered_ms;
    char *addresses;
    GError *no_space;    /* why it cannot stand for the lead, while etcd is full */
    GHashTable *watches; /* Cancel to LeaseWatch */
};

Election *election_new(Etcd *etcd)
{
    Election *election = g_new0(Election, 1);
    election->etcd = etcd;
    election->leader_key = etcd_key(etcd, MASTERS_LEADER);
    election->stop = cancel_new();
    pthread_mutex_init(&election->mutex, NULL);
    clock_cond_init(&election->urged);
    election->answered_ms = clock_now_ms();
    election->watches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return election;
}

static json_t *call(Election *election, const char *method, json_t *request, GError **error)
{
    return etcd_call(election->etcd, method, request, (EtcdWait){.cancel = election->stop}, error);
}

static json_t *naming_lease(int64_t lease)
{
    return json_pack("{s:o}", "ID", kv_number_new(lease));
}

/* With the mutex held. */
static void set_leads(Election *election, bool leads)
{
    if (leads != election->leads)
        log_info("%s %s", election->self.name, leads ? "is the leader" : "is no longer the leader");
    election->term += leads && !election->leads;
    election->leads = leads;
}

static void set_lease(Election *election, int64_t lease)
{
    LOCK_SCOPE(&election->mutex);
    election->lease = lease;
    set_leads(election, false);
}

static bool hold_lease(Election *election, GError **error)
{
    if (election->lease) {
        g_autoptr(json_t) renewed =
            call(election, "lease/keepalive", naming_lease(election->lease), error);
        if (!renewed || kv_number(renewed, "TTL") > 0)
            return renewed != NULL;
        log_warn("the lease of %s in etcd has run out", election->self.name);
        set_lease(election, 0);
    }
    g_autoptr(json_t) granted =
        call(election, "lease/grant",
             json_pack("{s:o}", "TTL", kv_number_new(ELECTION_LEASE_SECONDS)), error);
    set_lease(election, kv_number(granted, "ID"));
    return granted != NULL;
}

/* This process listens on that address, so an earlier master with that address on this host has
 * ended. */
static bool is_predecessor(const Election *election, const Pb__MasterRecord *other)
{
    return !election->has_joined && g_str_equal(other->address, election->self.address) &&
           g_str_equal(other->host, election->self.host);
}

static bool outlast_namesake(Election *election, const MasterMember *namesake, GError **error)
{
    if (is_predecessor(election, namesake->record)) {
        g_autoptr(json_t) reply =
            call(election, "lease/revoke", naming_lease(namesake->lease), error);
        return reply != NULL;
    }
    if (!election->namesake_since_ms)
        election->namesake_since_ms = clock_now_ms();
    bool lasts = clock_now_ms() - election->namesake_since_ms >= NAMESAKE_WAIT_MS;
    error_report(error, lasts ? ERROR_EXISTS : ERROR_NOT_READY,
                 "a master named %s is running at %s on %s", election->self.name,
                 namesake->record->address, namesake->record->host);
    return error_set_hint(error, "stop that one, or give this one another --name");
}

/* Puts the key under this master's lease, if it is absent, and does `also`, which may be NULL. */
static bool take_key(Election *election, const char *key, json_t *also, GError **error)
{
    json_t *put = kv_put(key, slice_of_string(election->self.name), election->lease);
    g_autoptr(json_t) reply =
        call(election, "kv/txn",
             kv_txn(KV_LIST(kv_holds(key, (Slice){0})), KV_LIST(put, also), NULL), error);
    return reply != NULL;
}

static bool admit_worker(Election *election, Arena *arena, GError **error)
{
    g_autofree char *alive = etcd_key(election->etcd, MASTERS_ALIVE "%s", election->self.name);
    g_autofree char *known = etcd_key(election->etcd, MASTERS_KNOWN "%s", election->self.name);
    return take_key(election, alive, kv_put(known, message_pack(arena, &election->self), 0), error);
}

static char *format_addresses(const MasterList *masters)
{
    GString *text = g_string_new(masters->leader ? masters->leader->record->address : NULL);
    FOR_EACH (const MasterMember, member, masters->members)
        if (member->lease && member != masters->leader)
            g_string_append_printf(text, "%s%s", text->len ? "," : "", member->record->address);
    return g_string_free(text, false);
}

static bool is_alive(const MasterList *masters, int64_t lease)
{
    FOR_EACH (const MasterMember, member, masters->members)
        if (member->lease == lease)
            return true;
    return false;
}

static void take_note(Election *election, const MasterList *masters, int64_t asked_ms)
{
    int64_t leading = masters->leader ? masters->leader->lease : 0;
    LOCK_SCOPE(&election->mutex);
    election->answered_ms = asked_ms;
    set_leads(election, leading == election->lease);
    g_free(election->addresses);
    election->addresses = format_addresses(masters);
    FOR_EACH_ENTRY (cancel, data, election->watches) {
        const LeaseWatch *watch = data;
        if (!is_alive(masters, watch->lease) && watch->since_ms < asked_ms)
            cancel_fire(cancel);
    }
}

/* One step towards being enrolled, with somebody leading. Sets *settled if no step was needed. */
static bool attend(Election *election, bool *settled, GError **error)
{
    int64_t asked_ms = clock_now_ms();
    g_autoptr(MasterList) masters =
        hold_lease(election, error)
            ? master_list_read(election->etcd, (EtcdWait){.cancel = election->stop}, error)
            : NULL;
    if (!masters)
        return false;
    take_note(election, masters, asked_ms);
    const MasterMember *self = master_list_find(masters, election->self.name);
    if (self && self->lease && self->lease != election->lease)
        return outlast_namesake(election, self, error);
    election->namesake_since_ms = 0;
    if (!self || !self->lease)
        return admit_worker(election, masters->arena, error);
    election->has_joined = true;
    *settled = masters->leader ||
               (self->evicted && master_list_has_other_candidate(masters, election->self.name));
    return *settled || take_key(election, election->leader_key, NULL, error);
}

static bool is_dismissal(const Election *election, const GError *error)
{
    return error_is(error, ERROR_EXISTS) ||
           (!election->has_joined &&
            (error_is(error, ERROR_STORE) || error_is(error, ERROR_FORMAT_VERSION)));
}

static void urge(void *data)
{
    Election *election = data;
    LOCK_SCOPE(&election->mutex);
    election->urgent = true;
    pthread_cond_signal(&election->urged);
}

/* The time that etcd took counts, or the lease could run out while a member is frozen. */
static void rest(Election *election, int64_t began_ms)
{
    int64_t deadline_ms = began_ms + PERIOD_MS - MIN_PERIOD_MS;
    LOCK_SCOPE(&election->mutex);
    while (!election->urgent && clock_wait_until(&election->urged, &election->mutex, deadline_ms))
        continue;
    election->urgent = false;
}

static void note_no_space(Election *election, const GError *error)
{
    LOCK_SCOPE(&election->mutex);
    g_clear_error(&election->no_space);
    if (error_is(error, ERROR_DISK_FULL))
        election->no_space = g_error_copy(error);
}

static void log_wait(const GError *error)
{
    g_autoptr(Arena) arena = arena_new();
    log_warn("waiting for etcd: %s", daemon_error_text(arena, error));
}

static void *keep_attending(void *data)
{
    Election *election = data;
    int logged_code = 0; /* of the last failure, so that an outage is logged once */
    do {
        g_autoptr(GError) error = NULL;
        bool settled = false;
        int64_t began_ms = clock_now_ms();
        bool attended = attend(election, &settled, &error);
        if (cancel_fired(election->stop))
            break;
        if (is_dismissal(election, error)) {
            election->dismissal = g_steal_pointer(&error);
            election->on_dismissed();
            break;
        }
        note_no_space(election, error);
        if (!attended && error->code != logged_code)
            log_wait(error);
        if (attended && logged_code)
            log_info("etcd answers");
        logged_code = attended ? 0 : error->code;
        if (settled || !attended)
            rest(election, began_ms);
    } while (cancel_sleep(election->stop, MIN_PERIOD_MS, NULL));
    return NULL;
}

bool election_start(Election *election, const char *name, const char *address,
                    void (*on_dismissed)(void), GError **error)
{
    pb__master_record__init(&election->self);
    election->self.format = MASTERS_FORMAT;
    election->self.name = g_strdup(name);
    election->self.address = g_strdup(address);
    election->self.host = g_strdup(g_get_host_name());
    election->on_dismissed = on_dismissed;
    election->has_thread = thread_start(&election->thread, keep_attending, election, error);
    return election->has_thread;
}

bool election_finish(Election *election, GError **error)
{
    cancel_fire(election->stop);
    urge(election);
    if (election->has_thread)
        pthread_join(election->thread, NULL);
    election->has_thread = false;
    /* If etcd does not hear this, the lease runs out by itself. */
    if (election->lease && election_silence_ms(election) < LEASE_MS)
        json_decref(etcd_call(election->etcd, "lease/revoke", naming_lease(election->lease),
                              (EtcdWait){0}, NULL));
    set_lease(election, 0);
    return !election->dismissal || error_move(error, &election->dismissal);
}

void election_free(Election *election)
{
    if (!election)
        return;
    election_finish(election, NULL);
    g_clear_error(&election->no_space);
    g_hash_table_unref(election->watches);
    pthread_cond_destroy(&election->urged);
    pthread_mutex_destroy(&election->mutex);
    cancel_free(election->stop);
    char *owned[] = {election->leader_key, election->addresses, election->self.name,
                     election->self.address, election->self.host};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
    g_free(election);
}

uint64_t election_term(Election *election)
{
    LOCK_SCOPE(&election->mutex);
    bool lasts = election->leads && clock_now_ms() - election->answered_ms < LEASE_MS;
    return lasts ? election->term : 0;
}

static bool report_not_leader(GError **error)
{
    error_report(error, ERROR_NOT_LEADER, "this master is no longer the leader");
    return error_set_hint(error,
                          "see with query-status what has taken effect, and repeat the rest");
}

json_t *election_condition(Election *election, GError **error)
{
    LOCK_SCOPE(&election->mutex);
    if (election->leads)
        return kv_is_leased(election->leader_key, election->lease);
    report_not_leader(error);
    return NULL;
}

bool election_deposed(Election *election, GError **error)
{
    {
        LOCK_SCOPE(&election->mutex);
        set_leads(election, false);
    }
    urge(election);
    return report_not_leader(error);
}

Etcd *election_etcd(const Election *election)
{
    return election->etcd;
}

static bool check_space(Election *election, GError **error)
{
    LOCK_SCOPE(&election->mutex);
    if (election->no_space)
        g_propagate_error(error, g_error_copy(election->no_space));
    return !election->no_space;
}

MasterList *election_masters(Election *election, GError **error)
{
    g_autoptr(MasterList) masters = master_list_read(election->etcd, (EtcdWait){0}, error);
    if (masters && !masters->leader && !check_space(election, error))
        return NULL;
    if (masters && (!masters->leader ||
                    election_holds(election, masters->leader->lease) != election_leads(election)))
        urge(election);
    return g_steal_pointer(&masters);
}

bool election_holds(Election *election, int64_t lease)
{
    LOCK_SCOPE(&election->mutex);
    return lease && lease == election->lease;
}

int64_t election_silence_ms(Election *election)
{
    LOCK_SCOPE(&election->mutex);
    return clock_now_ms() - election->answered_ms;
}

char *election_addresses(Election *election)
{
    LOCK_SCOPE(&election->mutex);
    return g_strdup(election->addresses);
}

void election_watch(Election *election, int64_t lease, Cancel *cancel)
{
    LeaseWatch *watch = g_new(LeaseWatch, 1);
    *watch = (LeaseWatch){lease, clock_now_ms()};
    LOCK_SCOPE(&election->mutex);
    g_hash_table_insert(election->watches, cancel, watch);
}

void election_unwatch(Election *election, Cancel *cancel)
{
    LOCK_SCOPE(&election->mutex);
    g_hash_table_remove(election->watches, cancel);
}
