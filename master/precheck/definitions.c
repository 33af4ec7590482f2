/* What the target would refuse or change of the definitions that a copy is about to send it. */
#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/catalog/exact_definition.h"
#include "master/precheck/as_sent.h"
#include "master/precheck/precheck_private.h"

static const char MAKE_IT_YOURSELF[] =
    "create it on the target yourself, in a form that the target "
    "takes; or change it on the source, or leave it out";

static void list_all(const CopyCheck *copy, const char *label, const char *verdict,
                     const GPtrArray *details)
{
    for (guint i = 0; i < details->len; i++)
        precheck_facts_add_definition(copy->findings->facts, copy->findings->arena, label, verdict,
                                      details->pdata[i]);
}

static char *join(const GPtrArray *details)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < details->len; i++)
        g_string_append_printf(text, "%s%s", i ? "; " : "", (const char *)details->pdata[i]);
    return g_string_free(text, false);
}

static void report(const CopyCheck *copy, const char *label, const DefinitionVerdict *verdict)
{
    g_autofree char *refusals = join(verdict->refusals);
    g_autofree char *doubts = join(verdict->doubts);
    if (*refusals)
        findings_add(copy->findings, SEVERITY_ERROR, DEFINITIONS_ITEM, MAKE_IT_YOURSELF,
                     "the target would refuse %s: %s", label, refusals);
    if (*doubts)
        findings_add(copy->findings, SEVERITY_WARNING, DEFINITIONS_ITEM,
                     "see to that on the target, or create it there yourself",
                     "the target may refuse %s: %s", label, doubts);
    list_all(copy, label, VERDICT_REFUSED, verdict->refusals);
    list_all(copy, label, VERDICT_DOUBTFUL, verdict->doubts);
    list_all(copy, label, VERDICT_CHANGED, verdict->changes);
}

static char *text_as_sent(const CopyCheck *copy, const char *text, const char *schema,
                          DefinitionVerdict *verdict)
{
    return as_sent_text(text, schema, copy->check->source->instance->rules,
                        db_server(copy->check->db), db_server(copy->target), verdict);
}

/* Changes that the text does not show, or that the dialect makes with no note. */
static void compare_columns(const CopyCheck *copy, const Shard *shard, const TableDef *sent,
                            DefinitionVerdict *verdict)
{
    for (guint i = 0; i < sent->columns->len; i++) {
        const ColumnDef *column = table_def_column(sent, i);
        const ListedColumn *own = listed_table_find(shard->table, column->name);
        const char *collation = definition_collation_on(copy->traits, column);
        g_autofree char *before = own ? encoding_name_normalize(own->collation) : NULL;
        if (before && *before && collation && !g_str_equal(before, collation))
            definition_verdict_add(verdict->changes, "the collation %s becomes %s", before,
                                   collation);
        if (own && g_str_equal(own->type, "json") && column->type == COLUMN_TEXT)
            definition_verdict_add(verdict->changes, "a JSON column becomes LONGTEXT");
    }
}

/* Routes can bring two tables' constraints into one schema, and MariaDB lets CHECKs share names. */
static void claim_constraints(const CopyCheck *copy, const Destination *destination,
                              DefinitionVerdict *verdict)
{
    FOR_EACH (const char, constraint, verdict->constraints) {
        g_autofree char *folded = name_fold(constraint);
        char *key = g_strconcat(folded, " ", destination->name.schema, NULL);
        const char *other = g_hash_table_lookup(copy->constraints, key);
        if (other)
            definition_verdict_add(
                verdict->refusals,
                "its %s has the name of one in %s, and a schema has room for one", constraint,
                other);
        g_hash_table_insert(copy->constraints, key, (char *)destination->label);
    }
}

static void check_key_policy(const CopyCheck *copy, const Shard *shard, const TableDef *sent)
{
    const KeyPolicy *policy = &copy->key_policy;
    if (!policy->variable || table_def_primary_key(sent))
        return;
    g_autofree char *detail =
        g_strdup_printf("it has no primary key, and %s %s", policy->variable,
                        policy->generates ? "adds a column for one" : "is on");
    findings_add(copy->findings, SEVERITY_ERROR, "target_privilege", policy->remedy,
                 "the target would %s %s: %s", policy->generates ? "alter" : "refuse", shard->label,
                 detail);
    precheck_facts_add_definition(copy->findings->facts, copy->findings->arena, shard->label,
                                  policy->generates ? VERDICT_CHANGED : VERDICT_REFUSED, detail);
}

/* The server names the first privilege that is missing, and others check for CREATE. */
static void check_references(const CopyCheck *copy, const Shard *shard, const GError *refusal)
{
    if (!refusal || error_server_code(refusal) != SERVER_TABLE_DENIED ||
        !strstr(refusal->message, "REFERENCES"))
        return;
    TableName schema = {shard->destination->name.schema, NULL};
    findings_add(copy->findings, SEVERITY_ERROR, "target_privilege",
                 findings_need(copy->findings, NULL, "REFERENCES", &schema),
                 "the target's account lacks REFERENCES on a table that %s refers to: %s",
                 shard->label, refusal->message);
}

