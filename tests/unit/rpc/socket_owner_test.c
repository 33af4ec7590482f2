#include "lib/rpc/socket_owner.h"

#include <glib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/rpc/local_user.h"
#include "tests/unit/unit.h"

typedef bool Finder(const TcpEnd *local, const TcpEnd *remote, uid_t *owner);

static void check_finder(Finder *find)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    TcpEnd caller;
    TcpEnd server;
    assert_true(tcp_ends_of_socket(client, &caller, &server));

    uid_t owner = geteuid() + 1;
    assert_true(find(&caller, &server, &owner));
    assert_int_equal(owner, geteuid());
    assert_true(find(&server, NULL, &owner));
    assert_false(find(&caller, NULL, &owner));
    assert_false(find(&server, &server, &owner)); /* the listener does not stand in for a caller */
    close(client);
    assert_false(find(&caller, &server, &owner));
    close(listener);
    assert_false(find(&server, NULL, &owner));
}

UNIT_TEST(only_an_open_socket_has_an_owner)
{
    check_finder(socket_owner_find);
    check_finder(socket_owner_find_in_proc);
}

UNIT_TEST(a_mapped_address_is_its_ipv4_address)
{
    TcpEnd plain;
    TcpEnd mapped;
    assert_true(tcp_end_parse("127.0.0.9:80", &plain));
    assert_true(tcp_end_parse("[::ffff:127.0.0.9]:80", &mapped));
    assert_true(IN6_ARE_ADDR_EQUAL(&plain.address, &mapped.address));
    assert_int_equal(mapped.port, 80);
    assert_false(tcp_end_parse("localhost:80", &plain));
}

UNIT_TEST(users_are_listed_by_name_number_or_group)
{
    assert_true(local_user_is_listed(0, "no-such-user, root", NULL));
    assert_true(local_user_is_listed(0, NULL, "0"));
    assert_true(local_user_is_listed(54321, "54321", NULL));
    assert_false(local_user_is_listed(0, "no-such-user,", "no-such-group,"));
    assert_false(local_user_is_listed(54321, "root", "0"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_open_socket_has_an_owner),
        cmocka_unit_test(a_mapped_address_is_its_ipv4_address),
        cmocka_unit_test(users_are_listed_by_name_number_or_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
