/* Typed access to a trace's options, and the lists of notes and open choices. */
#include "traces/context.h"

#include "base/each.h"
#include "base/file.h"
#include "base/format.h"
#include "base/strv.h"
#include "base/suggest.h"

#include <string.h>

#define ANSWERS_SHOWN 12

static void free_choice(gpointer data)
{
    TraceChoice *choice = data;

    g_free(choice->question);
    g_strfreev(choice->answers);
    g_free(choice);
}

gboolean context_init(TraceContext *context, const char *const *options, const char *const *names,
                      const char *folder, const char *where, GError **error)
{
    *context = (TraceContext){
        .options = options,
        .where = where != NULL ? where : "trace",
        .notes = g_ptr_array_new_with_free_func(g_free),
        .choices = g_ptr_array_new_with_free_func(free_choice),
    };
    for (const char *const *option = options; *option != NULL; option += 2) {
        if (strcmp(*option, "name") == 0 || g_strv_contains(names, *option))
            continue;

        g_autofree char *fix = suggest_fix(*option, names);
        return spyhop_bad_input(error, "%s: unknown option '%s'; %s", context->where, *option, fix);
    }

    const char *file = context_text(context, "file");
    if (file != NULL && folder != NULL && !g_path_is_absolute(file))
        context->path = g_build_filename(folder, file, NULL);
    else
        context->path = g_strdup(file);

    if (file != NULL && !g_file_test(context->path, G_FILE_TEST_IS_REGULAR))
        return spyhop_bad_input(error, "%s: %s '%s'; give the path of a saved file", context->where,
                                g_file_test(context->path, G_FILE_TEST_EXISTS)
                                    ? "not a regular file:"
                                    : "no such file:",
                                context->path);
    return TRUE;
}

void context_clear(TraceContext *context)
{
    g_clear_pointer(&context->path, g_free);
    g_clear_pointer(&context->notes, g_ptr_array_unref);
    g_clear_pointer(&context->choices, g_ptr_array_unref);
}

const char *context_text(const TraceContext *context, const char *name)
{
    const char *value = NULL;

    for (const char *const *option = context->options; *option != NULL; option += 2) {
        if (strcmp(option[0], name) == 0)
            value = option[1];
    }
    return value;
}

static gboolean prefix_option(const TraceContext *context, const char *name, GError **error)
{
    g_prefix_error(error, "%s: %s: ", context->where, name);
    return FALSE;
}

gboolean context_refuse(const TraceContext *context, const char *name, GError **error,
                        const char *format, ...)
{
    g_autofree char *message = FORMATTED(format);

    return spyhop_bad_input(error, "%s: %s: %s", context->where, name, message);
}

gboolean context_forbid(const TraceContext *context, const char *const *names, const char *subject,
                        GError **error)
{
    for (const char *const *name = names; *name != NULL; name++) {
        if (context_text(context, *name) != NULL)
            return context_refuse(context, *name, error, "does not apply to %s; remove it",
                                  subject);
    }
    return TRUE;
}

gboolean context_duration(const TraceContext *context, const char *name, int64_t *value,
                          GError **error)
{
    const char *text = context_text(context, name);

    return text == NULL || quantity_parse_duration(text, value, error) ||
           prefix_option(context, name, error);
}

gboolean context_period(const TraceContext *context, const char *name, int64_t *value,
                        GError **error)
{
    if (!context_duration(context, name, value, error))
        return FALSE;
    if (context_text(context, name) != NULL && *value == 0)
        return context_refuse(context, name, error, "cannot be zero; give a longer time");
    return TRUE;
}

gboolean context_rate(const TraceContext *context, const char *name, double *value, GError **error)
{
    const char *text = context_text(context, name);

    return text == NULL || quantity_parse_rate(text, value, error) ||
           prefix_option(context, name, error);
}

gboolean context_number(const TraceContext *context, const char *name, double min, double max,
                        double *value, GError **error)
{
    const char *text = context_text(context, name);
    char low[G_ASCII_DTOSTR_BUF_SIZE];
    char high[G_ASCII_DTOSTR_BUF_SIZE];

    if (text == NULL)
        return TRUE;
    if (!quantity_parse_number(text, value, error))
        return prefix_option(context, name, error);
    if (*value >= min && *value <= max)
        return TRUE;
    return context_refuse(context, name, error, "%s is out of range; use %s to %s", text,
                          g_ascii_formatd(low, sizeof low, "%g", min),
                          g_ascii_formatd(high, sizeof high, "%g", max));
}

