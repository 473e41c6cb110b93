/* Turns an admitted fragment into jobs: one for each step, joined by imports and exports.
 *
 * A job is named for what it computes, as in "tally(depot.stock)", so that equal processing is one
 * job whoever asks for it. What only one plan can use has the plan in its name. On lent hosts, all
 * of a fragment's processors are one job. */
#include <math.h>

#include "orca/federation/inquiry/fragment.h"
#include "orca/model/checkpoint.h"
#include "orca/model/fields.h"

enum {
    MAX_JOB_NAME_LENGTH = 120,
    MIN_INLET_QUEUE_LENGTH = 1000,
    MAX_INLET_QUEUE_LENGTH = 1000000,
};

/* One job while it is being written. */
typedef struct {
    OrcaFederation *federation;
    Fragment *fragment;
    OrcaNode *application;
    GString *name;
    gboolean lent;
    gboolean can_wait;
    gboolean deferred;         /* it starts only when the whole plan is ready for its tuples */
    const StoredRead *resumed; /* or NULL: the read that it is for */
    JobUse use;
    GArray *inlets;
    GError **error;
} JobBuilder;

static void clear_builder(JobBuilder *builder)
{
    orca_node_free(builder->application);
    g_string_free(builder->name, TRUE);
    FOR_EACH_VALUE (Inlet, inlet, builder->inlets)
        g_free(inlet->vertex);
    g_array_unref(builder->inlets);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobBuilder, clear_builder)

static JobBuilder new_builder(OrcaFederation *federation, Fragment *fragment, const char *name,
                              GError **error)
{
    return (JobBuilder){.federation = federation,
                        .fragment = fragment,
                        .application = message_new("application", "name", name, NULL),
                        .name = g_string_new(NULL),
                        .use = {.currency = ""},
                        .inlets = g_array_new(FALSE, FALSE, sizeof(Inlet)),
                        .error = error};
}

static void add_plan_to_name(const JobBuilder *builder)
{
    const Fragment *fragment = builder->fragment;

    g_string_append_printf(
        builder->name, "@%s.%u.%u", site_name(builder->federation, fragment->home),
        message_count(fragment->subplan, "ticket"), message_count(fragment->subplan, "part"));
}

/* Takes `op`, and gives its name, which is made unique. */
static const char *add_operator(const JobBuilder *builder, OrcaNode *op, const char *name,
                                const char *pe)
{
    g_autofree char *numbered = g_strdup_printf("%s~%u", name, builder->application->children->len);
    gboolean taken = orca_node_child(builder->application, "operator", name) != NULL;

    orca_node_set(op, "name", taken ? numbered : name);
    if (orca_node_get(op, "parallelism") == NULL)
        orca_node_set(op, "pe", pe);
    orca_node_append(builder->application, op);
    return orca_node_get(op, "name");
}

static OrcaNode *import_of(const char *stream, const char *fields, double rate_per_s,
                           gboolean waits)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *rate =
        g_strconcat(g_ascii_dtostr(number, sizeof number, rate_per_s), "/s", NULL);

    return message_new("operator", "kind", "Import", "stream", stream, "fields",
                       *fields != '\0' ? fields : NULL, "rate", rate, "overflow",
                       waits ? NULL : "drop", NULL);
}

static OrcaNode *import_from(const ManagedJob *managed)
{
    const OrcaVertex *output =
        &managed->graph->vertices[orca_graph_find(managed->graph, OUTPUT_OPERATOR)];
    g_autofree char *fields = orca_schema_format(&output->outputs[0]);

    return import_of(managed->name, fields, output->rate_per_s, managed->can_wait);
}

/* Its credits have to cover what is on the link, both ways, with room to spare. */
static const char *add_inlet(JobBuilder *builder, const OrcaNode *step, const OrcaNode *offer,
                             const char *pe)
{
    OrcaFederation *federation = builder->federation;
    Inlet inlet = {.site = site_in(federation, step, "site"), .part = message_count(step, "part")};
    double latency_s = ns_to_seconds(
        orca_agreements_link(federation->agreements, inlet.site, federation->site).latency_ns);
    double rate_per_s = message_amount(offer, "rate");
    OrcaNode *import = import_of("~abroad", message_text(offer, "fields"), rate_per_s, FALSE);

    builder->can_wait |= orca_node_get(offer, "waits") != NULL;
    message_put_number(
        import, "queue",
        CLAMP(ceil(8 * latency_s * rate_per_s), MIN_INLET_QUEUE_LENGTH, MAX_INLET_QUEUE_LENGTH));
    g_string_append_printf(builder->name, "%s.%u", site_name(federation, inlet.site), inlet.part);
    add_plan_to_name(builder);

    const char *name = add_operator(builder, import, "~in", pe);
    inlet.vertex = g_strdup(name);
    g_array_append_val(builder->inlets, inlet);
    return name;
}

