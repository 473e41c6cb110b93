/* Carries a lane's part of a checkpoint to where checkpoints are kept. It goes through its host's
 * uplink a chunk at a time, so that tuples and other parts share the link with it. */
#include "world/model/upload.h"
#include "sim/tuple/tuple.h"

static void deliver(Worker *worker)
{
    g_autoptr(GBytes) part = g_steal_pointer(&worker->upload.part);

    alarm_unset(&worker->upload_alarm);
    process_report(worker->process,
                   (OrcaInput){ORCA_INPUT_SNAPSHOT, .checkpoint = worker->upload.checkpoint,
                               .lane = worker->number, .blob = part});
}

static void fire(Alarm *alarm)
{
    Worker *worker = OWNER_OF(alarm, Worker, upload_alarm);
    uint64_t bytes = upload_next_chunk(&worker->upload);

    if (bytes == 0)
        deliver(worker);
    else
        alarm_set(alarm, uplink_occupy(worker->host, bytes));
}

void upload_begin(void *world, uint32_t checkpoint, GBytes *part, uint64_t bytes)
{
    Worker *worker = world;

    upload_start(&worker->upload, worker->process->platform, checkpoint, part, bytes);
    if (worker->upload_alarm.fire == NULL)
        calendar_add(&worker->engine->calendar, &worker->upload_alarm, fire);
    fire(&worker->upload_alarm);
}

void upload_finish_now(Worker *worker)
{
    if (worker->upload.part != NULL)
        deliver(worker);
}

void upload_drop(Worker *worker)
{
    if (worker->upload.part != NULL)
        alarm_unset(&worker->upload_alarm);
    g_clear_pointer(&worker->upload.part, g_bytes_unref);
}
