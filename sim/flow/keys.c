/* How the tuples that reach a keyed operator spread over its key groups. */
#include "sim/flow/keys.h"

#include <math.h>

#include "sim/flow/engine.h"
#include "sim/flow/example_tuples.h"
#include "sim/flow/windows.h"

static double expected_distinct(double keys, double share_each, double tuples)
{
    return -keys * expm1(-tuples * share_each);
}

/* Keys of about the same rank are taken together, so the cost grows with the count's logarithm. */
static double zipf_distinct(const Keys *keys, double tuples)
{
    const double rank_growth = 1.25;
    double weights[256];
    double counts[G_N_ELEMENTS(weights)];
    double first = 1;
    double sum = 0;
    double distinct = 0;
    size_t bands = 0;

    for (; first <= (double)keys->count && bands < G_N_ELEMENTS(weights); bands++) {
        double last = MIN(floor(first * rank_growth), (double)keys->count);
        counts[bands] = last - first + 1;
        weights[bands] = pow(first * last, -keys->skew / 2);
        sum += counts[bands] * weights[bands];
        first = last + 1;
    }
    for (size_t band = 0; band < bands; band++)
        distinct += expected_distinct(counts[band], weights[band] / sum, tuples);
    return distinct;
}

double flow_keys_distinct(const Keys *keys, double tuples)
{
    double count = (double)keys->count;

    switch (keys->kind) {
    case KEYS_UNIFORM:
        return expected_distinct(count, 1 / count, tuples);
    case KEYS_ZIPF:
        return zipf_distinct(keys, tuples);
    case KEYS_HOT:
        return expected_distinct(1, keys->skew, tuples) +
               expected_distinct(count - 1, (1 - keys->skew) / MAX(1, count - 1), tuples);
    case KEYS_SERIAL:
        break;
    }
    return tuples;
}

/* Counts the keys of example tuples. Returns how many tuples there were. */
static double count_example_keys(FlowVertex *origin, uint32_t groups, double *shares, Keys *keys)
{
    g_autoptr(GByteArray) tuples = flow_example_tuples(origin);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint32_t stride = keys_stride(groups);
    double count = 0;

    if (tuples == NULL)
        return 0;
    memset(shares, 0, groups * sizeof *shares);
    for (guint at = 0; at < tuples->len; count++) {
        OrcaTuple *tuple = (OrcaTuple *)(void *)(tuples->data + at);
        shares[keys_group(tuple->key, groups, stride)]++;
        g_hash_table_add(seen, &tuple->key);
        at += tuple->length;
    }

    for (uint32_t group = 0; group < groups; group++)
        shares[group] /= count;
    *keys = (Keys){KEYS_UNIFORM, g_hash_table_size(seen), 0};
    if ((double)keys->count == count)
        *keys = (Keys){KEYS_SERIAL, 0, 0};
    return count;
}

static gboolean has_keys_in_its_tuples(const FlowVertex *origin)
{
    return origin->spec->key_field != NULL ||
           (origin->spec->feed != NULL && origin->spec->feed->column_count > 0);
}

static void normalize(double *shares, uint32_t groups)
{
    double sum = 0;

    for (uint32_t group = 0; group < groups; group++)
        sum += shares[group];
    for (uint32_t group = 0; group < groups; group++)
        shares[group] /= sum;
}

