/* Draws a federation at work, and writes it as a scenario. */
#include "tests/agreements/random_scenario.h"

static gboolean chance(GRand *random, double probability)
{
    return g_rand_double(random) < probability;
}

/* Random CIPs alone let so little through that a run would prove little. */
static void add_generous_term(RandomScenario *scenario, GRand *random)
{
    CipModelCip *cip = &scenario->model.cips[0];
    gboolean has_quota = chance(random, 0.5);

    cip->grantor_parties &= ~0U << MAX_SITES;
    cip->grantee_parties |= (1U << scenario->model.site_count) - 1;
    cip->term_count = MAX(cip->term_count, 1);
    cip->terms[0] = (CipModelTerm){.allows = TRUE,
                                   .asks = 1 << ORCA_ASK_READ | 1 << ORCA_ASK_RUN,
                                   .methods = chance(random, 0.3),
                                   .stored = UNSTATED,
                                   .cores = UNSTATED,
                                   .price = 1,
                                   .quota_percent = has_quota ? 30 : UNSTATED,
                                   .until_s = chance(random, 0.3) ? 20 : LAST_S + 100};

    unsigned members = cip_model_sites_of(&scenario->model, cip->grantor_parties);
    int sources = 0;
    for (int site = 0; site < scenario->model.site_count; site++) {
        for (int i = 0; i < NAMES; i++)
            sources += (members >> site & 1) != 0 && scenario->sources[site][i].exists;
    }
    scenario->quota_places = has_quota ? sources * 30 / 100 : UNSTATED;
}

static void make_prices_uniform(CipModel *model)
{
    for (CipModelCip *cip = model->cips; cip < model->cips + model->cip_count; cip++) {
        cip->allows_by_default = FALSE;
        for (CipModelTerm *term = cip->terms; term < cip->terms + cip->term_count; term++) {
            if (term->allows && (term->asks >> ORCA_ASK_READ & 1) != 0)
                term->price = UNIFORM_PRICE;
        }
    }
}

static void write_sources(RandomScenario *scenario, int site, GRand *random, GString *xml)
{
    for (int i = 0; i < NAMES; i++) {
        SourceModel *source = &scenario->sources[site][i];

        source->exists = chance(random, 0.75);
        source->type = g_rand_int_range(random, 0, NAMES);
        source->class = g_rand_int_range(random, 0, 3);
        source->stored = chance(random, 0.15);
        source->label = chance(random, 0.4) ? (CipModelLabel){0} : cip_model_draw_label(random);
        if (!source->exists)
            continue;
        g_string_append_printf(xml,
                               "<%s name='s%d' type='t%d' class='%s' tags='site%d' quality='%s' "
                               "kind='Stamp' origin='%d' rate='%d/s' arrivals='even'",
                               source->stored ? "data count='100'" : "source", i, source->type,
                               orca_class_names[source->class], site, SOURCE_QUALITY,
                               site * NAMES + i, g_rand_int_range(random, 4, 9));
        cip_model_write_label(&scenario->model, site, source->label, xml);
        g_string_append(xml, "/>\n");
    }
}

static void write_processors(RandomScenario *scenario, int site, GRand *random, GString *xml)
{
    static const char *const takes[NAMES] = {"t0", "t1 t2", "r0 r1"};

    for (int i = 0; i < NAMES; i++) {
        if (chance(random, 0.6))
            g_string_append_printf(xml,
                                   "<processor name='p%d' takes='%s' gives='r%d' kind='Witness' "
                                   "where='%d' cost='1ms' selectivity='0.5'/>\n",
                                   i, takes[i], i, site);
    }
    for (int i = 0; i < NAMES * METHODS; i++) {
        int type = i / METHODS;
        int method = i % METHODS;
        Sanitizer sanitizer =
            chance(random, 0.35) ? g_rand_int_range(random, 1, 3) : SANITIZER_NONE;

        scenario->sanitizers[site][type][method] = sanitizer;
        if (sanitizer == SANITIZER_NONE)
            continue;
        g_string_append_printf(xml,
                               "<processor name='wash%d' takes='t%d' gives='t%d' sanitizes='w%d' "
                               "kind='Witness' where='%d' cost='1ms' ways='%d'",
                               i, type, type, method, site,
                               1 << method | (sanitizer == SANITIZER_RELABELS) << METHODS);
        if (sanitizer == SANITIZER_RELABELS)
            cip_model_write_label(&scenario->model, site, (CipModelLabel){0}, xml);
        g_string_append(xml, "/>\n");
    }
}

