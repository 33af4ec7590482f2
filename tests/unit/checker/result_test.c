/* When a check may say "equal", and the reply that says so. */
#include "checker/result/result.h"
#include "lib/base/error.h"
#include "lib/rpc/json.h"
#include "tests/unit/unit.h"

enum {
    TABLES = 3,
    SEEDS = 5000,
};

typedef enum {
    ALLOWS_REPAIRED = 1 << 0,
    ALLOWS_FILTERED = 1 << 1,
    ALLOWS_WARNING = 1 << 2,
    ALLOWS_RANGE = 1 << 3,
    PAUSED = 1 << 4, /* this and the next forbid "equal" only together */
    RESUMED = 1 << 5,
    MISSING = 1 << 6,
    EXTRA = 1 << 7,
    KEPT = 1 << 8,
    DIFFERENT = 1 << 9,
    COLLISION = 1 << 10,
    PROBLEM = 1 << 11,
    UNDECIDED = 1 << 12,
    FAILED = 1 << 13,
    UNFINISHED = 1 << 14,
    BACKLOG = 1 << 15,
    QUICK = 1 << 16,
    END_OF_FACTS = 1 << 17,
} ResultFact;

typedef struct {
    CheckTable tables[TABLES];
    TableOutcome outcomes[TABLES];
    GPtrArray *none;
    GPtrArray *one;
    json_t *findings;
    CheckResult result;
} ResultFixture;

static void fixture_init(ResultFixture *fixture)
{
    *fixture = (ResultFixture){
        .none = g_ptr_array_new(), .one = g_ptr_array_new(), .findings = json_array()};
    g_ptr_array_add(fixture->one, "a column");
    for (unsigned i = 0; i < TABLES; i++) {
        fixture->tables[i] = (CheckTable){.label = "t",
                                          .method_reason = "why",
                                          .warnings = fixture->none,
                                          .problems = fixture->none};
        fixture->outcomes[i] = (TableOutcome){&fixture->tables[i], {.rows = 99}, .done = true};
    }
    fixture->result = (CheckResult){.tables = fixture->outcomes,
                                    .table_count = TABLES,
                                    .warnings = fixture->none,
                                    .findings = fixture->findings,
                                    .task = "shop"};
}

