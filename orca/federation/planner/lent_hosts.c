/* Schedules steps on borrowed hosts: each goes on the first that has room for it. */
#include <math.h>

#include "orca/federation/planner/internal.h"

uint32_t planner_borrow(Loan *loan, const Draft *draft)
{
    const OrcaCapacity *capacity = draft->maker->capacity;
    const OrcaVerdict *run = &draft->maker->run;
    guint host = 0;

    if (loan->loads == NULL)
        *loan =
            (Loan){g_array_new(FALSE, TRUE, sizeof(double)), .most_hosts = capacity->free_hosts};
    while (host < loan->loads->len &&
           planner_exceeds(g_array_index(loan->loads, double, host) + draft->cores,
                           capacity->cores_per_host))
        host++;
    g_array_set_size(loan->loads, MAX(loan->loads->len, host + 1));
    g_array_index(loan->loads, double, host) += draft->cores;
    if (draft->guest) {
        loan->most_hosts = MIN(loan->most_hosts, floor(run->hosts));
        loan->price_per_h = MAX(loan->price_per_h, run->price_per_host_h);
        loan->money_per_h = MAX(loan->money_per_h, in_money(run, run->price_per_host_h));
    }
    return host;
}

static void borrow_for_tree(Loan *loan, const Draft *draft);

static void borrow_for_ports(Loan *loan, const Draft *ports)
{
    if (ports->earlier != NULL)
        borrow_for_ports(loan, ports->earlier);
    if (ports->input->lent)
        borrow_for_tree(loan, ports->input);
}

static void borrow_for_tree(Loan *loan, const Draft *draft)
{
    planner_borrow(loan, draft);
    borrow_for_ports(loan, draft);
}

Loan planner_loan_for(const Draft *draft)
{
    Loan loan = {0};

    borrow_for_tree(&loan, draft);
    return loan;
}