static const char *add_conversions(const JobBuilder *builder, const char *input, uint32_t site,
                                   const char *type, const char *wanted, const char *pe)
{
    const OrcaFederation *federation = builder->federation;
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    g_autoptr(OrcaGraph) graph =
        orca_graph_build(federation->setup->catalog,
                         &(OrcaSubmission){.application = builder->application}, builder->error);

    if (graph == NULL)
        return NULL;

    g_autofree char *fields =
        orca_schema_format(&graph->vertices[orca_graph_find(graph, input)].outputs[0]);
    if (!orca_agreements_converts(federation->agreements, site, type, federation->site, wanted,
                                  fields, steps)) {
        spyhop_bad_input(builder->error, "the mapping from %s to %s does not fit the fields '%s'",
                         type, wanted, fields);
        input = NULL;
    }
    for (guint i = 0; i < steps->len; i++) {
        orca_node_set(steps->pdata[i], "input", input);

        const char *added = add_operator(builder, steps->pdata[i], "~map", pe);
        input = input != NULL ? added : NULL;
    }
    return input;
}

static const char *type_of(const OrcaFederation *federation, const OrcaNode *step)
{
    const char *name = message_text(step, "name");

    if (orca_node_is(step, "source"))
        return find_source(federation, name)->record.origin.type;
    return orca_inventory_processor(federation->inventory, name)->processor.gives;
}

static ManagedJob *build_job(OrcaFederation *federation, Fragment *fragment, const OrcaNode *step,
                             GError **error);
static const char *add_processor(JobBuilder *builder, const OrcaNode *step, char **pe);

/* Returns the operator in this job that has the step's output, as a stream of type `wanted`. */
static const char *add_input(JobBuilder *builder, const OrcaNode *step, const char *wanted,
                             const char *pe)
{
    OrcaFederation *federation = builder->federation;
    const char *input = NULL;

    if (orca_node_is(step, "inlet")) {
        uint32_t site = site_in(federation, step, "site");
        const OrcaNode *offer =
            fragments_offer(federation, builder->fragment, site, message_count(step, "part"));

        return add_conversions(builder, add_inlet(builder, step, offer, pe), site,
                               message_text(offer, "type"), wanted, pe);
    }
    if (builder->lent && admission_needs_permission(federation, builder->fragment, step)) {
        g_autofree char *own_pe = NULL;

        input = add_processor(builder, step, &own_pe);
    } else {
        const ManagedJob *managed = build_job(federation, builder->fragment, step, builder->error);

        if (managed == NULL)
            return NULL;
        g_string_append(builder->name, managed->name);
        builder->can_wait |= managed->can_wait;
        input = add_operator(builder, import_from(managed), "~in", pe);
    }
    return input != NULL ? add_conversions(builder, input, federation->site,
                                           type_of(federation, step), wanted, pe)
                         : NULL;
}

static void add_price(JobBuilder *builder, const OrcaNode *step)
{
    OrcaDecision decision = admission_terms_of(builder->federation, builder->fragment, step);
    double price_per_h = builder->lent ? decision.price_per_host_h *
                                             message_count(builder->fragment->subplan, "hosts")
                                       : decision.price_per_core_h;

    if (price_per_h > builder->use.price_per_h)
        builder->use = (JobUse){.currency = decision.currency, .price_per_h = price_per_h};
}

static const char *add_processor(JobBuilder *builder, const OrcaNode *step, char **pe)
{
    const char *name = message_text(step, "name");
    const OrcaInstalled *installed = orca_inventory_processor(builder->federation->inventory, name);
    g_autoptr(GString) inputs = g_string_new(NULL);
    const char *const *takes = installed->processor.takes;

    *pe = g_strdup_printf("%s~%zu", name, builder->name->len);
    g_string_append_printf(builder->name, "%s(", name);
    FOR_EACH (OrcaNode, child, step->children) {
        const char *input = add_input(builder, child, *takes++, *pe);

        if (input == NULL)
            return NULL;
        g_string_append_printf(inputs, "%s%s", input, *takes != NULL ? ";" : "");
        g_string_append_c(builder->name, *takes != NULL ? '+' : ')');
    }

    if (builder->can_wait && orca_node_get(installed->op, "window") != NULL)
        federation_warn(builder->federation, "windows_stay_open",
                        "Processor %s is not told where its stored data ends. Its last windows "
                        "give results only when `idle` has moved its time past them.",
                        name);

    OrcaNode *op = orca_node_copy(installed->op);
    orca_node_set(op, "input", inputs->str);
    if (builder->lent)
        message_put_number(op, "colocate", message_count(step, "host"));
    add_price(builder, step);
    return add_operator(builder, op, name, *pe);
}