static void fixture_clear(ResultFixture *fixture)
{
    g_ptr_array_unref(fixture->none);
    g_ptr_array_unref(fixture->one);
    json_decref(fixture->findings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ResultFixture, fixture_clear)

static void add_facts(ResultFixture *fixture, unsigned index, unsigned facts, uint64_t rows)
{
    CheckResult *result = &fixture->result;
    TableOutcome *outcome = &fixture->outcomes[index];
    uint64_t *of_kind = outcome->counts.of_kind;
    outcome->counts.repaired = facts & ALLOWS_REPAIRED ? rows : 0;
    outcome->counts.kept = facts & KEPT ? rows : 0;
    of_kind[VERDICT_MISSING] = outcome->counts.repaired + (facts & MISSING ? rows : 0);
    of_kind[VERDICT_EXTRA] = outcome->counts.kept + (facts & EXTRA ? rows : 0);
    of_kind[VERDICT_DIFFERENT] = facts & DIFFERENT ? rows : 0;
    of_kind[VERDICT_COLLISION] = facts & COLLISION ? rows : 0;
    of_kind[VERDICT_FILTERED] = facts & ALLOWS_FILTERED ? rows : 0;
    of_kind[VERDICT_UNDECIDED] = facts & UNDECIDED ? rows : 0;
    outcome->error = facts & FAILED ? "denied" : NULL;
    outcome->done = !(facts & UNFINISHED);
    outcome->resumed = facts & RESUMED;
    fixture->tables[index].problems = facts & PROBLEM ? fixture->one : fixture->none;
    fixture->tables[index].warnings = facts & ALLOWS_WARNING ? fixture->one : fixture->none;
    result->omitted.counts[OMISSION_RANGE] += (facts & ALLOWS_RANGE) != 0;
    result->omitted.counts[OMISSION_QUICK] += (facts & QUICK) != 0;
    result->pause = facts & PAUSED ? "it is paused" : result->pause;
    result->saw_backlog |= (facts & BACKLOG) != 0;
}

UNIT_TEST(each_fact_gives_its_verdict_and_message)
{
    static const struct {
        unsigned facts;
        CheckVerdict verdict;
        const char *message;
    } CASES[] = {
        {0, CHECK_EQUAL, "the tables are equal"},
        {ALLOWS_FILTERED | ALLOWS_WARNING | RESUMED, CHECK_EQUAL, "the tables are equal"},
        {PAUSED, CHECK_EQUAL, "the tables are equal"},
        {ALLOWS_REPAIRED, CHECK_EQUAL, "the tables are equal; 2 rows were repaired"},
        {ALLOWS_RANGE, CHECK_EQUAL, "the tables are equal; 1 table is checked only within a range"},
        {QUICK, CHECK_NO_DIFFERENCE,
         "no difference was found; 1 table had a quick check: only row counts were compared"},
        {BACKLOG | QUICK, CHECK_BEHIND,
         "the task was paused; rows were compared as of where it stands, and `resume-task shop` "
         "brings later changes"},
        {PAUSED | RESUMED | ALLOWS_REPAIRED, CHECK_BEHIND,
         "it is paused; rows were compared and repaired as of where it stands, and `resume-task "
         "shop` brings later changes"},
        {MISSING | ALLOWS_REPAIRED, CHECK_DIFFERS, "1 of 3 tables differ; 2 rows were repaired"},
        {EXTRA, CHECK_DIFFERS, "1 of 3 tables differ"},
        {KEPT, CHECK_DIFFERS, "1 of 3 tables differ"},
        {DIFFERENT | BACKLOG, CHECK_DIFFERS, "1 of 3 tables differ"},
        {COLLISION, CHECK_DIFFERS, "1 of 3 tables differ"},
        {PROBLEM, CHECK_DIFFERS, "1 of 3 tables differ"},
        {UNDECIDED | EXTRA, CHECK_INCOMPLETE,
         "1 of 3 tables differ; 2 rows kept changing, and are undecided"},
        {FAILED | UNFINISHED, CHECK_INCOMPLETE, "1 of 3 tables could not be checked: denied"},
        {UNFINISHED, CHECK_INCOMPLETE, "1 of 3 tables are not checked yet"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(ResultFixture) fixture;
        fixture_init(&fixture);
        add_facts(&fixture, 1, CASES[i].facts, 2);
        CheckVerdict verdict = CASES[i].verdict;
        g_autoptr(json_t) reply = check_result_to_json(&fixture.result);
        assert_string_equal(json_string_value(json_object_get(reply, "msg")), CASES[i].message);
        assert_int_equal(check_result_verdict(&fixture.result), verdict);
        assert_int_equal(json_is_true(json_object_get(reply, "result")),
                         verdict != CHECK_INCOMPLETE && verdict != CHECK_BEHIND);
    }
}

UNIT_TEST(equal_is_said_exactly_when_nothing_forbids_it)
{
    unsigned equal_count = 0;
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_auto(ResultFixture) fixture;
        fixture_init(&fixture);
        unsigned all = 0;
        for (unsigned i = 0; i < TABLES; i++) {
            unsigned facts = 0;
            for (unsigned fact = 1; fact < END_OF_FACTS; fact <<= 1)
                facts |= g_rand_int_range(random, 0, fact < MISSING ? 4 : 30) == 0 ? fact : 0;
            add_facts(&fixture, i, facts, (uint64_t)g_rand_int_range(random, 1, 4));
            all |= facts;
        }
        bool consistent = (all & ~(unsigned)QUICK) < MISSING && !(all & PAUSED && all & RESUMED);
        bool equal = check_result_verdict(&fixture.result) == CHECK_EQUAL;
        g_autoptr(json_t) reply = check_result_to_json(&fixture.result);
        if (equal != (consistent && !(all & QUICK)) ||
            json_is_true(json_object_get(reply, "consistent")) != consistent)
            fail_msg("seed %u has the wrong verdict for facts %#x", seed, all);
        equal_count += equal;
    }
    assert_in_range(equal_count, SEEDS / 10, SEEDS / 2);
}

static void assert_reply(const CheckResult *result, const char *expected)
{
    g_autoptr(json_t) reply = check_result_to_json(result);
    g_autofree char *text = json_dumps(reply, JSON_COMPACT);
    assert_string_equal(g_strdelimit(text, "\"", '\''), expected);
}

/* The check history stores these replies, so their fields cannot change. */
UNIT_TEST(replies_keep_their_fields)
{
    g_auto(ResultFixture) fixture;
    fixture_init(&fixture);
    add_facts(&fixture, 0, COLLISION | ALLOWS_WARNING, 2);
    fixture.result.table_count = 1;
    assert_reply(&fixture.result,
                 "{'result':true,'msg':'1 of 1 tables differ','consistent':false,'tables':[{"
                 "'target':'t','method':'digest','rows':99,'missing':0,'extra':0,'different':2,"
                 "'undecided':0,'collisions':2,'filtered':0,'repaired':0,'methodReason':'why',"
                 "'resumed':false,'problems':[]}],'warnings':['t: a column'],'findings':[],"
                 "'omissions':[]}");
    g_autoptr(GError) error = NULL;
    error_report(&error, ERROR_NOT_FOUND, "gone");
    assert_reply(&(CheckResult){.failure = error, .id = 7},
                 "{'result':false,'msg':'[code=11207:class=functional:scope=internal:level=medium] "
                 "gone','consistent':false,'tables':[],'id':7,"
                 "'resumed':false}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fact_gives_its_verdict_and_message),
        cmocka_unit_test(equal_is_said_exactly_when_nothing_forbids_it),
        cmocka_unit_test(replies_keep_their_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
