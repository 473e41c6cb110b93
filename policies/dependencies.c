/* Figure 7 of the ORCA paper (cited in docs/use-cases.md): six applications that depend on each
 * other. The user events "submit" and "cancel" name the one to act on; the service does the rest.
 */
#include <orca/policy.h>

static const char *const applications[] = {"fb", "tw", "fox", "msnbc", "sn", "all"};

static const struct {
    const char *consumer;
    const char *producer;
    int64_t uptime_s;
} needs[] = {
    {"sn", "fb", 20},  {"sn", "tw", 20},   {"all", "fb", 80},
    {"all", "tw", 80}, {"all", "fox", 80}, {"all", "msnbc", 80},
};

static void start(Orca *orca)
{
    bool valid = true;

    for (size_t i = 0; valid && i < sizeof applications / sizeof *applications; i++)
        valid =
            orca_configure(orca, (OrcaConfig){.id = applications[i],
                                              .collectable = strcmp(applications[i], "fox") != 0,
                                              .gc_timeout_ns = 30 * ORCA_SECOND});
    for (size_t i = 0; valid && i < sizeof needs / sizeof *needs; i++)
        valid = orca_depend(orca, needs[i].consumer, needs[i].producer,
                            needs[i].uptime_s * ORCA_SECOND);
    if (!valid)
        orca_give_up(orca, "%s", orca_problem(orca));

    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_USER, .name = "submit,cancel"});
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    orca_because(orca, "the user asked for it");
    if (strcmp(event->name, "submit") == 0)
        orca_submit(orca, event->text);
    else
        orca_cancel(orca, orca_find(orca, ORCA_JOB, 0, event->text));
}

ORCA_POLICY(.name = "dependencies", .summary = "Example: application sets and their collection",
            .start = start, .event = handle);
