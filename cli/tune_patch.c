/* Writes the manifests that a tuning advises, and stores them with its answer. */
#include "cli/output.h"
#include "cli/tune_view.h"
#include "scenarios/manifest/patch.h"

static void add_comment(GString *text, const char *line)
{
    g_autofree char *flat = g_strdelimit(g_strdup(line), "\r\n", ' ');

    g_string_append_printf(text, "%s\n", flat);
}

static char *make_patch(const TuneAnswer *answer)
{
    g_autofree char *verdict = tune_verdict(answer);
    GString *text = g_string_new("");

    g_string_printf(text, PATCH_MARK ". %s\n", verdict);
    FOR_EACH_VALUE (const TuneChange, change, answer->patch) {
        g_autofree char *field = patch_set(answer->manifest, change->name, change->to);
        g_autofree char *line =
            g_strdup_printf("# Changed: %s (%s: %s, was %s)", field, change->name, change->to,
                            *change->from != '\0' ? change->from : "not set");

        add_comment(text, line);
    }

    g_autofree char *document = patch_format(answer->manifest);
    return g_string_free(g_string_append(text, document), FALSE);
}

gboolean tune_save(const GPtrArray *answers, const char *patch_path, Store *store, GError **error)
{
    g_autoptr(GString) text = g_string_new("");

    FOR_EACH (const TuneAnswer, answer, answers) {
        g_autofree char *patch = answer_has_patch(answer) ? make_patch(answer) : NULL;

        tune_store(answer, patch, store);
        if (patch != NULL)
            g_string_append_printf(text, "%s%s", text->len > 0 ? "---\n" : "", patch);
    }
    if (!store_check(store, error))
        return FALSE;
    return patch_path == NULL || text->len == 0 ||
           output_save(patch_path, OUTPUT_PATCH, store, text->str, error);
}
