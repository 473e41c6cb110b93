/* The processes of PEs: what they report, and how their ends reach the site and the books. */
#include "runtime/controller/books.h"
#include "runtime/controller/checkpoints.h"
#include "runtime/controller/logs.h"

#include "orca/model/state_blob.h"

static void free_incarnation(void *data)
{
    Incarnation *incarnation = data;

    g_strfreev(incarnation->endpoints);
    g_clear_pointer(&incarnation->counters, g_bytes_unref);
    g_free(incarnation);
}

GHashTable *incarnations_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_incarnation);
}

Incarnation *incarnations_find(const Controller *controller, uint32_t pe, uint32_t incarnation)
{
    uint64_t key = (uint64_t)pe << 32 | incarnation;

    return g_hash_table_lookup(controller->incarnations, &key);
}

/* One for a host that has failed never starts; the site is told of it with the host. */
Incarnation *incarnations_add(Controller *controller, const OrcaCommand *start)
{
    Host *host = hosts_find(controller, start->host);

    if (!host || !host_is_usable(host))
        return NULL;

    Incarnation *added = g_new(Incarnation, 1);
    *added = (Incarnation){
        .key = (uint64_t)start->pe << 32 | start->incarnation,
        .pe = start->pe,
        .incarnation = start->incarnation,
        .job = start->job,
        .unit = start->unit,
        .replica = start->replica,
        .parallelism = start->parallelism,
        .host = host,
        .lease_ns = NEVER_NS,
        .requested_ns = controller->clock.site_ns,
    };
    g_hash_table_insert(controller->incarnations, &added->key, added);
    return added;
}

static void keep_counters(Incarnation *incarnation, GBytes *counters)
{
    if (!counters)
        return;
    g_clear_pointer(&incarnation->counters, g_bytes_unref);
    incarnation->counters = g_bytes_ref(counters);
}

static GBytes *read_counters(const void *path)
{
    return counter_page_read(path);
}

/* FALSE if its page is not there. */
static gboolean note_counters(Controller *controller, Incarnation *incarnation)
{
    g_autofree char *path =
        counter_page_path(incarnation->host->folder, incarnation->pe, incarnation->incarnation);
    g_autoptr(GBytes) counters = wal_read(controller->wal, read_counters, path);

    keep_counters(incarnation, counters);
    return counters != NULL;
}

void incarnations_note_counters(Controller *controller)
{
    FOR_EACH_IN_TABLE (Incarnation, incarnation, controller->incarnations) {
        if (incarnation->host->local)
            note_counters(controller, incarnation);
    }
}

void incarnation_send_lease(Controller *controller, Incarnation *incarnation)
{
    int64_t lease_ns = controller_lease_ns(controller, incarnation->job);

    if (!incarnation->ran || incarnation->given_up || lease_ns == incarnation->lease_ns)
        return;
    incarnation->lease_ns = lease_ns;
    connection_send(
        &incarnation->host->connection,
        &(Message){MESSAGE_LEASE, incarnation->pe, incarnation->incarnation, .time_ns = lease_ns});
}

static void remove_incarnation(Controller *controller, Incarnation *incarnation,
                               const FinalState *final_state, gboolean exact)
{
    const Host *host = incarnation->host;

    if (host->local) {
        exact |= note_counters(controller, incarnation);
        wal_remove_file(controller->wal,
                        counter_page_path(host->folder, incarnation->pe, incarnation->incarnation));
    }
    books_close_pe(controller, incarnation, final_state, exact || !incarnation->ran);
    if (incarnation->endpoints)
        broadcast_add_address(controller, incarnation, TRUE);
    g_hash_table_remove(controller->incarnations, &incarnation->key);
}

static void end(Controller *controller, Incarnation *incarnation, MessageKind how, gboolean over)
{
    if (incarnation->started)
        connection_send(&incarnation->host->connection,
                        &(Message){how, incarnation->pe, incarnation->incarnation, .flag = over});
    else
        remove_incarnation(controller, incarnation, NULL, TRUE);
}

/* It gets a moment to finish its writes and to report its latencies. */
void incarnation_terminate(Controller *controller, Incarnation *incarnation)
{
    incarnation->given_up = TRUE;
    end(controller, incarnation, MESSAGE_HALT, FALSE);
}

