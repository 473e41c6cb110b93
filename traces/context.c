/* Typed access to a trace's options, and the lists of notes and open choices. */
#include "traces/context.h"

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
    g_free(context->path);
    if (context->notes != NULL) {
        g_ptr_array_unref(context->notes);
        g_ptr_array_unref(context->choices);
    }
    *context = (TraceContext){0};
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

static gboolean blame(const TraceContext *context, const char *name, GError **error)
{
    g_prefix_error(error, "%s: %s: ", context->where, name);
    return FALSE;
}

gboolean context_refuse(const TraceContext *context, const char *name, GError **error,
                        const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(error,
                      g_error_new_valist(SPYHOP_ERROR, SPYHOP_ERROR_INPUT, format, arguments));
    va_end(arguments);
    return blame(context, name, error);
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
           blame(context, name, error);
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

    return text == NULL || quantity_parse_rate(text, value, error) || blame(context, name, error);
}

gboolean context_number(const TraceContext *context, const char *name, double least, double most,
                        double *value, GError **error)
{
    const char *text = context_text(context, name);
    char low[G_ASCII_DTOSTR_BUF_SIZE];
    char high[G_ASCII_DTOSTR_BUF_SIZE];

    if (text == NULL)
        return TRUE;
    if (!quantity_parse_number(text, value, error))
        return blame(context, name, error);
    if (*value >= least && *value <= most)
        return TRUE;
    return context_refuse(context, name, error, "%s is out of range; use %s to %s", text,
                          g_ascii_formatd(low, sizeof low, "%g", least),
                          g_ascii_formatd(high, sizeof high, "%g", most));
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
    va_list arguments;

    va_start(arguments, format);
    g_ptr_array_add(context->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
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

gboolean context_settled(const TraceContext *context, GError **error)
{
    g_autoptr(GString) message = g_string_new(NULL);

    for (unsigned i = 0; i < context->choices->len; i++) {
        const TraceChoice *choice = context->choices->pdata[i];
        unsigned count = g_strv_length(choice->answers);

        g_string_append_printf(message, "%s%s: '%s' does not say %s; state ", i > 0 ? "\n" : "",
                               context->where, context->path, choice->question);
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

char **context_copy_notes(const TraceContext *context)
{
    char **notes = g_new0(char *, context->notes->len + 1);

    for (unsigned i = 0; i < context->notes->len; i++)
        notes[i] = g_strdup(context->notes->pdata[i]);
    return notes;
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
