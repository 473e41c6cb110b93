/* The keeper's side: stands by for other sites' jobs, runs them when it must, and gives them back.
 */
#include <math.h>

#include "orca/federation/backup/hosted_job.h"

/* A keeper waits this share of a lease longer than the owner may run, for clocks and for the time
 * that the owner takes to stop. */
#define LEASE_MARGIN 0.1

struct Guests {
    GPtrArray *all;
    gboolean was_down;
    int64_t bill_ns;
    uint32_t takeovers;
    double takeover_s;
    double duplicated; /* by guests that have gone */
};

static void free_guest(void *data)
{
    Guest *guest = data;

    orca_node_free(guest->guard);
    g_clear_pointer(&guest->application, orca_node_free);
    g_strfreev(guest->params);
    g_strfreev(guest->fusion);
    g_clear_pointer(&guest->graph, orca_graph_unref);
    g_clear_pointer(&guest->copy.state, g_bytes_unref);
    g_free(guest->refusal);
    g_free(guest);
}

static Guest *find_guest(const OrcaFederation *federation, const Letter *letter)
{
    for (guint i = 0; i < federation->guests->all->len; i++) {
        Guest *guest = federation->guests->all->pdata[i];

        if (guest->owner == letter->from &&
            g_str_equal(guest_name(guest), letter_text(letter->node, "name")))
            return guest;
    }
    return NULL;
}

static void stop(OrcaFederation *federation, Guest *guest, Keeping keeping)
{
    guest->keeping = keeping;
    guest->owes_reply = TRUE;
    guest->copy.send_ns = 0;
    if (guest->stage == NULL)
        return;
    lodging_accrue(federation, guest);
    federation_place(federation, guest_name(guest), guest->owner, FALSE);
    guest->announced = FALSE;
    guest->left_ns = federation->now_ns;
    stages_release(federation, g_steal_pointer(&guest->stage), guest->priority);
    federation_tell(federation, "handed_back", guest_name(guest), guest->owner, "%s", "");
}

/* Takes `reason`, which may be NULL. */
static void refuse(OrcaFederation *federation, Guest *guest, char *reason)
{
    if (reason == NULL)
        return;
    g_free(guest->refusal);
    guest->refusal = reason;
    stop(federation, guest, KEEPING_REFUSED);
    orca_retention_remove(vault_store(federation), guest->owner, guest_name(guest));
}

static void remove_guest(OrcaFederation *federation, Guest *guest)
{
    stop(federation, guest, KEEPING_RETURNED);
    lodging_bill(federation, guest);
    federation->guests->duplicated += guest->duplicated;
    if (guest->graph != NULL)
        orca_retention_remove(vault_store(federation), guest->owner, guest_name(guest));
    g_ptr_array_remove(federation->guests->all, guest);
}

static void hear_guard(OrcaFederation *federation, const Letter *letter)
{
    const OrcaNode *node = letter->node;
    Guest *guest = find_guest(federation, letter);
    uint32_t epoch = letter_count(node, "epoch");
    OrcaAsk external = letter_choice(node, "errand", orca_ask_names, ORCA_ASK_READ);

    if ((guest != NULL && epoch < guest->epoch) || external < ORCA_ASK_OFFLOAD)
        return;
    if (guest != NULL && epoch > guest->epoch)
        remove_guest(federation, g_steal_pointer(&guest));
    if (guest == NULL) {
        guest = g_new(Guest, 1);
        *guest =
            (Guest){letter->from, orca_node_copy(node),        epoch,
                    external,     .silent_since_ns = NEVER_NS, .accrued_ns = federation->now_ns};
        g_ptr_array_add(federation->guests->all, guest);
        refuse(federation, guest, lodging_prepare(federation, guest));
    }
    orca_node_free(guest->guard);
    guest->guard = orca_node_copy(node);
    guest->heard_ns = federation->now_ns;
    guest->owes_reply = TRUE;
    guest->orphaned = guest->interrupted = guest->twin_lost = FALSE;

    /* The owner's copy ran while this one did. */
    if (orca_node_get(node, "active") != NULL)
        guest->duplicated += guest->delivered;
    guest->delivered = 0;
    if (guest->graph != NULL && guest->graph->backup == ORCA_BACKUP_PAIR)
        guest->silent_since_ns = NEVER_NS;
}