static void report_failure(Controller *controller, Incarnation *incarnation, int64_t failed_ns,
                           const char *reason, gboolean injected)
{
    OrcaInput failed = {
        .kind = ORCA_INPUT_PE_FAILED,
        .now_ns = failed_ns + controller->spec->platform.detection_ns,
        .pe = incarnation->pe,
        .incarnation = incarnation->incarnation,
        .text = reason,
        .injected = injected,
    };

    incarnation->given_up = TRUE;
    books_note_failure(controller, incarnation, failed_ns);
    controller_queue_input(controller, &failed);
}

void incarnation_crash(Controller *controller, Incarnation *incarnation, int64_t at_ns,
                       const char *reason)
{
    if (incarnation->given_up)
        return;
    report_failure(controller, incarnation, at_ns, reason, TRUE);
    end(controller, incarnation, MESSAGE_KILL, FALSE);
}

/* Of one host, or of all for NULL. A list, because going through them may remove some. */
static GList *list_incarnations(const Controller *controller, const Host *host)
{
    GList *found = NULL;

    FOR_EACH_IN_TABLE (Incarnation, each, controller->incarnations)
        if (!host || each->host == host)
            found = g_list_prepend(found, each);
    return found;
}

void incarnations_update_hangs(Controller *controller)
{
    g_autoptr(GList) all = list_incarnations(controller, NULL);

    for (GList *link = all; link; link = link->next) {
        const Incarnation *each = link->data;
        OrcaPeView view;

        if (each->started && !each->given_up &&
            orca_site_view_pe(controller->site, each->pe, &view))
            connection_send(&each->host->connection,
                            &(Message){MESSAGE_PAUSE, each->pe, each->incarnation,
                                       .flag = fault_schedule_hangs(controller->loop.faults,
                                                                    controller->number, &view)});
    }
}

void incarnations_give_up(Controller *controller, const Host *host, int64_t failed_ns)
{
    g_autoptr(GList) targets = list_incarnations(controller, host);

    for (GList *link = targets; link; link = link->next) {
        Incarnation *target = link->data;

        if (!target->given_up)
            books_note_failure(controller, target, failed_ns);
        target->given_up = TRUE;
        end(controller, target, MESSAGE_KILL, FALSE);
    }
}

void incarnations_abandon(Controller *controller, const Host *host)
{
    g_autoptr(GList) targets = list_incarnations(controller, host);

    for (GList *link = targets; link; link = link->next)
        remove_incarnation(controller, link->data, NULL, FALSE);
}

void incarnations_halt(Controller *controller)
{
    g_autoptr(GList) all = list_incarnations(controller, NULL);

    for (GList *link = all; link; link = link->next) {
        Incarnation *incarnation = link->data;

        if (!incarnation->given_up && !incarnation->endpoints)
            pace_check_start(controller, incarnation);
        if (!incarnation->given_up)
            end(controller, incarnation, MESSAGE_HALT, TRUE);
    }
}

static void take_report(Controller *controller, Incarnation *incarnation, const Message *report)
{
    int64_t duration_ns = controller->plan->setup->duration_ns;
    gboolean final =
        report->flag && (controller->loop.ending || report->time_ns >= duration_ns - 1);
    OrcaPeView view;

    books_take_report(controller, report);
    pace_take_report(controller, incarnation, report);
    logs_note_positions(controller, incarnation, report->positions);
    for (uint32_t i = 0; i < report->record_count; i++) {
        OrcaRecord record = report->records[i];

        record.site = controller->spec->name;
        if (record.kind == ORCA_RECORD_MEASURE && record.name && record.job && record.subject)
            controller->plan->recorder->record(controller->plan->recorder, &record);
    }
    if (!orca_site_view_pe(controller->site, incarnation->pe, &view) ||
        fault_schedule_hides(controller->loop.faults, controller->number, &view))
        return;

    for (uint32_t i = 0; final && i < report->sample_count; i++)
        report->samples[i].sampled_ns =
            controller->loop.ending ? controller->clock.end_ns : duration_ns;

    gboolean kept = report->flag ? final : orca_site_keeps_push(controller->site, report->time_ns);
    if (orca_site_push(controller->site, incarnation->pe, incarnation->incarnation, report->samples,
                       report->sample_count, kept) &&
        report->positions != NULL)
        logs_note_push(controller, incarnation, report->positions);
    listing_note_samples(controller, &view, report);
}