gboolean context_seed(const TraceContext *context, uint64_t *value, GError **error)
{
    const char *text = context_text(context, "seed");

    return text == NULL || g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, value, NULL) ||
           context_refuse(context, "seed", error, "cannot read '%s'; use a whole number", text);
}

gboolean context_word(const TraceContext *context, const char *name, const char *const *words,
                      int *value, GError **error)
{
    const char *text = context_text(context, name);

    if (text == NULL)
        return TRUE;
    for (int i = 0; words[i] != NULL; i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            *value = i;
            return TRUE;
        }
    }

    g_autofree char *fix = suggest_fix(text, words);
    return context_refuse(context, name, error, "unknown value '%s'; %s", text, fix);
}

gboolean context_flag(const TraceContext *context, const char *name, gboolean *value,
                      GError **error)
{
    return context_word(context, name, WORDS("false", "true"), value, error);
}

void context_note(TraceContext *context, const char *format, ...)
{
    g_ptr_array_add(context->notes, FORMATTED(format));
}

void context_note_count(TraceContext *context, uint64_t count, const char *one, const char *many)
{
    if (count > 0)
        context_note(context, "%" G_GUINT64_FORMAT " %s", count, count == 1 ? one : many);
}

void context_ask(TraceContext *context, const char *question, const char *option,
                 const char *const *answers)
{
    TraceChoice *choice = g_new(TraceChoice, 1);

    *choice = (TraceChoice){g_strdup(question), option, g_strdupv((char **)answers)};
    g_ptr_array_add(context->choices, choice);
}

static gboolean check_choices(const TraceContext *context, GError **error)
{
    g_autoptr(GString) message = g_string_new(NULL);

    FOR_EACH (const TraceChoice, choice, context->choices) {
        unsigned count = g_strv_length(choice->answers);

        g_string_append_printf(message, "%s%s: '%s' does not say %s; state ",
                               message->len > 0 ? "\n" : "", context->where, context->path,
                               choice->question);
        for (unsigned answer = 0; answer < MIN(count, ANSWERS_SHOWN); answer++) {
            g_autofree char *text = g_markup_escape_text(choice->answers[answer], -1);

            g_string_append_printf(message, "%s%s=\"%s\"", answer > 0 ? " or " : "", choice->option,
                                   text);
        }
        if (count > ANSWERS_SHOWN)
            g_string_append(message, " or another that `spyhop trace --json` lists");
    }
    return message->len == 0 || spyhop_bad_input(error, "%s", message->str);
}

gboolean context_finish(const TraceContext *context, TraceSummary *summary, GError **error)
{
    summary->path = g_strdup(context->path);
    summary->notes = strv_copy(context->notes);
    summary->choices = g_ptr_array_ref(context->choices);
    if (context->inspects || context->path == NULL)
        return TRUE;
    if (!check_choices(context, error))
        return FALSE;
    summary->hash = file_sha256(context->path);
    return summary->hash != NULL ||
           spyhop_bad_input(error, "%s: cannot read it; check the path and its permissions",
                            context->path);
}

gboolean context_loop(const TraceContext *context, int64_t pass_ns, int64_t *end_ns, GError **error)
{
    const char *text = context_text(context, "loop");
    guint64 passes = 1;

    *end_ns = pass_ns;
    if (text == NULL || strcmp(text, "false") == 0)
        return TRUE;
    if (strcmp(text, "true") == 0)
        *end_ns = NEVER_NS;
    else if (g_ascii_string_to_unsigned(text, 10, 1, (guint64)(NEVER_NS / pass_ns), &passes, NULL))
        *end_ns = pass_ns * (int64_t)passes;
    else if (!quantity_parse_duration(text, end_ns, NULL) || *end_ns == 0)
        return context_refuse(
            context, "loop", error,
            "cannot read '%s'; give a length like 30m, a number of passes, or true", text);
    return TRUE;
}