static void hear_copy(OrcaFederation *federation, const Letter *letter)
{
    Guest *guest = find_guest(federation, letter);

    if (guest == NULL || guest->epoch != letter_count(letter->node, "epoch") ||
        guest->keeping > KEEPING_RUNNING)
        return;
    refuse(federation, guest, lodging_store(federation, guest, letter));
    guest->owes_reply = TRUE;
}

static void hear_dismissal(OrcaFederation *federation, const Letter *letter)
{
    Guest *guest = find_guest(federation, letter);

    if (guest == NULL || guest->epoch > letter_count(letter->node, "epoch"))
        return;
    lodging_accrue(federation, guest);
    orca_retention_remove(vault_store(federation), guest->owner, guest_name(guest));
    remove_guest(federation, guest);
}

void guests_hear_metrics(OrcaFederation *federation, const OrcaNotice *notice)
{
    for (guint i = 0; i < federation->guests->all->len; i++) {
        Guest *guest = federation->guests->all->pdata[i];

        for (const OrcaJobSamples *job = notice->jobs; job < notice->jobs + notice->count; job++) {
            double reading = 0;

            if (guest->stage == NULL || job->job != guest->stage->handle)
                continue;
            for (uint32_t v = 0; v < job->vertex_count; v++) {
                for (uint32_t r = 0;
                     guest->graph->vertices[v].output_count == 0 && r < job->vertices[v].count; r++)
                    reading += fmax(job->vertices[v].samples[r].values[ORCA_TUPLES_IN], 0);
            }
            guest->delivered +=
                reading >= guest->last_reading ? reading - guest->last_reading : reading;
            guest->last_reading = reading;
        }
    }
}

static void start(OrcaFederation *federation, Guest *guest)
{
    const OrcaRetained *item = NULL;

    if (!guest->interrupted && lodging_copy(federation, guest, &item) > 0)
        copy_take(&guest->copy, item->content);
    copy_begin(&guest->copy, guest->graph, guest_name(guest), guest->origin_ns);

    gboolean told = orca_node_get(guest->guard, "left") != NULL;
    g_autofree char *name =
        g_strjoin("@", guest_name(guest), site_name(federation, guest->owner), NULL);
    OrcaRequest submit = {
        .name = name,
        .submission = {guest->application, (const char *const *)guest->params,
                       .fusion = (const char *const *)guest->fusion},
        .state = guest->copy.state,
        .as_of_ns = (int64_t)fmin(letter_amount(guest->guard, told ? "left" : "sent"),
                                  (double)federation->now_ns),
    };

    if (guest->interrupted)
        submit.as_of_ns = guest->left_ns;
    guest->interrupted = guest->twin_lost = FALSE;
    guest->priority = (int32_t)fmin(guest->graph->priority, guest->to_run.priority);
    guest->stage = stages_use(federation, submit, guest->priority, NULL);
    guest->keeping = KEEPING_RUNNING;
    guest->sent_number = guest->copy.number;
    if (guest->stage == NULL)
        refuse(federation, guest, g_strdup("the job cannot be built there"));
}

/* An offloaded job waits for the checkpoint at which it left. A pair waits for the first. */
static gboolean is_wanted(const OrcaFederation *federation, const Guest *guest)
{
    const OrcaRetained *item = NULL;
    uint32_t needed = letter_count(guest->guard, "checkpoint");

    if (guest->external == ORCA_ASK_BACKUP)
        needed = guest->graph->recovery.kind == ORCA_RECOVERY_RESUME ? 1 : 0;
    return letter_choice(guest->guard, "want", want_names, WANT_STANDBY) == WANT_RUN &&
           lodging_copy(federation, guest, &item) >= needed;
}