/* Each key's chance to be among `tuples`, by group. The rarest are spread evenly. */
static void add_chances(const Keys *keys, double tuples, uint32_t groups, double *shares)
{
    const uint64_t max_keys = 100000;
    uint64_t count = MIN(keys->count, max_keys);
    uint32_t stride = keys_stride(groups);
    double rest = (double)(keys->count - count);
    double rest_weight = rest / pow(sqrt((double)count * (double)keys->count), keys->skew);
    double sum = rest_weight;

    for (uint64_t key = 0; keys->kind == KEYS_ZIPF && key < count; key++)
        sum += pow((double)key + 1, -keys->skew);

    double unlisted = flow_keys_distinct(keys, tuples);
    memset(shares, 0, groups * sizeof *shares);
    for (uint64_t key = 0; key < count; key++) {
        double share = keys->kind == KEYS_ZIPF ? pow((double)key + 1, -keys->skew) / sum
                       : key == 0              ? keys->skew
                                               : (1 - keys->skew) / (double)(keys->count - 1);
        shares[keys_group(key, groups, stride)] += expected_distinct(1, share, tuples);
        unlisted -= expected_distinct(1, share, tuples);
    }
    for (uint32_t group = 0; rest > 0 && group < groups; group++)
        shares[group] += MAX(0, unlisted) / groups;
}

/* A key has one result for each window that it is in, however often it came. */
static Keys find_result_keys(FlowVertex *origin, uint32_t groups, double *shares)
{
    double tuples = origin->window.mean_tuples;
    Keys keys = tuples > 0 ? origin->keys : (Keys){KEYS_UNIFORM, 1, 0};

    if (tuples > 0 && keys.kind == KEYS_UNIFORM && origin->spec->key_field != NULL &&
        count_example_keys(origin, groups, shares, &keys) > 0) {
        double each = MAX(1, (double)keys.count / groups);
        for (uint32_t group = 0; group < groups; group++)
            shares[group] = expected_distinct(each, shares[group] / each, tuples);
    } else if (keys.count > 1 && (keys.kind == KEYS_ZIPF || keys.kind == KEYS_HOT)) {
        add_chances(&keys, tuples, groups, shares);
        if (2 * flow_keys_distinct(&keys, tuples) > (double)keys.count)
            keys = (Keys){KEYS_UNIFORM, keys.count, 0};
    } else {
        keys_shares(&keys, groups, shares);
    }
    normalize(shares, groups);
    return keys;
}

static gboolean is_in(const FlowStage *stage, const FlowVertex *vertex)
{
    FOR_EACH_VALUE (FlowPart, part, stage->parts) {
        if (part->vertex == vertex)
            return TRUE;
    }
    return FALSE;
}

static Keys find_keys(FlowVertex *origin, const FlowStage *asking, uint32_t groups, double *shares)
{
    Keys keys = {KEYS_SERIAL, 0, 0};

    if (origin->aggregates && origin->spec->keyed && !is_in(asking, origin))
        return find_result_keys(origin, groups, shares);
    if (has_keys_in_its_tuples(origin) && count_example_keys(origin, groups, shares, &keys) > 0)
        return keys;
    if (origin->spec->key_field != NULL)
        flow_warn(origin->job->engine, "flow_no_examples",
                  "The flow engine cannot tell what the field '%s' of '%s' holds, so it took the "
                  "keys to be even. Use the tuple engine if they are not.",
                  origin->spec->key_field, origin->spec->name);
    else if (origin->spec->feed != NULL)
        keys = origin->spec->feed->keys;
    keys_shares(&keys, groups, shares);
    return keys;
}

/* Where the keys that leave a stage were last set; NULL if that is further upstream. */
static FlowVertex *origin_in(const FlowStage *stage, const FlowStage *asking)
{
    FlowVertex *origin = stage->feeds->len == 0 ? stage->head : NULL;

    FOR_EACH_VALUE (FlowPart, part, stage->parts) {
        if (part->vertex->spec->key_field != NULL ||
            (part->vertex->aggregates && part->vertex->spec->keyed && stage != asking))
            origin = part->vertex;
        if (origin != NULL && stage == asking)
            break;
    }
    return origin;
}

static double mean_rate(const FlowLink *link)
{
    const FlowStage *stage = link->use.stage;
    double per_s = 1e-9;

    FOR_EACH_VALUE (FlowOutlet, outlet, stage->outlets) {
        const FlowVertex *from = g_array_index(stage->parts, FlowPart, outlet->part).vertex;

        if (outlet->link == link)
            per_s +=
                from->spec->rate_per_s * orca_port_gain(from->spec, outlet->port, outlet->port);
    }
    return per_s / stage->head->stage_count;
}

