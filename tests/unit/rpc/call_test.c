/* A real server and client on loopback. The request's name tells the handler what to do. */
#include "tests/unit/unit.h"

#include <netinet/in.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/rpc/client.h"
#include "lib/rpc/server.h"
#include "proto/master.pb-c.h"

enum {
    TIMEOUT_MS = 60000,
    BLOCKED_CALLS = 40,
};

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int entered;
    int left;
    Cancel *release; /* ends a "deaf" call, which ignores its own Cancel */
    RpcServer *server;
    char *address;
} Peer;

static void count(Peer *peer, int *counter)
{
    LOCK_SCOPE(&peer->mutex);
    ++*counter;
    pthread_cond_broadcast(&peer->changed);
}

static void await_count(Peer *peer, const int *counter, int expected)
{
    int64_t deadline = clock_now_ms() + TIMEOUT_MS;
    LOCK_SCOPE(&peer->mutex);
    while (*counter < expected && clock_wait_until(&peer->changed, &peer->mutex, deadline))
        continue;
    assert_int_equal(*counter, expected);
}

static bool handle(RpcCall *call, const void *in, void *out, GError **error)
{
    const Pb__WaitSyncedRequest *request = in;
    Pb__WaitSyncedResponse *reply = out;
    Peer *peer = call->data;
    count(peer, &peer->entered);
    if (strcmp(request->name, "fail") == 0) {
        error_report(error, ERROR_NOT_PAUSED, "100%% é\nwrong");
        return error_set_hint(error, "try `é`\nagain");
    }
    if (strcmp(request->name, "block") == 0)
        cancel_sleep(call->cancel, 2 * TIMEOUT_MS, NULL);
    if (strcmp(request->name, "deaf") == 0)
        cancel_sleep(peer->release, 2 * TIMEOUT_MS, NULL);
    reply->msg = strcmp(request->name, "peer") == 0 ? (char *)call->peer : request->name;
    count(peer, &peer->left);
    return true;
}

static RpcServer *serve(Peer *peer, const char *address, GError **error)
{
    static const RpcMethod METHODS[] = {{"WaitSynced", handle}};
    return rpc_server_start(address, &(RpcService){&pb__master__descriptor, METHODS, 1, peer},
                            error);
}

static Peer *peer_new(void)
{
    Peer *peer = g_new0(Peer, 1);
    pthread_mutex_init(&peer->mutex, NULL);
    clock_cond_init(&peer->changed);
    peer->release = cancel_new();
    peer->server = serve(peer, "127.0.0.1:0", NULL);
    peer->address = g_strdup_printf("127.0.0.1:%d", rpc_server_port(peer->server));
    return peer;
}

static void peer_free(Peer *peer)
{
    rpc_server_free(peer->server);
    cancel_free(peer->release);
    g_free(peer->address);
    g_free(peer);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Peer, peer_free)

static RpcClient *client_of(const char *addresses)
{
    return rpc_client_new(addresses, &pb__master__descriptor, NULL);
}

/* The reply's text, or NULL. */
static char *ask(RpcClient *client, const char *name, RpcOptions options, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Pb__WaitSyncedRequest request = PB__WAIT_SYNCED_REQUEST__INIT;
    request.name = (char *)name;
    const Pb__WaitSyncedResponse *reply =
        rpc_client_call(client, "WaitSynced", &request, options, arena, error);
    return reply ? g_strdup(reply->msg) : NULL;
}

static void assert_echoes(RpcClient *client, const char *name, bool repeatable)
{
    g_autofree char *echo = ask(client, name, (RpcOptions){.repeatable = repeatable}, NULL);
    assert_true(g_strcmp0(echo, name) == 0);
}

static void assert_fails(RpcClient *client, const char *name, RpcOptions options, ErrorCode code)
{
    g_autoptr(GError) error = NULL;
    assert_null(ask(client, name, options, &error));
    assert_int_equal(error->code, code);
}

typedef struct {
    RpcClient *client;
    const char *name;
    RpcOptions options;
    pthread_t thread;
    int code; /* 0 if it was answered */
} Caller;

static void *make_call(void *data)
{
    Caller *caller = data;
    g_autoptr(GError) error = NULL;
    g_free(ask(caller->client, caller->name, caller->options, &error));
    caller->code = error ? error->code : 0;
    return NULL;
}

static void start_call(Caller *caller, RpcClient *client, const char *name, RpcOptions options)
{
    *caller = (Caller){.client = client, .name = name, .options = options};
    assert_int_equal(pthread_create(&caller->thread, NULL, make_call, caller), 0);
}

static int finish_call(Caller *caller)
{
    pthread_join(caller->thread, NULL);
    return caller->code;
}

UNIT_TEST(replies_and_errors_arrive_whole)
{
    g_autoptr(Peer) peer = peer_new();
    g_autoptr(RpcClient) client = client_of(peer->address);
    assert_echoes(client, "", false);
    g_autofree char *seen = ask(client, "peer", (RpcOptions){0}, NULL);
    assert_contains(seen, "127.0.0.1");

    g_autoptr(GError) error = NULL;
    assert_null(ask(client, "fail", (RpcOptions){0}, &error));
    assert_true(error_is(error, ERROR_NOT_PAUSED));
    assert_string_equal(error->message, "100% é\nwrong");
    assert_string_equal(error_hint(error), "try `é`\nagain");

    g_clear_error(&error);
    g_autoptr(Arena) arena = arena_new();
    Pb__StartTaskRequest other = PB__START_TASK_REQUEST__INIT;
    assert_null(rpc_client_call(client, "StartTask", &other, (RpcOptions){0}, arena, &error));
    assert_true(error_is(error, ERROR_UNSUPPORTED));
}

