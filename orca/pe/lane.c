/* The life of a lane, from creation to retirement. */
#include <math.h>

#include "base/format.h"
#include "orca/pe/state.h"

static void ignore_tuple(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    (void)op;
    (void)port;
    (void)tuple;
}

static void init_ports(Instance *instance)
{
    const OrcaVertex *vertex = instance->vertex;
    uint32_t input_count = MAX(1, vertex->input_count);

    instance->inputs = g_new0(Traffic, input_count);
    instance->output_count = vertex->output_count;
    instance->outputs = g_new0(Output, vertex->output_count);
    for (uint32_t port = 0; port < vertex->output_count; port++)
        instance->outputs[port].min_length =
            (uint32_t)(sizeof(OrcaTuple) + vertex->outputs[port].count * sizeof(OrcaSlot));
}

static void init_instance(OrcaLane *lane, Instance *instance, uint32_t index,
                          const OrcaJobEntry *job)
{
    const OrcaLaneConfig *config = &lane->config;
    const OrcaVertex *vertex = &lane->graph->vertices[index];
    const OrcaOperatorKind *kind = vertex->kind;
    gboolean charged = FALSE;

    *instance = (Instance){
        .op = {&orca_operator_host, g_malloc0(kind->state_size)},
        .lane = lane,
        .process = kind->process != NULL ? kind->process : ignore_tuple,
        .is_sink = kind->role == ORCA_ROLE_SINK,
        .feed_ready = vertex->feed != NULL,
        .gauge = {.mean_s = NAN, .p99_s = NAN},
        .vertex = vertex,
        .index = index,
        .info = {lane->job_name, vertex->name, config->replica, config->parallelism,
                 vertex->input_count, vertex->output_count},
    };
    init_ports(instance);
    instance->context = config->hooks->attach(config->world, index, &charged);
    instance->charged = charged;
    instance->charged_on_emit = charged && kind->role == ORCA_ROLE_READER;
    instance->callers = g_ptr_array_new();
    g_ptr_array_add(instance->callers, instance);
    orca_instance_add_gates(instance, job);
    if (instance->gates->len > 0 || vertex->feed != NULL || vertex->imports != NULL)
        lane->entries[lane->entry_count++] = instance;
}

OrcaLane *orca_lane_new(const OrcaLaneConfig *config)
{
    const OrcaJobEntry *job = orca_directory_job(config->directory, config->site, config->job);
    ORCA_CHECK(job != NULL && config->unit < job->graph->unit_count);

    const OrcaUnit *unit = &job->graph->units[config->unit];
    OrcaLane *lane = g_new0(OrcaLane, 1);
    lane->config = *config;
    lane->timer_ns = NEVER_NS;
    lane->control_due = true;
    lane->crosses = config->hooks->cross != NULL;
    lane->graph = orca_graph_ref(job->graph);
    lane->job_name = g_strdup(job->name);
    lane->instances = g_new(Instance, unit->vertex_count);
    lane->entries = g_new(Instance *, unit->vertex_count);

    for (uint32_t i = 0; i < unit->vertex_count; i++)
        if (job->graph->vertices[unit->vertices[i]].lane == config->lane)
            init_instance(lane, &lane->instances[lane->count++], unit->vertices[i], job);
    for (uint32_t i = 0; i < lane->count; i++)
        orca_instance_wire(&lane->instances[i]);
    lane->sole = lane->entry_count == 1 ? lane->entries[0] : NULL;
    return lane;
}

