/* Which hosts there are, which are up, which are paid for, and the order placement tries them in.
 */
#include <math.h>
#include <string.h>

#include "orca/site/state.h"

/* Runs of digits compare as numbers, so that h2 comes before h10. */
static int compare_names(const char *a, const char *b)
{
    static const char digits[] = "0123456789";

    for (; *a != '\0' && *b != '\0'; a++, b++) {
        size_t a_digits = strspn(a, digits);
        size_t b_digits = strspn(b, digits);
        if (a_digits > 0 && b_digits > 0 && a_digits != b_digits)
            return a_digits < b_digits ? -1 : 1;
        if (*a != *b)
            break;
    }
    return (unsigned char)*a - (unsigned char)*b;
}

static int compare_by_name(const void *left, const void *right)
{
    return compare_names((*(Host *const *)left)->spec.name, (*(Host *const *)right)->spec.name);
}

static void rank_hosts(OrcaSite *site)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(site->hosts->len);

    g_ptr_array_extend(sorted, site->hosts, NULL, NULL);
    g_ptr_array_sort(sorted, compare_by_name);
    for (guint i = 0; i < sorted->len; i++)
        ((Host *)g_ptr_array_index(sorted, i))->rank = i;
}

/* Hosts in use come first, then those that would have to boot, then those with no slot left. */
static int placement_tier(const Host *host)
{
    /* Where PEs state their requests, those say how many a host takes. */
    gboolean by_requests = host->spec.slots == 0 && host->requested_millicores > 0;

    if (host->full_at != 0 && host->slots_used >= host->full_at && !by_requests)
        return 2;
    return host->allocation == ALLOCATION_RELEASED && host->pes->len == 0 ? 1 : 0;
}

static double utilization(const Host *host)
{
    return (double)host->load_microcores / (host->spec.cores * host->spec.speed);
}

static int compare_by_load(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Host *a = left;
    const Host *b = right;

    if (placement_tier(a) != placement_tier(b))
        return placement_tier(a) - placement_tier(b);
    if (utilization(a) != utilization(b))
        return utilization(a) < utilization(b) ? -1 : 1;
    if (a->pes->len != b->pes->len)
        return a->pes->len < b->pes->len ? -1 : 1;
    return a->rank < b->rank ? -1 : 1;
}

/* After any change of its state or of its PEs. */
static void sort_in(OrcaSite *site, Host *host)
{
    site->needs_review = TRUE;
    site->overloaded_hosts -= host->overloaded ? 1 : 0;
    host->overloaded = host->load_microcores > host_microcores(host);
    site->overloaded_hosts += host->overloaded ? 1 : 0;
    g_clear_pointer(&host->by_load, g_sequence_remove);
    if (host->up)
        host->by_load = g_sequence_insert_sorted(site->hosts_by_load, host, compare_by_load, NULL);
}

void host_reorder(OrcaSite *site, Host *host)
{
    sort_in(site, host);
    if (host->spec.on_demand && !host->unsettled) {
        host->unsettled = TRUE;
        g_ptr_array_add(site->unsettled_hosts, host);
    }
}

static void meter(OrcaSite *site, const Host *host, int sign)
{
    if (!host->up || host->allocation == ALLOCATION_RELEASED)
        return;
    site->meters.hosts += sign;
    site->meters.price_micros_per_h += sign * llround(host->spec.price_per_h * 1e6);
}

static void set_state(OrcaSite *site, Host *host, gboolean up, Allocation allocation)
{
    static const char *const allocation_names[] = {"released", "booting", "up"};

    meter(site, host, -1);
    host->up = up;
    host->allocation = allocation;
    meter(site, host, +1);
    alarm_cancel(&host->alarm);
    sort_in(site, host);
    outbox_record(site, (OrcaRecord){.kind = ORCA_RECORD_HOST,
                                     .subject = host->spec.name,
                                     .name = up ? allocation_names[allocation] : "down"});
}

static Allocation allocation_when_empty(const Host *host)
{
    return host->spec.on_demand ? ALLOCATION_RELEASED : ALLOCATION_HELD;
}

static void end_boot_or_idle_time(OrcaSite *site, void *owner)
{
    Host *host = owner;

    if (host->allocation == ALLOCATION_BOOTING) {
        set_state(site, host, TRUE, ALLOCATION_HELD);
        host_reorder(site, host);
        jobs_revisit(site);
    } else if (host->pes->len == 0) {
        set_state(site, host, TRUE, ALLOCATION_RELEASED);
    }
}

