/* Finds the listings and processors that could lead to the wish, and the order to try them in. */
#include <math.h>

#include "orca/federation/planner/internal.h"

enum {
    NARROWEST_BEAM = 8,
    WIDEST_BEAM = 96,
    JOINS_PER_PASS = 150000
};

static const char *planner_type_of(const Maker *maker)
{
    return maker->listing != NULL ? maker->listing->origin.type : maker->processor->gives;
}

static void free_array(void *array)
{
    g_ptr_array_unref(array);
}

static void free_maker(void *data)
{
    Maker *maker = data;

    for (uint32_t port = 0; port < maker->port_count; port++)
        g_ptr_array_unref(maker->feeders[port]);
    g_free(maker->feeders);
    g_clear_pointer(&maker->drafts, g_ptr_array_unref);
    g_free(maker);
}

static void add_maker(Planner *planner, GHashTable *by_type, Maker maker)
{
    Maker *copy = g_memdup2(&maker, sizeof maker);
    GPtrArray *alike = g_hash_table_lookup(by_type, planner_type_of(copy));

    if (alike == NULL) {
        alike = g_ptr_array_new();
        g_hash_table_insert(by_type, (char *)planner_type_of(copy), alike);
    }
    g_ptr_array_add(alike, copy);
    g_ptr_array_add(planner->makers, copy);
}

static GHashTable *list_makers(Planner *planner)
{
    const OrcaProblem *problem = &planner->problem;
    GHashTable *by_type = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_array);

    for (uint32_t i = 0; i < problem->listing_count; i++)
        add_maker(
            planner, by_type,
            (Maker){.site = problem->listings[i].origin.site, .listing = &problem->listings[i]});
    for (uint32_t i = 0; i < problem->capacity_count; i++) {
        const OrcaCapacity *capacity = &problem->capacities[i];

        for (uint32_t j = 0; j < capacity->processor_count; j++) {
            if (capacity->processors[j].takes[0] != NULL)
                add_maker(planner, by_type,
                          (Maker){.site = capacity->site,
                                  .processor = &capacity->processors[j],
                                  .capacity = capacity});
        }
    }
    return by_type;
}

/* Those not seen before are added to `useful`. */
static GPtrArray *find_feeders(const Planner *planner, GHashTable *by_type, uint32_t site,
                               const char *type, GPtrArray *useful)
{
    g_autoptr(GPtrArray) aliases = g_ptr_array_new();
    GPtrArray *feeders = g_ptr_array_new();

    orca_agreements_add_aliases(planner->problem.agreements, site, type, aliases);
    for (guint i = 0; i < aliases->len; i++) {
        const GPtrArray *alike = g_hash_table_lookup(by_type, aliases->pdata[i]);

        for (guint j = 0; alike != NULL && j < alike->len; j++) {
            Maker *maker = alike->pdata[j];

            if (!orca_agreements_converts(planner->problem.agreements, maker->site,
                                          aliases->pdata[i], site, type, NULL, NULL))
                continue;
            g_ptr_array_add(feeders, maker);
            if (!maker->useful)
                g_ptr_array_add(useful, maker);
            maker->useful = TRUE;
        }
    }
    return feeders;
}

static uint32_t place_of(const Planner *planner, uint32_t site)
{
    for (uint32_t place = 0; place < planner->places->len; place++) {
        if (planner_site_at(planner, place) == site)
            return place;
    }
    return ORCA_NO_INDEX;
}

static void connect_processor(Planner *planner, GHashTable *by_type, Maker *maker,
                              GPtrArray *useful)
{
    const OrcaProblem *problem = &planner->problem;
    const char *const *takes = maker->processor->takes;

    maker->port_count = g_strv_length((char **)takes);
    maker->feeders = g_new(GPtrArray *, maker->port_count);
    for (uint32_t port = 0; port < maker->port_count; port++) {
        maker->feeders[port] = find_feeders(planner, by_type, maker->site, takes[port], useful);
        planner->has_twins |= g_strv_contains(takes + port + 1, takes[port]);
    }
    planner->port_count += maker->port_count;
    if (place_of(planner, maker->site) == ORCA_NO_INDEX)
        g_array_append_val(planner->places, maker->site);
    maker->run = orca_agreements_decide(problem->agreements,
                                        &(OrcaQuestion){.ask = ORCA_ASK_RUN,
                                                        .owner = maker->site,
                                                        .asker = problem->home,
                                                        .now_ns = problem->now_ns,
                                                        .model = problem->wish.model,
                                                        .operator_name = maker->processor->name});
}

