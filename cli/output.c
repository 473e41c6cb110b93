/* Checks what an output would replace, writes a temporary file, and gives that its name at the end.
 */
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "experiment/hunt/hunt.h"

struct Output {
    FILE *stream;
    char *path;
    char *temporary; /* NULL for standard output, a device or a pipe */
};

static gboolean force;

const GOptionEntry output_options[] = {
    {"force", 0, 0, G_OPTION_ARG_NONE, &force, "Replace the output file, whatever it is now", NULL},
    {0},
};

/* Each pattern matches the start of a file of its kind. */
static const struct {
    const char *phrase;
    const char *pattern;
} kinds[] = {
    [OUTPUT_HTML] = {" and is not a report", "^\\s*<!doctype html.*<title>Spyhop report<"},
    [OUTPUT_CSV] = {" and is not CSV that Spyhop wrote", "^\"?(run_id|sweep_id|candidate)\"?,"},
    [OUTPUT_JSON] = {" and is not JSON that Spyhop wrote",
                     "^\\s*\\[\\s*(\\]|{\\s*\"(run_id|sweep_id)\")"},
    [OUTPUT_JUNIT] = {" and is not JUnit XML", "^\\s*(<\\?.*?>\\s*)?<testsuite"},
    [OUTPUT_CALIBRATION] = {" and is not a calibration", "^(?!.*<scenario).*<calibration"},
    [OUTPUT_FINDING] = {" and is not a finding", "\\Q" FINDING_MARK "\\E"},
    [OUTPUT_PATCH] = {" and is not a patch that Spyhop wrote", "^" PATCH_MARK},
    [OUTPUT_NEW] = {"", NULL},
};

static gboolean is_of_kind(const char *path, OutputKind kind)
{
    char start[4096] = "";

    file_read_head(path, start, sizeof start);
    return kinds[kind].pattern != NULL &&
           g_regex_match_simple(kinds[kind].pattern, start,
                                G_REGEX_CASELESS | G_REGEX_DOTALL | G_REGEX_RAW, 0);
}

gboolean output_check_input(const char *path, const char *input, GError **error)
{
    return force || !file_is_same(path, input) ||
           spyhop_bad_input(error, "%s: this file is an input; name another, or add --force", path);
}

gboolean output_check(const char *path, OutputKind kind, Store *source, GError **error)
{
    struct stat status;

    if (path == NULL || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return TRUE;
    if (source != NULL && file_is_same(path, store_path(source)))
        return spyhop_bad_input(error, "%s: this is the database itself; name another file", path);
    if (!force && status.st_size > 0 && !is_of_kind(path, kind))
        return spyhop_bad_input(error, "%s: it exists%s; name another file, or add --force", path,
                                kinds[kind].phrase);

    /* A calibration is meant to be fitted again after runs have used it. */
    if (source == NULL || kind == OUTPUT_CALIBRATION)
        return TRUE;

    g_autoptr(Query) input = store_query(source, "input_paths", NULL);
    while (query_next(input)) {
        if (!output_check_input(path, query_text(input, 0), error))
            return FALSE;
    }
    return TRUE;
}

Output *output_open(const char *path, OutputKind kind, Store *source, GError **error)
{
    g_autoptr(Output) output = g_new0(Output, 1);
    struct stat status;

    if (path == NULL) {
        output->stream = stdout;
        return g_steal_pointer(&output);
    }
    if (!output_check(path, kind, source, error))
        return NULL;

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

gboolean output_save(const char *path, OutputKind kind, Store *source, const char *text,
                     GError **error)
{
    g_autoptr(Output) output = output_open(path, kind, source, error);

    if (output == NULL)
        return FALSE;
    output_write(output, text);
    return output_finish(output, error);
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
