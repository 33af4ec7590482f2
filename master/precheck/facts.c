#include "master/precheck/facts.h"

#include "lib/rpc/message.h"
#include "proto/master.pb-c.h"

void precheck_facts_init(PrecheckFacts *facts, size_t source_count)
{
    *facts = (PrecheckFacts){g_new(CheckedSource, source_count), source_count, grant_list_new(),
                             g_ptr_array_new()};
    for (size_t i = 0; i < source_count; i++)
        facts->sources[i] = (CheckedSource){.schemas = g_ptr_array_new(),
                                            .tables = ARRAY_OF(TakenTable),
                                            .grants = grant_list_new()};
}

void precheck_facts_clear(PrecheckFacts *facts)
{
    for (size_t i = 0; i < facts->source_count; i++) {
        g_ptr_array_unref(facts->sources[i].schemas);
        g_array_unref(facts->sources[i].tables);
        g_ptr_array_unref(facts->sources[i].grants);
    }
    g_free(facts->sources);
    g_clear_pointer(&facts->target_grants, g_ptr_array_unref);
    g_clear_pointer(&facts->definitions, g_ptr_array_unref);
}

void precheck_facts_add_definition(PrecheckFacts *facts, Arena *arena, const char *object,
                                   const char *verdict, const char *detail)
{
    Pb__PlanDefinition *entry = message_new(arena, &pb__plan_definition__descriptor);
    entry->object = message_string(arena, object);
    entry->verdict = message_string(arena, verdict);
    entry->detail = message_string(arena, detail);
    g_ptr_array_add(facts->definitions, entry);
}
