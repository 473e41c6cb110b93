/* Takes the site's commands to the PEs. Every PE gets the same commands in the same order, in
 * batches with sequence numbers, and reads no tuples sent under one that it has not reached. So
 * each sees the site's changes and its peers' messages in an order that a simulation could have
 * had. */
#include "runtime/controller/books.h"
#include "runtime/controller/checkpoints.h"
#include "runtime/controller/logs.h"

#include "orca/model/state_blob.h"

/* Every batch wakes every PE, so the more there are, the longer commands gather for the next. */
#define PES_PER_PAUSE_MS 4

struct Broadcast {
    uint64_t sequence;
    int64_t pause_real_ns; /* until then, no batch is sent */
    GPtrArray *waiting;    /* of OrcaCommand */
    GPtrArray *in_force;   /* the jobs, routes and connections that a new PE has to know */
    GArray *addresses;     /* of Address: the changes since the last batch */
};

static void clear_address(void *address)
{
    g_strfreev((char **)((Address *)address)->endpoints);
}

Broadcast *broadcast_new(void)
{
    Broadcast *broadcast = g_new0(Broadcast, 1);

    broadcast->waiting = g_ptr_array_new_with_free_func(orca_unpacked_free);
    broadcast->in_force = g_ptr_array_new_with_free_func(orca_unpacked_free);
    broadcast->addresses = g_array_new(FALSE, FALSE, sizeof(Address));
    g_array_set_clear_func(broadcast->addresses, clear_address);
    return broadcast;
}

void broadcast_free(Broadcast *broadcast)
{
    g_ptr_array_unref(broadcast->waiting);
    g_ptr_array_unref(broadcast->in_force);
    g_array_unref(broadcast->addresses);
    g_free(broadcast);
}

uint64_t broadcast_sequence(const Broadcast *broadcast)
{
    return broadcast->sequence + (broadcast->waiting->len > 0 ? 1 : 0);
}

static OrcaCommand *copy_command(const OrcaCommand *command)
{
    g_autoptr(GBytes) packed = orca_pack(&orca_command_shape, command);

    return orca_unpack(&orca_command_shape, packed);
}

static Address address_of(const Incarnation *incarnation)
{
    return (Address){incarnation->pe, incarnation->incarnation, incarnation->host->number,
                     (const char *const *)incarnation->endpoints};
}

void broadcast_add_address(Controller *controller, const Incarnation *incarnation, gboolean gone)
{
    Address address = address_of(incarnation);

    address.endpoints = gone ? NULL : (const char *const *)g_strdupv(incarnation->endpoints);
    g_array_append_val(controller->broadcast->addresses, address);
}

void broadcast_add(Controller *controller, const OrcaCommand *command)
{
    Incarnation *target = incarnations_find(controller, command->pe, command->incarnation);

    if (command->kind == ORCA_COMMAND_KILL_PE) {
        if (target)
            incarnation_terminate(controller, target);
        return;
    }
    if (command->kind == ORCA_COMMAND_COMMIT || command->kind == ORCA_COMMAND_ROLL_BACK)
        return;
    if (command->kind == ORCA_COMMAND_START_PE) {
        incarnations_add(controller, command);
    } else if (command->kind == ORCA_COMMAND_ADD_JOB) {
        logs_add_job(controller, command);
    } else if (command->kind == ORCA_COMMAND_REMOVE_JOB) {
        logs_remove_job(controller, command);
        books_lose_blob(controller, command->tuples);
    } else if (command->kind == ORCA_COMMAND_RUN_PE || command->kind == ORCA_COMMAND_ASSIGN) {
        books_note_run(controller, command);
        if (target)
            target->given_tuples += orca_blob_tuples(command->blob);
        else
            books_lose_blob(controller, orca_blob_tuples(command->blob));
    }
    g_ptr_array_add(controller->broadcast->waiting, copy_command(command));
}

static gboolean supersedes(const OrcaCommand *new, const OrcaCommand *old)
{
    gboolean connects = old->kind == ORCA_COMMAND_CONNECT;

    if (new->kind == ORCA_COMMAND_REMOVE_JOB)
        return old->job == new->job || (connects && old->other_job == new->job);
    if (new->kind == ORCA_COMMAND_ROUTE)
        return old->kind == new->kind && old->job == new->job && old->unit == new->unit;
    return new->kind == ORCA_COMMAND_DISCONNECT &&connects && old->job == new->job &&
           old->vertex == new->vertex && old->other_job == new->other_job &&
           old->other_vertex == new->other_vertex;
}

static void update_in_force(Broadcast *broadcast, const OrcaCommand *command)
{
    for (guint i = broadcast->in_force->len; i > 0; i--)
        if (supersedes(command, g_ptr_array_index(broadcast->in_force, i - 1)))
            g_ptr_array_remove_index(broadcast->in_force, i - 1);
    if (command->kind == ORCA_COMMAND_ADD_JOB || command->kind == ORCA_COMMAND_ROUTE ||
        command->kind == ORCA_COMMAND_CONNECT)
        g_ptr_array_add(broadcast->in_force, copy_command(command));
}