static void clear_instance(Instance *instance)
{
    if (instance->opened && instance->vertex->kind->close != NULL)
        instance->vertex->kind->close(&instance->op);

    instance->lane->config.books->lost += instance->queue.count + instance->aligning.count;
    orca_instance_free_fans(instance);
    orca_instance_free_inlets(instance);
    fifo_clear(&instance->queue);
    fifo_clear(&instance->aligning);
    g_clear_pointer(&instance->precommitted, g_ptr_array_unref);
    orca_histogram_clear(&instance->gauge.current);
    for (size_t i = 0; instance->draft_maps != NULL && i < orca_instance_map_count(instance); i++)
        g_free(instance->draft_maps[i]);
    g_clear_pointer(&instance->timers, g_array_unref);
    g_clear_pointer(&instance->readings, g_array_unref);
    g_clear_pointer(&instance->metrics, g_ptr_array_unref);
    orca_conditions_clear(&instance->conditions);
    g_ptr_array_unref(instance->callers);
    g_free(instance->draft_maps);
    g_free(instance->draft);
    g_free(instance->restored_inlets);
    g_free(instance->inputs);
    g_free(instance->outputs);
    g_free(instance->op.state);
}

void orca_lane_free(OrcaLane *lane)
{
    if (lane == NULL)
        return;

    lane->config.books->lost += lane->delivery_count - lane->written_count;
    for (uint32_t i = 0; i < lane->count; i++)
        clear_instance(&lane->instances[i]);
    g_queue_clear_full(&lane->controls, orca_control_free);
    g_clear_pointer(&lane->snapshot, g_byte_array_unref);
    orca_graph_unref(lane->graph);
    g_free(lane->job_name);
    g_free(lane->instances);
    g_free(lane->entries);
    g_free(lane->deliveries);
    g_free(lane->samples);
    g_free(lane->failure);
    g_free(lane);
}

