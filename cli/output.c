/* Writes to a temporary file, and gives it its name at the end. */
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

struct Output {
    FILE *stream;
    char *path;
    char *temporary; /* NULL for standard output, a device or a pipe */
};

static gboolean is_same_file(const struct stat *status, const char *path)
{
    struct stat other;

    return stat(path, &other) == 0 && other.st_dev == status->st_dev &&
           other.st_ino == status->st_ino;
}

Output *output_open(const char *path, const Store *source, GError **error)
{
    g_autoptr(Output) output = g_new0(Output, 1);
    struct stat status;

    if (path == NULL) {
        output->stream = stdout;
        return g_steal_pointer(&output);
    }
    if (stat(path, &status) == 0 && is_same_file(&status, store_path(source))) {
        spyhop_bad_input(error, "%s: this is the database itself; name another file", path);
        return NULL;
    }

    output->path = g_strdup(path);
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        output->stream = fopen(path, "we");
    } else {
        g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
        int descriptor = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);
        if (descriptor >= 0) {
            output->temporary = g_steal_pointer(&temporary);
            output->stream = fdopen(descriptor, "w");
        }
    }
    if (output->stream != NULL)
        return g_steal_pointer(&output);
    spyhop_bad_input(error, "%s: %s; name a file in a folder where you may write", path,
                     g_strerror(errno));
    return NULL;
}

void output_write(Output *output, const char *text)
{
    (void)fputs(text, output->stream);
}

gboolean output_finish(Output *output, GError **error)
{
    if (output->path == NULL)
        return TRUE;

    gboolean written = !ferror(output->stream);
    written = fclose(g_steal_pointer(&output->stream)) == 0 && written;
    if (!written || (output->temporary != NULL && rename(output->temporary, output->path) != 0))
        return spyhop_run_broke(error, "%s: %s; make room on its disk or name another file",
                                output->path, g_strerror(errno));
    g_clear_pointer(&output->temporary, g_free);
    return TRUE;
}

void output_free(Output *output)
{
    if (output->path != NULL && output->stream != NULL)
        (void)fclose(output->stream);
    if (output->temporary != NULL)
        unlink(output->temporary);
    g_free(output->temporary);
    g_free(output->path);
    g_free(output);
}
