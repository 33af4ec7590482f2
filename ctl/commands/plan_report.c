#include "ctl/commands/plan_report.h"

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>

#include "master/plan/estimate.h"
#include "master/precheck/facts.h"

enum {
    SHOWN_TABLES = 20,
    SHOWN_OTHERS = 50,
    SHOWN_PER_CHANGE = 5,
};

#define add g_string_append_printf

static void add_size(GString *text, const char *before, uint64_t bytes)
{
    g_autofree char *size = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_autoptr(GString) plain = g_string_new(size);
    g_string_replace(plain, "\u00a0", " ", 0);
    add(text, "%s%s", before, plain->str);
}

static void add_time(GString *text, const char *before, uint64_t seconds)
{
    g_autofree char *time = estimate_format_seconds(seconds);
    add(text, "%s%s", before, time);
}

static void add_rest(GString *text, size_t count, size_t shown)
{
    if (count > shown)
        add(text, "    and %zu more\n", count - shown);
}

static void add_tables(GString *text, const Pb__PlanSource *source)
{
    add(text, "  Tables: %u, with about %" PRIu64 " rows", source->tablecount, source->rows);
    add_size(text, " and ", source->bytes);
    add(text, "%s\n", source->copies ? "" : "; none is to be copied");
    size_t shown = MIN(source->n_tables, SHOWN_TABLES);
    for (size_t i = 0; i < shown; i++) {
        const Pb__PlanTable *table = source->tables[i];
        g_autoptr(GString) size = g_string_new(NULL);
        add_size(size, "", table->bytes);
        add(text, "    %10s %12" PRIu64 " rows  %s", size->str, table->rows, table->table);
        if (!g_str_equal(table->table, table->target))
            add(text, " -> %s", table->target);
        add(text, "%s\n", source->copies && !table->copied ? " (not copied)" : "");
    }
    add_rest(text, source->tablecount, shown);
}

static void add_copy(GString *text, const Pb__PlanSource *source)
{
    add(text, "  Locks: %s\n",
        source->n_locks ? "these tables are locked against writes" : "no writes will wait");
    for (size_t i = 0; i < MIN(source->n_locks, SHOWN_OTHERS); i++)
        add(text, "    %s\n", source->locks[i]);
    add_rest(text, source->n_locks, SHOWN_OTHERS);
    if (!source->copies)
        return;
    const Pb__PlanDuration *duration = source->duration;
    if (!duration) {
        add(text, "  Duration: unknown, since no row could be read\n");
        return;
    }
    add_time(text, "  Duration: roughly ", duration->leastseconds);
    if (duration->mostseconds > duration->leastseconds)
        add_time(text, " to ", duration->mostseconds);
    add(text, "\n    %s\n", duration->basis);
}

static void add_binlog(GString *text, const Pb__PlanBinlog *binlog)
{
    add_size(text, "  Binlog: ", binlog->bytesperhour);
    add_size(text, " an hour, from ", binlog->keptbytes);
    add_time(text, " in the last ", binlog->keptseconds);
    if (binlog->retentionseconds)
        add_time(text, "\n    the source keeps it for ", binlog->retentionseconds);
    else
        add(text, "\n    the source sets no expiry, though something else may purge it");
    if (binlog->relaybytes)
        add_size(text, "\n    during the copy, the relay grows by up to ", binlog->relaybytes);
    if (binlog->relayfreebytes)
        add_size(text, "\n    free on the relay's disk: ", binlog->relayfreebytes);
    else
        add(text, "\n    the relay's disk was not measured");
    add(text, "\n");
}