static void take_final_state(Controller *controller, Incarnation *incarnation, const Message *left,
                             OrcaInput *input)
{
    gboolean retired = left->final_state->retired && !left->text && !incarnation->given_up &&
                       !controller->loop.ending;

    keep_counters(incarnation, left->bytes);
    if (left->text && !incarnation->given_up)
        report_failure(controller, incarnation, MAX(left->time_ns, controller->clock.site_ns),
                       left->text, FALSE);

    incarnation->handed_over = retired;
    remove_incarnation(controller, incarnation, incarnation->given_up ? NULL : left->final_state,
                       TRUE);
    if (retired) {
        input->kind = ORCA_INPUT_PE_RETIRED;
        input->blob = left->final_state->blob;
        controller_step_site(controller, input);
    }
}

static void take_end(Controller *controller, Incarnation *incarnation, const Message *ended)
{
    OrcaPeView view;

    keep_counters(incarnation, ended->bytes);
    if (ended->flag && controller->loop.error == NULL)
        spyhop_run_broke(&controller->loop.error,
                         "a PE on host %s %s; raise that limit and run again",
                         incarnation->host->spec.name, ended->name ? ended->name : "hit a limit");
    if (!incarnation->given_up && !controller->loop.ending) {
        if (orca_site_view_pe(controller->site, incarnation->pe, &view))
            controller_warn(controller, "pe_died", FALSE, "Replica %u of %s in job %s %s.",
                            view.replica, view.graph->units[view.unit].name, view.job_name,
                            ended->name ? ended->name : "died");
        report_failure(controller, incarnation, MIN(ended->time_ns, controller_now_ns(controller)),
                       ended->text ? ended->text : "crash", FALSE);
    }
    remove_incarnation(controller, incarnation, NULL, TRUE);
}

void incarnation_on_message(Controller *controller, Incarnation *incarnation,
                            const Message *message)
{
    OrcaInput input = {.now_ns = controller_now_ns(controller),
                       .pe = incarnation->pe,
                       .incarnation = incarnation->incarnation,
                       .control = message->number,
                       .generation = message->number,
                       .accepted = message->flag};

    if (message->kind == MESSAGE_REPORT) {
        take_report(controller, incarnation, message);
    } else if (message->kind == MESSAGE_COUNTERS) {
        keep_counters(incarnation, message->bytes);
    } else if (message->kind == MESSAGE_LEFT && message->final_state) {
        take_final_state(controller, incarnation, message, &input);
    } else if (message->kind == MESSAGE_ENDED) {
        take_end(controller, incarnation, message);
    } else if (message->kind == MESSAGE_PE_READY && message->texts && !incarnation->endpoints) {
        int64_t repaired_ns = fault_schedule_repaired_ns(controller->loop.faults,
                                                         controller->number, incarnation->pe);

        pace_check_start(controller, incarnation);
        incarnation->pid = message->number;
        incarnation->endpoints = g_strdupv((char **)message->texts);
        broadcast_add_address(controller, incarnation, FALSE);
        input.kind = ORCA_INPUT_PE_READY;
        input.now_ns = MAX(input.now_ns, repaired_ns);
        controller_queue_input(controller, &input);
    } else if (message->kind == MESSAGE_SNAPSHOT) {
        input.kind = ORCA_INPUT_SNAPSHOT;
        input.lane = message->number;
        input.checkpoint = message->checkpoint;
        input.blob = message->bytes;
        compaction_note_part(controller, (CheckpointId){incarnation->job, input.checkpoint},
                             input.blob);

        /* After a stall, the federation first has its turn to stop the job. */
        federated_notice_absence(controller->federated);
        if (input.now_ns >= incarnation->lease_ns)
            controller_queue_input(controller, &input);
        else
            controller_step_site(controller, &input);
    } else if (message->kind == MESSAGE_REVOKED && !incarnation->given_up &&
               !controller->loop.ending) {
        logs_take_revoked(controller, incarnation, message->positions);
        incarnation->revoked_tuples += orca_blob_tuples(message->bytes);
        input.kind = ORCA_INPUT_REVOKED;
        input.blob = message->bytes;
        controller_step_site(controller, &input);
    } else if (message->kind == MESSAGE_FINISHED || message->kind == MESSAGE_CONTROL_DONE) {
        input.kind =
            message->kind == MESSAGE_FINISHED ? ORCA_INPUT_PE_FINISHED : ORCA_INPUT_CONTROL_DONE;
        controller_step_site(controller, &input);
    }
}
