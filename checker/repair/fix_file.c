#include "checker/repair/fix_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/scratch.h"

/* One server's repairs. Removals go straight to its file, and writes wait until they are all in. */
typedef struct {
    const CheckServer *server; /* NULL until the first repair */
    char *path;
    char *partial_path; /* NULL once it is finished */
    FILE *phases[2];
} FixScript;

struct FixFile {
    GPtrArray *scripts; /* the task's own target's first */
};

static void script_free(void *data)
{
    FixScript *script = data;
    for (size_t i = 0; i < G_N_ELEMENTS(script->phases); i++)
        g_clear_pointer(&script->phases[i], fclose);
    if (script->partial_path)
        unlink(script->partial_path);
    g_free(script->partial_path);
    g_free(script->path);
    g_free(script);
}

static bool fail(const FixScript *script, GError **error)
{
    return error_set_errno(error, "write %s", script->path);
}

static FixScript *add_script(FixFile *file, const char *path, GError **error)
{
    FixScript *script = g_new0(FixScript, 1);
    g_ptr_array_add(file->scripts, script);
    script->path = g_strdup(path);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        error_report(error, ERROR_ARGUMENT, "%s is not a regular file", path);
        return NULL;
    }
    g_autofree char *partial = g_strconcat(path, ".partial-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, 0600);
    if (descriptor >= 0) {
        script->partial_path = g_steal_pointer(&partial);
        script->phases[REPAIR_REMOVE] = fdopen(descriptor, "w");
    }
    if (!script->phases[REPAIR_REMOVE]) {
        fail(script, error);
        return NULL;
    }
    script->phases[REPAIR_WRITE] = scratch_open(error);
    return script->phases[REPAIR_WRITE] ? script : NULL;
}

FixFile *fix_file_open(const char *path, GError **error)
{
    g_autoptr(FixFile) file = g_new(FixFile, 1);
    file->scripts = g_ptr_array_new_with_free_func(script_free);
    return add_script(file, path, error) ? g_steal_pointer(&file) : NULL;
}

void fix_file_free(FixFile *file)
{
    g_ptr_array_unref(file->scripts);
    g_free(file);
}

static FixScript *script_for(FixFile *file, const CheckServer *server, GError **error)
{
    FixScript *own = file->scripts->pdata[0];
    if (g_str_equal(server->name, CHECK_OWN_TARGET))
        return own;
    for (guint i = 1; i < file->scripts->len; i++)
        if (((FixScript *)file->scripts->pdata[i])->server == server)
            return file->scripts->pdata[i];
    g_autofree char *path = g_strconcat(own->path, ".", server->name, NULL);
    return add_script(file, path, error);
}

static bool take(void *data, const CheckServer *server, RepairPhase phase, Slice sql,
                 GError **error)
{
    FixScript *script = script_for(data, server, error);
    if (!script)
        return false;
    if (!script->server)
        fprintf(script->phases[REPAIR_REMOVE], "%sSTART TRANSACTION;\n", repair_preamble(server));
    script->server = server;
    return fwrite(sql.data, 1, sql.size, script->phases[phase]) == sql.size ||
           (phase == REPAIR_WRITE ? scratch_fail(error) : fail(script, error));
}

RepairSink fix_file_sink(FixFile *file)
{
    return (RepairSink){take, file};
}

static bool finish(FixScript *script, GError **error)
{
    FILE *out = script->phases[REPAIR_REMOVE], *writes = script->phases[REPAIR_WRITE];
    char block[1 << 16];
    if (fflush(writes) != 0 || fseek(writes, 0, SEEK_SET) != 0)
        return scratch_fail(error);
    for (size_t size; (size = fread(block, 1, sizeof block, writes)) > 0;)
        fwrite(block, 1, size, out);
    if (ferror(writes))
        return scratch_fail(error);
    if (script->server)
        fputs("COMMIT;\n", out);
    if (fflush(out) != 0 || ferror(out) || fsync(fileno(out)) != 0 ||
        rename(script->partial_path, script->path) != 0)
        return fail(script, error);
    g_clear_pointer(&script->partial_path, g_free);
    return true;
}

bool fix_file_finish(FixFile *file, GError **error)
{
    for (guint i = 0; i < file->scripts->len; i++)
        if (!finish(file->scripts->pdata[i], error))
            return false;
    return true;
}
