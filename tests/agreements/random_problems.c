/* Draws planning problems. */
#include <math.h>

#include "tests/agreements/cip_model.h"
#include "tests/agreements/exhaustive.h"

static const char *const no_words[] = {NULL};
static const char *const tag_lists[][3] = {{NULL}, {"north"}, {"south"}, {"north", "south"}};

static void *keep(RandomProblem *sample, void *block)
{
    g_ptr_array_add(sample->blocks, block);
    return block;
}

static RandomProblem *random_problem_new(const GString *xml)
{
    g_autoptr(GError) error = NULL;
    RandomProblem *sample = g_new0(RandomProblem, 1);

    sample->blocks = g_ptr_array_new_with_free_func(g_free);
    sample->problem.agreements = cip_model_parse(xml->str, &error);
    g_assert_no_error(error);
    sample->problem.goal =
        (OrcaGoal){.tags = no_words, .budget_per_h = INFINITY, .model = ORCA_MODEL_PLAN};
    return sample;
}

void random_problem_free(RandomProblem *sample)
{
    orca_agreements_free((OrcaAgreements *)sample->problem.agreements);
    g_ptr_array_unref(sample->blocks);
    g_free(sample);
}

static gboolean chance(GRand *random, double probability)
{
    return g_rand_double(random) < probability;
}

static void maybe_write(GString *xml, GRand *random, const char *attribute, int most,
                        const char *unit)
{
    if (chance(random, 0.4))
        g_string_append_printf(xml, " %s='%d%s'", attribute, g_rand_int_range(random, 1, most + 1),
                               unit);
}

static void write_links(GString *xml, GRand *random, uint32_t sites)
{
    for (uint32_t a = 0; a < sites; a++) {
        for (uint32_t b = 0; b < a; b++) {
            g_string_append_printf(xml, "<link between='site%u site%u' latency='%dms'", a, b,
                                   g_rand_int_range(random, 2, 120));
            maybe_write(xml, random, "bandwidth", 3000, "kB/s");
            g_string_append(xml, "/>");
        }
    }
}

static void write_small_cip(GString *xml, GRand *random, uint32_t site)
{
    g_string_append_printf(xml, "<cip name='c%u' grantor='site%u' grantee='%s'>", site, site,
                           chance(random, 0.75) ? "*" : "site0");
    g_string_append(xml, "<allow ask='read' class='global'");
    maybe_write(xml, random, "price-per-gb", 30, "e-2");
    maybe_write(xml, random, "bandwidth", 3000, "kB/s");
    g_string_append_printf(xml, " currency='%s'/><allow ask='read' sanitized='clean'/>",
                           chance(random, 0.2) ? "barter" : "money");
    g_string_append_printf(xml, "<allow ask='run' operators='%s'",
                           chance(random, 0.7) ? "*" : "p0 p2");
    maybe_write(xml, random, "cores", 3, "");
    maybe_write(xml, random, "hosts", 2, "");
    maybe_write(xml, random, "priority", 4, "");
    maybe_write(xml, random, "price-per-core-hour", 30, "e-2");
    maybe_write(xml, random, "price-per-host-hour", 50, "e-2");
    g_string_append(xml, "/></cip>");
}

static OrcaSourceRecord draw_source(GRand *random, uint32_t sites, const char *type)
{
    OrcaSourceRecord source = {.origin = {.name = type, .type = type, .class = ORCA_CLASS_GLOBAL},
                               .tags = no_words,
                               .quality = 1};

    source.origin.site = g_rand_int_range(random, 0, (int)sites);
    source.rate_per_s = g_rand_double_range(random, 100, 2000);
    source.tuple_bytes = g_rand_double_range(random, 50, 800);
    return source;
}

static OrcaProcessor draw_processor(GRand *random, const char *name, const char *const *takes,
                                    const char *gives)
{
    OrcaProcessor processor = {name, takes, gives, no_words, .quality = 1};

    processor.selectivity = g_rand_double_range(random, 0.1, 1.2);
    processor.cost_s = g_rand_double_range(random, 1e-4, 1e-3);
    processor.tuple_bytes = chance(random, 0.5) ? g_rand_double_range(random, 50, 800) : 0;
    return processor;
}

static void draw_small_capacities(RandomProblem *sample, GRand *random, uint32_t sites)
{
    static const char *const takes[][3] = {{"A"}, {"C", "B"}, {"D"}, {"A"}, {"B", "B"}};
    static const char *const names[] = {"p0", "p1", "p2", "wash", "pair"};
    static const char *const gives[] = {"C", "D", "E", "A", "D"};
    OrcaCapacity *capacities = keep(sample, g_new0(OrcaCapacity, sites));
    OrcaProcessor all[G_N_ELEMENTS(names)];

    for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
        all[i] = draw_processor(random, names[i], takes[i], gives[i]);
        all[i].quality = g_rand_double_range(random, 0.85, 1);
        all[i].tags = tag_lists[chance(random, 0.2) ? 1 : 0];
    }
    all[3].sanitizes = "clean";
    all[3].relabels = chance(random, 0.7);
    for (uint32_t site = 0; site < sites; site++) {
        OrcaProcessor *installed = keep(sample, g_new(OrcaProcessor, G_N_ELEMENTS(names)));
        OrcaCapacity *capacity = &capacities[site];

        *capacity = (OrcaCapacity){.site = site, .processors = installed, .cores_per_host = 1};
        capacity->free_cores = g_rand_double_range(random, 0.3, 4);
        capacity->free_hosts = g_rand_int_range(random, 0, 4);
        for (guint i = 0; i < G_N_ELEMENTS(names); i++) {
            if (chance(random, i == 4 ? 0.3 : site == 0 ? 0.9 : 0.7))
                installed[capacity->processor_count++] = all[i];
        }
    }
    sample->problem.capacities = capacities;
    sample->problem.capacity_count = sites;
}