/* All listings are family 0. Returns the number of families. */
static uint32_t number_families(const Planner *planner, const GPtrArray *useful)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    uint32_t listings = 0;

    for (guint i = 0; i < useful->len; i++) {
        Maker *maker = useful->pdata[i];

        maker->place = place_of(planner, maker->site);
        if (maker->processor == NULL) {
            maker->bit = UINT64_C(1) << (listings++ % 64);
            continue;
        }

        const char *name =
            orca_agreements_translate(planner->problem.agreements, ORCA_NAME_OPERATOR, maker->site,
                                      maker->processor->name, planner->problem.home);
        if (!g_hash_table_contains(numbers, name))
            g_hash_table_insert(numbers, (char *)name,
                                GUINT_TO_POINTER(g_hash_table_size(numbers) + 1));
        maker->family = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name));
    }
    return g_hash_table_size(numbers) + 1;
}

/* Row a, column b: family b can be upstream of family a. */
static guint8 *find_upstream(const GPtrArray *useful, size_t count)
{
    guint8 *upstream = g_new0(guint8, count * count);

    for (guint i = 0; i < useful->len; i++) {
        const Maker *maker = useful->pdata[i];

        for (uint32_t port = 0; port < maker->port_count; port++) {
            for (guint j = 0; j < maker->feeders[port]->len; j++)
                upstream[maker->family * count +
                         ((const Maker *)maker->feeders[port]->pdata[j])->family] = TRUE;
        }
    }
    for (size_t via = 0; via < count; via++) {
        for (size_t a = 0; a < count; a++) {
            for (size_t b = 0; upstream[a * count + via] && b < count; b++)
                upstream[a * count + b] |= upstream[via * count + b];
        }
    }
    return upstream;
}

/* With itself counted, a family has more upstream than any that feeds it and that it cannot feed.
 */
static void put_in_order(Planner *planner, const GPtrArray *useful)
{
    size_t count = number_families(planner, useful);
    g_autofree guint8 *upstream = find_upstream(useful, count);
    g_autofree uint32_t *heights = g_new0(uint32_t, count);
    g_autofree uint64_t *bits = g_new0(uint64_t, count);
    uint32_t cyclic = 0;

    for (size_t a = 0; a < count; a++) {
        for (size_t b = 0; b < count; b++)
            heights[a] += b != a && upstream[a * count + b];
        if (upstream[a * count + a])
            bits[a] = UINT64_C(1) << (cyclic++ % 64);
        g_ptr_array_add(planner->order, g_ptr_array_new());
    }
    for (guint i = 0; i < useful->len; i++) {
        Maker *maker = useful->pdata[i];

        if (maker->processor != NULL)
            maker->bit = bits[maker->family];
        g_ptr_array_add(planner->order->pdata[heights[maker->family]], maker);
    }
}

static void free_bytes(void *bytes)
{
    g_bytes_unref(bytes);
}

Planner *planner_new(const OrcaProblem *problem)
{
    Planner *planner = g_new0(Planner, 1);

    planner->problem = *problem;
    planner->makers = g_ptr_array_new_with_free_func(free_maker);
    planner->order = g_ptr_array_new_with_free_func(free_array);
    planner->places = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    planner->forms = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, planner_free_form);
    planner->batches = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, free_bytes, g_free);
    planner->links = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    planner->drafts = g_ptr_array_new_with_free_func(planner_free_draft);
    g_array_append_val(planner->places, problem->home);

    g_autoptr(GHashTable) by_type = list_makers(planner);
    g_autoptr(GPtrArray) useful = g_ptr_array_new();
    planner->finishers = find_feeders(planner, by_type, problem->home, problem->wish.type, useful);
    for (guint i = 0; i < useful->len; i++) {
        if (((Maker *)useful->pdata[i])->processor != NULL)
            connect_processor(planner, by_type, useful->pdata[i], useful);
    }
    put_in_order(planner, useful);

    double width = sqrt((double)JOINS_PER_PASS / MAX(planner->port_count, 1));
    planner->width = (uint32_t)CLAMP(width, NARROWEST_BEAM, WIDEST_BEAM);
    return planner;
}

void planner_free(Planner *planner)
{
    g_ptr_array_unref(planner->makers);
    g_ptr_array_unref(planner->order);
    g_ptr_array_unref(planner->finishers);
    g_array_unref(planner->places);
    g_hash_table_unref(planner->forms);
    g_hash_table_unref(planner->batches);
    g_hash_table_unref(planner->links);
    g_ptr_array_unref(planner->drafts);
    g_free(planner);
}
