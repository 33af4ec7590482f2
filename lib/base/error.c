#include "lib/base/error.h"

#include <errno.h>

typedef struct {
    char *hint;
    unsigned server_code;
} SluiceErrorPrivate;

typedef struct {
    const char *class_name;
    const char *scope;
    const char *level;
    int number;
    bool transient;
} CatalogueEntry;

static const CatalogueEntry CATALOGUE[] = {
#define X(name, number, class_name, scope, level, transient) \
    {class_name, scope, level, number, transient},
    ERROR_CATALOGUE(X)
#undef X
};

static void sluice_error_private_init(SluiceErrorPrivate *extra)
{
    *extra = (SluiceErrorPrivate){0};
}

static void sluice_error_private_copy(const SluiceErrorPrivate *from, SluiceErrorPrivate *to)
{
    to->hint = g_strdup(from->hint);
    to->server_code = from->server_code;
}

static void sluice_error_private_clear(SluiceErrorPrivate *extra)
{
    g_free(extra->hint);
}

G_DEFINE_EXTENDED_ERROR(SluiceError, sluice_error)

/* GLib registers the domain on first use without a lock; do it before any thread exists. */
__attribute__((constructor)) static void register_domain(void)
{
    sluice_error_quark();
}

static SluiceErrorPrivate *extra_of(const GError *error)
{
    return error && error->domain == SLUICE_ERROR ? sluice_error_get_private(error) : NULL;
}

static const CatalogueEntry *entry_of(const GError *error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CATALOGUE); i++)
        if (error_is(error, CATALOGUE[i].number))
            return &CATALOGUE[i];
    return NULL;
}

void error_report(GError **error, ErrorCode code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(SLUICE_ERROR, code, format, args));
    va_end(args);
}

bool error_set_errno(GError **error, const char *format, ...)
{
    int cause = errno;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return error_set(
        error, cause == ENOSPC || cause == EDQUOT || cause == EFBIG ? ERROR_DISK_FULL : ERROR_IO,
        "%s: %s", text, g_strerror(cause));
}

bool error_set_hint(GError **error, const char *format, ...)
{
    SluiceErrorPrivate *extra = extra_of(error ? *error : NULL);
    if (!extra)
        return false;
    va_list args;
    va_start(args, format);
    char *hint = g_strdup_vprintf(format, args); /* the arguments may include the old hint */
    va_end(args);
    g_free(extra->hint);
    extra->hint = hint;
    return false;
}

void error_set_server_code(GError **error, unsigned server_code)
{
    SluiceErrorPrivate *extra = extra_of(error ? *error : NULL);
    if (extra)
        extra->server_code = server_code;
}

bool error_move(GError **to, GError **from)
{
    g_propagate_error(to, g_steal_pointer(from));
    return false;
}

bool error_is(const GError *error, ErrorCode code)
{
    return g_error_matches(error, SLUICE_ERROR, code);
}

bool error_is_transient(const GError *error)
{
    const CatalogueEntry *entry = entry_of(error);
    return entry && entry->transient;
}

const char *error_hint(const GError *error)
{
    const SluiceErrorPrivate *extra = extra_of(error);
    return extra && extra->hint ? extra->hint : "";
}

unsigned error_server_code(const GError *error)
{
    const SluiceErrorPrivate *extra = extra_of(error);
    return extra ? extra->server_code : 0;
}

bool error_has_server_code(const GError *error, const unsigned *codes)
{
    while (*codes && *codes != error_server_code(error))
        codes++;
    return *codes != 0;
}

char *error_format(const GError *error)
{
    const CatalogueEntry *entry = entry_of(error);
    g_autofree char *text = g_utf8_make_valid(error->message, -1);
    if (!entry)
        return g_steal_pointer(&text);
    return g_strdup_printf("[code=%d:class=%s:scope=%s:level=%s] %s", entry->number,
                           entry->class_name, entry->scope, entry->level, text);
}