static void settle(OrcaSite *site, Host *host)
{
    gboolean needed = host->pes->len > 0;

    if (!host->up || host->allocation == ALLOCATION_BOOTING)
        return;
    if (host->allocation == ALLOCATION_RELEASED) {
        if (needed && host->spec.boot_ns == 0) {
            set_state(site, host, TRUE, ALLOCATION_HELD);
        } else if (needed) {
            set_state(site, host, TRUE, ALLOCATION_BOOTING);
            alarm_set(site, &host->alarm, site->now_ns + host->spec.boot_ns);
        }
    } else if (needed) {
        alarm_cancel(&host->alarm);
    } else if (host->alarm.position == NULL) {
        alarm_set(site, &host->alarm, site->now_ns + host->spec.idle_ns);
    }
}

/* Placement assigns PEs and takes that back, so allocations follow only once it has decided. */
void hosts_settle(OrcaSite *site)
{
    FOR_EACH (Host, host, site->unsettled_hosts) {
        host->unsettled = FALSE;
        settle(site, host);
    }
    g_ptr_array_set_size(site->unsettled_hosts, 0);
}

static void end_notice(OrcaSite *site, void *owner)
{
    const Host *host = owner;

    if (host->cordoned || host->pes->len == 0 || site->warned_of_notice)
        return;
    site->warned_of_notice = TRUE;
    outbox_warn(
        site, "notice_ignored",
        "No policy drained host %s during its notice, so the replicas on it crashed. A "
        "cluster that drains its nodes would do better. To model one, add a last orchestrator "
        "with <rule on=\"host_notice\"><drain/></rule>.",
        host->spec.name);
}

static Host *add_host(OrcaSite *site, const OrcaHostSpec *spec)
{
    Host *host = g_new0(Host, 1);

    host->number = site->hosts->len;
    host->spec = *spec;
    host->spec.name = g_strdup(spec->name);
    host->spec.tags = g_strdupv(spec->tags);
    /* Otherwise the first host to boot would take every PE. */
    host->full_at = spec->on_demand && spec->slots == 0 ? spec->cores : spec->slots;
    host->pes = g_ptr_array_new();
    host->alarm = (Alarm){.fire = end_boot_or_idle_time, .owner = host};
    host->notice = (Alarm){.fire = end_notice, .owner = host};

    site->has_slots |= host->full_at != 0;
    g_ptr_array_add(site->hosts, host);
    g_hash_table_insert(site->hosts_by_name, host->spec.name, host);
    return host;
}

void host_free(void *data)
{
    Host *host = data;

    g_free(host->spec.name);
    g_strfreev(host->spec.tags);
    g_ptr_array_unref(host->pes);
    g_free(host);
}

void hosts_init(OrcaSite *site)
{
    for (guint i = 0; i < site->spec->hosts->len; i++)
        add_host(site, &g_array_index(site->spec->hosts, OrcaHostSpec, i));
    rank_hosts(site);
    FOR_EACH (Host, host, site->hosts) {
        set_state(site, host, TRUE, allocation_when_empty(host));
    }
}

void host_announce(OrcaSite *site, const Host *host, uint32_t orchestrator, uint64_t epoch)
{
    OrcaNotice notice = {
        .kind = ORCA_NOTICE_HOST,
        .name = host->spec.name,
        .host = {host->number, host->spec.cores, host->up, (const char *const *)host->spec.tags,
                 epoch, site->now_ns},
    };

    outbox_notify(site, orchestrator, notice);
}

void host_set_up(OrcaSite *site, Host *host, gboolean up, uint64_t epoch)
{
    host->cordoned = FALSE;
    set_state(site, host, up, allocation_when_empty(host));
    for (uint32_t i = 0; i < site->orchestrators->len; i++)
        host_announce(site, host, i, epoch);
    if (up)
        jobs_revisit(site);
}

void host_give_notice(OrcaSite *site, Host *host, int64_t down_ns)
{
    alarm_set(site, &host->notice, MAX(down_ns - 1, site->now_ns));
    for (uint32_t i = 0; i < site->orchestrators->len; i++)
        outbox_notify(
            site, i,
            (OrcaNotice){ORCA_NOTICE_HOST_NOTICE, .name = host->spec.name, .down_ns = down_ns});
}

void host_join(OrcaSite *site, const OrcaHostSpec *spec)
{
    Host *host = add_host(site, spec);

    rank_hosts(site);
    host_set_up(site, host, TRUE, 0);
}

uint32_t orca_site_find_host(const OrcaSite *site, const char *name)
{
    const Host *host = g_hash_table_lookup(site->hosts_by_name, name);

    return host != NULL ? host->number : ORCA_NO_INDEX;
}