static void add_objects(GString *text, const Pb__PlanSource *source)
{
    add(text, "  Views, triggers, routines and events: %u\n", source->objectcount);
    size_t shown = MIN(source->n_objects, SHOWN_OTHERS);
    for (size_t i = 0; i < shown; i++)
        add(text, "    %s %s: %s\n", source->objects[i]->kind, source->objects[i]->name,
            source->objects[i]->action);
    add_rest(text, source->objectcount, shown);
    if (source->accountcount)
        add(text, "  Accounts, which are not copied: %u\n", source->accountcount);
    shown = MIN(source->n_accounts, SHOWN_OTHERS);
    for (size_t i = 0; i < shown; i++) {
        const Pb__PlanAccount *account = source->accounts[i];
        add(text, "    %s", account->account);
        if (account->targetlacksplugin)
            add(text, ": the target lacks its authentication plugin, %s", account->plugin);
        add(text, "\n");
    }
    add_rest(text, source->accountcount, shown);
}

static void add_source(GString *text, const Pb__PlanSource *source)
{
    add(text, "\nSource %s, %s\n", source->source, source->server);
    add_tables(text, source);
    add_copy(text, source);
    if (source->binlog)
        add_binlog(text, source->binlog);
    add_objects(text, source);
    for (size_t i = 0; i < source->n_warnings; i++)
        add(text, "  Warning: %s\n", source->warnings[i]);
}

/* Every refusal is shown. A change that thousands of tables share is shown for the first few. */
static void add_definitions(GString *text, const Pb__MigrationPlan *plan)
{
    add(text, "\nDefinitions that the target would refuse or change%s\n",
        plan->definitioncount ? "" : ": none found");
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    size_t shown = 0;
    for (size_t i = 0; i < plan->n_definitions; i++) {
        const Pb__PlanDefinition *entry = plan->definitions[i];
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, entry->detail)) + 1;
        g_hash_table_insert(counts, entry->detail, GUINT_TO_POINTER(count));
        if (count > SHOWN_PER_CHANGE && g_str_equal(entry->verdict, VERDICT_CHANGED))
            continue;
        add(text, "  %s: %s: %s\n", entry->verdict, entry->object, entry->detail);
        shown++;
    }
    add_rest(text, plan->definitioncount, shown);
}

static void add_grants(GString *text, const Pb__MigrationPlan *plan)
{
    add(text, "\nMissing privileges%s\n", plan->n_grants ? "" : ": none found");
    for (size_t i = 0; i < plan->n_grants; i++) {
        const Pb__PlanGrant *grant = plan->grants[i];
        if (i == 0 || !g_str_equal(grant->source, plan->grants[i - 1]->source))
            add(text, "  -- On %s%s\n", *grant->source ? "source " : "the target", grant->source);
        add(text, "  %s; -- %s\n", grant->statement, grant->purpose);
    }
}

static const char *conclude(const Pb__CheckTaskResponse *reply)
{
    const Pb__MigrationPlan *plan = reply->plan;
    bool is_clear = !reply->n_findings && !plan->n_grants;
    for (size_t i = 0; i < plan->n_sources; i++)
        is_clear &= plan->sources[i]->n_warnings == 0;
    return !reply->result ? "The task cannot start yet."
           : is_clear     ? "The task can start."
                          : "The task can start, but what is listed above may stop it later.";
}

char *plan_report_format(const Pb__CheckTaskResponse *reply)
{
    const Pb__MigrationPlan *plan = reply->plan;
    GString *text = g_string_new(NULL);
    add(text, "Plan of task %s, into %s\n", plan->task, plan->target);
    for (size_t i = 0; i < plan->n_sources; i++)
        add_source(text, plan->sources[i]);
    add_definitions(text, plan);
    add_grants(text, plan);
    add(text, "\nPrechecks%s\n", reply->n_findings ? "" : ": nothing found");
    for (size_t i = 0; i < reply->n_findings; i++) {
        const Pb__CheckFinding *finding = reply->findings[i];
        add(text, "  %s (%s): %s\n    fix: %s\n", finding->severity, finding->item, finding->msg,
            finding->hint);
    }
    add(text, "\n%s", conclude(reply));
    return g_string_free(text, false);
}
