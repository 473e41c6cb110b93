/* Writes JSON that is the same in every locale. */
#include "orca/service/detail.h"

#include <math.h>

GString *orca_detail_new(void)
{
    return g_string_append_c(g_string_sized_new(120), '{');
}

static void quote(GString *json, const char *text)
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

GString *orca_detail_json(GString *detail, const char *name, const char *json)
{
    if (detail->len > 1)
        g_string_append(detail, ", ");
    quote(detail, name);
    g_string_append(detail, ": ");
    return g_string_append(detail, json);
}

GString *orca_detail_text(GString *detail, const char *name, const char *text)
{
    quote(orca_detail_json(detail, name, ""), text != NULL ? text : "");
    return detail;
}

GString *orca_detail_number(GString *detail, const char *name, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE] = "null";

    if (isfinite(value))
        g_ascii_formatd(text, sizeof text, "%.15g", value);
    return orca_detail_json(detail, name, text);
}

GString *orca_detail_texts(GString *detail, const char *name, const char *const *texts)
{
    orca_detail_json(detail, name, "[");
    for (size_t i = 0; texts != NULL && texts[i] != NULL; i++) {
        if (i > 0)
            g_string_append(detail, ", ");
        quote(detail, texts[i]);
    }
    return g_string_append_c(detail, ']');
}

char *orca_detail_end(GString *detail)
{
    if (detail == NULL)
        return g_strdup("{}");
    return g_string_free(g_string_append_c(detail, '}'), FALSE);
}
