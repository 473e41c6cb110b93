/* What one site calls another's types, operators, data and users, through chains of versions. */
#include "orca/federation/cip/internal.h"

static const char *const rule_elements[] = {
    [ORCA_NAME_TYPE] = "type",
    [ORCA_NAME_OPERATOR] = "operator-name",
    [ORCA_NAME_DATA] = "data-name",
    [ORCA_NAME_USER] = "user-name",
    "label",
    NULL,
};

static gboolean read_name_rule(OrcaAgreements *agreements, const OrcaNode *node, NameRule rule,
                               GError **error)
{
    if (!orca_require_name(node, "from", error) || !orca_require_name(node, "to", error))
        return FALSE;
    rule.from = agreements_text(agreements, node, "from");
    rule.to = agreements_text(agreements, node, "to");
    rule.location = (Location){node->file, node->line};
    if (!agreements_read_field_rules(agreements, node, &rule, error))
        return FALSE;
    g_array_append_val(agreements->name_rules, rule);
    return TRUE;
}

gboolean agreements_read_mapping(OrcaAgreements *agreements, const OrcaNode *node, GError **error)
{
    NameRule rule = {0};
    gboolean good = agreements_read_party(agreements, node, "from", &rule.from_sites, error) &&
                    agreements_read_party(agreements, node, "to", &rule.to_sites, error);

    for (guint i = 0; good && i < node->children->len; i++) {
        const OrcaNode *child = node->children->pdata[i];
        uint32_t kind = 0;

        if (!agreements_choose(child, NULL, "rule", child->element, rule_elements, &kind, error))
            return FALSE;
        rule.kind = (OrcaNameKind)kind;
        good = orca_node_is(child, "label")
                   ? agreements_read_label_rule(agreements, child, rule.from_sites, rule.to_sites,
                                                error)
                   : read_name_rule(agreements, child, rule, error);
    }
    return good;
}

static gboolean covers(const NameRule *rule, uint32_t from, uint32_t to)
{
    return site_set_has(rule->from_sites, from) && site_set_has(rule->to_sites, to);
}

/* Two sites mean different things by one name. */
static gboolean keeps_name(const NameRule *rule)
{
    return strcmp(rule->from, rule->to) == 0;
}

static gboolean changes_version(const NameRule *rule)
{
    size_t length = strcspn(rule->from, "@");

    return rule->kind != ORCA_NAME_USER && length == strcspn(rule->to, "@") &&
           strncmp(rule->from, rule->to, length) == 0 && !keeps_name(rule);
}

static gboolean has_text(GPtrArray *texts, const char *text)
{
    return g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL);
}

const char *orca_agreements_translate(const OrcaAgreements *agreements, OrcaNameKind kind,
                                      uint32_t from, const char *name, uint32_t to)
{
    if (name == NULL || agreements->name_rules->len == 0)
        return name;

    g_autoptr(GPtrArray) seen = g_ptr_array_new();
    gboolean renamed = from == to; /* a name changes once, and its version any number of times */
    for (guint i = 0; i < agreements->name_rules->len;) {
        const NameRule *rule = &g_array_index(agreements->name_rules, NameRule, i++);

        if (rule->kind != kind || strcmp(rule->from, name) != 0 || !covers(rule, from, to) ||
            has_text(seen, rule->to) || (renamed && !changes_version(rule)))
            continue;
        g_ptr_array_add(seen, (char *)name);
        renamed |= !changes_version(rule);
        name = rule->to;
        i = 0;
    }
    return name;
}

void orca_agreements_add_aliases(const OrcaAgreements *agreements, uint32_t site, const char *type,
                                 GPtrArray *types)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new();

    g_ptr_array_add(found, (char *)type);
    for (guint i = 0; i < found->len; i++) {
        FOR_EACH_VALUE (NameRule, rule, agreements->name_rules) {
            if (rule->kind == ORCA_NAME_TYPE && strcmp(rule->to, found->pdata[i]) == 0 &&
                !has_text(found, rule->from) &&
                (site_set_has(rule->to_sites, site) ||
                 agreements_count_common(agreements, rule->from_sites, rule->to_sites) > 0))
                g_ptr_array_add(found, (char *)rule->from);
        }
        if (!has_text(types, found->pdata[i]))
            g_ptr_array_add(types, found->pdata[i]);
    }
}

