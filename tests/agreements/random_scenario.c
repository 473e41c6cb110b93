/* Draws a federation at work, and writes it as a scenario. */
#include "tests/agreements/random_scenario.h"

static gboolean chance(GRand *random, double probability)
{
    return g_rand_double(random) < probability;
}

/* Random CIPs alone let so little through that a run would prove little. */
static void add_generous_term(Expedition *expedition, GRand *random)
{
    AccordCip *cip = &expedition->accord.cips[0];
    gboolean has_quota = chance(random, 0.5);

    cip->grantor_parties &= ~0U << MOST_SITES;
    cip->grantee_parties |= (1U << expedition->accord.site_count) - 1;
    cip->term_count = MAX(cip->term_count, 1);
    cip->terms[0] = (AccordTerm){.allows = TRUE,
                                 .asks = 1 << ORCA_ASK_READ | 1 << ORCA_ASK_RUN,
                                 .ways = chance(random, 0.3),
                                 .stored = UNSTATED,
                                 .cores = UNSTATED,
                                 .price = 1,
                                 .quota_percent = has_quota ? 30 : UNSTATED,
                                 .until_s = chance(random, 0.3) ? 20 : LAST_S + 100};

    unsigned members = accord_sites_of(&expedition->accord, cip->grantor_parties);
    int sources = 0;
    for (int site = 0; site < expedition->accord.site_count; site++) {
        for (int i = 0; i < NAMES; i++)
            sources += (members >> site & 1) != 0 && expedition->springs[site][i].exists;
    }
    expedition->quota_places = has_quota ? sources * 30 / 100 : UNSTATED;
}

static void make_prices_uniform(Accord *accord)
{
    for (AccordCip *cip = accord->cips; cip < accord->cips + accord->cip_count; cip++) {
        cip->allows_by_default = FALSE;
        for (AccordTerm *term = cip->terms; term < cip->terms + cip->term_count; term++) {
            if (term->allows && (term->asks >> ORCA_ASK_READ & 1) != 0)
                term->price = UNIFORM_PRICE;
        }
    }
}

static void write_sources(Expedition *expedition, int site, GRand *random, GString *xml)
{
    for (int i = 0; i < NAMES; i++) {
        Spring *spring = &expedition->springs[site][i];

        spring->exists = chance(random, 0.75);
        spring->type = g_rand_int_range(random, 0, NAMES);
        spring->class = g_rand_int_range(random, 0, 3);
        spring->stored = chance(random, 0.15);
        spring->label = chance(random, 0.4) ? (AccordLabel){0} : accord_draw_label(random);
        if (!spring->exists)
            continue;
        g_string_append_printf(xml,
                               "<%s name='s%d' type='t%d' class='%s' tags='site%d' quality='%s' "
                               "kind='Stamp' origin='%d' rate='%d/s' arrivals='even'",
                               spring->stored ? "data count='100'" : "source", i, spring->type,
                               orca_class_names[spring->class], site, SOURCE_QUALITY,
                               site * NAMES + i, g_rand_int_range(random, 4, 9));
        accord_write_label(&expedition->accord, site, spring->label, xml);
        g_string_append(xml, "/>\n");
    }
}

static void write_processors(Expedition *expedition, int site, GRand *random, GString *xml)
{
    static const char *const takes[NAMES] = {"t0", "t1 t2", "r0 r1"};

    for (int i = 0; i < NAMES; i++) {
        if (chance(random, 0.6))
            g_string_append_printf(xml,
                                   "<processor name='p%d' takes='%s' gives='r%d' kind='Witness' "
                                   "where='%d' cost='1ms' selectivity='0.5'/>\n",
                                   i, takes[i], i, site);
    }
    for (int i = 0; i < NAMES * WAYS; i++) {
        int type = i / WAYS;
        int way = i % WAYS;
        Washer washer = chance(random, 0.35) ? g_rand_int_range(random, 1, 3) : WASHER_NONE;

        expedition->washers[site][type][way] = washer;
        if (washer == WASHER_NONE)
            continue;
        g_string_append_printf(xml,
                               "<processor name='wash%d' takes='t%d' gives='t%d' sanitizes='w%d' "
                               "kind='Witness' where='%d' cost='1ms' ways='%d'",
                               i, type, type, way, site,
                               1 << way | (washer == WASHER_RELABELS) << WAYS);
        if (washer == WASHER_RELABELS)
            accord_write_label(&expedition->accord, site, (AccordLabel){0}, xml);
        g_string_append(xml, "/>\n");
    }
}

