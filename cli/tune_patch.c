/* Writes the manifests that a tuning advises. */
#include "cli/output.h"
#include "cli/tune_view.h"
#include "scenarios/manifest/patch.h"

static void add_comment(GString *text, const char *line)
{
    g_autofree char *flat = g_strdelimit(g_strdup(line), "\r\n", ' ');

    g_string_append_printf(text, "%s\n", flat);
}

static void add_document(GString *text, const TuneAnswer *answer)
{
    g_autofree char *verdict = tune_verdict(answer);

    g_string_append_printf(text, "%s" PATCH_MARK ". %s\n", text->len > 0 ? "---\n" : "", verdict);
    FOR_EACH_VALUE (const TuneChange, change, answer->changes) {
        g_autofree char *field = patch_set(answer->manifest, change->name, change->to);
        g_autofree char *line =
            g_strdup_printf("# Changed: %s (%s: %s, was %s)", field, change->name, change->to,
                            *change->from != '\0' ? change->from : "not set");

        add_comment(text, line);
    }

    g_autofree char *document = patch_format(answer->manifest);
    g_string_append(text, document);
}

gboolean tune_save_patch(const GPtrArray *answers, const char *path, Store *store, GError **error)
{
    g_autoptr(GString) text = g_string_new("");

    FOR_EACH (const TuneAnswer, answer, answers) {
        if (answer_has_patch(answer))
            add_document(text, answer);
    }
    return text->len == 0 || output_save(path, OUTPUT_PATCH, store, text->str, error);
}