RandomProblem *random_problem_small(guint32 seed)
{
    enum {
        SOURCES = 5
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) xml = g_string_new(NULL);
    uint32_t sites = g_rand_int_range(random, 2, 5);

    for (uint32_t site = 0; site < sites; site++) {
        g_string_append_printf(xml,
                               "<site name='site%u'><security secrecy='low high'/>"
                               "<user name='boss' secrecy='high'/></site>",
                               site);
        write_small_cip(xml, random, site);
    }
    write_links(xml, random, sites);

    RandomProblem *sample = random_problem_new(xml);
    OrcaSourceRecord *sources = keep(sample, g_new(OrcaSourceRecord, SOURCES));
    for (int i = 0; i < SOURCES; i++) {
        sources[i] = draw_source(random, sites, i % 2 == 0 ? "A" : "B");
        sources[i].origin.class = chance(random, 0.25) ? ORCA_CLASS_PRIVATE : ORCA_CLASS_GLOBAL;
        sources[i].origin.label.secrecy = chance(random, 0.2);
        sources[i].tags = tag_lists[g_rand_int_range(random, 0, 4)];
        sources[i].quality = g_rand_double_range(random, 0.7, 1);
    }
    sample->problem.sources = sources;
    sample->problem.source_count = SOURCES;
    draw_small_capacities(sample, random, sites);

    OrcaGoal *goal = &sample->problem.goal;
    goal->type = chance(random, 0.7) ? "E" : "D";
    goal->tags = tag_lists[g_rand_int_range(random, 0, 4)];
    goal->quality = chance(random, 0.5) ? g_rand_double_range(random, 0.5, 0.75) : 0;
    goal->budget_per_h = chance(random, 0.3) ? g_rand_double_range(random, 0, 0.5) : INFINITY;
    goal->priority = 3;
    goal->user = chance(random, 0.5) ? "boss" : NULL;
    goal->model = chance(random, 0.3) ? ORCA_MODEL_PLAN : seed % ORCA_MODEL_COUNT;
    return sample;
}

typedef struct {
    RandomProblem *sample;
    GRand *random;
    uint32_t sites;
    GArray *sources;
    GArray *processors;
    double cores;
} Growth;

/* Adds a tree of so many operators, and returns the type and the rate of its output. */
static const char *grow(Growth *growth, uint32_t operators, double *rate_per_s)
{
    guint number = growth->sample->blocks->len;
    const char *type = keep(growth->sample, g_strdup_printf("T%u", number));

    if (operators == 0) {
        OrcaSourceRecord source = draw_source(growth->random, growth->sites, type);

        g_array_append_val(growth->sources, source);
        *rate_per_s = source.rate_per_s;
        return type;
    }

    const char **takes = keep(growth->sample, g_new0(const char *, 3));
    gboolean joins = chance(growth->random, 0.5);
    uint32_t second = joins ? g_rand_int_range(growth->random, 0, (int)operators) : 0;
    double second_per_s = 0;

    takes[0] = grow(growth, operators - 1 - second, rate_per_s);
    takes[1] = joins ? grow(growth, second, &second_per_s) : NULL;

    OrcaProcessor processor = draw_processor(growth->random, type, takes, type);
    g_array_append_val(growth->processors, processor);
    growth->cores += (*rate_per_s + second_per_s) * processor.cost_s;
    *rate_per_s = (*rate_per_s + second_per_s) * processor.selectivity;
    return type;
}

RandomProblem *random_problem_large(guint32 seed, uint32_t operators, uint32_t sites, double slack)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) xml = g_string_new(NULL);
    double rate_per_s = 0;

    for (uint32_t site = 0; site < sites; site++) {
        g_string_append_printf(xml, "<site name='site%u'/>", site);
        g_string_append_printf(xml, "<cip name='c%u' grantor='site%u' grantee='*'>", site, site);
        g_string_append(xml, "<allow ask='read run'");
        maybe_write(xml, random, "price-per-gb", 30, "e-2");
        maybe_write(xml, random, "price-per-core-hour", 30, "e-2");
        g_string_append(xml, "/></cip>");
    }
    write_links(xml, random, sites);

    RandomProblem *sample = random_problem_new(xml);
    Growth growth = {sample, random, sites, g_array_new(FALSE, FALSE, sizeof(OrcaSourceRecord)),
                     .processors = g_array_new(FALSE, FALSE, sizeof(OrcaProcessor))};
    OrcaCapacity *capacities = keep(sample, g_new0(OrcaCapacity, sites));

    sample->problem.goal.type = grow(&growth, operators, &rate_per_s);
    sample->problem.source_count = growth.sources->len;
    sample->problem.sources = keep(sample, g_array_free(growth.sources, FALSE));

    const OrcaProcessor *processors = keep(sample, g_array_free(growth.processors, FALSE));
    for (uint32_t site = 0; site < sites; site++)
        capacities[site] = (OrcaCapacity){site, operators, processors,
                                          .free_cores = slack * growth.cores / sites *
                                                        g_rand_double_range(random, 0.5, 1.5)};
    sample->problem.capacities = capacities;
    sample->problem.capacity_count = sites;
    return sample;
}