static void write_inquiries(Expedition *expedition, int site, GRand *random, GString *xml)
{
    for (int i = 0; i < INQUIRIES; i++) {
        int user = chance(random, 0.5) ? 0 : g_rand_int_range(random, 0, NAMES + 1);
        int model = g_rand_int_range(random, 0, expedition->uniform ? ORCA_MODEL_PLAN : 6);
        char level = chance(random, 0.5) ? 't' : 'r';
        int type = g_rand_int_range(random, 0, NAMES);

        expedition->users[site][i] = user;
        g_string_append_printf(xml, "<inquiry name='q%d-%d' type='%c%d' model='%s' at='%ds'", site,
                               i, level, type, orca_model_names[MIN(model, ORCA_MODEL_PLAN)],
                               g_rand_int_range(random, 0, 3));
        if (user < NAMES)
            g_string_append_printf(xml, " user='u%d'", user);
        if (chance(random, 0.7))
            g_string_append_printf(xml, " tags='site%d'",
                                   g_rand_int_range(random, 0, expedition->accord.site_count));
        if (chance(random, 0.2))
            g_string_append_printf(xml, " until='%ds'", g_rand_int_range(random, 10, LAST_S));
        g_string_append(xml, "/>\n");
    }
}

static void write_site(Expedition *expedition, int site, GRand *random, GString *xml)
{
    static const char *const discoveries[] = {"pull", "push", "hierarchy"};

    expedition->parents[site] = site > 0 ? g_rand_int_range(random, 0, site) : UNSTATED;
    g_string_append_printf(xml, "<site name='site%d' lease='3s' refresh='8s' discovery='%s'", site,
                           discoveries[g_rand_int_range(random, 0, 3)]);
    if (site > 0)
        g_string_append_printf(xml, " parent='site%d'", expedition->parents[site]);
    g_string_append_printf(xml, "><hosts name='h%d-' count='4' cores='4'/>\n", site);
    accord_write_site(&expedition->accord, site, xml);
    write_sources(expedition, site, random, xml);
    write_processors(expedition, site, random, xml);
    write_inquiries(expedition, site, random, xml);
    g_string_append(xml, "</site>\n");
}

char *expedition_draw(Expedition *expedition, guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    GString *xml = g_string_new(NULL);
    Accord *accord = &expedition->accord;

    *expedition = (Expedition){.uniform = seed % 3 == 0};
    accord_draw(accord, random);
    g_string_append_printf(xml, "<scenario duration='%ds' seed='%u'>\n", LAST_S, seed);
    for (int site = 0; site < accord->site_count; site++)
        write_site(expedition, site, random, xml);
    add_generous_term(expedition, random);
    if (expedition->uniform)
        make_prices_uniform(accord);
    accord_write_agreements(accord, xml);

    g_string_append_printf(xml, "<link latency='%dms'", g_rand_int_range(random, 5, 100));
    g_string_append(xml, chance(random, 0.3) ? " loss='10%'/>\n" : "/>\n");
    if (chance(random, 0.4)) {
        int site = g_rand_int_range(random, 0, accord->site_count);
        int at_s = g_rand_int_range(random, 2, LAST_S);

        g_string_append_printf(xml,
                               "<faults><partition site='site%d' at='%ds' for='%ds'/></faults>",
                               site, at_s, g_rand_int_range(random, 1, 12));
    }
    return g_string_free(g_string_append(xml, "</scenario>\n"), FALSE);
}
