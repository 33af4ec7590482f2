#include "lib/rules/mapping.h"

#include <inttypes.h>

#include "lib/base/error.h"
#include "lib/base/shared.h"
#include "lib/rules/online_ddl.h"
#include "lib/rules/rule.h"

enum {
    INSTANCE_BITS = 4,
    SCHEMA_BITS = 7,
    TABLE_BITS = 8,
    VALUE_BITS = 44,
};

enum {
    ARGUMENT_INSTANCE,
    ARGUMENT_SCHEMA_PREFIX,
    ARGUMENT_TABLE_PREFIX,
    ARGUMENT_SEPARATOR,
};

struct ColumnMapping {
    Rule *rule;
    uint64_t high_bits; /* of a partition ID */
};

/* The fields above the value, packed downwards from below the sign bit. */
typedef struct {
    uint64_t bits;
    unsigned free_bits;
} PartitionPrefix;

static const char *argument(const MappingRule *mapping, unsigned index)
{
    return index < mapping->arguments->len ? g_ptr_array_index(mapping->arguments, index) : "";
}

static bool parse_field(Slice digits, unsigned width, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (!g_ascii_isdigit(digits.data[i]))
            return false;
        *number = *number * 10 + (digits.data[i] - '0');
        if (*number >> width)
            return false;
    }
    return digits.size > 0;
}

static bool pack_field(PartitionPrefix *prefix, const char *digits, unsigned width)
{
    uint64_t number = 0;
    if (!parse_field(slice_of_string(digits), width, &number))
        return false;
    prefix->free_bits -= width;
    prefix->bits |= number << prefix->free_bits;
    return true;
}

bool mapping_rule_check(const MappingRule *mapping, GError **error)
{
    unsigned count = mapping->arguments->len;
    if (mapping->kind != MAPPING_PARTITION_ID)
        return count == 1 || error_set(error, ERROR_RULE, "takes one argument, the text to add");
    if (count != 3 && count != 4)
        return error_set(error, ERROR_RULE,
                         "takes an instance number, a schema prefix, a table prefix and "
                         "optionally a separator");
    const char *instance = argument(mapping, ARGUMENT_INSTANCE);
    uint64_t number = 0;
    if (*instance && !parse_field(slice_of_string(instance), INSTANCE_BITS, &number))
        return error_set(error, ERROR_RULE, "the instance number must be from 0 to %d",
                         (1 << INSTANCE_BITS) - 1);
    return true;
}

/* What follows start in text; NULL if text is NULL or begins otherwise. */
static const char *after(const char *text, const char *start, bool case_sensitive)
{
    size_t size = strlen(start);
    if (!text || (case_sensitive ? strncmp : g_ascii_strncasecmp)(text, start, size) != 0)
        return NULL;
    return text + size;
}

static bool pack_name(PartitionPrefix *prefix, const Rules *rules, const MappingRule *mapping,
                      unsigned index, const char *name, GError **error)
{
    const char *start = argument(mapping, index);
    const char *separator = argument(mapping, ARGUMENT_SEPARATOR);
    unsigned width = index == ARGUMENT_SCHEMA_PREFIX ? SCHEMA_BITS : TABLE_BITS;
    if (!*start)
        return true;
    const char *rest = after(name, start, rules->case_sensitive);
    const char *digits = rest && !*rest ? "0" : after(rest, separator, rules->case_sensitive);
    if (digits && pack_field(prefix, digits, width))
        return true;
    return error_set(error, ERROR_RULE, "\"%s\" is not \"%s%s\" followed by a number from 0 to %u",
                     name, start, separator, (1U << width) - 1);
}

