/* Carries messages, and copies of checkpoints and stored data, between simulated sites, on the
 * links that their streams use too. */
#include "base/each.h"
#include "orca/federation/cip/agreements.h"
#include "sim/world.h"

/* A copy that streams have delayed by no more than this has left. */
#define TOLERANCE_NS (NS_PER_S / 1000)

/* A partition loses a message if it is there when the message leaves, or when it would arrive. */
static void deliver_at(SimWorld *world, WanRoute route, GBytes *message, int64_t at_ns)
{
    if (at_ns < NEVER_NS && !fault_schedule_cuts(world->loop.faults, route.from, route.to))
        sim_queue_for_federation(
            world, &world->sites[route.to], at_ns,
            (OrcaFederationInput){ORCA_FEDERATION_MESSAGE, .site = route.from, .message = message});
}

static void share_link(SimWorld *world, WanRoute route)
{
    if (world->kind->share_link != NULL)
        wan_delay_copies(
            world->wan, route,
            world->kind->share_link(world->engine, route,
                                    wan_tuple_share(world->wan, route, world->loop.now_ns)));
}

static void report_copy(SimWorld *world, WanRoute route, const WanCopy *copy)
{
    sim_step_federation(world, &world->sites[route.from],
                        (OrcaFederationInput){ORCA_FEDERATION_SENT, .site = route.to,
                                              .text = copy->name, .bytes = copy->bytes});
}

static void check_copy(ControlLoop *loop, const Task *task);

/* A route with copies has one such task. */
static void await_copy(SimWorld *world, WanRoute route)
{
    int64_t at_ns = wan_next_copy_ns(world->wan, route);

    if (at_ns < NEVER_NS)
        loop_add_task(&world->loop, check_copy, route.from,
                      &(OrcaInput){.now_ns = at_ns, .host = route.to});
}

static void check_copy(ControlLoop *loop, const Task *task)
{
    SimWorld *world = loop->data;
    WanRoute route = {task->site, task->input.host};
    int64_t until_ns = loop->now_ns + (world->kind->share_link != NULL ? TOLERANCE_NS : 0);

    share_link(world, route);

    g_autoptr(WanCopy) copy = wan_next_copy_ns(world->wan, route) <= until_ns
                                  ? wan_take_copy(world->wan, route, until_ns)
                                  : NULL;
    await_copy(world, route);
    if (copy == NULL)
        return;
    share_link(world, route);
    deliver_at(world, route, copy->message, copy->times.arrives_ns);
    report_copy(world, route, copy);
}

static void send_copy(SimWorld *world, WanRoute route, const OrcaFederationCommand *command)
{
    gboolean is_first = wan_next_copy_ns(world->wan, route) == NEVER_NS;
    gboolean is_known = FALSE;

    FOR_EACH_VALUE (const WanRoute, known, world->copy_routes)
        is_known |= known->from == route.from && known->to == route.to;
    if (!is_known)
        g_array_append_val(world->copy_routes, route);
    share_link(world, route);
    wan_send_copy(world->wan, route, command->message, command->text, command->bytes,
                  world->loop.now_ns);
    if (is_first)
        await_copy(world, route);
}

void sim_send_message(SimWorld *world, uint32_t from, const OrcaFederationCommand *command)
{
    WanRoute route = {from, command->site};

    if (command->bulk)
        send_copy(world, route, command);
    else if (!fault_schedule_cuts(world->loop.faults, route.from, route.to))
        deliver_at(world, route, command->message,
                   wan_send(world->wan, route, WAN_MESSAGES, command->bytes, world->loop.now_ns)
                       .arrives_ns);
    if (orca_agreements_link(world->plan->setup->agreements, route.from, route.to).bytes_per_s > 0)
        share_link(world, route);
}

void sim_wan_open(SimWorld *world)
{
    world->wan = wan_new(world->plan->setup);
    world->copy_routes = g_array_new(FALSE, FALSE, sizeof(WanRoute));
}

void sim_wan_finish(SimWorld *world)
{
    FOR_EACH_VALUE (const WanRoute, route, world->copy_routes) {
        share_link(world, *route);
        for (WanCopy *copy; (copy = wan_take_copy(world->wan, *route, world->loop.now_ns)) != NULL;
             wan_copy_free(copy))
            report_copy(world, *route, copy);
    }
}

void sim_wan_close(SimWorld *world)
{
    wan_free(world->wan);
    g_array_unref(world->copy_routes);
}