/* A checkpoint at which the first `skip` tuples have been read, of a log whose next is about due.
 */
static GBytes *resume_read(const JobBuilder *builder, const StoredRead *read)
{
    const OrcaFederation *federation = builder->federation;
    double skip = fmax(floor(message_amount(read->step, "skip")), (double)read->first);
    const char *origin = read->data->segment_ns > 0 ? segments_writer(federation, read->data)
                                                    : message_text(read->step, "origin");
    g_autoptr(OrcaGraph) graph =
        skip == 0 && read->data->segment_ns == 0
            ? NULL
            : orca_graph_build(federation->setup->catalog,
                               &(OrcaSubmission){.application = builder->application}, NULL);

    if (graph == NULL || graph->vertices[0].feed == NULL)
        return NULL;

    if (!read->data->is_sequence)
        federation_warn(builder->federation, "read_interrupted",
                        "A read of %s goes on at %.0f s from a count of tuples, so some may be "
                        "repeated or missing. It is exact for data with one partition, no "
                        "`retention` and no `overflow`.",
                        read->data->record.origin.name, ns_to_seconds(federation->now_ns));

    const OrcaFeed *feed = graph->vertices[0].feed;
    uint64_t position = (uint64_t)fmin(skip, (double)feed->count);
    double age_ns = (double)position / fmax(read->data->record.rate_per_s, 1e-9) * NS_PER_S;
    int64_t origin_ns = federation->now_ns - (int64_t)fmin(age_ns, (double)federation->now_ns);
    g_autoptr(GArray) states = g_array_new(FALSE, FALSE, sizeof(OrcaReplicaState));
    GByteArray *offsets = g_byte_array_new();

    for (uint32_t i = 0; i < feed->partitions; i++)
        orca_blob_add_offset(offsets, 0, i, feed->partitions,
                             (position + feed->partitions - 1 - i) / feed->partitions);

    g_autoptr(GBytes) blob = g_byte_array_free_to_bytes(offsets);
    g_array_append_vals(states, &(OrcaReplicaState){.parallelism = 1, .blob = blob}, 1);
    return orca_checkpoint_seal(
        &(OrcaCheckpoint){1, origin_ns, .origin_ns = origin_ns, .origin = (char *)origin}, graph,
        states);
}

static ManagedJob *submit(JobBuilder *builder)
{
    Fragment *fragment = builder->fragment;
    g_autoptr(GBytes) start =
        builder->resumed != NULL ? resume_read(builder, builder->resumed) : NULL;
    OrcaSubmission submission = {.application = builder->application,
                                 .exclusive = builder->lent,
                                 .exclusive_size =
                                     MAX(message_count(fragment->subplan, "hosts"), 1)};
    ManagedJob *managed = (builder->deferred ? managed_jobs_prepare : managed_jobs_use)(
        builder->federation,
        (OrcaRequest){.name = builder->name->str, .submit = {submission, .state = start}},
        fragment->priority, builder->error);

    if (managed == NULL)
        return NULL;
    managed->can_wait = builder->can_wait;
    builder->use.managed = managed;
    builder->use.price_per_h *= builder->lent ? 1 : graph_load_cores(managed->graph);
    g_array_append_val(fragment->uses, builder->use);
    FOR_EACH_VALUE (Inlet, inlet, builder->inlets)
        inlet->managed = managed;
    g_array_append_vals(fragment->inlets, builder->inlets->data, builder->inlets->len);
    g_array_set_size(builder->inlets, 0);
    return managed;
}

/* Under the job's own name, unless `stream` is given. */
static ManagedJob *submit_exported(JobBuilder *builder, const char *output, const char *stream,
                                   const char *pe)
{
    if (output == NULL)
        return NULL;
    if (builder->name->len > MAX_JOB_NAME_LENGTH) {
        g_autofree char *hash =
            g_compute_checksum_for_string(G_CHECKSUM_SHA256, builder->name->str, -1);

        g_string_printf(builder->name, "%s(%.32s)", message_text(builder->application, "name"),
                        hash);
    }
    add_operator(builder,
                 message_new("operator", "kind", "Export", "input", output, "stream",
                             stream != NULL ? stream : builder->name->str, NULL),
                 OUTPUT_OPERATOR, pe);
    return submit(builder);
}

