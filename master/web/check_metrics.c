/* A sample is {TASK: {up, running, failed, checks: [..], validators: [..]}}. */
#include "master/web/check_metrics.h"

#include "lib/daemon/metrics.h"
#include "lib/daemon/vitals.h"
#include "master/web/quality.h"
#include "master/web/validation.h"

typedef struct {
    const char *name;
    const char *help;
    const char *key;
    const char *list;  /* in whose entries the key is; NULL if it is the task's own */
    const char *label; /* the key that tells those entries apart */
} CheckMetric;

static const CheckMetric METRICS[] = {
    {"sluice_check_up", "Whether the task's checks and validators can be read.", "up", NULL, NULL},
    {"sluice_check_running", "Whether a data check is under way.", "running", NULL, NULL},
    {"sluice_check_failed", "Whether the last check failed before it compared a table.", "failed",
     NULL, NULL},
    {"sluice_check_consistent", "Whether the check found every table equal.", "consistent",
     "checks", "kind"},
    {"sluice_check_different_rows", "Missing, extra and different rows that it did not repair.",
     "different", "checks", "kind"},
    {"sluice_check_timestamp_seconds", "When the check ended, as Unix time.", "ended", "checks",
     "kind"},
    {"sluice_validator_running", "Whether the validator runs, with no error.", "running",
     "validators", "source"},
    {"sluice_validator_failed", "Whether an error holds the validator up.", "failed", "validators",
     "source"},
    {"sluice_validator_errors", "Wrong rows that are neither ignored nor resolved.", "errors",
     "validators", "source"},
};

static bool is_set(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static json_t *figures_of(const json_t *check)
{
    g_autoptr(GDateTime) ended = g_date_time_new_from_iso8601(vitals_text(check, "ended"), NULL);
    json_int_t different = vitals_number(check, "missing") + vitals_number(check, "extra") +
                           vitals_number(check, "different") - vitals_number(check, "repaired");
    return json_pack("{s:s, s:b, s:I, s:I}", "kind", is_set(check, "quick") ? "quick" : "full",
                     "consistent", is_set(check, "consistent"), "different", MAX(different, 0),
                     "ended", (json_int_t)(ended ? g_date_time_to_unix(ended) : 0));
}

static void add_checks(json_t *task, const json_t *checks)
{
    json_t *standing = json_array();
    const json_t *finished = NULL;
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        if (!finished && g_str_equal(vitals_text(check, "state"), "finished"))
            finished = check;
        if (is_set(check, "standing"))
            json_array_append_new(standing, figures_of(check));
    }
    bool running = g_str_equal(vitals_text(json_array_get(checks, 0), "state"), "running");
    json_object_update_new(task, json_pack("{s:b, s:b, s:o}", "running", running, "failed",
                                           finished && !is_set(finished, "standing"), "checks",
                                           standing));
}

static json_t *sample_task(const Viewer *viewer, const char *name, Cancel *cancel)
{
    g_autoptr(json_t) checks = quality_of_task(viewer, name, cancel, NULL);
    json_t *validators = checks ? validation_of_task(viewer, name, cancel, NULL) : NULL;
    json_t *task = json_pack("{s:b, s:o*}", "up", validators != NULL, "validators", validators);
    if (checks)
        add_checks(task, checks);
    return task;
}

json_t *check_metrics_sample(const Viewer *viewer, const json_t *sources, Cancel *cancel)
{
    json_t *sample = json_object();
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *subtasks = json_object_get(json_array_get(sources, i), "subtasks");
        for (size_t k = 0; k < json_array_size(subtasks) && !cancel_fired(cancel); k++) {
            const char *name = vitals_text(json_array_get(subtasks, k), "task");
            if (!json_object_get(sample, name))
                json_object_set_new(sample, name, sample_task(viewer, name, cancel));
        }
    }
    return sample;
}

static void add_value(GString *text, const CheckMetric *metric, const char *task,
                      const json_t *object)
{
    const json_t *value = json_object_get(object, metric->key);
    if (value)
        metrics_add(text, metric->name, json_is_true(value) ? 1 : json_number_value(value), "task",
                    task, metric->label, metric->label ? vitals_text(object, metric->label) : NULL,
                    NULL);
}

void check_metrics_add(GString *text, json_t *sample)
{
    for (const CheckMetric *metric = METRICS; metric < METRICS + G_N_ELEMENTS(METRICS); metric++) {
        metrics_declare(text, metric->name, metric->help);
        const char *name;
        json_t *task;
        json_object_foreach(sample, name, task)
        {
            const json_t *list = metric->list ? json_object_get(task, metric->list) : NULL;
            if (!metric->list)
                add_value(text, metric, name, task);
            for (size_t i = 0; i < json_array_size(list); i++)
                add_value(text, metric, name, json_array_get(list, i));
        }
    }
}
