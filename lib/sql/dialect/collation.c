#include <string.h>

#include "lib/sql/dialect/dialect.h"

enum {
    FIRST_WITH_UCA1400 = 101000,
};

/* MySQL's language tags, and MariaDB's names for the same tailorings. */
static const struct {
    const char *mysql;
    const char *mariadb;
} LANGUAGES[] = {
    {"", ""},
    {"cs_", "czech_"},
    {"da_", "danish_"},
    {"de_pb_", "german2_"},
    {"eo_", "esperanto_"},
    {"es_", "spanish_"},
    {"es_trad_", "spanish2_"},
    {"et_", "estonian_"},
    {"hr_", "croatian_"},
    {"hu_", "hungarian_"},
    {"is_", "icelandic_"},
    {"la_", "roman_"},
    {"lt_", "lithuanian_"},
    {"lv_", "latvian_"},
    {"pl_", "polish_"},
    {"ro_", "romanian_"},
    {"sk_", "slovak_"},
    {"sl_", "slovenian_"},
    {"sv_", "swedish_"},
    {"tr_", "turkish_"},
    {"vi_", "vietnamese_"},
};

static char *collation_for_mariadb(const char *name, unsigned version)
{
    const char *mark = strstr(name, "_0900_");
    if (!mark || !g_str_has_prefix(name, "utf8mb4_"))
        return g_strdup(name);
    const char *strength = mark + strlen("_0900_");
    bool blind = g_str_equal(strength, "ai_ci");
    if (g_str_equal(strength, "bin") || (version < FIRST_WITH_UCA1400 && !blind))
        return g_strdup("utf8mb4_nopad_bin");
    if (version < FIRST_WITH_UCA1400)
        return g_strdup("utf8mb4_unicode_520_nopad_ci");
    const char *tag = name + strlen("utf8mb4_");
    g_autofree char *language = g_strndup(tag, (size_t)(mark + 1 - tag));
    const char *tailoring = "";
    for (size_t i = 0; i < G_N_ELEMENTS(LANGUAGES); i++)
        if (g_str_equal(language, LANGUAGES[i].mysql))
            tailoring = LANGUAGES[i].mariadb;
    return g_strdup_printf("utf8mb4_uca1400_%snopad_%.5s", tailoring, strength);
}

static char *collation_for_mysql(const char *name)
{
    const char *mark = strstr(name, "uca1400_");
    if (!mark && !strstr(name, "_nopad_"))
        return g_strdup(name);
    bool blind = g_str_has_suffix(name, "_ci") && !g_str_has_suffix(name, "_as_ci");
    if (mark != name && !g_str_has_prefix(name, "utf8mb4_")) {
        if (mark)
            return g_strdup_printf("%.*s%s", (int)(mark - name), name,
                                   blind ? "unicode_520_ci" : "bin");
        GString *padded = g_string_new(name);
        g_string_replace(padded, "_nopad_", "_", 1);
        return g_string_free(padded, false);
    }
    if (g_str_has_suffix(name, "_bin"))
        return g_strdup("utf8mb4_0900_bin");
    if (g_str_has_suffix(name, "_as_ci"))
        return g_strdup("utf8mb4_0900_as_ci");
    const char *language = "";
    for (size_t i = 0; mark && i < G_N_ELEMENTS(LANGUAGES); i++)
        if (g_str_has_prefix(mark + strlen("uca1400_"), LANGUAGES[i].mariadb))
            language = LANGUAGES[i].mysql;
    return g_strdup_printf("utf8mb4_%s0900_%s", language, blind ? "ai_ci" : "as_cs");
}

/* MySQL 5.7 has none that tells accents apart but not case, and all of its own ignore trailing
 * spaces. */
static char *collation_for_mysql57(const char *name)
{
    if (!strstr(name, "_0900_"))
        return g_strdup(name);
    return g_strdup(g_str_has_suffix(name, "_ai_ci") ? "utf8mb4_unicode_520_ci" : "utf8mb4_bin");
}

/* TiDB has a few collations for each UTF-8, and other text becomes utf8mb4. One that ignores case
 * and accents gets another that does; any other becomes binary, under which no keys collide. */
static char *collation_for_tidb(const char *name, const DbServer *target)
{
    const char *order = strchr(name, '_');
    if (!order || g_str_equal(name, "ascii_bin"))
        return g_strdup(name);
    bool narrow = g_str_has_prefix(name, "utf8_") || g_str_has_prefix(name, "utf8mb3_");
    bool blind = g_str_has_suffix(name, "_ci") && !g_str_has_suffix(name, "_as_ci");
    bool recent = strstr(name, "_0900_") || strstr(name, "_520_");
    if (recent && !narrow && server_can(target, HAS_0900_COLLATIONS))
        return g_strdup(blind ? "utf8mb4_0900_ai_ci" : "utf8mb4_0900_bin");
    bool is_unicode = g_str_has_prefix(name, "utf") || g_str_has_prefix(name, "ucs2_");
    return g_strconcat(narrow ? "utf8mb3" : "utf8mb4",
                       !blind                                                ? "_bin"
                       : is_unicode && !g_str_has_prefix(order, "_general_") ? "_unicode_ci"
                                                                             : "_general_ci",
                       NULL);
}

char *dialect_collation(const char *collation, const DbServer *target)
{
    if (server_is_mariadb(target))
        return collation_for_mariadb(collation, target->version);
    g_autofree char *nearest = collation_for_mysql(collation);
    if (!server_can(target, HAS_MYSQL_COLLATIONS))
        return collation_for_tidb(nearest, target);
    return server_can(target, READS_LATER_DDL) ? g_steal_pointer(&nearest)
                                               : collation_for_mysql57(nearest);
}