Instance *orca_lane_instance(const OrcaLane *lane, uint32_t vertex)
{
    uint32_t low = 0;
    uint32_t high = lane->count;

    while (low < high) {
        uint32_t middle = (low + high) / 2;

        if (lane->instances[middle].index == vertex)
            return &lane->instances[middle];
        if (lane->instances[middle].index < vertex)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

void orca_lane_rewire(OrcaLane *lane, int64_t now_ns)
{
    lane->now_ns = now_ns;
    if (lane->state == ORCA_LANE_IDLE)
        return;
    for (uint32_t i = 0; i < lane->count; i++) {
        orca_instance_rewire_outlets(&lane->instances[i]);
        orca_instance_rewire_inlets(&lane->instances[i]);
    }
}

void orca_lane_run(OrcaLane *lane, int64_t now_ns, GBytes *blob)
{
    ORCA_CHECK(lane->state == ORCA_LANE_IDLE);

    lane->state = ORCA_LANE_RUNNING;
    lane->paused = orca_lane_route(lane)->generation != 0;
    orca_lane_rewire(lane, now_ns);

    /* Consumers first, because open() may emit. One that has failed is given nothing. */
    for (uint32_t i = lane->count; i-- > 0 && lane->failure == NULL;) {
        Instance *instance = &lane->instances[i];

        instance->opened = true;
        if (instance->vertex->kind->open != NULL)
            instance->vertex->kind->open(&instance->op);
    }
    orca_lane_unpack(lane, blob);
    for (uint32_t i = 0; i < lane->count; i++)
        orca_instance_schedule_inlet_flushes(&lane->instances[i]);
    orca_lane_end(lane, now_ns);
}

void orca_lane_control(OrcaLane *lane, uint32_t vertex, uint32_t control, const char *command,
                       const char *argument)
{
    if (orca_lane_instance(lane, vertex) == NULL || lane->state == ORCA_LANE_RETIRING) {
        lane->config.hooks->control_done(lane->config.world, control, FALSE);
        return;
    }

    Control *queued = g_new(Control, 1);
    *queued = (Control){vertex, control, g_strdup(command), g_strdup(argument ? argument : "")};
    g_queue_push_tail(&lane->controls, queued);
    lane->control_due = true;
}

void orca_lane_retire(OrcaLane *lane)
{
    lane->state = ORCA_LANE_RETIRING;
    lane->control_due = true;
    for (Control *control; (control = g_queue_pop_head(&lane->controls)) != NULL;) {
        lane->config.hooks->control_done(lane->config.world, control->number, FALSE);
        orca_control_free(control);
    }

    for (uint32_t i = 0; i < lane->count; i++) {
        FOR_EACH_OUTLET (outlet, &lane->instances[i])
            orca_outlet_close(outlet);
    }
}

void orca_lane_notify(OrcaLane *lane, uint32_t vertex)
{
    Instance *first = lane->instances;
    Instance *instance = first->index == vertex ? first : orca_lane_instance(lane, vertex);

    instance->feed_ready = instance->vertex->feed != NULL;
    instance->io_ready = instance->io != NULL;
}

static gboolean has_retired(const Instance *instance)
{
    FOR_EACH_OUTLET (outlet, instance)
        if (outlet->state == LINK_CLOSING)
            return FALSE;
    return orca_instance_inlets_closed(instance);
}

static gboolean has_finished(const Instance *instance)
{
    if (!instance->ended || instance->queue.count > 0)
        return FALSE;
    FOR_EACH_OUTLET (outlet, instance)
        if (outlet->outbox.count > 0 || outlet->listed)
            return FALSE;
    return TRUE;
}

OrcaLaneState orca_lane_state(const OrcaLane *lane)
{
    gboolean retiring = lane->state == ORCA_LANE_RETIRING;

    if (lane->failure != NULL)
        return ORCA_LANE_FAILED;
    if (lane->state == ORCA_LANE_IDLE || lane->in_step)
        return lane->state;
    for (uint32_t i = 0; i < lane->count; i++)
        if (!(retiring ? has_retired : has_finished)(&lane->instances[i]))
            return lane->state;
    return retiring ? ORCA_LANE_RETIRED : ORCA_LANE_FINISHED;
}

void orca_lane_fail(OrcaLane *lane, uint32_t vertex, const char *reason)
{
    if (lane->failure != NULL)
        return;
    lane->failure =
        g_strdup_printf("operator '%s': %s", lane->graph->vertices[vertex].name, reason);
    lane->failed_vertex = vertex;
    lane->control_due = true;
}

void orca_instance_fail(Instance *instance, const char *format, ...)
{
    g_autofree char *reason = FORMATTED(format);
    orca_lane_fail(instance->lane, instance->index, reason);
}

const char *orca_lane_failure(const OrcaLane *lane)
{
    return lane->failure;
}

void orca_lane_trace(OrcaLane *lane, gboolean on)
{
    lane->tracing = on;
}

static OrcaLink *find_outlet(const Instance *instance, const OrcaLinkName *name)
{
    const FanOut *fan =
        orca_instance_fan(instance, name->edge, name->to.site, name->to.job, name->to.vertex);
    uint32_t place = fan != NULL && fan->local ? 0 : name->to.replica;

    if (fan == NULL || place >= fan->count)
        return NULL;

    Outlet *outlet = fan->outlets[place];
    if (outlet->state == LINK_NONE || memcmp(&outlet->link.name, name, sizeof *name) != 0)
        return NULL;
    return &outlet->link;
}

OrcaLink *orca_lane_link(OrcaLane *lane, const OrcaLinkName *name, OrcaMessageKind kind)
{
    const OrcaLaneConfig *config = &lane->config;
    gboolean to_sender = kind == ORCA_MESSAGE_CREDIT || kind == ORCA_MESSAGE_CLOSED;
    const OrcaEnd *end = to_sender ? &name->from : &name->to;
    Instance *instance = orca_lane_instance(lane, end->vertex);

    if (instance == NULL || end->site != config->site || end->job != config->job ||
        end->pe != config->pe || end->incarnation != config->incarnation)
        return NULL;
    if (to_sender)
        return find_outlet(instance, name);
    return orca_instance_inlet(instance, name, kind == ORCA_MESSAGE_OPEN);
}
