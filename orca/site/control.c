/* Sends a control command to an operator's replicas, and makes one outcome of their answers. */
#include "orca/site/state.h"

typedef struct {
    uint32_t number;
    uint32_t orchestrator;
    uint32_t action;
    GPtrArray *silent; /* the PEs that have yet to answer */
    uint32_t accepted;
    uint32_t refused;
    uint32_t unreached;
} Control;

void control_free(void *data)
{
    Control *control = data;

    g_ptr_array_unref(control->silent);
    g_free(control);
}

static void conclude_if_answered(OrcaSite *site, Control *control)
{
    uint32_t total = control->accepted + control->refused + control->unreached;

    if (control->silent->len > 0)
        return;
    if (total == 0)
        outbox_outcome(site, control->orchestrator, control->action, ORCA_OUTCOME_REFUSED,
                       "the operator has no such replica");
    else if (control->accepted == total)
        outbox_done(site, control->orchestrator, control->action);
    else if (control->refused == total)
        outbox_outcome(site, control->orchestrator, control->action, ORCA_OUTCOME_REFUSED,
                       "the operator does not accept this command or its argument");
    else
        outbox_outcome(site, control->orchestrator, control->action, ORCA_OUTCOME_FAILED,
                       "%u of %u replicas took it, %u refused and %u were not running",
                       control->accepted, total, control->refused, control->unreached);
    g_ptr_array_remove(site->controls, control);
}

void control_send(OrcaSite *site, Job *job, const OrcaRequest *request)
{
    uint32_t unit = job->graph->vertices[request->control.vertex].unit;
    Control *control = g_new0(Control, 1);

    control->number = ++site->control_count;
    control->orchestrator = job->orchestrator;
    control->action = request->action;
    control->silent = g_ptr_array_new();
    g_ptr_array_add(site->controls, control);

    OrcaCommand command = {
        .kind = ORCA_COMMAND_CONTROL,
        .job = job->number,
        .unit = unit,
        .vertex = request->control.vertex,
        .control = control->number,
        .name = outbox_keep(site, g_strdup(request->name), g_free),
        .text = outbox_keep(site, g_strdup(request->text != NULL ? request->text : ""), g_free),
    };
    for (uint32_t replica = 0; replica < job->units[unit].parallelism; replica++) {
        Pe *pe = job_pe(job, unit, replica);
        if (request->control.replica != ORCA_NO_INDEX && request->control.replica != replica)
            continue;
        if (pe->phase != ORCA_PHASE_RUNNING) {
            /* A replica that is yet to join gets the shared state of the others. */
            control->unreached += pe->inherits && request->control.replica == ORCA_NO_INDEX ? 0 : 1;
            continue;
        }
        command.pe = pe->number;
        command.incarnation = pe->incarnation;
        command.replica = replica;
        command.host = pe->host->number;
        outbox_command(site, command);
        g_ptr_array_add(control->silent, pe);
    }
    conclude_if_answered(site, control);
}

void control_answered(OrcaSite *site, const Pe *pe, uint32_t number, gboolean accepted)
{
    FOR_EACH (Control, control, site->controls) {
        if (control->number != number || !g_ptr_array_remove(control->silent, (void *)pe))
            continue;
        if (accepted)
            control->accepted++;
        else
            control->refused++;
        job_revisit(site, pe->job);
        conclude_if_answered(site, control);
        return;
    }
}

gboolean controls_await(const OrcaSite *site, const Pe *pe)
{
    for (guint i = 0; i < site->controls->len; i++) {
        if (g_ptr_array_find(((Control *)g_ptr_array_index(site->controls, i))->silent, pe, NULL))
            return TRUE;
    }
    return FALSE;
}

void controls_abandon(OrcaSite *site, const Pe *pe)
{
    FOR_EACH (Control, control, site->controls) {
        if (g_ptr_array_remove(control->silent, (void *)pe))
            control->unreached++;
    }
}

/* At the end of a step, so that no notice goes out while a failure is half entered. */
void controls_conclude(OrcaSite *site)
{
    for (guint i = 0; i < site->controls->len;) {
        Control *control = g_ptr_array_index(site->controls, i);
        i += control->silent->len > 0 ? 1 : 0;
        conclude_if_answered(site, control);
    }
}
