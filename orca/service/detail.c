/* Writes JSON that is the same in every locale. */
#include "orca/service/detail.h"

#include "base/json_text.h"

GString *orca_detail_new(void)
{
    return g_string_append_c(g_string_sized_new(120), '{');
}

GString *orca_detail_json(GString *detail, const char *name, const char *json)
{
    if (detail->len > 1)
        g_string_append(detail, ", ");
    json_append_text(detail, name);
    g_string_append(detail, ": ");
    return g_string_append(detail, json);
}

GString *orca_detail_text(GString *detail, const char *name, const char *text)
{
    json_append_text(orca_detail_json(detail, name, ""), text != NULL ? text : "");
    return detail;
}

GString *orca_detail_number(GString *detail, const char *name, double value)
{
    json_append_rounded(orca_detail_json(detail, name, ""), "%.15g", value);
    return detail;
}

GString *orca_detail_texts(GString *detail, const char *name, const char *const *texts)
{
    json_append_texts(orca_detail_json(detail, name, ""), texts);
    return detail;
}

char *orca_detail_end(GString *detail)
{
    if (detail == NULL)
        return g_strdup("{}");
    return g_string_free(g_string_append_c(detail, '}'), FALSE);
}
