/* Writes JSON values without building a tree. */
#include "base/json_text.h"

#include <math.h>

void json_append_text(GString *json, const char *text)
{
    g_autofree char *repaired =
        g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);

    text = repaired != NULL ? repaired : text;
    g_string_append_c(json, '"');
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\')
            g_string_append_c(json, '\\');
        if ((unsigned char)*text < ' ')
            g_string_append_printf(json, "\\u%04x", (unsigned)*text);
        else
            g_string_append_c(json, *text);
    }
    g_string_append_c(json, '"');
}

void json_append_texts(GString *json, const char *const *texts)
{
    g_string_append_c(json, '[');
    for (size_t i = 0; texts != NULL && texts[i] != NULL; i++)
        json_append_text(g_string_append(json, i > 0 ? ", " : ""), texts[i]);
    g_string_append_c(json, ']');
}

void json_append_rounded(GString *json, const char *format, double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE] = "null";

    if (isfinite(number))
        g_ascii_formatd(text, sizeof text, format, number);
    g_string_append(json, text);
}
