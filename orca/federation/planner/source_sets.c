/* Who may read which sources, in each state of sanitizing. The CIPs are asked once for each. */
#include "base/order.h"
#include "orca/federation/planner/internal.h"

void planner_free_variant(void *variant)
{
    g_free((void *)((Variant *)variant)->origin.sanitized);
    g_free(((Variant *)variant)->decisions);
    g_free(variant);
}

static void decide_readers(const Planner *planner, Variant *variant)
{
    const OrcaProblem *problem = &planner->problem;

    variant->decisions = g_new0(OrcaDecision, planner->locations->len);
    for (uint32_t location = 0; location < planner->locations->len; location++)
        variant->decisions[location] = orca_agreements_decide(
            problem->agreements,
            &(OrcaQuestion){.ask = ORCA_ASK_READ,
                            .owner = variant->origin.site,
                            .asker = planner_site_at(planner, location),
                            .now_ns = problem->now_ns,
                            .origin = &variant->origin,
                            .for_user = location == 0,
                            .user = location == 0 ? problem->goal.user : NULL});
    variant->deliverable =
        variant->decisions[0].allowed &&
        orca_label_translate(problem->agreements, variant->origin.site, variant->origin.label,
                             problem->home, &variant->home_label) &&
        variant->home_label.integrity >= problem->goal.integrity;
}

/* `origin`, after `processor` if that is not NULL. */
static const Variant *find_variant(Planner *planner, const OrcaSourceRecord *source,
                                   OrcaOrigin origin, const OrcaProcessor *processor)
{
    g_autoptr(GPtrArray) methods = g_ptr_array_new();
    g_autoptr(GString) key = g_string_new(NULL);

    for (const char *const *method = origin.sanitized; method != NULL && *method != NULL; method++)
        g_ptr_array_add(methods, (char *)*method);
    if (processor != NULL && processor->sanitizes != NULL &&
        !g_ptr_array_find_with_equal_func(methods, processor->sanitizes, g_str_equal, NULL))
        g_ptr_array_add(methods, (char *)processor->sanitizes);
    if (processor != NULL && processor->relabels)
        origin.label = processor->label;
    g_ptr_array_sort(methods, compare_texts);

    g_string_printf(key, "%td %u %u %" G_GUINT64_FORMAT, source - planner->problem.sources,
                    origin.label.secrecy, origin.label.integrity, origin.label.categories);
    for (guint i = 0; i < methods->len; i++)
        g_string_append_printf(key, "\n%s", (const char *)methods->pdata[i]);

    Variant *variant = g_hash_table_lookup(planner->variants, key->str);
    if (variant != NULL)
        return variant;

    g_ptr_array_add(methods, NULL);
    origin.sanitized = g_memdup2(methods->pdata, methods->len * sizeof(char *));
    variant = g_new0(Variant, 1);
    *variant = (Variant){.number = g_hash_table_size(planner->variants), .origin = origin};
    decide_readers(planner, variant);
    variant->source = source;
    g_hash_table_insert(planner->variants, g_strdup(key->str), variant);
    return variant;
}

static int compare_variants(const void *a, const void *b)
{
    uint32_t first = (*(const Variant *const *)a)->number;
    uint32_t second = (*(const Variant *const *)b)->number;

    return (first > second) - (first < second);
}

static SourceSet *new_source_set(const Planner *planner, const Variant **variants, uint32_t count)
{
    SourceSet *source_set = g_malloc0(sizeof *source_set + count * sizeof *variants);

    memset(&source_set->readers, 0xff, sizeof source_set->readers);
    source_set->home_label = variants[0]->home_label;
    source_set->count = count;
    for (uint32_t i = 0; i < count; i++) {
        source_set->variants[i] = variants[i];
        source_set->home_label = orca_label_join(source_set->home_label, variants[i]->home_label);
        if (!variants[i]->deliverable && source_set->refused == NULL)
            source_set->refused = variants[i];

        /* Home is left to `refused`. */
        for (uint32_t location = 1; location < planner->locations->len; location++) {
            if (!variants[i]->decisions[location].allowed)
                source_set->readers.bits[location / 64] &= ~(UINT64_C(1) << (location % 64));
        }
    }
    return source_set;
}

static const SourceSet *find_source_set(Planner *planner, const Variant **variants, uint32_t count)
{
    uint32_t distinct = 1;

    qsort(variants, count, sizeof *variants, compare_variants);
    for (uint32_t i = 1; i < count; i++) {
        if (variants[i] != variants[distinct - 1])
            variants[distinct++] = variants[i];
    }

    g_autoptr(GBytes) key = g_bytes_new(variants, distinct * sizeof *variants);
    SourceSet *source_set = g_hash_table_lookup(planner->source_sets, key);
    if (source_set == NULL) {
        source_set = new_source_set(planner, variants, distinct);
        g_hash_table_insert(planner->source_sets, g_bytes_ref(key), source_set);
    }
    return source_set;
}

const SourceSet *planner_source_set_of(Planner *planner, const OrcaSourceRecord *source)
{
    const Variant *variant = find_variant(planner, source, source->origin, NULL);

    return find_source_set(planner, &variant, 1);
}

const SourceSet *planner_join_source_sets(Planner *planner, const SourceSet *a, const SourceSet *b)
{
    if (a == NULL || b == NULL || a == b)
        return a != NULL ? a : b;

    g_autofree const Variant **variants = g_new(const Variant *, a->count + b->count);
    memcpy(variants, a->variants, a->count * sizeof *variants);
    memcpy(variants + a->count, b->variants, b->count * sizeof *variants);
    return find_source_set(planner, variants, a->count + b->count);
}

const SourceSet *planner_sanitize(Planner *planner, const SourceSet *source_set,
                                  const OrcaProcessor *processor)
{
    g_autofree const Variant **variants = g_new(const Variant *, source_set->count);

    for (uint32_t i = 0; i < source_set->count; i++)
        variants[i] = find_variant(planner, source_set->variants[i]->source,
                                   source_set->variants[i]->origin, processor);
    return find_source_set(planner, variants, source_set->count);
}