static Incarnation *target_of(const Controller *controller, const OrcaCommand *command,
                              OrcaCommandKind kind)
{
    Incarnation *target = incarnations_find(controller, command->pe, command->incarnation);

    return command->kind == kind && target && !target->given_up ? target : NULL;
}

/* The PE that a command gives state and partitions to; NULL if it is no such command. */
static Incarnation *receiver_of(const Controller *controller, const OrcaCommand *command)
{
    return target_of(controller, command,
                     command->kind == ORCA_COMMAND_ASSIGN ? command->kind : ORCA_COMMAND_RUN_PE);
}

static void hand_over(Controller *controller, Incarnation *target, const OrcaCommand *command)
{
    Message handover = {MESSAGE_HANDOVER, target->pe, target->incarnation, .bytes = command->blob,
                        .flag = command->kind == ORCA_COMMAND_ASSIGN};
    g_autoptr(GBytes) positions =
        logs_lend(controller, target, command, controller->clock.site_ns, &handover.time_ns);

    handover.positions = positions;
    target->ran = TRUE;
    target->ran_ns = controller->clock.site_ns;
    incarnation_send_lease(controller, target);
    connection_send(&target->host->connection, &handover);
}

static void send_to_all(const Controller *controller, const GPtrArray *commands,
                        const GArray *addresses, gboolean in_force)
{
    g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(OrcaCommand));

    for (guint i = 0; i < commands->len; i++) {
        OrcaCommand command = *(OrcaCommand *)g_ptr_array_index(commands, i);

        command.blob = NULL;
        if (command.kind != ORCA_COMMAND_START_PE)
            g_array_append_val(listed, command);
    }

    g_autoptr(GBytes) frame = message_encode(&(Message){
        .kind = MESSAGE_COMMANDS,
        .flag = in_force,
        .sequence = controller->broadcast->sequence,
        .command_count = listed->len,
        .commands = (OrcaCommand *)listed->data,
        .address_count = addresses->len,
        .addresses = (const Address *)addresses->data,
    });
    FOR_EACH (const Host, host, controller->hosts.all) {
        if (host->ready)
            connection_send_frame(&host->connection, MESSAGE_COMMANDS, frame);
    }
}

/* The name only tells people what the process is. */
static void start(const Controller *controller, Incarnation *target, OrcaCommand *command)
{
    g_autofree char *name = NULL;
    OrcaPeView view;

    if (orca_site_view_pe(controller->site, target->pe, &view))
        name = g_strdup_printf("%s/%s/%u", view.job_name, view.graph->units[view.unit].name,
                               view.replica);
    target->started = TRUE;
    connection_send(&target->host->connection,
                    &(Message){MESSAGE_START, target->pe, target->incarnation, .name = name,
                               .command_count = 1, .commands = command});
}

static void start_new_pes(Controller *controller)
{
    const Broadcast *broadcast = controller->broadcast;
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(Address));
    gboolean any = FALSE;

    FOR_EACH (OrcaCommand, command, broadcast->waiting) {
        Incarnation *target = target_of(controller, command, ORCA_COMMAND_START_PE);

        if (target)
            start(controller, target, command);
        any |= target != NULL;
    }
    if (!any)
        return;
    FOR_EACH_IN_TABLE (const Incarnation, incarnation, controller->incarnations) {
        Address address = address_of(incarnation);

        if (address.endpoints)
            g_array_append_val(addresses, address);
    }
    send_to_all(controller, broadcast->in_force, addresses, TRUE);
}

/* A source cannot run until the PE that it replaces has said how far it read. */
static gboolean must_wait(const Controller *controller)
{

    FOR_EACH (const OrcaCommand, command, controller->broadcast->waiting) {
        const Incarnation *target = receiver_of(controller, command);

        if (target && !logs_can_lend(controller, target, command))
            return TRUE;
    }
    return FALSE;
}

int64_t broadcast_due_real_ns(const Controller *controller)
{
    const Broadcast *broadcast = controller->broadcast;

    return broadcast->waiting->len > 0 && !must_wait(controller) ? broadcast->pause_real_ns
                                                                 : NEVER_NS;
}

/* A change of address can wait for a command: nothing is sent to a PE before a route shows it. */
void broadcast_flush(Controller *controller)
{
    Broadcast *broadcast = controller->broadcast;
    gboolean any_runs = FALSE;

    if (controller_real_ns(controller) < broadcast_due_real_ns(controller))
        return;
    FOR_EACH (const OrcaCommand, command, broadcast->waiting) {
        Incarnation *target = receiver_of(controller, command);

        if (target)
            hand_over(controller, target, command);
        any_runs |= target != NULL;
        update_in_force(broadcast, command);
    }
    broadcast->sequence++;
    send_to_all(controller, broadcast->waiting, broadcast->addresses, FALSE);
    start_new_pes(controller);
    g_ptr_array_set_size(broadcast->waiting, 0);
    g_array_set_size(broadcast->addresses, 0);
    if (any_runs)
        pace_check_cores(controller);
    broadcast->pause_real_ns =
        controller_real_ns(controller) +
        g_hash_table_size(controller->incarnations) / PES_PER_PAUSE_MS * NS_PER_MS;
}
