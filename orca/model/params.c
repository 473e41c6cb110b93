/* Checks the settings that a user gave against those that a plugin declares. */
#include "orca/model/params.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/quantity.h"
#include "base/suggest.h"

struct OrcaParams {
    guint count;
    char **names;
    OrcaValue *values; /* each owns its text */
};

gboolean orca_parse_flag(const char *text, gboolean *flag, GError **error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            *flag = i % 2 == 1;
            return TRUE;
        }
    }
    return spyhop_bad_input(error, "'%s' is neither true nor false; write one of the two", text);
}

static gboolean parse_choice(const OrcaParam *param, OrcaValue *value, GError **error)
{
    g_auto(GStrv) choices = g_strsplit(param->choices != NULL ? param->choices : "", ",", -1);

    for (guint i = 0; choices[i] != NULL; i++) {
        if (g_ascii_strcasecmp(g_strstrip(choices[i]), value->text) == 0) {
            memcpy((char *)value->text, choices[i], strlen(choices[i]));
            value->number = i;
            return TRUE;
        }
    }

    g_autofree char *fix = suggest_fix(value->text, (const char *const *)choices);
    return spyhop_bad_input(error, "'%s' is not a choice; %s", value->text, fix);
}

static gboolean check_range(const OrcaParam *param, const OrcaValue *value, GError **error)
{
    const char *unit = param->type == ORCA_PARAM_DURATION ? "s" : "";
    char low[G_ASCII_DTOSTR_BUF_SIZE];
    char high[G_ASCII_DTOSTR_BUF_SIZE];

    if ((param->min == 0 && param->max == 0) ||
        (value->number >= param->min && value->number <= param->max))
        return TRUE;

    g_ascii_formatd(low, sizeof low, "%.12g", param->min);
    g_ascii_formatd(high, sizeof high, "%.12g", param->max);
    if (isinf(param->max))
        return spyhop_bad_input(error, "%s is out of range; use %s%s or more", value->text, low,
                                unit);
    return spyhop_bad_input(error, "%s is out of range; use %s%s to %s%s", value->text, low, unit,
                            high, unit);
}

static gboolean parse_value(const OrcaParam *param, OrcaValue *value, GError **error)
{
    gboolean flag = FALSE;

    switch (param->type) {
    case ORCA_PARAM_INTEGER:
    case ORCA_PARAM_NUMBER:
        if (!quantity_parse_number(value->text, &value->number, error))
            return FALSE;
        if (param->type == ORCA_PARAM_INTEGER &&
            (value->number != floor(value->number) || fabs(value->number) > 0x1p53))
            return spyhop_bad_input(error, "cannot use %s; give a whole number up to 2^53",
                                    value->text);
        return check_range(param, value, error);
    case ORCA_PARAM_DURATION:
        if (!quantity_parse_duration(value->text, &value->ns, error))
            return FALSE;
        value->number = ns_to_seconds(value->ns);
        return check_range(param, value, error);
    case ORCA_PARAM_BOOLEAN:
        if (!orca_parse_flag(value->text, &flag, error))
            return FALSE;
        value->number = flag;
        return TRUE;
    case ORCA_PARAM_CHOICE:
        return parse_choice(param, value, error);
    default:
        return TRUE;
    }
}

const OrcaParam *orca_params_declared(const OrcaParam *declared, const char *name)
{
    for (; declared != NULL && declared->name != NULL; declared++) {
        if (strcmp(declared->name, name) == 0)
            return declared;
    }
    return NULL;
}

static gboolean take_given(OrcaParams *params, const OrcaParam *declared, const char *setting,
                           const char *owner, GError **error)
{
    const char *equals = strchr(setting, '=');

    if (equals == NULL)
        return spyhop_bad_input(error, "'%s' gives %s no value; write NAME=VALUE", setting, owner);

    g_autofree char *name = g_strndup(setting, (gsize)(equals - setting));
    const OrcaParam *param = orca_params_declared(declared, name);
    if (param == NULL) {
        g_autofree char *fix = suggest_fix(name, (const char *const *)params->names);

        return spyhop_bad_input(error, "%s has no param '%s'; %s", owner, name,
                                params->count > 0 ? fix : "it takes none, so remove it");
    }

    OrcaValue *value = &params->values[param - declared];
    g_free((char *)value->text);
    value->text = g_strdup(equals + 1);
    value->given = true;
    return TRUE;
}

static gboolean parse_or_default(const OrcaParam *param, OrcaValue *value, const char *owner,
                                 GError **error)
{
    gboolean optional = param->fallback != NULL && *param->fallback == '\0';

    if (!value->given && param->fallback == NULL)
        return spyhop_bad_input(error, "%s needs the param '%s'; give it a value%s%s", owner,
                                param->name, param->help != NULL ? ": " : "",
                                param->help != NULL ? param->help : "");
    if (!value->given)
        value->text = g_strdup(param->fallback);
    if (optional && *value->text == '\0') {
        value->given = false;
        return TRUE;
    }
    if (parse_value(param, value, error))
        return TRUE;
    g_prefix_error(error, "param '%s' of %s: ", param->name, owner);
    return FALSE;
}

OrcaParams *orca_params_new(const OrcaParam *declared, const char *const *given, const char *owner,
                            GError **error)
{
    g_autoptr(OrcaParams) params = g_new0(OrcaParams, 1);

    while (declared != NULL && declared[params->count].name != NULL)
        params->count++;
    params->names = g_new0(char *, params->count + 1);
    params->values = g_new0(OrcaValue, params->count);
    for (guint i = 0; i < params->count; i++)
        params->names[i] = g_strdup(declared[i].name);

    for (; given != NULL && *given != NULL; given++) {
        if (!take_given(params, declared, *given, owner, error))
            return NULL;
    }
    for (guint i = 0; declared != NULL && i < params->count; i++) {
        if (!parse_or_default(&declared[i], &params->values[i], owner, error))
            return NULL;
    }
    return g_steal_pointer(&params);
}

void orca_params_free(OrcaParams *params)
{
    if (params == NULL)
        return;
    for (guint i = 0; i < params->count; i++)
        g_free((char *)params->values[i].text);
    g_free(params->values);
    g_strfreev(params->names);
    g_free(params);
}

const OrcaValue *orca_params_get(const OrcaParams *params, const char *name)
{
    for (guint i = 0; i < params->count; i++) {
        if (strcmp(params->names[i], name) == 0)
            return &params->values[i];
    }
    return NULL;
}
