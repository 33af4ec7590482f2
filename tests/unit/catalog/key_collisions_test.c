#include "lib/catalog/key_collisions.h"
#include "tests/unit/unit.h"

#define CI "utf8mb4_general_ci"
#define PADDED "utf8mb4_bin"
#define EXACT "utf8mb4_0900_bin"

static GArray *key_of(const ComparedPart parts[2])
{
    GArray *key = ARRAY_OF(ComparedPart);
    return g_array_append_vals(key, parts, parts[1].column ? 2 : 1);
}

UNIT_TEST(a_key_is_vouched_for_only_by_one_that_is_no_finer)
{
    static const struct {
        ComparedPart source[2];
        ComparedPart target[2];
        bool kept;
    } CASES[] = {
        {{{.column = "a"}}, {{.column = "A"}}, true},
        {{{.column = "a"}}, {{.column = "b"}, {.column = "a"}}, true},
        {{{.column = "a"}, {.column = "b"}}, {{.column = "a"}}, false},
        {{{.column = "a", CI}}, {{.column = "a", CI}}, true},
        {{{.column = "a", CI}}, {{.column = "a", PADDED}}, true},
        {{{.column = "a", CI}}, {{.column = "a"}}, true},
        {{{.column = "a", PADDED}}, {{.column = "a", CI}}, false},
        {{{.column = "a", CI}}, {{.column = "a", "utf8mb4_0900_ai_ci"}}, false},
        {{{.column = "a", EXACT}}, {{.column = "a", PADDED}}, false},
        {{{.column = "a", EXACT}}, {{.column = "a", "utf8mb4_nopad_bin"}}, true},
        {{{.column = "a", EXACT}}, {{.column = "a", EXACT, .trims = true}}, false},
        {{{.column = "a", EXACT, .trims = true}}, {{.column = "a", PADDED}}, true},
        {{{.column = "a"}}, {{.column = "a", EXACT}}, false},
        {{{.column = "a", CI}}, {{.column = "a", CI, 5}}, false},
        {{{.column = "a", CI, 6}}, {{.column = "a", CI, 5}}, false},
        {{{.column = "a", CI, 5}}, {{.column = "a", CI, 5}}, true},
        {{{.column = "a", CI, 5}}, {{.column = "a", CI}}, true},
        {{{.column = "a", CI, 5}}, {{.column = "a", NULL, 5}}, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GArray) source = key_of(CASES[i].source);
        g_autoptr(GArray) target = key_of(CASES[i].target);
        if (key_keeps_rows_apart(source, target) != CASES[i].kept)
            fail_msg("case %zu", i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_vouched_for_only_by_one_that_is_no_finer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