bool rules_column_mapping(const Rules *rules, const TableName *table, ColumnMapping **mapping,
                          GError **error)
{
    const Rule *rule = NULL;
    *mapping = NULL;
    const Rule *inherited = NULL;
    g_auto(TableName) real = {0};
    if (!rules_find_deciding(rules, RULE_MAPPING, table, &rule, error) ||
        !rules_online_model(rules, table, &real, error) ||
        (real.table && !rules_find_deciding(rules, RULE_MAPPING, &real, &inherited, error)))
        return false;
    OnlineRole role = ONLINE_REAL;
    g_auto(TableName) named = {0};
    if (real.table && !rules_online_role(rules, table, &role, &named, error))
        return false;
    /* A tool's log has none of the real table's columns. */
    if (inherited && !(rule && rule_names_one_table(rule))) {
        rule = role == ONLINE_LOG ? NULL : inherited;
        table = &real;
    }
    if (!rule)
        return true;

    PartitionPrefix prefix = {.free_bits = 63};
    if (rule->mapping.kind == MAPPING_PARTITION_ID) {
        /* The instance is a checked number, or empty and so left out. */
        pack_field(&prefix, argument(&rule->mapping, ARGUMENT_INSTANCE), INSTANCE_BITS);
        if (!pack_name(&prefix, rules, &rule->mapping, ARGUMENT_SCHEMA_PREFIX, table->schema,
                       error) ||
            !pack_name(&prefix, rules, &rule->mapping, ARGUMENT_TABLE_PREFIX, table->table,
                       error)) {
            g_prefix_error(error, "column mapping \"%s\": ", rule->name);
            return false;
        }
    }
    *mapping = g_new(ColumnMapping, 1);
    **mapping = (ColumnMapping){shared_ref((Rule *)rule), prefix.bits};
    return true;
}

void column_mapping_free(ColumnMapping *mapping)
{
    if (!mapping)
        return;
    rule_unref(mapping->rule);
    g_free(mapping);
}

const char *column_mapping_column(const ColumnMapping *mapping)
{
    return mapping->rule->mapping.column;
}

char *column_mapping_describe(const ColumnMapping *mapping)
{
    const MappingRule *rule = &mapping->rule->mapping;
    return g_strdup_printf("%d,%" PRIu64 ",%zu:%s,%s", (int)rule->kind, mapping->high_bits,
                           strlen(rule->column), rule->column,
                           column_mapping_is_numeric(mapping) ? "" : argument(rule, 0));
}

bool column_mapping_is_numeric(const ColumnMapping *mapping)
{
    return mapping->rule->mapping.kind == MAPPING_PARTITION_ID;
}

static bool append_partition_id(const ColumnMapping *mapping, Slice value, GString *out,
                                GError **error)
{
    enum {
        SHOWN_BYTES = 40
    };
    uint64_t number = 0;
    if (!parse_field(value, VALUE_BITS, &number))
        return error_set(error, ERROR_RULE,
                         "column mapping \"%s\": \"%.*s\" in column `%s` is not a whole number "
                         "below 2^%d",
                         mapping->rule->name, (int)MIN(value.size, SHOWN_BYTES),
                         value.size ? (const char *)value.data : "", column_mapping_column(mapping),
                         VALUE_BITS);
    char text[sizeof "18446744073709551615"];
    g_snprintf(text, sizeof text, "%" PRIu64, mapping->high_bits | number);
    g_string_append(out, text);
    return true;
}

bool column_mapping_apply(const ColumnMapping *mapping, Slice value, GString *out, GError **error)
{
    const MappingRule *rule = &mapping->rule->mapping;
    if (rule->kind == MAPPING_PARTITION_ID)
        return append_partition_id(mapping, value, out, error);
    if (rule->kind == MAPPING_ADD_PREFIX)
        g_string_append(out, argument(rule, 0));
    g_string_append_len(out, (const char *)value.data, (gssize)value.size);
    if (rule->kind == MAPPING_ADD_SUFFIX)
        g_string_append(out, argument(rule, 0));
    return true;
}

bool column_mapping_undo(const ColumnMapping *mapping, Slice mapped, GString *out)
{
    const MappingRule *rule = &mapping->rule->mapping;
    if (rule->kind == MAPPING_PARTITION_ID) {
        g_autofree char *digits = g_strndup((const char *)mapped.data, mapped.size);
        guint64 number = 0;
        if (!digits || !g_ascii_string_to_unsigned(digits, 10, 0, G_MAXUINT64, &number, NULL) ||
            (number ^ mapping->high_bits) >> VALUE_BITS != 0)
            return false;
        g_string_append_printf(out, "%" PRIu64, (uint64_t)(number ^ mapping->high_bits));
        return true;
    }
    Slice added = slice_of_string(argument(rule, 0));
    if (mapped.size < added.size)
        return false;
    bool leads = rule->kind == MAPPING_ADD_PREFIX;
    size_t kept = mapped.size - added.size;
    g_string_append_len(out, (const char *)mapped.data + (leads ? added.size : 0), (gssize)kept);
    return slice_equal(slice_of(mapped.data + (leads ? 0 : kept), added.size), added);
}