/* Leaves in each stage's `scratch` the share of the asking stage's input that came through it. */
static void find_input_shares(const FlowRegion *region, FlowStage *asking)
{
    FOR_EACH (FlowStage, stage, region->stages)
        stage->scratch = stage == asking;
    for (guint i = region->stages->len; i-- > 0;) {
        FlowStage *stage = g_ptr_array_index(region->stages, i);
        double sum = 0;

        if (stage->scratch == 0 || origin_in(stage, asking) != NULL)
            continue;
        FOR_EACH (FlowLink, link, stage->feeds)
            sum += mean_rate(link);
        FOR_EACH (FlowLink, link, stage->feeds)
            link->use.stage->scratch += stage->scratch * mean_rate(link) / sum;
    }
}

/* It needs find_input_shares()'s marks. */
static gboolean is_behind_selection(const FlowRegion *region, const FlowStage *asking)
{
    gboolean found = asking->head->behind_selection;

    FOR_EACH (FlowStage, stage, region->stages) {
        if (stage->scratch == 0 || stage->head->job == asking->head->job)
            continue;
        FOR_EACH_VALUE (FlowPart, part, stage->parts)
            found |= part->vertex->behind_selection;
    }
    return found;
}

/* Only some keys may get this far. The examples count if they differ from what the sources let
 * expect by more than chance does, in Pearson's test. */
static void correct_by_examples(FlowVertex *vertex, uint32_t groups)
{
    const double deviations = 5;
    g_autofree double *shares = g_new0(double, groups);
    Keys keys;
    double count = count_example_keys(vertex, groups, shares, &keys);
    double chi_square = 0;

    vertex->keys_guessed = count == 0;
    for (uint32_t group = 0; count > 0 && group < groups; group++) {
        double expected = vertex->group_shares[group];

        chi_square += count * pow(shares[group] - expected, 2) / MAX(expected, 1 / count);
    }
    if (chi_square > groups + deviations * sqrt(2.0 * groups))
        memcpy(vertex->group_shares, shares, groups * sizeof *shares);
}

void flow_find_group_shares(FlowRegion *region, FlowStage *asking)
{
    FlowVertex *vertex = asking->head;
    uint32_t groups = MAX(1, vertex->spec->key_groups);
    g_autofree double *shares = g_new(double, groups);
    const FlowVertex *last = NULL;
    Keys keys = {KEYS_SERIAL, 0, 0};
    double sum = 0;
    double most = 0;

    vertex->group_shares = g_new0(double, groups);
    find_input_shares(region, asking);
    FOR_EACH (FlowStage, stage, region->stages) {
        FlowVertex *origin = stage->scratch > 0 ? origin_in(stage, asking) : NULL;
        if (origin == NULL)
            continue;
        if (origin != last)
            keys = find_keys(origin, asking, groups, shares);
        last = origin;
        for (uint32_t group = 0; group < groups; group++)
            vertex->group_shares[group] += stage->scratch * shares[group];
        sum += stage->scratch;
        if (stage->scratch > most)
            vertex->keys = keys;
        most = MAX(most, stage->scratch);
    }

    for (uint32_t group = 0; group < groups; group++)
        vertex->group_shares[group] = sum > 0 ? vertex->group_shares[group] / sum : 1.0 / groups;
    vertex->keys_guessed = FALSE;
    if (vertex->spec->keyed && vertex->keys.kind != KEYS_SERIAL &&
        vertex->spec->key_field == NULL && is_behind_selection(region, asking))
        correct_by_examples(vertex, groups);
    FOR_EACH_VALUE (FlowPart, part, asking->parts) {
        part->vertex->keys = vertex->keys;
        if (part->vertex->aggregates)
            flow_window_find_keys(part->vertex);
    }
}
