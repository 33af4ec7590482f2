/* The documents are as MySQL 8.4 logs them, and it makes the same ones from the expected SQL. */
#include "tests/unit/binlog/support.h"

#include "lib/binlog/json/json.h"

#define TYPED(value, type)                                                                  \
    "(SELECT CAST(v AS JSON) FROM JSON_TABLE(CAST(" value " AS JSON), '$' COLUMNS (v " type \
    " PATH '$' ERROR ON ERROR)) AS t)"

static void assert_sql(Slice document, const char *expression)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_autofree char *expected = g_strdup_printf("CAST(%s AS JSON)", expression);
    assert_true(json_append_sql(sql, document, NULL));
    assert_string_equal(sql->str, expected);
}

static void assert_refused(Slice document, ErrorCode code, const char *cause)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    GError *error = NULL;
    expect_error(json_append_sql(sql, document, &error), &error, code, cause);
    assert_true(sql->len < 100 * document.size);
}

UNIT_TEST(text_is_cast_where_that_is_exact)
{
    assert_sql(BYTES(""), "'null'");
    assert_sql(BYTES("\x0c\4'\"\n\0"), "'\"''\\\\\"\\\\n\\\\u0000\"'");
    assert_sql(BYTES("\x09\xff\xff\xff\xff\0\0\0\0"), "'4294967295'");
    assert_sql(BYTES("\x0a\0\0\0\0\1\0\0\0"), "'4294967296'");
    assert_sql(BYTES("\2\1\0\x0f\0\x09\7\0\0\0\0\0\0\0\0\x80"), "'[-9223372036854775808]'");
}

UNIT_TEST(other_members_keep_their_types)
{
    assert_sql(BYTES("\x09\0\0\0\0\1\0\0\0"), "4294967296");
    assert_sql(BYTES("\0\2\0\x14\0\x12\0\1\0\x13\0\1\0\6\5\0\4\0\0*b"),
               "JSON_OBJECT('*',CAST(5 AS UNSIGNED),'b',CAST('null' AS JSON))");
    assert_sql(BYTES("\2\3\0\x0d\0\6\1\0\6\2\0\6\3\0"),
               "JSON_ARRAY(CAST(1 AS UNSIGNED),CAST(2 AS UNSIGNED),CAST(3 AS UNSIGNED))");
    assert_sql(BYTES("\x0f\xf6\4\3\2\x81\x32"), "1.50");
    assert_sql(BYTES("\x0f\xf6\3\1\0\x85"), "5.");
    assert_sql(BYTES("\x0f\x0c\x08\0\0\0\0\0\x42\xa5\x19"),
               "TIMESTAMP'2020-01-01 00:00:00.000000'");
    assert_sql(BYTES("\x0f\7\x08\x20\xa1\7\x83\x10\x42\xa5\x19"),
               TYPED("'\"2020-01-01 01:02:03.500000\"'", "TIMESTAMP(6)"));
    assert_sql(BYTES("\x0f\x0f\2\0\xff"), "_binary x'00ff'");
    assert_sql(BYTES("\x0f\xfc\2\0\xff"), TYPED("x'00ff'", "BLOB"));
    assert_sql(BYTES("\x0f\xfe\2\0\xff"), TYPED("x'00ff'", "BINARY(2)"));
    assert_sql(BYTES("\x0f\x10\2\1\2"), TYPED("258", "BIT(16)"));
}

UNIT_TEST(a_few_such_members_are_patched_into_the_text)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    assert_true(json_append_sql(sql,
                                BYTES("\2\2\0\x1e\0\5\7\0\0\x0a\0"
                                      "\2\0\x14\0\x12\0\1\0\x13\0\1\0\4\0\0\6\5\0ab"),
                                NULL));
    assert_string_equal(
        sql->str, "JSON_REPLACE('[7, {\"a\": null, \"b\": 0}]','$[1].\"b\"',CAST(5 AS UNSIGNED))");
}

static Slice double_document(double number, uint8_t bytes[9])
{
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    bits = GUINT64_TO_LE(bits);
    bytes[0] = 0x0b;
    memcpy(bytes + 1, &bits, sizeof bits);
    return slice_of(bytes, 9);
}

UNIT_TEST(doubles_avoid_the_json_parser_where_it_rounds)
{
    static const struct {
        double number;
        const char *sql;
    } CASES[] = {
        {5, "'5.0'"},
        {-0.0, "'-0.0'"},
        {1e15, "'1e15'"},
        {1.5e-15, "'0.0000000000000015'"},
        {1e-16, "'1e-16'"},
        {1e23, "1e23"},
        {5e-324, "5e-324"},
        {1.0 / 3, "0.3333333333333333e0"},
        {0x1p122, "5.316911983139664e36"},
    };
    uint8_t bytes[9];
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_sql(double_document(CASES[i].number, bytes), CASES[i].sql);
}

