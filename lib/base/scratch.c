#include "lib/base/scratch.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/error.h"

bool scratch_fail(GError **error)
{
    error_set_errno(error, "use a scratch file in %s", g_get_tmp_dir());
    return error_set_hint(error, "set TMPDIR to a directory that has room");
}

FILE *scratch_open(GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "sluice-check-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    FILE *file = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+") : NULL;
    if (!file)
        scratch_fail(error);
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}
