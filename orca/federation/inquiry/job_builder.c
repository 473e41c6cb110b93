/* Turns an admitted fragment into jobs: one for each step, joined by imports and exports.
 *
 * A job is named for what it computes, as in "tally(depot.stock)", so that equal processing is one
 * job whoever asks for it. What only one plan can use has the plan in its name. On lent hosts, all
 * of a fragment's processors are one job. */
#include <math.h>

#include "orca/federation/inquiry/fragment.h"
#include "orca/model/fields.h"

enum {
    LONGEST_JOB_NAME = 120,
    SHORTEST_INLET_QUEUE = 1000,
    LONGEST_INLET_QUEUE = 1000000,
};

/* One job while it is being written. */
typedef struct {
    OrcaFederation *federation;
    Fragment *fragment;
    OrcaNode *application;
    GString *name;
    gboolean lent;
    StageUse use;
    GArray *inlets;
    GError **error;
} Bench;

static void clear_bench(Bench *bench)
{
    orca_node_free(bench->application);
    g_string_free(bench->name, TRUE);
    for (guint i = 0; i < bench->inlets->len; i++)
        g_free(g_array_index(bench->inlets, Inlet, i).vertex);
    g_array_unref(bench->inlets);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bench, clear_bench)

static Bench new_bench(OrcaFederation *federation, Fragment *fragment, const char *name,
                       GError **error)
{
    return (Bench){.federation = federation,
                   .fragment = fragment,
                   .application = letter_new("application", "name", name, NULL),
                   .name = g_string_new(NULL),
                   .use = {.currency = ""},
                   .inlets = g_array_new(FALSE, FALSE, sizeof(Inlet)),
                   .error = error};
}

static void mark_as_private(const Bench *bench)
{
    const Fragment *fragment = bench->fragment;

    g_string_append_printf(bench->name, "@%s.%u.%u", site_name(bench->federation, fragment->home),
                           letter_count(fragment->order, "ticket"),
                           letter_count(fragment->order, "part"));
}

/* Takes `op`, and gives its name, which is made unique. */
static const char *add_operator(const Bench *bench, OrcaNode *op, const char *name, const char *pe)
{
    g_autofree char *numbered = g_strdup_printf("%s~%u", name, bench->application->children->len);
    gboolean taken = orca_node_child(bench->application, "operator", name) != NULL;

    orca_node_set(op, "name", taken ? numbered : name);
    if (orca_node_get(op, "parallelism") == NULL)
        orca_node_set(op, "pe", pe);
    orca_node_append(bench->application, op);
    return orca_node_get(op, "name");
}

static OrcaNode *import_of(const char *stream, const char *fields, double rate_per_s)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *rate =
        g_strconcat(g_ascii_dtostr(number, sizeof number, rate_per_s), "/s", NULL);

    return letter_new("operator", "kind", "Import", "stream", stream, "fields",
                      *fields != '\0' ? fields : NULL, "rate", rate, "overflow", "drop", NULL);
}

static OrcaNode *import_from(const Stage *stage)
{
    const OrcaVertex *output = &stage->graph->vertices[orca_graph_find(stage->graph, STAGE_OUTPUT)];
    g_autofree char *fields = orca_schema_format(&output->outputs[0]);

    return import_of(stage->name, fields, output->rate_per_s);
}

/* Its credits have to cover what is on the link, both ways, with room to spare. */
static const char *add_inlet(Bench *bench, const OrcaNode *step, const OrcaNode *offer,
                             const char *pe)
{
    OrcaFederation *federation = bench->federation;
    Inlet inlet = {.site = site_in(federation, step, "site"), .part = letter_count(step, "part")};
    double way_s = ns_to_seconds(
        orca_agreements_link(federation->agreements, inlet.site, federation->site).latency_ns);
    double rate_per_s = letter_amount(offer, "rate");
    OrcaNode *import = import_of("~abroad", letter_text(offer, "fields"), rate_per_s);

    letter_put_number(
        import, "queue",
        CLAMP(ceil(8 * way_s * rate_per_s), SHORTEST_INLET_QUEUE, LONGEST_INLET_QUEUE));
    g_string_append_printf(bench->name, "%s.%u", site_name(federation, inlet.site), inlet.part);
    mark_as_private(bench);

    const char *name = add_operator(bench, import, "~in", pe);
    inlet.vertex = g_strdup(name);
    g_array_append_val(bench->inlets, inlet);
    return name;
}

