/* Meters the streams that leave this site and the work that it does for others, and bills both. */
#include "orca/federation/fragment.h"

#define NS_PER_H (3600 * (double)NS_PER_S)
#define BYTES_PER_GB 1e9

struct Tolls {
    GPtrArray *outlets;
    uint64_t bridge_count;
    int64_t meter_ns;
    int64_t bill_ns;
    gboolean awaits_readings; /* to bill by, which come before its next work */
};

Outlet *tolls_open_outlet(OrcaEnvoy *envoy, const Fragment *fragment, OrcaBridge bridge)
{
    Outlet *outlet = g_new(Outlet, 1);

    bridge.number = ++envoy->tolls->bridge_count;
    *outlet = (Outlet){.bridge = bridge,
                       .payer = fragment->home,
                       .subject = g_strdup(letter_text(fragment_top(fragment), "name")),
                       .currency = fragment->currency,
                       .price_per_gb = fragment->price_per_gb,
                       .opened_ns = envoy->now_ns,
                       .closed_ns = NEVER_NS};
    g_ptr_array_add(envoy->tolls->outlets, outlet);
    envoy_command(envoy, (OrcaEnvoyCommand){ORCA_ENVOY_OPEN, .bridge = bridge});
    return outlet;
}

void tolls_close_outlet(OrcaEnvoy *envoy, Outlet *outlet)
{
    outlet->closed_ns = envoy->now_ns;
    envoy_command(envoy, (OrcaEnvoyCommand){ORCA_ENVOY_CLOSE, .bridge = outlet->bridge});
}

void tolls_hear_traffic(OrcaEnvoy *envoy, const OrcaEnvoyInput *input)
{
    for (guint i = 0; input->tuples > 0 && i < envoy->tolls->outlets->len; i++) {
        Outlet *outlet = envoy->tolls->outlets->pdata[i];

        if (outlet->bridge.number != input->bridge.number)
            continue;
        outlet->bytes += (double)input->bytes;
        outlet->unbilled_bytes += (double)input->bytes;
        post_count(envoy, outlet->bridge.to_site, "stream", outlet->subject, input->bytes,
                   input->tuples);
    }
}

/* 0 until it has been open for long enough to tell. */
double tolls_measured_bytes_per_s(const OrcaEnvoy *envoy, const Outlet *outlet)
{
    if (outlet == NULL || envoy->now_ns - outlet->opened_ns < envoy->holdings->lease_ns)
        return 0;
    return outlet->bytes / ns_to_seconds(envoy->now_ns - outlet->opened_ns);
}

/* Work is paid for while it runs, in equal parts by those who share it. */
void tolls_accrue(OrcaEnvoy *envoy, Fragment *fragment)
{
    double hours = (double)(envoy->now_ns - fragment->accrued_ns) / NS_PER_H;

    fragment->accrued_ns = envoy->now_ns;
    for (guint i = 0; i < fragment->uses->len; i++) {
        StageUse *use = &g_array_index(fragment->uses, StageUse, i);

        use->owed += use->share * use->price_per_h * hours;
        use->share = tenant_is_running(stage_tenant(envoy, use->stage))
                         ? 1.0 / use->stage->priorities->len
                         : 0;
    }
}

void tolls_bill(OrcaEnvoy *envoy, Fragment *fragment)
{
    tolls_accrue(envoy, fragment);
    for (guint i = 0; i < fragment->uses->len; i++) {
        StageUse *use = &g_array_index(fragment->uses, StageUse, i);
        g_autofree char *reason =
            g_strconcat(fragment->model == ORCA_MODEL_LEND ? "hosts for " : "run ",
                        use->stage->graph->application, NULL);

        accounts_charge(envoy, fragment->home, use->currency, use->owed, reason);
        use->owed = 0;
    }
}

static void bill_outlets(OrcaEnvoy *envoy)
{
    GPtrArray *outlets = envoy->tolls->outlets;

    for (guint i = 0; i < outlets->len;) {
        Outlet *outlet = outlets->pdata[i];
        g_autofree char *reason = g_strconcat("read ", outlet->subject, NULL);

        accounts_charge(envoy, outlet->payer, outlet->currency,
                        outlet->unbilled_bytes / BYTES_PER_GB * outlet->price_per_gb, reason);
        outlet->unbilled_bytes = 0;
        if (outlet->closed_ns < envoy->now_ns - envoy->holdings->lease_ns)
            g_ptr_array_remove_index(outlets, i);
        else
            i++;
    }
}

/* Meter readings fall where the results' periods end. */
static void work(OrcaEnvoy *envoy)
{
    Tolls *tolls = envoy->tolls;
    int64_t period_ns = envoy->setup->resolution_ns;

    if (tolls->outlets->len == 0)
        return;
    if (tolls->awaits_readings)
        bill_outlets(envoy);
    tolls->awaits_readings = falls_due(envoy, &tolls->bill_ns, envoy->holdings->refresh_ns);
    if (falls_due(envoy, &tolls->meter_ns, period_ns - envoy->now_ns % period_ns) ||
        tolls->awaits_readings)
        envoy_command(envoy, (OrcaEnvoyCommand){.kind = ORCA_ENVOY_METER});
}

static void free_outlet(void *data)
{
    g_free(((Outlet *)data)->subject);
    g_free(data);
}

static void open_tolls(OrcaEnvoy *envoy)
{
    envoy->tolls = g_new0(Tolls, 1);
    envoy->tolls->outlets = g_ptr_array_new_with_free_func(free_outlet);
}

static void close_tolls(OrcaEnvoy *envoy)
{
    g_ptr_array_unref(envoy->tolls->outlets);
    g_free(envoy->tolls);
}

const EnvoyPart tolls_part = {open_tolls, close_tolls, work, bill_outlets, NULL};