static ManagedJob *build_source(JobBuilder *builder, const OrcaNode *step)
{
    const OrcaSource *source = find_source(builder->federation, message_text(step, "name"));
    const char *name = source->record.origin.name;

    g_string_printf(builder->name, "%s.%s",
                    site_name(builder->federation, builder->federation->site), name);
    builder->deferred = !source->record.origin.stored && builder->fragment->route->len > 0;
    if (!source->record.origin.stored)
        return submit_exported(builder,
                               add_operator(builder, orca_node_copy(source->feed), name, "feed"),
                               NULL, "feed");

    add_plan_to_name(builder);
    g_string_append_printf(builder->name, ".%u", builder->fragment->stored_reads->len);

    g_autofree char *stream = g_strconcat("read-", builder->name->str, NULL);
    OrcaNode *import = import_of(stream, source->fields, source->record.rate_per_s, TRUE);
    builder->can_wait = TRUE;

    ManagedJob *relay =
        submit_exported(builder, add_operator(builder, import, "~in", "relay"), NULL, "relay");
    if (relay != NULL)
        g_array_append_vals(builder->fragment->stored_reads,
                            &(StoredRead){source, relay, .step = step}, 1);
    return relay;
}

static ManagedJob *build_result(JobBuilder *builder, const OrcaNode *step)
{
    const char *stream = orca_node_get(step, "stream");
    const char *output =
        add_input(builder, step->children->pdata[0], message_text(step, "type"), "end");

    g_string_assign(builder->name, message_text(step, "name"));
    if (output == NULL || stream != NULL)
        return submit_exported(builder, output, stream, "end");
    add_operator(builder, message_new("operator", "kind", "Sink", "input", output, NULL), "result",
                 "end");
    return submit(builder);
}

static ManagedJob *build_job(OrcaFederation *federation, Fragment *fragment, const OrcaNode *step,
                             GError **error)
{
    const char *name = message_text(step, "name");
    g_auto(JobBuilder) builder = new_builder(federation, fragment, name, error);
    g_autofree char *pe = NULL;

    if (orca_node_is(step, "source"))
        return build_source(&builder, step);
    if (orca_node_is(step, "result"))
        return build_result(&builder, step);

    builder.lent = fragment->model == ORCA_MODEL_LEND &&
                   admission_needs_permission(federation, fragment, step);

    const char *output = add_processor(&builder, step, &pe);
    if (builder.lent)
        add_plan_to_name(&builder);
    return submit_exported(&builder, output, NULL, pe);
}

gboolean job_builder_submit(OrcaFederation *federation, Fragment *fragment, GError **error)
{
    const OrcaNode *top = fragment_top(fragment);

    if (!orca_node_is(top, "result"))
        fragment->type = type_of(federation, top);
    return build_job(federation, fragment, top, error) != NULL;
}

gboolean job_builder_start_reads(OrcaFederation *federation, Fragment *fragment, GError **error)
{
    FOR_EACH_VALUE (const JobUse, use, fragment->uses)
        managed_job_start(federation, use->managed);
    FOR_EACH_VALUE (StoredRead, read, fragment->stored_reads) {
        const OrcaSource *data = read->data;
        const char *name = data->record.origin.name;

        if (read->reader != NULL)
            continue;

        g_auto(JobBuilder) builder = new_builder(federation, fragment, name, error);
        OrcaNode *source = orca_node_copy(data->feed);
        if (data->segment_ns > 0) {
            TupleRange held = segments_readable(federation, data);

            read->first = held.first;
            message_put_number(source, "count", (double)held.end);
        }

        const char *feed = add_operator(
            &builder, source, data->original != NULL ? data->original->name : name, "feed");
        g_string_printf(builder.name, "read-%s", read->relay->name);
        builder.resumed = read;
        read->reader = submit_exported(&builder, feed, NULL, "feed");
        if (read->reader == NULL)
            return FALSE;

        /* The job that gives the fragment's output stays last. */
        JobUse use = g_array_index(fragment->uses, JobUse, fragment->uses->len - 1);
        g_array_set_size(fragment->uses, fragment->uses->len - 1);
        g_array_prepend_val(fragment->uses, use);
    }
    return TRUE;
}
