/* Typed access to a trace's options, and the lists of notes and open choices. */
#include "traces/reading.h"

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

gboolean reading_init(Reading *reading, const char *const *options, const char *const *names,
                      const char *folder, const char *where, GError **error)
{
    *reading = (Reading){
        .options = options,
        .where = where != NULL ? where : "trace",
        .notes = g_ptr_array_new_with_free_func(g_free),
        .choices = g_ptr_array_new_with_free_func(free_choice),
    };
    for (const char *const *option = options; *option != NULL; option += 2) {
        if (strcmp(*option, "name") == 0 || g_strv_contains(names, *option))
            continue;

        g_autofree char *fix = suggest_fix(*option, names);
        return spyhop_bad_input(error, "%s: unknown option '%s'; %s", reading->where, *option, fix);
    }

    const char *file = reading_text(reading, "file");
    if (file != NULL && folder != NULL && !g_path_is_absolute(file))
        reading->path = g_build_filename(folder, file, NULL);
    else
        reading->path = g_strdup(file);

    if (file != NULL && !g_file_test(reading->path, G_FILE_TEST_IS_REGULAR))
        return spyhop_bad_input(error, "%s: %s '%s'; give the path of a saved file", reading->where,
                                g_file_test(reading->path, G_FILE_TEST_EXISTS)
                                    ? "not a regular file:"
                                    : "no such file:",
                                reading->path);
    return TRUE;
}

void reading_clear(Reading *reading)
{
    g_free(reading->path);
    if (reading->notes != NULL) {
        g_ptr_array_unref(reading->notes);
        g_ptr_array_unref(reading->choices);
    }
    *reading = (Reading){0};
}

const char *reading_text(const Reading *reading, const char *name)
{
    const char *value = NULL;

    for (const char *const *option = reading->options; *option != NULL; option += 2) {
        if (strcmp(option[0], name) == 0)
            value = option[1];
    }
    return value;
}

static gboolean blame(const Reading *reading, const char *name, GError **error)
{
    g_prefix_error(error, "%s: %s: ", reading->where, name);
    return FALSE;
}

gboolean reading_refuse(const Reading *reading, const char *name, GError **error,
                        const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(error,
                      g_error_new_valist(SPYHOP_ERROR, SPYHOP_ERROR_INPUT, format, arguments));
    va_end(arguments);
    return blame(reading, name, error);
}

gboolean reading_forbid(const Reading *reading, const char *const *names, const char *subject,
                        GError **error)
{
    for (const char *const *name = names; *name != NULL; name++) {
        if (reading_text(reading, *name) != NULL)
            return reading_refuse(reading, *name, error, "does not apply to %s; remove it",
                                  subject);
    }
    return TRUE;
}

gboolean reading_duration(const Reading *reading, const char *name, int64_t *value, GError **error)
{
    const char *text = reading_text(reading, name);

    return text == NULL || quantity_parse_duration(text, value, error) ||
           blame(reading, name, error);
}

gboolean reading_period(const Reading *reading, const char *name, int64_t *value, GError **error)
{
    if (!reading_duration(reading, name, value, error))
        return FALSE;
    if (reading_text(reading, name) != NULL && *value == 0)
        return reading_refuse(reading, name, error, "cannot be zero; give a longer time");
    return TRUE;
}

gboolean reading_rate(const Reading *reading, const char *name, double *value, GError **error)
{
    const char *text = reading_text(reading, name);

    return text == NULL || quantity_parse_rate(text, value, error) || blame(reading, name, error);
}

gboolean reading_number(const Reading *reading, const char *name, double least, double most,
                        double *value, GError **error)
{
    const char *text = reading_text(reading, name);
    char low[G_ASCII_DTOSTR_BUF_SIZE];
    char high[G_ASCII_DTOSTR_BUF_SIZE];

    if (text == NULL)
        return TRUE;
    if (!quantity_parse_number(text, value, error))
        return blame(reading, name, error);
    if (*value >= least && *value <= most)
        return TRUE;
    return reading_refuse(reading, name, error, "%s is out of range; use %s to %s", text,
                          g_ascii_formatd(low, sizeof low, "%g", least),
                          g_ascii_formatd(high, sizeof high, "%g", most));
}

gboolean reading_seed(const Reading *reading, uint64_t *value, GError **error)
{
    const char *text = reading_text(reading, "seed");

    return text == NULL || g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, value, NULL) ||
           reading_refuse(reading, "seed", error, "cannot read '%s'; use a whole number", text);
}

gboolean reading_word(const Reading *reading, const char *name, const char *const *words,
                      int *value, GError **error)
{
    const char *text = reading_text(reading, name);

    if (text == NULL)
        return TRUE;
    for (int i = 0; words[i] != NULL; i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            *value = i;
            return TRUE;
        }
    }

    g_autofree char *fix = suggest_fix(text, words);
    return reading_refuse(reading, name, error, "unknown value '%s'; %s", text, fix);
}

gboolean reading_flag(const Reading *reading, const char *name, gboolean *value, GError **error)
{
    return reading_word(reading, name, WORDS("false", "true"), value, error);
}

void reading_note(Reading *reading, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_ptr_array_add(reading->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void reading_note_count(Reading *reading, uint64_t count, const char *one, const char *many)
{
    if (count > 0)
        reading_note(reading, "%" G_GUINT64_FORMAT " %s", count, count == 1 ? one : many);
}

void reading_ask(Reading *reading, const char *question, const char *option,
                 const char *const *answers)
{
    TraceChoice *choice = g_new(TraceChoice, 1);

    *choice = (TraceChoice){g_strdup(question), option, g_strdupv((char **)answers)};
    g_ptr_array_add(reading->choices, choice);
}

gboolean reading_settled(const Reading *reading, GError **error)
{
    g_autoptr(GString) message = g_string_new(NULL);

    for (unsigned i = 0; i < reading->choices->len; i++) {
        const TraceChoice *choice = reading->choices->pdata[i];
        unsigned count = g_strv_length(choice->answers);

        g_string_append_printf(message, "%s%s: '%s' does not say %s; state ", i > 0 ? "\n" : "",
                               reading->where, reading->path, choice->question);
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

char **reading_copy_notes(const Reading *reading)
{
    char **notes = g_new0(char *, reading->notes->len + 1);

    for (unsigned i = 0; i < reading->notes->len; i++)
        notes[i] = g_strdup(reading->notes->pdata[i]);
    return notes;
}

gboolean reading_loop(const Reading *reading, int64_t pass_ns, int64_t *end_ns, GError **error)
{
    const char *text = reading_text(reading, "loop");
    guint64 passes = 1;

    *end_ns = pass_ns;
    if (text == NULL || strcmp(text, "false") == 0)
        return TRUE;
    if (strcmp(text, "true") == 0)
        *end_ns = NEVER_NS;
    else if (g_ascii_string_to_unsigned(text, 10, 1, (guint64)(NEVER_NS / pass_ns), &passes, NULL))
        *end_ns = pass_ns * (int64_t)passes;
    else if (!quantity_parse_duration(text, end_ns, NULL) || *end_ns == 0)
        return reading_refuse(
            reading, "loop", error,
            "cannot read '%s'; give a length like 30m, a number of passes, or true", text);
    return TRUE;
}
