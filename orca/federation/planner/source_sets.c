/* Who may read which sources, in each state of sanitizing. The charter is asked once for each. */
#include "orca/federation/planner/internal.h"

void planner_free_form(void *form)
{
    g_free((void *)((Form *)form)->origin.sanitized);
    g_free(((Form *)form)->verdicts);
    g_free(form);
}

static void judge(const Planner *planner, Form *form)
{
    const OrcaProblem *problem = &planner->problem;

    form->verdicts = g_new0(OrcaVerdict, planner->places->len);
    for (uint32_t place = 0; place < planner->places->len; place++)
        form->verdicts[place] = orca_agreements_decide(
            problem->agreements, &(OrcaQuestion){.ask = ORCA_ASK_READ,
                                                 .owner = form->origin.site,
                                                 .asker = planner_site_at(planner, place),
                                                 .now_ns = problem->now_ns,
                                                 .origin = &form->origin,
                                                 .for_user = place == 0,
                                                 .user = place == 0 ? problem->wish.user : NULL});
    form->deliverable =
        form->verdicts[0].allowed &&
        orca_label_translate(problem->agreements, form->origin.site, form->origin.label,
                             problem->home, &form->home_label) &&
        form->home_label.integrity >= problem->wish.integrity;
}

static int compare_ways(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* `origin`, after `processor` if that is not NULL. */
static const Form *find_form(Planner *planner, const OrcaListing *listing, OrcaOrigin origin,
                             const OrcaProcessor *processor)
{
    g_autoptr(GPtrArray) ways = g_ptr_array_new();
    g_autoptr(GString) key = g_string_new(NULL);

    for (const char *const *way = origin.sanitized; way != NULL && *way != NULL; way++)
        g_ptr_array_add(ways, (char *)*way);
    if (processor != NULL && processor->sanitizes != NULL &&
        !g_ptr_array_find_with_equal_func(ways, processor->sanitizes, g_str_equal, NULL))
        g_ptr_array_add(ways, (char *)processor->sanitizes);
    if (processor != NULL && processor->relabels)
        origin.label = processor->label;
    g_ptr_array_sort(ways, compare_ways);

    g_string_printf(key, "%td %u %u %" G_GUINT64_FORMAT, listing - planner->problem.listings,
                    origin.label.secrecy, origin.label.integrity, origin.label.categories);
    for (guint i = 0; i < ways->len; i++)
        g_string_append_printf(key, "\n%s", (const char *)ways->pdata[i]);

    Form *form = g_hash_table_lookup(planner->forms, key->str);
    if (form != NULL)
        return form;

    g_ptr_array_add(ways, NULL);
    origin.sanitized = g_memdup2(ways->pdata, ways->len * sizeof(char *));
    form = g_new0(Form, 1);
    *form = (Form){.number = g_hash_table_size(planner->forms), .origin = origin};
    judge(planner, form);
    form->listing = listing;
    g_hash_table_insert(planner->forms, g_strdup(key->str), form);
    return form;
}

static int compare_forms(const void *a, const void *b)
{
    uint32_t first = (*(const Form *const *)a)->number;
    uint32_t second = (*(const Form *const *)b)->number;

    return (first > second) - (first < second);
}

static Batch *new_batch(const Planner *planner, const Form **forms, uint32_t count)
{
    Batch *batch = g_malloc0(sizeof *batch + count * sizeof *forms);

    memset(&batch->readers, 0xff, sizeof batch->readers);
    batch->home_label = forms[0]->home_label;
    batch->count = count;
    for (uint32_t i = 0; i < count; i++) {
        batch->forms[i] = forms[i];
        batch->home_label = orca_label_join(batch->home_label, forms[i]->home_label);
        if (!forms[i]->deliverable && batch->refused == NULL)
            batch->refused = forms[i];

        /* Home is left to `refused`. */
        for (uint32_t place = 1; place < planner->places->len; place++) {
            if (!forms[i]->verdicts[place].allowed)
                batch->readers.bits[place / 64] &= ~(UINT64_C(1) << (place % 64));
        }
    }
    return batch;
}

static const Batch *find_batch(Planner *planner, const Form **forms, uint32_t count)
{
    uint32_t distinct = 1;

    qsort(forms, count, sizeof *forms, compare_forms);
    for (uint32_t i = 1; i < count; i++) {
        if (forms[i] != forms[distinct - 1])
            forms[distinct++] = forms[i];
    }

    g_autoptr(GBytes) key = g_bytes_new(forms, distinct * sizeof *forms);
    Batch *batch = g_hash_table_lookup(planner->batches, key);
    if (batch == NULL) {
        batch = new_batch(planner, forms, distinct);
        g_hash_table_insert(planner->batches, g_bytes_ref(key), batch);
    }
    return batch;
}

const Batch *planner_batch_of(Planner *planner, const OrcaListing *listing)
{
    const Form *form = find_form(planner, listing, listing->origin, NULL);

    return find_batch(planner, &form, 1);
}

const Batch *planner_join_batches(Planner *planner, const Batch *a, const Batch *b)
{
    if (a == NULL || b == NULL || a == b)
        return a != NULL ? a : b;

    g_autofree const Form **forms = g_new(const Form *, a->count + b->count);
    memcpy(forms, a->forms, a->count * sizeof *forms);
    memcpy(forms + a->count, b->forms, b->count * sizeof *forms);
    return find_batch(planner, forms, a->count + b->count);
}

const Batch *planner_sanitize(Planner *planner, const Batch *batch, const OrcaProcessor *processor)
{
    g_autofree const Form **forms = g_new(const Form *, batch->count);

    for (uint32_t i = 0; i < batch->count; i++)
        forms[i] = find_form(planner, batch->forms[i]->listing, batch->forms[i]->origin, processor);
    return find_batch(planner, forms, batch->count);
}
