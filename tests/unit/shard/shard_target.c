#include "tests/unit/shard/shard_target.h"

void target_violate(Target *target, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!target->violation)
        target->violation = g_strdup_vprintf(format, args);
    va_end(args);
}

static bool fits(const Target *target, const Entry *row)
{
    /* Rows of a shard that an unlock has left behind are the user's risk. */
    if (row->rounds < target->unawaited && row->rounds < target->rounds)
        return true;
    return target->script->optimistic ? (row->after & ~target->definition) == 0
                                      : row->after == target->definition;
}

void target_apply_row(Target *target, unsigned source, unsigned index)
{
    const Entry *entries = target->script->binlogs[source].entries;
    if (target->applied[source][index])
        target_violate(target, "row %u of source %u is applied twice", index, source);
    if (!fits(target, &entries[index]))
        target_violate(target, "row %u of source %u has definition %x and meets the wrong one, %x",
                       index, source, entries[index].after, target->definition);
    for (unsigned i = 0; i < index; i++)
        if (entries[i].kind == ENTRY_ROW && entries[i].shard == entries[index].shard &&
            !target->applied[source][i])
            target_violate(target, "row %u of source %u overtakes row %u", index, source, i);
    target->applied[source][index] = true;
}

void target_run(Target *target, unsigned change)
{
    const Change *changes = target->script->changes;
    if (target->runs[change]++ > 0)
        target_violate(target, "change %u runs twice", change);
    for (unsigned i = 0; i < change && !changes[change].own; i++)
        if (!changes[i].own && target->runs[i] == 0)
            target_violate(target, "change %u runs before change %u", change, i);
    target->definition = (target->definition | changes[change].adds) & ~changes[change].drops;
    target->rounds += !changes[change].own;
}

void target_check_end(Target *target)
{
    const Script *script = target->script;
    for (unsigned i = 0; i < script->change_count; i++) {
        /* A column stays if the last shard that has it is dropped instead of altered. */
        bool may_stay = script->changes[i].own && script->changes[i].drops;
        if (target->runs[i] == 0 && !may_stay)
            target_violate(target, "change %u never runs", i);
    }
    for (unsigned source = 0; source < script->source_count; source++)
        for (unsigned i = 0; i < script->binlogs[source].length; i++)
            if (script->binlogs[source].entries[i].kind == ENTRY_ROW && !target->applied[source][i])
                target_violate(target, "row %u of source %u is lost", i, source);
}