static void watch_owner(OrcaFederation *federation, Guest *guest)
{
    double lease_ns = (double)letter_lease_ns(guest->guard);

    if (orca_node_get(guest->guard, "armed") == NULL || guest->external != ORCA_ASK_BACKUP ||
        guest->silent_since_ns < NEVER_NS ||
        !is_due(federation, guest->heard_ns + (int64_t)(lease_ns * (1 + LEASE_MARGIN))))
        return;
    guest->silent_since_ns = guest->heard_ns;
    guest->taking_over = guest->orphaned = TRUE;
    if (guest->stage == NULL)
        start(federation, guest);
}

/* To its owner the job has been here all along, so it may go on without waiting for a lease. */
static void take_over_again(OrcaFederation *federation, Guest *guest)
{
    guest->silent_since_ns = federation->now_ns;
    guest->taking_over = TRUE;
    start(federation, guest);
}

static OrcaNode *letter_about(const Guest *guest, const char *element)
{
    return letter_put_number(letter_new(element, "name", guest_name(guest), NULL), "epoch",
                             guest->epoch);
}

static void tend_stage(OrcaFederation *federation, Guest *guest)
{
    const Tenant *tenant = stage_tenant(federation, guest->stage);
    int64_t push_ns =
        g_array_index(federation->setup->sites, OrcaSiteSpec, federation->site).platform.push_ns;

    if (guest->stage->refusal != NULL) {
        refuse(federation, guest, g_strdup("it has no place for the job"));
        return;
    }
    if (!tenant_is_running(tenant))
        return;
    if (!guest->announced) {
        lodging_accrue(federation, guest);
        guest->announced = guest->owes_reply = TRUE;
        federation_place(federation, guest_name(guest), guest->owner, TRUE);
    }
    if (guest->taking_over) {
        Guests *guests = federation->guests;

        guest->taking_over = FALSE;
        guests->takeovers++;
        guests->takeover_s =
            fmax(guests->takeover_s, ns_to_seconds(federation->now_ns - guest->silent_since_ns));
        federation_tell(federation, "took_over", guest_name(guest), guest->owner,
                        guest->copy.number > 0 ? "from checkpoint %u" : "afresh",
                        guest->copy.number);
    }
    /* Just after each push. */
    if (comes_round(federation, &guest->poll_ns,
                    push_ns - federation->now_ns % push_ns + push_ns / 10))
        federation_ask_site(federation,
                            (OrcaRequest){ORCA_REQUEST_POLL, .as_of_ns = federation->now_ns});
    if (guest->sent_number < guest->copy.number &&
        guest->heard_ns + letter_lease_ns(guest->guard) > federation->now_ns &&
        is_due(federation, guest->copy.send_ns)) {
        guest->sent_number = guest->copy.number;
        copy_send(
            federation, &guest->copy, guest->owner,
            letter_put_number(letter_about(guest, "progress"), "left", (double)federation->now_ns));
    }
}

static void reply(OrcaFederation *federation, Guest *guest)
{
    const OrcaRetained *item = NULL;
    OrcaNode *letter = letter_about(guest, "guarding");
    uint32_t number = lodging_copy(federation, guest, &item);
    gboolean starting = guest->keeping == KEEPING_RUNNING && !guest->announced;

    guest->owes_reply = FALSE;
    orca_node_set(letter, "state", keeping_names[starting ? KEEPING_STARTING : guest->keeping]);
    orca_node_set(letter, "sent", letter_text(guest->guard, "sent"));
    orca_node_set(letter, "reason", guest->refusal);
    letter_put_number(letter, "has", number);
    if (guest->left_ns > 0)
        letter_put_number(letter, "left", (double)guest->left_ns);
    if (guest->keeping == KEEPING_RETURNED && guest->graph == NULL && number > 0) {
        orca_node_set(letter, "whole", "yes");
        guest->copy.bytes = (double)item->bytes;
    }
    if (guest->keeping <= KEEPING_RUNNING || (guest->copy.state == NULL && guest->copy.bytes == 0))
        post_send(federation, guest->owner, letter);
    else
        copy_send(federation, &guest->copy, guest->owner, letter);
}

