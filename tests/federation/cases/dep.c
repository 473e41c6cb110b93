#include <orca/policy.h>
/* Cons needs Prod (collectable after 5 s) for 10 s. User events: submit NAME, cancel NAME. */
static void start(Orca *o)
{
    orca_configure(
        o, (OrcaConfig){.id = "Prod", .collectable = true, .gc_timeout_ns = 5 * ORCA_SECOND});
    orca_depend(o, "Cons", "Prod", 10 * ORCA_SECOND);
    orca_restart_failures(o, true);
    orca_subscribe(o, (OrcaScope){.events = ORCA_EVENT_USER});
}
static void event(Orca *o, const OrcaEvent *e)
{
    if (!strcmp(e->name, "submit"))
        orca_submit(o, e->text);
    else
        orca_cancel(o, orca_find(o, ORCA_JOB, 0, e->text));
}
ORCA_POLICY(.name = "dep", .start = start, .event = event);
