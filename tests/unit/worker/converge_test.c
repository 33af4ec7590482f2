#include "worker/source/converge.h"

#include "lib/rpc/message.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 500,
    COMMANDS = 30,
};

static Pb__SubtaskSpec spec_of(char *run_id, Pb__Stage stage, uint64_t turn)
{
    Pb__SubtaskSpec spec = PB__SUBTASK_SPEC__INIT;
    spec.run_id = run_id;
    spec.stage = stage;
    spec.turn = turn;
    return spec;
}

UNIT_TEST(another_file_sets_the_subtask_up_again)
{
    Pb__SubtaskSpec wanted = spec_of("r", PB__STAGE__Running, 2);
    SubtaskFacts facts = {.run_id = "r", .config = "old", .turn = 1, .phase = RUN_ACTIVE};
    assert_int_equal(converge_subtask(&wanted, &facts, 0), STEP_STOP);
    facts.phase = RUN_NONE;
    assert_int_equal(converge_subtask(&wanted, &facts, 0), STEP_REMOVE);
}

UNIT_TEST(an_error_pause_lasts_until_the_next_turn)
{
    Pb__SubtaskSpec wanted = spec_of("r", PB__STAGE__Running, 1);
    SubtaskFacts facts = {.run_id = "r", .config = "", .turn = 1};
    assert_int_equal(converge_subtask(&wanted, &facts, 0), STEP_NONE);
    wanted.turn = 2;
    assert_int_equal(converge_subtask(&wanted, &facts, 0), STEP_START);
    facts.editing = true;
    assert_int_equal(converge_subtask(&wanted, &facts, 0), STEP_NONE);
    facts = (SubtaskFacts){.run_id = "r", .config = "", .turn = 1, .broken = true};
    assert_int_equal(converge_subtask(&wanted, &facts, 0), STEP_REMOVE);
}

UNIT_TEST(a_fenced_subtask_starts_anew_at_its_next_turn_or_binding)
{
    Pb__SubtaskSpec wanted = spec_of("r", PB__STAGE__Running, 1);
    SubtaskFacts facts = {.run_id = "r", .config = "", .turn = 1, .fenced = true};
    assert_int_equal(converge_subtask(&wanted, &facts, 0), STEP_NONE);
    wanted.turn = 2;
    assert_int_equal(converge_subtask(&wanted, &facts, 0), STEP_REMOVE);

    Pb__SourceSpec source = PB__SOURCE_SPEC__INIT;
    source.generation = 7;
    assert_false(
        converge_source_is_obsolete(&source, &(SourceFacts){.config = "", .generation = 7}, 0));
    assert_true(
        converge_source_is_obsolete(&source, &(SourceFacts){.config = "", .generation = 5}, 0));
}

UNIT_TEST(a_run_is_aborted_only_after_its_grace)
{
    SubtaskFacts facts = {.run_id = "r", .config = "", .turn = 1, .phase = RUN_ACTIVE};
    assert_int_equal(converge_subtask(NULL, &facts, 100), STEP_STOP);
    facts.phase = RUN_STOPPING;
    facts.stopping_since_ms = 100;
    assert_int_equal(converge_subtask(NULL, &facts, 99 + CONVERGE_GRACE_MS), STEP_NONE);
    assert_int_equal(converge_subtask(NULL, &facts, 100 + CONVERGE_GRACE_MS), STEP_ABORT);
}

UNIT_TEST(a_source_is_reopened_when_changed_or_broken)
{
    Pb__SourceSpec wanted = PB__SOURCE_SPEC__INIT;
    wanted.config = "one";
    SourceFacts facts = {.config = "one"};
    assert_false(converge_source_is_obsolete(&wanted, &facts, CONVERGE_REOPEN_MS));
    assert_true(converge_source_is_obsolete(NULL, &facts, 0));
    facts.broken = true;
    assert_false(converge_source_is_obsolete(&wanted, &facts, CONVERGE_REOPEN_MS - 1));
    assert_true(converge_source_is_obsolete(&wanted, &facts, CONVERGE_REOPEN_MS));
    assert_true(converge_source_is_obsolete(&wanted, &(SourceFacts){.config = "two"}, 0));
}

UNIT_TEST(another_cluster_starts_its_revisions_afresh)
{
    Pb__Assignment held = PB__ASSIGNMENT__INIT;
    held.cluster_id = "old";
    held.revision = 7;
    Pb__Assignment offered = held;
    assert_false(assignment_supersedes(&offered, &held));
    offered.cluster_id = "new";
    offered.revision = 1;
    assert_true(assignment_supersedes(&offered, &held));
}

