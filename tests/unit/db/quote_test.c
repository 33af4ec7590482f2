#include "lib/db/quote.h"
#include "tests/unit/unit.h"

UNIT_TEST(bytes_are_escaped_wherever_they_stand)
{
    static const char *const ESCAPES[UINT8_MAX + 1] = {
        ['\0'] = "\\0", ['\''] = "''", ['\\'] = "\\\\"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 3000; round++) {
        size_t size = (size_t)g_rand_int_range(random, 0, round % 50 ? 70 : 9000);
        int one_in = g_rand_int_range(random, 1, 40);
        g_autofree uint8_t *bytes = g_malloc(size);
        g_autoptr(GString) expected = g_string_new("x='");
        for (size_t i = 0; i < size; i++) {
            bytes[i] = g_rand_int_range(random, 0, one_in)
                           ? (uint8_t)g_rand_int(random)
                           : (uint8_t) "'\\"[g_rand_int(random) % 3];
            if (ESCAPES[bytes[i]])
                g_string_append(expected, ESCAPES[bytes[i]]);
            else
                g_string_append_c(expected, (char)bytes[i]);
        }
        g_string_append_c(expected, '\'');

        g_autoptr(GString) sql = g_string_new("x=");
        quote_bytes(sql, slice_of(bytes, size));
        assert_int_equal(sql->len, expected->len);
        assert_string_equal(sql->str, expected->str);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(bytes_are_escaped_wherever_they_stand)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
