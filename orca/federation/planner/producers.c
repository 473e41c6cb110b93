/* Finds the sources and processors that could lead to the goal, and the order to try them in. */
#include <math.h>

#include "orca/federation/planner/internal.h"

enum {
    MIN_BEAM_WIDTH = 8,
    MAX_BEAM_WIDTH = 96,
    JOINS_PER_PASS = 150000
};

static const char *type_of(const Producer *producer)
{
    return producer->source != NULL ? producer->source->origin.type : producer->processor->gives;
}

static void free_producer(void *data)
{
    Producer *producer = data;

    for (uint32_t port = 0; port < producer->port_count; port++)
        g_ptr_array_unref(producer->feeders[port]);
    g_free(producer->feeders);
    g_clear_pointer(&producer->candidates, g_ptr_array_unref);
    g_free(producer);
}

static void add_producer(Planner *planner, GHashTable *by_type, Producer producer)
{
    Producer *copy = g_memdup2(&producer, sizeof producer);
    GPtrArray *alike = g_hash_table_lookup(by_type, type_of(copy));

    if (alike == NULL) {
        alike = g_ptr_array_new();
        g_hash_table_insert(by_type, (char *)type_of(copy), alike);
    }
    g_ptr_array_add(alike, copy);
    g_ptr_array_add(planner->producers, copy);
}

static GHashTable *list_producers(Planner *planner)
{
    const OrcaProblem *problem = &planner->problem;
    GHashTable *by_type =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);

    FOR_EACH_IN (const OrcaSourceRecord, source, problem->sources, problem->source_count)
        add_producer(planner, by_type, (Producer){.site = source->origin.site, .source = source});
    FOR_EACH_IN (const OrcaCapacity, capacity, problem->capacities, problem->capacity_count) {
        for (uint32_t j = 0; j < capacity->processor_count; j++) {
            if (capacity->processors[j].takes[0] != NULL)
                add_producer(planner, by_type,
                             (Producer){.site = capacity->site,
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
            Producer *producer = alike->pdata[j];

            if (!orca_agreements_converts(planner->problem.agreements, producer->site,
                                          aliases->pdata[i], site, type, NULL, NULL))
                continue;
            g_ptr_array_add(feeders, producer);
            if (!producer->useful)
                g_ptr_array_add(useful, producer);
            producer->useful = TRUE;
        }
    }
    return feeders;
}

static uint32_t location_of(const Planner *planner, uint32_t site)
{
    for (uint32_t location = 0; location < planner->locations->len; location++) {
        if (planner_site_at(planner, location) == site)
            return location;
    }
    return ORCA_NO_INDEX;
}

static void connect_processor(Planner *planner, GHashTable *by_type, Producer *producer,
                              GPtrArray *useful)
{
    const OrcaProblem *problem = &planner->problem;
    const char *const *takes = producer->processor->takes;

    producer->port_count = g_strv_length((char **)takes);
    producer->feeders = g_new(GPtrArray *, producer->port_count);
    for (uint32_t port = 0; port < producer->port_count; port++) {
        producer->feeders[port] =
            find_feeders(planner, by_type, producer->site, takes[port], useful);
        planner->repeats_input_type |= g_strv_contains(takes + port + 1, takes[port]);
    }
    planner->port_count += producer->port_count;
    if (location_of(planner, producer->site) == ORCA_NO_INDEX)
        g_array_append_val(planner->locations, producer->site);
    producer->run = orca_agreements_decide(
        problem->agreements, &(OrcaQuestion){.ask = ORCA_ASK_RUN,
                                             .owner = producer->site,
                                             .asker = problem->home,
                                             .now_ns = problem->now_ns,
                                             .model = problem->goal.model,
                                             .operator_name = producer->processor->name});
}

/* All sources are family 0. Returns the number of families. */
static uint32_t number_families(const Planner *planner, const GPtrArray *useful)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    uint32_t sources = 0;

    FOR_EACH (Producer, producer, useful) {
        producer->location = location_of(planner, producer->site);
        if (producer->processor == NULL) {
            producer->bit = UINT64_C(1) << (sources++ % 64);
            continue;
        }

        const char *name = orca_agreements_translate(
            planner->problem.agreements, ORCA_NAME_OPERATOR, producer->site,
            producer->processor->name, planner->problem.home);
        if (!g_hash_table_contains(numbers, name))
            g_hash_table_insert(numbers, (char *)name,
                                GUINT_TO_POINTER(g_hash_table_size(numbers) + 1));
        producer->family = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name));
    }
    return g_hash_table_size(numbers) + 1;
}

/* Row a, column b: family b can be upstream of family a. */
static guint8 *find_upstream(const GPtrArray *useful, size_t count)
{
    guint8 *upstream = g_new0(guint8, count * count);

    FOR_EACH (const Producer, producer, useful) {
        for (uint32_t port = 0; port < producer->port_count; port++) {
            FOR_EACH (const Producer, feeder, producer->feeders[port])
                upstream[producer->family * count + feeder->family] = TRUE;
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

/* Groups producers by how many families can be upstream, so that feeders come first. */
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
    FOR_EACH (Producer, producer, useful) {
        if (producer->processor != NULL)
            producer->bit = bits[producer->family];
        g_ptr_array_add(planner->order->pdata[heights[producer->family]], producer);
    }
}

Planner *planner_new(const OrcaProblem *problem)
{
    Planner *planner = g_new0(Planner, 1);

    planner->problem = *problem;
    planner->producers = g_ptr_array_new_with_free_func(free_producer);
    planner->order = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    planner->locations = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    planner->variants =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, planner_free_variant);
    planner->source_sets =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
    planner->links = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    planner->candidates = g_ptr_array_new_with_free_func(planner_free_candidate);
    g_array_append_val(planner->locations, problem->home);

    g_autoptr(GHashTable) by_type = list_producers(planner);
    g_autoptr(GPtrArray) useful = g_ptr_array_new();
    planner->final_producers =
        find_feeders(planner, by_type, problem->home, problem->goal.type, useful);
    FOR_EACH (Producer, producer, useful) {
        if (producer->processor != NULL)
            connect_processor(planner, by_type, producer, useful);
    }
    put_in_order(planner, useful);

    double width = sqrt((double)JOINS_PER_PASS / MAX(planner->port_count, 1));
    planner->width = (uint32_t)CLAMP(width, MIN_BEAM_WIDTH, MAX_BEAM_WIDTH);
    return planner;
}

void planner_free(Planner *planner)
{
    g_ptr_array_unref(planner->producers);
    g_ptr_array_unref(planner->order);
    g_ptr_array_unref(planner->final_producers);
    g_array_unref(planner->locations);
    g_hash_table_unref(planner->variants);
    g_hash_table_unref(planner->source_sets);
    g_hash_table_unref(planner->links);
    g_ptr_array_unref(planner->candidates);
    g_free(planner);
}