static const char *add_conversions(const Bench *bench, const char *input, uint32_t site,
                                   const char *type, const char *wanted, const char *pe)
{
    const OrcaFederation *federation = bench->federation;
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    g_autoptr(OrcaGraph) graph =
        orca_graph_build(federation->setup->catalog,
                         &(OrcaSubmission){.application = bench->application}, bench->error);

    if (graph == NULL)
        return NULL;

    g_autofree char *fields =
        orca_schema_format(&graph->vertices[orca_graph_find(graph, input)].outputs[0]);
    if (!orca_agreements_converts(federation->agreements, site, type, federation->site, wanted,
                                  fields, steps)) {
        spyhop_bad_input(bench->error, "the mapping from %s to %s does not fit the fields '%s'",
                         type, wanted, fields);
        input = NULL;
    }
    for (guint i = 0; i < steps->len; i++) {
        orca_node_set(steps->pdata[i], "input", input);

        const char *added = add_operator(bench, steps->pdata[i], "~map", pe);
        input = input != NULL ? added : NULL;
    }
    return input;
}

static const char *type_of(const OrcaFederation *federation, const OrcaNode *step)
{
    const char *name = letter_text(step, "name");

    if (orca_node_is(step, "source"))
        return orca_inventory_source(federation->inventory, name)->listing.origin.type;
    return orca_inventory_processor(federation->inventory, name)->processor.gives;
}

static Stage *build_stage(OrcaFederation *federation, Fragment *fragment, const OrcaNode *step,
                          GError **error);
static const char *add_processor(Bench *bench, const OrcaNode *step, char **pe);

/* Gives the operator in this job that has the step's output, as a stream of type `wanted`. */
static const char *add_input(Bench *bench, const OrcaNode *step, const char *wanted, const char *pe)
{
    OrcaFederation *federation = bench->federation;
    const char *input = NULL;

    if (orca_node_is(step, "inlet")) {
        uint32_t site = site_in(federation, step, "site");
        const OrcaNode *offer =
            fragments_offer(federation, bench->fragment, site, letter_count(step, "part"));

        return add_conversions(bench, add_inlet(bench, step, offer, pe), site,
                               letter_text(offer, "type"), wanted, pe);
    }
    if (bench->lent && admission_needs_leave(federation, bench->fragment, step)) {
        g_autofree char *own_pe = NULL;

        input = add_processor(bench, step, &own_pe);
    } else {
        const Stage *stage = build_stage(federation, bench->fragment, step, bench->error);

        if (stage == NULL)
            return NULL;
        g_string_append(bench->name, stage->name);
        input = add_operator(bench, import_from(stage), "~in", pe);
    }
    return input != NULL ? add_conversions(bench, input, federation->site,
                                           type_of(federation, step), wanted, pe)
                         : NULL;
}

static void add_price(Bench *bench, const OrcaNode *step)
{
    OrcaVerdict verdict = admission_terms_of(bench->federation, bench->fragment, step);
    double price_per_h =
        bench->lent ? verdict.price_per_host_h * letter_count(bench->fragment->order, "hosts")
                    : verdict.price_per_core_h;

    if (price_per_h > bench->use.price_per_h)
        bench->use = (StageUse){.currency = verdict.currency, .price_per_h = price_per_h};
}

static const char *add_processor(Bench *bench, const OrcaNode *step, char **pe)
{
    const char *name = letter_text(step, "name");
    const OrcaInstalled *installed = orca_inventory_processor(bench->federation->inventory, name);
    g_autoptr(GString) inputs = g_string_new(NULL);
    const char *const *takes = installed->processor.takes;

    *pe = g_strdup_printf("%s~%zu", name, bench->name->len);
    g_string_append_printf(bench->name, "%s(", name);
    FOR_EACH_PART (child, step) {
        const char *input = add_input(bench, child, *takes++, *pe);

        if (input == NULL)
            return NULL;
        g_string_append_printf(inputs, "%s%s", input, *takes != NULL ? ";" : "");
        g_string_append_c(bench->name, *takes != NULL ? '+' : ')');
    }

    OrcaNode *op = orca_node_copy(installed->work);
    orca_node_set(op, "input", inputs->str);
    if (bench->lent)
        letter_put_number(op, "colocate", letter_count(step, "host"));
    add_price(bench, step);
    return add_operator(bench, op, name, *pe);
}

static double cores_of(const OrcaGraph *graph)
{
    double cores = 0;

    for (uint32_t i = 0; i < graph->vertex_count; i++)
        cores += graph->vertices[i].load_cores;
    return cores;
}

static Stage *submit(Bench *bench)
{
    Fragment *fragment = bench->fragment;
    OrcaSubmission submission = {.application = bench->application,
                                 .exclusive = bench->lent,
                                 .exclusive_size = MAX(letter_count(fragment->order, "hosts"), 1)};
    Stage *stage = stages_use(bench->federation,
                              (OrcaRequest){.name = bench->name->str, .submission = submission},
                              fragment->priority, bench->error);

    if (stage == NULL)
        return NULL;
    bench->use.stage = stage;
    bench->use.price_per_h *= bench->lent ? 1 : cores_of(stage->graph);
    g_array_append_val(fragment->uses, bench->use);
    for (guint i = 0; i < bench->inlets->len; i++)
        g_array_index(bench->inlets, Inlet, i).stage = stage;
    g_array_append_vals(fragment->inlets, bench->inlets->data, bench->inlets->len);
    g_array_set_size(bench->inlets, 0);
    return stage;
}

