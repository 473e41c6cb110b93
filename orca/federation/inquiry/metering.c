/* Meters the streams that leave this site and the work that it does for others, and bills both. */
#include "orca/federation/inquiry/fragment.h"

Outlet *metering_open_outlet(OrcaFederation *federation, const Fragment *fragment,
                             OrcaBridge bridge)
{
    Outlet *outlet = g_new(Outlet, 1);

    bridge.job = ORCA_NO_INDEX;
    bridge.number = ++federation->metering->bridge_count;
    bridge.grantee = fragment->home;
    bridge.bytes_per_s = fragment->max_bytes_per_s;
    *outlet = (Outlet){.bridge = bridge,
                       .payer = fragment->home,
                       .subject = g_strdup(message_text(fragment_top(fragment), "name")),
                       .currency = fragment->currency,
                       .price_per_gb = fragment->price_per_gb,
                       .closed_ns = NEVER_NS};
    g_ptr_array_add(federation->metering->outlets, outlet);
    return outlet;
}

void metering_connect_outlet(OrcaFederation *federation, Outlet *outlet, uint32_t job)
{
    if (outlet->bridge.job != ORCA_NO_INDEX || job == ORCA_NO_INDEX)
        return;
    outlet->bridge.job = job;
    federation_command(federation,
                       (OrcaFederationCommand){ORCA_FEDERATION_OPEN, .bridge = outlet->bridge});
}

void metering_close_outlet(OrcaFederation *federation, Outlet *outlet)
{
    ORCA_CHECK(outlet->closed_ns == NEVER_NS);
    outlet->closed_ns = federation->now_ns;
    if (outlet->bridge.job != ORCA_NO_INDEX)
        federation_command(
            federation, (OrcaFederationCommand){ORCA_FEDERATION_CLOSE, .bridge = outlet->bridge});
}

void metering_on_traffic(OrcaFederation *federation, const OrcaFederationInput *input)
{
    FOR_EACH (Outlet, outlet, federation->metering->outlets) {
        if (input->tuples == 0 || outlet->bridge.number != input->bridge.number)
            continue;
        outlet->bytes += (double)input->bytes;
        outlet->unbilled_bytes += (double)input->bytes;
        messaging_count(federation, outlet->bridge.to_site, "stream", outlet->subject, input->bytes,
                        input->tuples);
    }
}

/* Work is paid for while it runs, in equal parts by those who share it. */
void metering_accrue(OrcaFederation *federation, Fragment *fragment)
{
    double hours = (double)(federation->now_ns - fragment->accrued_ns) / NS_PER_H;

    fragment->accrued_ns = federation->now_ns;
    FOR_EACH_VALUE (JobUse, use, fragment->uses) {
        const LocalJob *local = managed_job_local(federation, use->managed);
        int64_t unrun_ns = local != NULL ? local->unrun_ns : 0;

        use->owed +=
            use->share * use->price_per_h * (hours - (double)(unrun_ns - use->unrun_ns) / NS_PER_H);
        use->unrun_ns = unrun_ns;
        use->share = local_job_is_running(local) ? 1.0 / use->managed->priorities->len : 0;
    }
}

void metering_bill(OrcaFederation *federation, Fragment *fragment)
{
    metering_accrue(federation, fragment);
    FOR_EACH_VALUE (JobUse, use, fragment->uses) {
        g_autofree char *reason =
            g_strconcat(fragment->model == ORCA_MODEL_LEND ? "hosts for " : "run ",
                        use->managed->graph->application, NULL);

        accounts_charge(federation, fragment->home, use->currency, use->owed, reason);
        use->owed = MIN(use->owed, 0);
    }
}

static void bill_outlets(OrcaFederation *federation)
{
    GPtrArray *outlets = federation->metering->outlets;

    for (guint i = 0; i < outlets->len;) {
        Outlet *outlet = outlets->pdata[i];
        g_autofree char *reason = g_strconcat("read ", outlet->subject, NULL);

        accounts_charge(federation, outlet->payer, outlet->currency,
                        outlet->unbilled_bytes / BYTES_PER_GB * outlet->price_per_gb, reason);
        outlet->unbilled_bytes = 0;
        if (outlet->closed_ns < federation->now_ns - federation->inventory->lease_ns)
            g_ptr_array_remove_index(outlets, i);
        else
            i++;
    }
}

/* Meter readings fall where the results' periods end. */
static void reconcile(OrcaFederation *federation)
{
    Metering *metering = federation->metering;
    int64_t period_ns = federation->setup->resolution_ns;

    if (metering->outlets->len == 0)
        return;
    if (metering->awaits_readings)
        bill_outlets(federation);
    metering->awaits_readings =
        timer_repeat_measured(federation, &metering->bill_ns, federation->inventory->refresh_ns);
    if (timer_repeat_measured(federation, &metering->meter_ns,
                              period_ns - federation->now_ns % period_ns) ||
        metering->awaits_readings)
        federation_command(federation, (OrcaFederationCommand){.kind = ORCA_FEDERATION_METER});
}

static void free_outlet(void *data)
{
    g_free(((Outlet *)data)->subject);
    g_free(data);
}

static void open_metering(OrcaFederation *federation)
{
    federation->metering = FEDERATION_NEW(federation, Metering);
    federation->metering->outlets = federation_new_list(federation, free_outlet);
}

const Component metering_component = {open_metering, reconcile, .finish = bill_outlets};
