#include "relay/store/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"

void descriptor_close(Descriptor descriptor)
{
    close(descriptor);
}

bool disk_write(int descriptor, const char *path, Slice bytes, uint64_t offset, GError **error)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t size =
            pwrite(descriptor, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (size < 0)
            return error_set_errno(error, "write %s", path);
        done += (size_t)size;
    }
    return true;
}

static bool rename_into(const char *from, const char *directory, const char *name, GError **error)
{
    g_autofree char *to = g_build_filename(directory, name, NULL);
    if (rename(from, to) != 0)
        return error_set_errno(error, "rename %s to %s", from, to);
    g_auto(Descriptor) descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (descriptor >= 0 && fsync(descriptor) == 0) ||
           error_set_errno(error, "sync %s", directory);
}

bool disk_replace(const char *directory, const char *name, Slice contents, GError **error)
{
    g_autofree char *draft = g_strdup_printf("%s/%s.tmp", directory, name);
    g_auto(Descriptor) descriptor = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_set_errno(error, "create %s", draft);
    if (!disk_write(descriptor, draft, contents, 0, error))
        return false;
    if (fdatasync(descriptor) != 0)
        return error_set_errno(error, "sync %s", draft);
    return rename_into(draft, directory, name, error);
}

bool disk_append(const char *directory, const char *name, Slice bytes, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_auto(Descriptor) descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_set_errno(error, "open %s", path);
    /* With O_APPEND, Linux ignores the offset. */
    return disk_write(descriptor, path, bytes, 0, error) &&
           (fdatasync(descriptor) == 0 || error_set_errno(error, "sync %s", path));
}

bool disk_move(const char *from_directory, const char *name, const char *to_directory,
               GError **error)
{
    g_autofree char *from = g_build_filename(from_directory, name, NULL);
    return rename_into(from, to_directory, name, error);
}

GPtrArray *disk_list(const char *path, GError **error)
{
    DIR *directory = opendir(path);
    if (!directory) {
        error_set_errno(error, "list %s", path);
        return NULL;
    }
    GPtrArray *names = strings_new();
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory))
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    closedir(directory);
    return names;
}

bool disk_remove_directory(const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(GPtrArray) names = disk_list(path, error);
    if (!names)
        return false;
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *file = g_build_filename(path, names->pdata[i], NULL);
        if (unlink(file) != 0)
            return error_set_errno(error, "remove %s", file);
    }
    return rmdir(path) == 0 || error_set_errno(error, "remove %s", path);
}

bool disk_make_directories(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0700) == 0 || error_set_errno(error, "create %s", path);
}

bool disk_fresh_directory(const char *path, GError **error)
{
    return disk_remove_directory(path, error) &&
           (mkdir(path, 0700) == 0 || error_set_errno(error, "create %s", path));
}