UNIT_TEST(printed_doubles_read_back_the_same)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 10000; i++) {
        int power =
            i % 2 ? g_rand_int_range(random, -1074, 1024) : g_rand_int_range(random, -60, 60);
        double number = __builtin_ldexp(g_rand_double_range(random, -1, 1), power);
        uint8_t bytes[9];
        assert_true(
            json_append_text(g_string_truncate(text, 0), double_document(number, bytes), NULL));
        assert_true(g_ascii_strtod(text->str, NULL) == number);
    }
}

UNIT_TEST(what_no_sql_can_make_is_refused_by_name)
{
    assert_refused(BYTES("\x0f\xfd\1a"), ERROR_UNSUPPORTED, "type 253 (VAR_STRING)");
    assert_refused(BYTES("\x0f\x10\x09ninebytes"), ERROR_UNSUPPORTED, "(BIT) and 9 bytes");
    assert_refused(BYTES("\x0f\x0b\x08\0\0\0\5\x91\xd8\xff\xff"), ERROR_UNSUPPORTED,
                   "TIME \"-630:59:59");
    assert_refused(BYTES("\x0f\7\x08\0\0\0\0\0\x42\xa5\x1b"), ERROR_UNSUPPORTED,
                   "TIMESTAMP \"2177");
}

/* Arrays within arrays, in which all `count` members of each are the same bytes. */
static GString *nested_arrays(unsigned depth, uint8_t count)
{
    GString *document = g_string_new_len("\0\0\4\0", 4);
    for (unsigned level = 1; level < depth; level++) {
        char header_size = (char)(4 + 3 * count);
        for (unsigned i = 0; i < count; i++)
            g_string_prepend_len(document, (char[]){2, header_size, 0}, 3);
        size_t size = document->len + 4;
        g_string_prepend_len(document, (char[]){(char)count, 0, (char)size, (char)(size >> 8)}, 4);
    }
    return g_string_prepend_c(document, 2);
}

UNIT_TEST(deep_and_self_sharing_documents_are_refused)
{
    g_autoptr(GString) deepest = nested_arrays(100, 1);
    g_autoptr(GString) too_deep = nested_arrays(101, 1);
    g_autoptr(GString) shared = nested_arrays(90, 2);
    g_autoptr(GString) text = g_string_new(NULL);
    assert_true(json_append_text(text, slice_of(deepest->str, deepest->len), NULL));
    assert_int_equal(text->len, 200);
    assert_refused(slice_of(too_deep->str, too_deep->len), ERROR_BINLOG_CORRUPT, "100 levels");
    assert_refused(slice_of(shared->str, shared->len), ERROR_BINLOG_CORRUPT, "damaged");
    assert_refused(BYTES("\2\1\0\7\0\2\0\0"), ERROR_BINLOG_CORRUPT, "damaged"); /* holds itself */
    for (size_t size = 1; size < deepest->len; size++)
        assert_refused(slice_of(deepest->str, size), ERROR_BINLOG_CORRUPT, "damaged");
}

UNIT_TEST(changes_apply_in_order)
{
    Slice diff = BYTES("\2\3$.a"
                       "\2\3$.'"
                       "\1\4$[1]\2\4\1"
                       "\1\3$.b\3\x0c\1x");
    g_autoptr(GString) sql = g_string_new(NULL);
    assert_true(json_diff_append_sql(sql, "`j`", diff, false, NULL));
    assert_string_equal(sql->str, "JSON_INSERT(JSON_ARRAY_INSERT(JSON_REMOVE(`j`,'$.a','$.'''),"
                                  "'$[1]',CAST('true' AS JSON)),'$.b',CAST('\"x\"' AS JSON))");
    assert_true(json_diff_append_sql(g_string_truncate(sql, 0), "`j`", diff, true, NULL));
    assert_string_equal(sql->str,
                        "JSON_INSERT(JSON_ARRAY_INSERT(JSON_REMOVE(JSON_REMOVE(`j`,'$.a'),'$.'''),"
                        "'$[1]',JSON_EXTRACT('true','$')),'$.b',JSON_EXTRACT('\"x\"','$'))");
    assert_true(json_diff_append_sql(g_string_truncate(sql, 0), "`j`", BYTES(""), false, NULL));
    assert_string_equal(sql->str, "`j`");

    GError *error = NULL;
    expect_error(json_diff_append_sql(sql, "j", slice_of(diff.data, diff.size - 1), false, &error),
                 &error, ERROR_BINLOG_CORRUPT, "damaged");
    expect_error(json_diff_append_sql(sql, "j", BYTES("\1\x09$[last-9]\2\4\1"), true, &error),
                 &error, ERROR_UNSUPPORTED, "$[last-9]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_cast_where_that_is_exact),
        cmocka_unit_test(other_members_keep_their_types),
        cmocka_unit_test(a_few_such_members_are_patched_into_the_text),
        cmocka_unit_test(doubles_avoid_the_json_parser_where_it_rounds),
        cmocka_unit_test(printed_doubles_read_back_the_same),
        cmocka_unit_test(what_no_sql_can_make_is_refused_by_name),
        cmocka_unit_test(deep_and_self_sharing_documents_are_refused),
        cmocka_unit_test(changes_apply_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