static void tend(OrcaFederation *federation, Guest *guest, guint position)
{
    const Tenant *tenant = guest->stage != NULL ? stage_tenant(federation, guest->stage) : NULL;

    if (tenant != NULL)
        copy_take(&guest->copy, tenant->checkpoint);
    if (federation->down[SERVICE_SITE] || federation->guests->was_down)
        guest->heard_ns = federation->now_ns;
    guest->interrupted |= federation->down[SERVICE_SITE] && guest->stage != NULL && guest->orphaned;
    guest->twin_lost |= federation->down[SERVICE_SITE] && guest->stage != NULL &&
                        guest->graph->backup == ORCA_BACKUP_PAIR;
    if (guest->keeping <= KEEPING_RUNNING &&
        ((federation->down[SERVICE_SITE] && guest->stage != NULL) ||
         letter_choice(guest->guard, "want", want_names, WANT_STANDBY) == WANT_RETURN))
        stop(federation, guest, KEEPING_RETURNED);
    if (federation->down[SERVICE_SITE])
        return;

    if (guest->interrupted)
        take_over_again(federation, guest);
    if (guest->keeping <= KEEPING_RUNNING)
        refuse(federation, guest,
               lodging_judge(federation, guest, federation->guests->all, position));
    if (guest->keeping == KEEPING_READY && guest->graph != NULL && is_wanted(federation, guest))
        start(federation, guest);
    if (guest->keeping <= KEEPING_RUNNING || guest->twin_lost)
        watch_owner(federation, guest);
    if (guest->stage != NULL)
        tend_stage(federation, guest);
    if (guest->owes_reply)
        reply(federation, guest);
}

static void work(OrcaFederation *federation)
{
    Guests *guests = federation->guests;
    gboolean bills = guests->all->len > 0 &&
                     falls_due(federation, &guests->bill_ns, federation->inventory->refresh_ns);

    for (guint i = 0; i < guests->all->len; i++) {
        tend(federation, guests->all->pdata[i], i);
        if (bills)
            lodging_bill(federation, guests->all->pdata[i]);
    }
    guests->was_down = federation->down[SERVICE_SITE];
}

static void warn_of_unknown_duplicates(OrcaFederation *federation, const Guest *guest)
{
    g_autofree char *text = g_strdup_printf(
        "Site %s ran %s to the end with no word from %s. If that site was only cut off, up to %.0f "
        "more tuples were delivered twice than tuples_duplicated says.",
        site_name(federation, federation->site), guest_name(guest),
        site_name(federation, guest->owner), guest->delivered);

    federation_record(federation, (OrcaRecord){ORCA_RECORD_WARNING, .name = "duplicates_unknown",
                                               .detail = text});
}

static void finish(OrcaFederation *federation)
{
    Guests *guests = federation->guests;

    for (guint i = 0; i < guests->all->len; i++) {
        Guest *guest = guests->all->pdata[i];

        lodging_bill(federation, guest);
        guests->duplicated += guest->duplicated;
        if (!guest->orphaned && orca_node_get(guest->guard, "active") != NULL)
            guests->duplicated += guest->delivered;
        if (guest->orphaned && guest->stage != NULL && guest->graph->backup != ORCA_BACKUP_LEASE)
            warn_of_unknown_duplicates(federation, guest);
    }
    if (guests->takeovers == 0 && guests->duplicated == 0 && guests->all->len == 0)
        return;
    federation_figure(federation, "takeovers", guests->takeovers);
    federation_figure(federation, "tuples_duplicated", guests->duplicated);
    if (guests->takeovers > 0)
        federation_figure(federation, "takeover_s", guests->takeover_s);
}

static void open_guests(OrcaFederation *federation)
{
    federation->guests = g_new0(Guests, 1);
    federation->guests->all = g_ptr_array_new_with_free_func(free_guest);
}

static void close_guests(OrcaFederation *federation)
{
    g_ptr_array_unref(federation->guests->all);
    g_free(federation->guests);
}

static const LetterReader readers[] = {
    {"guard", hear_guard}, {"copy", hear_copy}, {"dismiss", hear_dismissal}, {0}};

const FederationPart guests_part = {open_guests, close_guests, work, finish, readers};