/* Sets the destination's definition, if it can be read. */
static bool judge_table(const CopyCheck *copy, const Shard *shard, const char *text,
                        const char *loss, GError **error)
{
    Destination *destination = shard->destination;
    g_auto(DefinitionVerdict) verdict = {0};
    definition_verdict_init(&verdict);
    if (loss)
        definition_verdict_add(verdict.refusals, "%s cannot be read exactly", loss);
    g_autofree char *sql = text_as_sent(copy, text, shard->table->name.schema, &verdict);
    g_autoptr(GError) refusal = NULL;
    if (sql && !target_try_parsing(copy->target, sql, &refusal, error))
        return false;
    destination->def = sql ? table_def_parse(sql, db_is_mariadb(copy->target), NULL) : NULL;
    if (destination->def) {
        definition_judge(sql, destination->def, copy->traits, &verdict);
        compare_columns(copy, shard, destination->def, &verdict);
        claim_constraints(copy, destination, &verdict);
        check_key_policy(copy, shard, destination->def);
    }
    definition_judge_parsing(refusal, &verdict);
    check_references(copy, shard, refusal);
    report(copy, shard->label, &verdict);
    return true;
}

/* A table that may not be read is dump_privilege's to report. */
static bool report_unread(const CopyCheck *copy, const char *label, GError **cause, GError **error)
{
    if (precheck_lost_server(*cause))
        return error_move(error, cause);
    if (!error_is(*cause, ERROR_NOT_FOUND) && error_server_code(*cause) != SERVER_TABLE_DENIED)
        findings_add(copy->findings, SEVERITY_WARNING, DEFINITIONS_ITEM, "run check-task again",
                     "the definition of %s was not judged: %s", label, (*cause)->message);
    return true;
}

static bool check_table(CopyCheck *copy, const Shard *shard, GError **error)
{
    Destination *destination = shard->destination;
    g_autoptr(GError) cause = NULL;
    g_autofree char *loss = NULL;
    g_autofree char *text = exact_definition_read_text(copy->check->db, &shard->table->name,
                                                       LABELS_AS_SHOWN, &loss, &cause);
    g_autoptr(TableDef) def =
        text ? table_def_parse(text, db_is_mariadb(copy->check->db), &cause) : NULL;
    if (!def)
        return report_unread(copy, shard->label, &cause, error);
    /* The first shard stands for all, since those that differ have a finding of their own. */
    bool is_first = !destination->is_judged;
    destination->is_judged = true;
    if (is_first && !destination->actual && !judge_table(copy, shard, text, loss, error))
        return false;
    if (is_first && destination->actual) {
        destination->def = definition_read(copy->target, &destination->name, &cause);
        if (!destination->def)
            return report_unread(copy, destination->label, &cause, error);
    }
    return !destination->def || precheck_collisions(copy, shard, def, error);
}

/* The copy creates a schema after the model of the source's. */
static bool check_schema(const CopyCheck *copy, const Shard *shard, GError **error)
{
    TableName own = {shard->table->name.schema, NULL};
    TableName routed = {shard->destination->name.schema, NULL};
    if (!g_hash_table_add(copy->schemas, routed.schema))
        return true;
    g_autoptr(GError) cause = NULL;
    g_autofree char *there = definition_read_text(copy->target, &routed, &cause);
    if (!error_is(cause, ERROR_NOT_FOUND))
        return !precheck_lost_server(cause) || error_move(error, &cause);
    g_clear_error(&cause);
    g_autofree char *text = definition_read_text(copy->check->db, &own, &cause);
    if (!text)
        return !precheck_lost_server(cause) || error_move(error, &cause);
    g_auto(DefinitionVerdict) verdict = {0};
    definition_verdict_init(&verdict);
    g_autofree char *sql = text_as_sent(copy, text, own.schema, &verdict);
    if (sql && !target_try_parsing(copy->target, sql, &cause, error))
        return false;
    definition_judge_parsing(cause, &verdict);
    report(copy, precheck_label(copy->findings->arena, &own, copy->check->id), &verdict);
    return true;
}

bool precheck_definitions(CopyCheck *copy, const GPtrArray *shards, GError **error)
{
    Db *source = copy->check->db;
    if (!db_exec(source, error, "SET sql_mode='', sql_quote_show_create=1, lock_wait_timeout=1") ||
        !as_sent_prepare(copy->target, db_server(source), error))
        return false;
    g_autoptr(TargetTraits) traits = target_traits_read(copy->target, error);
    copy->traits = traits;
    bool checked = traits != NULL;
    for (guint i = 0; checked && i < shards->len; i++) {
        const Shard *shard = shards->pdata[i];
        if (shard->copied && shard->destination && !shard->is_unsupported)
            checked = check_schema(copy, shard, error) && check_table(copy, shard, error);
    }
    copy->traits = NULL;
    g_clear_pointer(&copy->reader, db_close);
    return checked;
}