/* Under the job's own name, unless `stream` is given. */
static Stage *submit_exported(Bench *bench, const char *output, const char *stream, const char *pe)
{
    if (output == NULL)
        return NULL;
    if (bench->name->len > LONGEST_JOB_NAME) {
        g_autofree char *hash =
            g_compute_checksum_for_string(G_CHECKSUM_SHA256, bench->name->str, -1);

        g_string_printf(bench->name, "%s(%.32s)", letter_text(bench->application, "name"), hash);
    }
    add_operator(bench,
                 letter_new("operator", "kind", "Export", "input", output, "stream",
                            stream != NULL ? stream : bench->name->str, NULL),
                 STAGE_OUTPUT, pe);
    return submit(bench);
}

static Stage *build_source(Bench *bench, const OrcaSource *source)
{
    const char *name = source->listing.origin.name;

    g_string_printf(bench->name, "%s.%s", site_name(bench->federation, bench->federation->site),
                    name);
    if (!source->listing.origin.stored)
        return submit_exported(
            bench, add_operator(bench, orca_node_copy(source->feed), name, "feed"), NULL, "feed");

    mark_as_private(bench);
    g_string_append_printf(bench->name, ".%u", bench->fragment->shipments->len);

    g_autofree char *stream = g_strconcat("read-", bench->name->str, NULL);
    OrcaNode *import = import_of(stream, source->fields, source->listing.rate_per_s);
    orca_node_set(import, "overflow", NULL);

    Stage *relay =
        submit_exported(bench, add_operator(bench, import, "~in", "relay"), NULL, "relay");
    if (relay != NULL)
        g_array_append_vals(bench->fragment->shipments, &(Shipment){source, relay}, 1);
    return relay;
}

static Stage *build_result(Bench *bench, const OrcaNode *step)
{
    const char *stream = orca_node_get(step, "stream");
    const char *output =
        add_input(bench, step->children->pdata[0], letter_text(step, "type"), "end");

    g_string_assign(bench->name, letter_text(step, "name"));
    if (output == NULL || stream != NULL)
        return submit_exported(bench, output, stream, "end");
    add_operator(bench, letter_new("operator", "kind", "Sink", "input", output, NULL), "result",
                 "end");
    return submit(bench);
}

static Stage *build_stage(OrcaFederation *federation, Fragment *fragment, const OrcaNode *step,
                          GError **error)
{
    const char *name = letter_text(step, "name");
    g_auto(Bench) bench = new_bench(federation, fragment, name, error);
    g_autofree char *pe = NULL;

    if (orca_node_is(step, "source"))
        return build_source(&bench, orca_inventory_source(federation->inventory, name));
    if (orca_node_is(step, "result"))
        return build_result(&bench, step);

    bench.lent =
        fragment->model == ORCA_MODEL_LEND && admission_needs_leave(federation, fragment, step);

    const char *output = add_processor(&bench, step, &pe);
    if (bench.lent)
        mark_as_private(&bench);
    return submit_exported(&bench, output, NULL, pe);
}

gboolean assembly_build(OrcaFederation *federation, Fragment *fragment, GError **error)
{
    const OrcaNode *top = fragment_top(fragment);

    if (!orca_node_is(top, "result"))
        fragment->type = type_of(federation, top);
    return build_stage(federation, fragment, top, error) != NULL;
}

gboolean assembly_ship(OrcaFederation *federation, Fragment *fragment, GError **error)
{
    for (; fragment->shipments->len > 0; g_array_remove_index(fragment->shipments, 0)) {
        const Shipment *shipment = &g_array_index(fragment->shipments, Shipment, 0);
        const char *name = shipment->data->listing.origin.name;
        g_auto(Bench) bench = new_bench(federation, fragment, name, error);

        g_string_printf(bench.name, "read-%s", shipment->relay->name);
        if (submit_exported(
                &bench, add_operator(&bench, orca_node_copy(shipment->data->feed), name, "feed"),
                NULL, "feed") == NULL)
            return FALSE;

        /* The stage that gives the fragment's output stays last. */
        StageUse use = g_array_index(fragment->uses, StageUse, fragment->uses->len - 1);
        g_array_set_size(fragment->uses, fragment->uses->len - 1);
        g_array_prepend_val(fragment->uses, use);
    }
    return TRUE;
}
