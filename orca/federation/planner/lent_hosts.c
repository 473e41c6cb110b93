/* Schedules steps on borrowed hosts: each goes on the first that has room for it. */
#include <math.h>

#include "orca/federation/planner/internal.h"

uint32_t planner_borrow(LentHosts *lent_hosts, const Candidate *candidate)
{
    const OrcaCapacity *capacity = candidate->producer->capacity;
    const OrcaDecision *run = &candidate->producer->run;
    guint host = 0;

    if (lent_hosts->loads == NULL)
        *lent_hosts = (LentHosts){g_array_new(FALSE, TRUE, sizeof(double)),
                                  .max_hosts = capacity->free_hosts};
    while (host < lent_hosts->loads->len &&
           planner_exceeds(g_array_index(lent_hosts->loads, double, host) + candidate->cores,
                           capacity->cores_per_host))
        host++;
    g_array_set_size(lent_hosts->loads, MAX(lent_hosts->loads->len, host + 1));
    g_array_index(lent_hosts->loads, double, host) += candidate->cores;
    if (candidate->foreign) {
        lent_hosts->max_hosts = MIN(lent_hosts->max_hosts, floor(run->hosts));
        lent_hosts->price_per_h =
            MAX(lent_hosts->price_per_h, run->price_per_host_h * run->exchange_rate);
        lent_hosts->money_per_h =
            MAX(lent_hosts->money_per_h, in_money(run, run->price_per_host_h));
    }
    return host;
}

static void borrow_for_tree(LentHosts *lent_hosts, const Candidate *candidate);

static void borrow_for_ports(LentHosts *lent_hosts, const Candidate *ports)
{
    if (ports->earlier != NULL)
        borrow_for_ports(lent_hosts, ports->earlier);
    if (ports->input->lent)
        borrow_for_tree(lent_hosts, ports->input);
}

static void borrow_for_tree(LentHosts *lent_hosts, const Candidate *candidate)
{
    planner_borrow(lent_hosts, candidate);
    borrow_for_ports(lent_hosts, candidate);
}

LentHosts planner_lent_hosts(const Candidate *candidate)
{
    LentHosts lent_hosts = {0};

    borrow_for_tree(&lent_hosts, candidate);
    return lent_hosts;
}
