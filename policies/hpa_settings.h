/* The params of a Horizontal Pod Autoscaler: its bounds and its behavior. */
#ifndef POLICIES_HPA_SETTINGS_H
#define POLICIES_HPA_SETTINGS_H

#include <stdlib.h>

#include "hpa_law.h"

#define HPA_MAX_COUNT 2147483647.0
#define HPA_NO_MAX 1e6

/* clang-format off */
#define HPA_RULES(direction, window, window_help, pods)                                            \
    {direction ".stabilizationWindowSeconds", ORCA_PARAM_INTEGER, window, window_help, 0, 3600,    \
     NULL},                                                                                        \
    {direction ".policies", ORCA_PARAM_TEXT, "", "limits, like Percent:50/60s,Pods:2/30s", 0, 0,   \
     NULL},                                                                                        \
    {direction ".percent", ORCA_PARAM_INTEGER, "100", "one such limit, in percent", 0, 1e6, NULL}, \
    {direction ".pods", ORCA_PARAM_INTEGER, pods, "one in replicas", 0, 1e6, NULL},                \
    {direction ".periodSeconds", ORCA_PARAM_INTEGER, "15", "the period of those two", 1, 1800,     \
     NULL},                                                                                        \
    {direction ".selectPolicy", ORCA_PARAM_CHOICE, "Max", "which limit counts", 0, 0,              \
     "Max,Min,Disabled"},                                                                          \
    {direction ".tolerance", ORCA_PARAM_NUMBER, "", "the tolerance in this direction", 0, 1e6, NULL}

#define HPA_PARAMS                                                                                 \
    {"operator", ORCA_PARAM_TEXT, "", "the operator or application to scale; else all", 0, 0,      \
     NULL},                                                                                        \
    {"tolerance", ORCA_PARAM_NUMBER, "0.1", "how far off target still counts as on it", 0, 10,     \
     NULL},                                                                                        \
    {"sync-period", ORCA_PARAM_DURATION, "", "between decisions; else the scenario's poll", 0, 0,  \
     NULL},                                                                                        \
    {"downscale-stabilization", ORCA_PARAM_DURATION, "5m", "the cluster's window for going down",  \
     0, 0, NULL},                                                                                  \
    {"behavior", ORCA_PARAM_BOOLEAN, "false", "it has one, as with any of the params below", 0, 0, \
     NULL},                                                                                        \
    HPA_RULES("scaleUp", "0", "go up to the lowest advice of this long", "4"),                     \
    HPA_RULES("scaleDown", "300", "go down to the highest advice of this long", "0")

#define HPA_RANGES                                                                                 \
    "scaleUp.stabilizationWindowSeconds=0,15,30,45,60,90,120,180,300 "                             \
    "scaleDown.stabilizationWindowSeconds=0,30,60,120,180,300,450,600,900,1200,1800,2700,3600 "    \
    "scaleUp.policies=Pods:1/60s,Pods:2/60s,Percent:25/60s,Percent:50/60s "                        \
    "scaleDown.policies=Pods:1/300s,Pods:1/60s,Percent:10/60s,Percent:25/60s,Percent:50/60s"
/* clang-format on */

static inline const OrcaValue *hpa_param(Orca *orca, const char *prefix, const char *suffix)
{
    char name[64];

    (void)snprintf(name, sizeof name, "%s%s", prefix, suffix);
    return orca_param(orca, name);
}

/* Reads "Percent:50/60s". Returns what follows it, or NULL. */
static inline const char *hpa_parse_policy(const char *text, HpaPolicy *policy)
{
    char *end = NULL;

    policy->is_percent = strncmp(text, "Percent:", strlen("Percent:")) == 0;
    if (!policy->is_percent && strncmp(text, "Pods:", strlen("Pods:")) != 0)
        return NULL;
    policy->value = (double)strtol(strchr(text, ':') + 1, &end, 10);

    long period_s = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (policy->value < 1 || period_s < 1 || period_s > 1800 || *end != 's')
        return NULL;
    policy->period_ns = period_s * ORCA_SECOND;
    return end + 1 + strspn(end + 1, ", ");
}

/* Stated policies take the place of the default ones. A limit of 0 is no policy. */
static inline void hpa_read_policies(Orca *orca, const char *direction, HpaRules *rules)
{
    const char *text = hpa_param(orca, direction, ".policies")->text;
    const OrcaValue *limits[] = {hpa_param(orca, direction, ".pods"),
                                 hpa_param(orca, direction, ".percent")};
    int64_t period_ns = (int64_t)hpa_param(orca, direction, ".periodSeconds")->number * ORCA_SECOND;
    bool stated = *text != '\0';

    for (int i = 0; i < 2; i++)
        stated |= limits[i]->given && limits[i]->number > 0;
    for (int i = 0; i < 2; i++) {
        if (limits[i]->number > 0 && (limits[i]->given || !stated))
            rules->policies[rules->policy_count++] =
                (HpaPolicy){i == 1, limits[i]->number, period_ns};
    }
    while (text != NULL && *text != '\0' && rules->policy_count < HPA_MAX_POLICIES)
        text = hpa_parse_policy(text, &rules->policies[rules->policy_count++]);
    if (text == NULL || *text != '\0')
        orca_give_up(orca,
                     "cannot use %s.policies; write up to %d like Percent:50/60s,Pods:2/30s, with "
                     "values from 1 and periods from 1s to 1800s",
                     direction, HPA_MAX_POLICIES);
}

static inline HpaRules hpa_read_rules(Orca *orca, const char *direction, int64_t default_window_ns)
{
    const OrcaValue *window = hpa_param(orca, direction, ".stabilizationWindowSeconds");
    const OrcaValue *tolerance = hpa_param(orca, direction, ".tolerance");
    HpaRules rules = {
        .window_ns = window->given ? (int64_t)window->number * ORCA_SECOND : default_window_ns,
        .tolerance = (tolerance->given ? tolerance : orca_param(orca, "tolerance"))->number,
        .select = (HpaSelect)hpa_param(orca, direction, ".selectPolicy")->number,
    };

    hpa_read_policies(orca, direction, &rules);
    return rules;
}

/* Gives up on params that Kubernetes would refuse. */
static inline Hpa hpa_read(Orca *orca, const char *min_name, const char *max_name)
{
    Hpa hpa = {
        .min_replicas = fmax(1, orca_param(orca, min_name)->number),
        .max_replicas = orca_param(orca, max_name)->number,
        .has_max = orca_param(orca, max_name)->number < HPA_NO_MAX,
        .has_behavior = orca_param(orca, "behavior")->number != 0,
        .up = hpa_read_rules(orca, "scaleUp", 0),
        .down = hpa_read_rules(orca, "scaleDown", orca_param(orca, "downscale-stabilization")->ns),
    };

    for (const OrcaParam *param = orca->policy->params; param->name != NULL; param++) {
        if (strncmp(param->name, "scale", strlen("scale")) == 0)
            hpa.has_behavior |= orca_param(orca, param->name)->given;
    }
    if (hpa.min_replicas > hpa.max_replicas)
        orca_give_up(orca, "%s is above %s; lower it", min_name, max_name);
    return hpa;
}

#endif