/* A worker with one subtask at most, whose runs end only when they are aborted. */
typedef struct {
    const Pb__Assignment *held;
    bool exists;
    SubtaskFacts facts;
    int64_t now_ms;
    uint64_t last_start; /* the revision that began the latest run */
} Model;

static void model_receive(Model *model, const Pb__Assignment *assignment)
{
    if (assignment_supersedes(assignment, model->held))
        model->held = assignment;
}

static void model_step(Model *model)
{
    const Pb__SubtaskSpec *wanted = assignment_subtask(model->held, "", "");
    SubtaskFacts *facts = &model->facts;
    model->now_ms += CONVERGE_GRACE_MS / 2;
    if (!model->exists) {
        model->exists = wanted != NULL;
        *facts = (SubtaskFacts){.run_id = wanted ? wanted->run_id : NULL, .config = ""};
        return;
    }
    SubtaskStep step = converge_subtask(wanted, facts, model->now_ms);
    if (step == STEP_START || step == STEP_HOLD || step == STEP_REMOVE)
        assert_int_equal(facts->phase, RUN_NONE);
    if (step == STEP_START) {
        assert_true(model->held->revision > model->last_start);
        model->last_start = model->held->revision;
        facts->phase = RUN_ACTIVE;
    }
    if (wanted && (step == STEP_START || step == STEP_HOLD))
        facts->turn = wanted->turn;
    if (step == STEP_STOP) {
        facts->phase = RUN_STOPPING;
        facts->stopping_since_ms = model->now_ms;
    }
    if (step == STEP_ABORT)
        facts->phase = RUN_NONE;
    model->exists = step != STEP_REMOVE;
}

/* After a random one of start, stop, pause and resume. */
static Pb__Assignment *next_assignment(Arena *arena, GRand *random, const Pb__Assignment *last)
{
    Pb__Assignment *next = message_new(arena, &pb__assignment__descriptor);
    next->revision = last->revision + 1;
    if (last->n_subtasks && g_rand_int_range(random, 0, 4) == 0)
        return next;
    Pb__SubtaskSpec spec =
        spec_of(message_printf(arena, "%d", (int)next->revision), PB__STAGE__Running, 1);
    if (last->n_subtasks)
        spec = spec_of(last->subtasks[0]->run_id,
                       g_rand_boolean(random) ? PB__STAGE__Running : PB__STAGE__Paused,
                       last->subtasks[0]->turn + 1);
    MESSAGE_APPEND(arena, next, subtasks, message_copy(arena, &spec));
    return next;
}

static void simulate(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(Arena) arena = arena_new();
    const Pb__Assignment *history[COMMANDS + 1] = {message_new(arena, &pb__assignment__descriptor)};
    Model model = {.held = history[0]};
    for (int i = 1; i <= COMMANDS; i++) {
        history[i] = next_assignment(arena, random, history[i - 1]);
        for (int events = g_rand_int_range(random, 0, 6); events > 0; events--) {
            model_receive(&model, history[g_rand_int_range(random, MAX(i - 4, 0), i + 1)]);
            model_step(&model);
        }
    }
    model_receive(&model, history[COMMANDS]);
    for (int i = 0; i < 10; i++) {
        model_receive(&model, history[g_rand_int_range(random, 0, COMMANDS)]);
        model_step(&model);
    }
    const Pb__SubtaskSpec *wanted = assignment_subtask(history[COMMANDS], "", "");
    assert_int_equal(model.exists, wanted != NULL);
    if (wanted) {
        assert_string_equal(model.facts.run_id, wanted->run_id);
        assert_int_equal(model.facts.turn, wanted->turn);
        assert_int_equal(model.facts.phase,
                         wanted->stage == PB__STAGE__Running ? RUN_ACTIVE : RUN_NONE);
    }
}

UNIT_TEST(lost_repeated_and_reordered_assignments_end_at_the_latest)
{
    for (guint32 seed = 0; seed < SEEDS; seed++)
        simulate(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_pause_lasts_until_the_next_turn),
        cmocka_unit_test(another_file_sets_the_subtask_up_again),
        cmocka_unit_test(a_fenced_subtask_starts_anew_at_its_next_turn_or_binding),
        cmocka_unit_test(a_run_is_aborted_only_after_its_grace),
        cmocka_unit_test(a_source_is_reopened_when_changed_or_broken),
        cmocka_unit_test(another_cluster_starts_its_revisions_afresh),
        cmocka_unit_test(lost_repeated_and_reordered_assignments_end_at_the_latest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
