#include <float.h>
#include <math.h>

#include "checker/row/cause.h"
#include "checker/row/json_hash.h"
#include "checker/row/value.h"
#include "tests/unit/unit.h"

static void assert_form(ValueForm form, const char *wire, const char *expected)
{
    g_autoptr(Arena) arena = arena_new();
    Slice value = value_from_wire(&(CheckColumn){.form = form}, NULL, slice_of_string(wire), arena);
    assert_string_equal(arena_string(arena, value), expected);
}

UNIT_TEST(a_value_has_one_spelling)
{
    assert_form(FORM_NUMBER, "00042", "42");
    assert_form(FORM_NUMBER, "-2.500", "-2.5");
    assert_form(FORM_NUMBER, "100", "100");
    assert_form(FORM_NUMBER, "1.5e3", "1500");
    assert_form(FORM_NUMBER, "15E-3", "0.015");
    assert_form(FORM_NUMBER, "-0.00", "0");
    assert_form(FORM_DATETIME, "2030-01-10", "2030-01-10 00:00:00");
    assert_form(FORM_DATETIME, "2030-01-05 12:00:10.000", "2030-01-05 12:00:10");
    assert_form(FORM_TIME, "-00:00:00.010", "-00:00:00.01");
    assert_form(FORM_SET, "y,xx,x", "x,xx,y");
}

UNIT_TEST(text_that_is_no_number_stays_as_it_is)
{
    static const char *const TEXTS[] = {"", "-", ".", "1e", "1e+", "7 ", "0x1", "1e99999999999"};
    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++)
        assert_form(FORM_NUMBER, TEXTS[i], TEXTS[i]);
}

UNIT_TEST(every_double_reads_back_from_its_form)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autoptr(Arena) arena = arena_new();
    for (int i = 0; i < 5000; i++, arena_reset(arena)) {
        double number = ldexp(g_rand_double_range(random, -1, 1),
                              g_rand_int_range(random, DBL_MIN_EXP - DBL_MANT_DIG, DBL_MAX_EXP));
        Slice text = value_of_double(number, arena);
        assert_true(value_is_number(text));
        assert_true(value_as_double(text) == number);
    }
}

static bool are_one_document(const char *a, const char *b)
{
    g_autoptr(Arena) arena = arena_new();
    XXH128_hash_t first, second;
    assert_true(json_hash(slice_of_string(a), arena, &first));
    assert_true(json_hash(slice_of_string(b), arena, &second));
    return XXH128_isEqual(first, second);
}

UNIT_TEST(json_is_compared_by_value)
{
    assert_true(are_one_document("{\"a\":1,\"b\":[2.0]}", " { \"b\" : [ 2 ] , \"a\" : 1e0 } "));
    assert_true(are_one_document("\"\\ud83d\\ude00\\/\"", "\"😀/\""));
    assert_true(are_one_document("{\"a\":1,\"a\":2}", "{\"a\":2}"));
    static const char *const UNLIKE[] = {
        "[]",
        "{}",
        "\"\"",
        "[[]]",
        "[[],[]]",
        "[1,2]",
        "[2,1]",
        "[[1],2]",
        "[[1,2]]",
        "1",
        "\"1\"",
        "true",
        "\"true\"",
        "null",
        "{\"a\":\"b\"}",
        "{\"b\":\"a\"}",
        "[\"a\",\"b\"]",
        "{\"a\":1,\"b\":2}",
        "{\"a\":2,\"b\":1}",
        "9007199254740993",
        "9007199254740992",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(UNLIKE); i++)
        for (size_t k = 0; k < i; k++)
            assert_false(are_one_document(UNLIKE[i], UNLIKE[k]));
}

UNIT_TEST(a_document_that_is_cut_short_or_too_deep_is_not_json)
{
    static const char WHOLE[] = "{\"a\\ud83d\\ude00\": [1.5e3, \"\\n\", null]}";
    g_autoptr(Arena) arena = arena_new();
    XXH128_hash_t hash;
    for (size_t size = 1; size < strlen(WHOLE); size++) {
        g_autofree char *start = g_memdup2(WHOLE, size);
        assert_false(json_hash(slice_of(start, size), arena, &hash));
    }
    g_autofree char *deep = g_strnfill(100000, '[');
    assert_false(json_hash(slice_of_string(deep), arena, &hash));
}

UNIT_TEST(a_cause_is_given_only_where_the_values_show_it)
{
    static const struct {
        ValueForm form;
        const char *source, *target, *cause;
    } CASES[] = {
        {FORM_DATETIME, "2030-01-05 00:00:00", "2030-01-04 18:15:00", "time shift of -05:45"},
        {FORM_DATETIME, "2030-01-05 00:00:00.7", "2030-01-05 00:00:01", "lost precision"},
        {FORM_DATETIME, "2030-01-05 00:00:00", "2030-01-05 01:00:01", NULL},
        {FORM_DATETIME, "2030-01-05 00:00:00", "2030-02-05 00:00:00", NULL},
        {FORM_NUMBER, "2.555", "2.56", "lost precision"},
        {FORM_NUMBER, "1234567", "1234570", "lost precision"},
        {FORM_NUMBER, "-40000", "-32768", "truncation"},
        {FORM_NUMBER, "1234567", "1234568", NULL},
        {FORM_NUMBER, "2.555", "3.55", NULL},
        {FORM_BYTES, "abcdef", "abc", "truncation"},
        {FORM_BYTES, "a中b", "a???b", "characters were replaced"},
        {FORM_BYTES, "é", "Ã©", "taken for latin1"},
        {FORM_BYTES, "abc", "a?c", NULL},
        {FORM_BYTES, "abc", "", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *cause =
            cause_of_values(&(CheckColumn){.form = CASES[i].form}, slice_of_string(CASES[i].source),
                            slice_of_string(CASES[i].target));
        if (CASES[i].cause)
            assert_contains(cause, CASES[i].cause);
        else
            assert_null(cause);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_has_one_spelling),
        cmocka_unit_test(text_that_is_no_number_stays_as_it_is),
        cmocka_unit_test(every_double_reads_back_from_its_form),
        cmocka_unit_test(json_is_compared_by_value),
        cmocka_unit_test(a_document_that_is_cut_short_or_too_deep_is_not_json),
        cmocka_unit_test(a_cause_is_given_only_where_the_values_show_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