/* A type that the stream can have, before or after it has crossed to the other site. */
typedef struct {
    const char *type;
    gboolean crossed;
    const NameRule *rule; /* that led here; NULL if none was needed */
    uint32_t previous;
} Conversion;

typedef struct {
    const OrcaAgreements *agreements;
    uint32_t from;
    uint32_t to;
    GArray *conversions; /* of Conversion, in order of the number of rules that lead to them */
} Route;

static gboolean needs_rule_to_cross(const Route *route, const char *type)
{
    FOR_EACH_VALUE (NameRule, rule, route->agreements->name_rules) {
        if (rule->kind == ORCA_NAME_TYPE && keeps_name(rule) && strcmp(rule->from, type) == 0 &&
            covers(rule, route->from, route->to))
            return TRUE;
    }
    return FALSE;
}

static void reach(Route *route, Conversion conversion)
{
    FOR_EACH_VALUE (Conversion, known, route->conversions) {
        if (known->crossed == conversion.crossed && strcmp(known->type, conversion.type) == 0)
            return;
    }
    g_array_append_val(route->conversions, conversion);
    if (!conversion.crossed && !needs_rule_to_cross(route, conversion.type))
        reach(route, (Conversion){conversion.type, TRUE, NULL, route->conversions->len - 1});
}

static void expand(Route *route, uint32_t index)
{
    Conversion conversion = g_array_index(route->conversions, Conversion, index);
    uint32_t here = conversion.crossed ? route->to : route->from;

    FOR_EACH_VALUE (NameRule, rule, route->agreements->name_rules) {
        if (rule->kind != ORCA_NAME_TYPE || strcmp(rule->from, conversion.type) != 0)
            continue;

        gboolean between = covers(rule, route->from, route->to);
        gboolean within = covers(rule, here, here);

        /* A rule that holds within the near site leaves the crossing to reach(). */
        if (between && !conversion.crossed && (!within || keeps_name(rule)))
            reach(route, (Conversion){rule->to, TRUE, rule, index});
        if ((within && !keeps_name(rule)) || (between && changes_version(rule)))
            reach(route, (Conversion){rule->to, conversion.crossed, rule, index});
    }
}

/* Returns the fields that the stream has after that conversion. */
static const char *add_steps(const Route *route, uint32_t index, const char *fields,
                             GPtrArray *steps)
{
    const Conversion *conversion = &g_array_index(route->conversions, Conversion, index);

    if (conversion->previous != ORCA_NO_INDEX)
        fields = add_steps(route, conversion->previous, fields, steps);
    if (conversion->rule == NULL || conversion->rule->field_count == 0)
        return fields;

    OrcaNode *step = agreements_translator(conversion->rule, fields);
    g_ptr_array_add(steps, step);
    return orca_node_get(step, "fields");
}

gboolean orca_agreements_converts(const OrcaAgreements *agreements, uint32_t from, const char *type,
                                  uint32_t to, const char *wanted, const char *fields,
                                  GPtrArray *steps)
{
    if (agreements->name_rules->len == 0)
        return strcmp(type, wanted) == 0;

    g_autoptr(GArray) conversions = g_array_new(FALSE, FALSE, sizeof(Conversion));
    Route route = {agreements, from, to, conversions};

    reach(&route, (Conversion){type, from == to, NULL, ORCA_NO_INDEX});
    for (uint32_t i = 0; i < conversions->len; i++) {
        const Conversion *conversion = &g_array_index(conversions, Conversion, i);

        if (conversion->crossed && strcmp(conversion->type, wanted) == 0) {
            /* A stream without fields is only a load, and has nothing to change. */
            if (steps != NULL && fields != NULL && *fields != '\0')
                add_steps(&route, i, fields, steps);
            return TRUE;
        }
        expand(&route, i);
    }
    return FALSE;
}