UNIT_TEST(the_size_limit_is_the_stated_one)
{
    g_autoptr(Peer) peer = peer_new();
    g_autoptr(RpcClient) client = client_of(peer->address);
    g_autofree char *text = g_strnfill(RPC_MAX_MESSAGE_BYTES, 'x');
    assert_fails(client, text, (RpcOptions){0}, ERROR_RPC);
    assert_echoes(client, text + 5, false); /* a tag and a length take five bytes */
}

UNIT_TEST(blocked_calls_delay_no_other_and_end_with_their_callers)
{
    g_autoptr(Peer) peer = peer_new();
    g_autoptr(RpcClient) client = client_of(peer->address);
    g_autoptr(Cancel) cancel = cancel_new();
    Caller callers[BLOCKED_CALLS];
    for (int i = 0; i < BLOCKED_CALLS; i++)
        start_call(&callers[i], client, "block", (RpcOptions){0, cancel, i % 2});
    await_count(peer, &peer->entered, BLOCKED_CALLS);
    assert_echoes(client, "quick", true);
    await_count(peer, &peer->left, 1);

    cancel_fire(cancel);
    for (int i = 0; i < BLOCKED_CALLS; i++)
        assert_int_equal(finish_call(&callers[i]), ERROR_CANCELLED);
    await_count(peer, &peer->left, BLOCKED_CALLS + 1);
}

UNIT_TEST(a_deadline_ends_the_call)
{
    g_autoptr(Peer) peer = peer_new();
    g_autoptr(RpcClient) client = client_of(peer->address);
    assert_echoes(client, "connect first", true);
    assert_fails(client, "deaf", (RpcOptions){.timeout_ms = 50, .repeatable = true}, ERROR_TIMEOUT);
    cancel_fire(peer->release);
}

UNIT_TEST(a_stopping_server_cancels_its_handlers_and_waits_for_them)
{
    g_autoptr(Peer) peer = peer_new();
    g_autoptr(RpcClient) client = client_of(peer->address);
    Caller caller;
    start_call(&caller, client, "block", (RpcOptions){0});
    await_count(peer, &peer->entered, 1);
    g_clear_pointer(&peer->server, rpc_server_free);
    assert_int_equal(peer->left, 1);
    finish_call(&caller);
    assert_fails(client, "gone", (RpcOptions){0}, ERROR_RPC_UNAVAILABLE);

    peer->server = serve(peer, peer->address, NULL);
    assert_echoes(client, "back", false);
}

static void *stop_server(void *peer)
{
    g_clear_pointer(&((Peer *)peer)->server, rpc_server_free);
    return NULL;
}

/* Breaks the first server's connection in mid-call. Returns how often the second got the call. */
static int calls_resent(bool repeatable, int expected_code)
{
    g_autoptr(Peer) first = peer_new();
    g_autoptr(Peer) second = peer_new();
    g_autofree char *both = g_strjoin(",", first->address, second->address, NULL);
    g_autoptr(RpcClient) client = client_of(both);
    cancel_fire(second->release);
    Caller caller;
    start_call(&caller, client, "deaf", (RpcOptions){.repeatable = repeatable});
    await_count(first, &first->entered, 1);

    pthread_t stopper;
    assert_int_equal(pthread_create(&stopper, NULL, stop_server, first), 0);
    int code = finish_call(&caller);
    cancel_fire(first->release);
    pthread_join(stopper, NULL);
    assert_int_equal(code, expected_code);
    LOCK_SCOPE(&second->mutex);
    return second->entered;
}

UNIT_TEST(only_a_repeatable_call_is_sent_twice)
{
    assert_int_equal(calls_resent(false, ERROR_RPC), 0);
    assert_int_equal(calls_resent(true, 0), 1);
}

UNIT_TEST(an_address_that_refuses_is_passed_over)
{
    int closed = socket(AF_INET, SOCK_STREAM, 0); /* bound, so it is ours, but not listening */
    struct sockaddr_in local = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    assert_int_equal(bind(closed, (struct sockaddr *)&local, sizeof local), 0);
    getsockname(closed, (struct sockaddr *)&local, &(socklen_t){sizeof local});

    g_autoptr(Peer) peer = peer_new();
    g_autofree char *both = g_strdup_printf(":%d, %s", ntohs(local.sin_port), peer->address);
    g_autoptr(RpcClient) client = client_of(both);
    assert_echoes(client, "once", false);
    await_count(peer, &peer->entered, 1);
    close(closed);
}

UNIT_TEST(bad_and_taken_addresses_are_refused)
{
    const char *const BAD[] = {"", "host", "host:", "host:65536", "host:1,", "unix:/tmp/s:1"};
    for (size_t i = 0; i < G_N_ELEMENTS(BAD); i++)
        assert_null(client_of(BAD[i]));

    g_autoptr(Peer) peer = peer_new();
    g_autoptr(GError) error = NULL;
    assert_null(serve(peer, peer->address, &error));
    assert_contains(error->message, "cannot listen on");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_and_errors_arrive_whole),
        cmocka_unit_test(the_size_limit_is_the_stated_one),
        cmocka_unit_test(blocked_calls_delay_no_other_and_end_with_their_callers),
        cmocka_unit_test(a_deadline_ends_the_call),
        cmocka_unit_test(a_stopping_server_cancels_its_handlers_and_waits_for_them),
        cmocka_unit_test(only_a_repeatable_call_is_sent_twice),
        cmocka_unit_test(an_address_that_refuses_is_passed_over),
        cmocka_unit_test(bad_and_taken_addresses_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
