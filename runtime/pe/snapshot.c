/* Passes checkpoints on to a lane, and sends its parts to the controller once they have had their
 * time on the modelled network. */
#include "runtime/pe/pe.h"

#include "runtime/wire/frame.h"

/* Each chunk costs a wake-up, so none is shorter on the link than this. */
#define CHUNK_REAL_S 0.001

static void deliver(Worker *worker)
{
    g_autoptr(GBytes) part = g_steal_pointer(&worker->upload.part);

    if (g_bytes_get_size(part) > (size_t)FRAME_MAX_BYTES / 8 * 7) {
        orca_lane_fail(worker->lane, ((Replica *)worker->replicas->pdata[0])->number,
                       "its snapshot is over the 224 MiB that one PE can send; use more replicas");
        return;
    }
    pe_post(worker->process, (Message){MESSAGE_SNAPSHOT, .number = worker->number,
                                       .checkpoint = worker->upload.checkpoint, .bytes = part});
}

void snapshot_poll(Worker *worker)
{
    if (worker->upload.part == NULL || worker->now_ns < worker->upload_ns)
        return;

    /* A wake-up always comes late. The link would have gone on with this part meanwhile. */
    int64_t free_ns = MAX(worker->upload_ns, atomic_load(&worker->process->host->link_free_ns));
    double missed_bytes = ns_to_seconds(MAX(worker->now_ns - free_ns, 0)) *
                          worker->process->platform->bandwidth_bytes_per_s;
    worker->upload.left_bytes -= (uint64_t)MIN(missed_bytes, (double)worker->upload.left_bytes);

    uint64_t bytes = upload_next_chunk(&worker->upload);
    if (bytes == 0)
        deliver(worker);
    else
        worker->upload_ns = links_leave_host_ns(worker, bytes);
}

int64_t snapshot_next_ns(const Worker *worker)
{
    return worker->upload.part != NULL ? worker->upload_ns : NEVER_NS;
}

void snapshot_done(void *world, uint32_t checkpoint, GBytes *part, uint64_t bytes)
{
    Worker *worker = world;
    const PeProcess *process = worker->process;
    double min_bytes = process->platform->bandwidth_bytes_per_s * process->speed * CHUNK_REAL_S;

    worker->snapshot_costs = FALSE;
    upload_start(&worker->upload, process->platform, checkpoint, part, bytes);
    worker->upload_ns = worker->now_ns;
    if (worker->upload.left_bytes > 0)
        worker->upload.chunk_bytes = MAX(worker->upload.chunk_bytes, (uint64_t)min_bytes);
    snapshot_poll(worker);
}

void snapshot_on_command(Worker *worker, const OrcaCommand *command)
{
    if (!worker->running || command->job != worker->process->start.job)
        return;
    if (worker->upload.part != NULL)
        deliver(worker);
    if (command->kind == ORCA_COMMAND_ABANDON_CHECKPOINT) {
        orca_lane_abandon_checkpoint(worker->lane);
        return;
    }
    orca_lane_checkpoint(worker->lane, command->checkpoint);
    worker->snapshot_costs = worker->process->platform->snapshot_bytes_per_s > 0;
}