static void write_inquiries(RandomScenario *scenario, int site, GRand *random, GString *xml)
{
    for (int i = 0; i < INQUIRIES; i++) {
        int user = chance(random, 0.5) ? 0 : g_rand_int_range(random, 0, NAMES + 1);
        int model = g_rand_int_range(random, 0, scenario->uniform ? ORCA_MODEL_PLAN : 6);
        char level = chance(random, 0.5) ? 't' : 'r';
        int type = g_rand_int_range(random, 0, NAMES);

        scenario->users[site][i] = user;
        g_string_append_printf(xml, "<inquiry name='q%d-%d' type='%c%d' model='%s' at='%ds'", site,
                               i, level, type, orca_model_names[MIN(model, ORCA_MODEL_PLAN)],
                               g_rand_int_range(random, 0, 3));
        if (user < NAMES)
            g_string_append_printf(xml, " user='u%d'", user);
        if (chance(random, 0.7))
            g_string_append_printf(xml, " tags='site%d'",
                                   g_rand_int_range(random, 0, scenario->model.site_count));
        if (chance(random, 0.2))
            g_string_append_printf(xml, " until='%ds'", g_rand_int_range(random, 10, LAST_S));
        g_string_append(xml, "/>\n");
    }
}

static void write_site(RandomScenario *scenario, int site, GRand *random, GString *xml)
{
    static const char *const discoveries[] = {"pull", "push", "hierarchy"};

    scenario->parents[site] = site > 0 ? g_rand_int_range(random, 0, site) : UNSTATED;
    g_string_append_printf(xml, "<site name='site%d' lease='3s' refresh='8s' discovery='%s'", site,
                           discoveries[g_rand_int_range(random, 0, 3)]);
    if (site > 0)
        g_string_append_printf(xml, " parent='site%d'", scenario->parents[site]);
    g_string_append_printf(xml, "><hosts name='h%d-' count='4' cores='4'/>\n", site);
    cip_model_write_site(&scenario->model, site, xml);
    write_sources(scenario, site, random, xml);
    write_processors(scenario, site, random, xml);
    write_inquiries(scenario, site, random, xml);
    g_string_append(xml, "</site>\n");
}

char *random_scenario_draw(RandomScenario *scenario, guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    GString *xml = g_string_new(NULL);
    CipModel *model = &scenario->model;

    *scenario = (RandomScenario){.uniform = seed % 3 == 0};
    cip_model_draw(model, random);
    g_string_append_printf(xml, "<scenario duration='%ds' seed='%u'>\n", LAST_S, seed);
    for (int site = 0; site < model->site_count; site++)
        write_site(scenario, site, random, xml);
    add_generous_term(scenario, random);
    if (scenario->uniform)
        make_prices_uniform(model);
    cip_model_write_agreements(model, xml);

    g_string_append_printf(xml, "<link latency='%dms'", g_rand_int_range(random, 5, 100));
    g_string_append(xml, chance(random, 0.3) ? " loss='10%'/>\n" : "/>\n");
    if (chance(random, 0.4)) {
        int site = g_rand_int_range(random, 0, model->site_count);
        int at_s = g_rand_int_range(random, 2, LAST_S);

        g_string_append_printf(xml,
                               "<faults><partition site='site%d' at='%ds' for='%ds'/></faults>",
                               site, at_s, g_rand_int_range(random, 1, 12));
    }
    return g_string_free(g_string_append(xml, "</scenario>\n"), FALSE);
}
