/* Decides where each of this site's jobs should be: here, at another site, or nowhere for now. */
#include "orca/federation/backup/protected_job.h"
#include "orca/site/request.h"

struct Wards {
    GPtrArray *all;
    uint32_t epoch_count;
    uint32_t jobs_seen; /* every job of a lower number has had its ward */
};

static void free_ward(void *data)
{
    Ward *ward = data;

    g_free(ward->name);
    g_clear_pointer(&ward->graph, orca_graph_unref);
    g_clear_pointer(&ward->copy.state, g_bytes_unref);
    orca_request_clear(&ward->submitted);
    g_array_unref(ward->shunned);
    g_free(ward);
}

static Ward *add_ward(OrcaFederation *federation, const char *name)
{
    Ward *ward = g_new(Ward, 1);

    *ward = (Ward){.name = g_strdup(name),
                   .keeper = ORCA_NO_INDEX,
                   .dismissed = ORCA_NO_INDEX,
                   .bare_ns = NEVER_NS,
                   .shunned = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_ptr_array_add(federation->wards->all, ward);
    return ward;
}

const GPtrArray *wards_list(const OrcaFederation *federation)
{
    return federation->wards->all;
}

Ward *wards_find(const OrcaFederation *federation, const char *name)
{
    for (guint i = 0; i < federation->wards->all->len; i++) {
        Ward *ward = federation->wards->all->pdata[i];

        if (g_str_equal(ward->name, name))
            return ward;
    }
    return NULL;
}

uint32_t wards_next_epoch(OrcaFederation *federation)
{
    return ++federation->wards->epoch_count;
}

static void enrol_jobs(OrcaFederation *federation)
{
    const GPtrArray *tenants = roster_tenants(federation);

    for (guint i = 0; i < tenants->len; i++) {
        const Tenant *tenant = tenants->pdata[i];

        if (tenant->number < federation->wards->jobs_seen)
            continue;
        federation->wards->jobs_seen = tenant->number + 1;
        if (tenant->orchestrator == federation->orchestrator ||
            wards_find(federation, tenant->submitted.name) != NULL)
            continue;

        Ward *ward = add_ward(federation, tenant->submitted.name);
        ward->graph = orca_graph_ref(tenant->graph);
        ward->submitted = orca_request_copy(&tenant->submitted);
        ward->cores = tenant->cores;
        ward->origin_ns = tenant->origin_ns;
        copy_begin(&ward->copy, ward->graph, ward->name, ward->origin_ns);
    }
}

static void set_missed(OrcaFederation *federation, Ward *ward, gboolean missed)
{
    if (ward->missed != missed)
        federation_place(federation, ward->name, federation->site, !missed);
    ward->missed = missed;
}

static void remove_ward(OrcaFederation *federation, Ward *ward)
{
    set_missed(federation, ward, FALSE);
    keeping_answer_policy(federation, ward, ORCA_OUTCOME_FAILED, "the job is gone");
    keeping_dismiss(federation, ward);
    g_ptr_array_remove(federation->wards->all, ward);
}

static void take_off(OrcaFederation *federation, Ward *ward, const char *reason)
{
    if (ward->away)
        return;
    set_missed(federation, ward, TRUE);
    ward->away = TRUE;
    ward->left_ns = federation->now_ns;
    ward->action = federation_ask_site(
        federation, (OrcaRequest){ORCA_REQUEST_EVICT, .name = ward->name, .text = reason});
}

static void put_back(OrcaFederation *federation, Ward *ward)
{
    if (is_due(federation, ward->retry_ns))
        ward->action = federation_ask_site(
            federation, (OrcaRequest){ORCA_REQUEST_REINSTATE, .name = ward->name,
                                      .state = ward->copy.state, .as_of_ns = ward->left_ns});
    ward->returning = ward->action != 0;
}

static void hear_outcome(OrcaFederation *federation, Ward *ward, OrcaOutcome outcome)
{
    gboolean returned = ward->returning && outcome == ORCA_OUTCOME_DONE;

    ward->action = 0;
    ward->returning = FALSE;
    if (outcome == ORCA_OUTCOME_REFUSED) {
        remove_ward(federation, ward);
        return;
    }
    if (outcome != ORCA_OUTCOME_DONE)
        ward->retry_ns = federation->now_ns + federation->inventory->lease_ns / RENEWALS_PER_LEASE;
    if (!returned)
        return;
    ward->away = FALSE;
    federation_tell(federation, "returned", ward->name, ORCA_NO_INDEX, "from checkpoint %u",
                    ward->copy.number);
    if (ward->directed && ward->destination == federation->site)
        keeping_answer_policy(federation, ward, ORCA_OUTCOME_DONE,
                              site_name(federation, federation->site));
}

void wards_take_notice(OrcaFederation *federation, const OrcaCommand *notify)
{
    const OrcaNotice *notice = notify->notice;

    for (guint i = federation->wards->all->len; i-- > 0;) {
        Ward *ward = federation->wards->all->pdata[i];
        const Tenant *tenant =
            notice->kind == ORCA_NOTICE_CHECKPOINT ? roster_find(federation, ward->name) : NULL;

        if (tenant != NULL && ward->graph != NULL)
            copy_take(&ward->copy, tenant->checkpoint);
        else if (notice->kind == ORCA_NOTICE_FORGOTTEN && g_str_equal(notice->subject, ward->name))
            remove_ward(federation, ward);
        else if (notice->kind == ORCA_NOTICE_OUTCOME &&
                 notify->orchestrator == federation->orchestrator && ward->action != 0 &&
                 notice->action == ward->action)
            hear_outcome(federation, ward, notice->outcome);
    }
}

static gboolean has_room_for(const OrcaFederation *federation, const Ward *ward)
{
    double cores = roster_capacity(federation, ward->graph->priority).free_cores;

    return cores > 0 && cores >= ward->cores;
}

static gboolean belongs_elsewhere(const OrcaFederation *federation, const Ward *ward,
                                  const Tenant *tenant)
{
    if (ward->directed)
        return ward->destination != federation->site;
    if (!ward->graph->offloads)
        return FALSE;
    if (ward->away)
        return !has_room_for(federation, ward);
    return tenant->suspended ||
           (ward->cores > 0 && roster_capacity(federation, INT32_MAX).free_cores < ward->cores);
}

static void find_host(OrcaFederation *federation, Ward *ward)
{
    uint32_t host = keepers_choose_host(federation, ward);

    if (host == ORCA_NO_INDEX) {
        keeping_answer_policy(federation, ward, ORCA_OUTCOME_FAILED,
                              "no site that it may go to takes it");
        ward->directed = FALSE;
        return;
    }

    /* A backup that missed its dismissal would take over, so the lease binds until it stands down.
     */
    if (ward->armed && ward->graph->backup == ORCA_BACKUP_LEASE) {
        keeping_ask_for(federation, ward, WANT_RETURN);
        return;
    }
    keeping_dismiss(federation, ward);
    keeping_engage(federation, ward, host, ORCA_ASK_OFFLOAD);
}

static void tend_offload(OrcaFederation *federation, Ward *ward, gboolean elsewhere)
{
    gboolean silent = is_due(federation, ward->heard_ns + federation->inventory->lease_ns);
    gboolean misplaced =
        ward->directed && ward->destination != ORCA_NO_INDEX && ward->destination != ward->keeper;

    if (silent && (ward->want == WANT_STANDBY || ward->graph->backup == ORCA_BACKUP_AVAILABLE)) {
        keeping_shun(federation, ward);
    } else if (ward->want == WANT_STANDBY && (!elsewhere || misplaced)) {
        keeping_dismiss(federation, ward);
    } else if (!elsewhere || misplaced) {
        keeping_ask_for(federation, ward, WANT_RETURN);
    } else if (ward->want == WANT_STANDBY && ward->accepted && keeping_is_clear(federation, ward)) {
        /* It is asked to run only once the job is off, so that it gets the last checkpoint. */
        if (ward->away)
            keeping_ask_for(federation, ward, WANT_RUN);
        take_off(federation, ward, "it is being offloaded");
    }
}

/* Takes the job off when its lease runs out. Gives whether it has one. */
static gboolean keep_lease(OrcaFederation *federation, Ward *ward)
{
    gboolean leased = !is_due(federation, ward->lease_until_ns);

    if (!leased && !ward->away) {
        federation_tell(federation, "fenced", ward->name, ward->keeper, "its lease has run out");
        take_off(federation, ward, "its lease has run out");
    }
    return leased;
}

/* Gives whether the job may run here. */
static gboolean tend_backup(OrcaFederation *federation, Ward *ward)
{
    gboolean silent = is_due(federation, ward->heard_ns + federation->inventory->lease_ns);

    if (silent && !ward->armed)
        keeping_shun(federation, ward);
    if (ward->away && ward->hosted && ward->graph->backup != ORCA_BACKUP_PAIR &&
        has_room_for(federation, ward))
        keeping_ask_for(federation, ward, WANT_RETURN);
    if (!ward->armed)
        return TRUE;
    if (ward->graph->backup != ORCA_BACKUP_LEASE)
        return !ward->away || silent ||
               (ward->heard_ns > ward->revived_ns && (!ward->hosted || ward->want == WANT_RUN));

    return keep_lease(federation, ward) && !ward->hosted;
}

/* FALSE if the ward is gone. */
static gboolean tend_job(OrcaFederation *federation, Ward *ward)
{
    const Tenant *tenant = roster_find(federation, ward->name);

    if (ward->action != 0)
        return TRUE;
    if (!ward->away && tenant == NULL)
        return FALSE;
    if (!ward->away && ward->missed && tenant_is_running(tenant))
        set_missed(federation, ward, FALSE);
    if (federation->down[SERVICE_SITE]) {
        take_off(federation, ward, "its site is lost");
        if (ward->graph->recovery.kind == ORCA_RECOVERY_TERMINATE)
            set_missed(federation, ward, FALSE);
        ward->lost = TRUE;
        return TRUE;
    }
    if (ward->lost && ward->graph->recovery.kind == ORCA_RECOVERY_TERMINATE)
        return FALSE;
    if (ward->lost)
        ward->revived_ns = ward->heard_ns = ward->guard_ns = federation->now_ns;
    ward->lost = FALSE;

    gboolean elsewhere = belongs_elsewhere(federation, ward, tenant);
    gboolean offloading = ward->keeper != ORCA_NO_INDEX && ward->external == ORCA_ASK_OFFLOAD;
    gboolean may_run = TRUE;
    if (offloading)
        tend_offload(federation, ward, elsewhere);
    else if (ward->keeper != ORCA_NO_INDEX)
        may_run = tend_backup(federation, ward);

    /* A backup that has not heard of its dismissal will still take over. */
    if (ward->graph->backup == ORCA_BACKUP_LEASE && ward->action == 0 &&
        !keeping_is_clear(federation, ward))
        may_run &= keep_lease(federation, ward);
    if (!offloading && elsewhere && may_run && ward->action == 0)
        find_host(federation, ward);
    if (ward->away && may_run && ward->action == 0 &&
        (ward->keeper == ORCA_NO_INDEX || ward->external != ORCA_ASK_OFFLOAD))
        put_back(federation, ward);
    return TRUE;
}

/* Data that the store has lost comes back from its copy. What it evicted itself stays away. */
static void tend_data(OrcaFederation *federation, Ward *ward)
{
    gboolean held = vault_holds(federation, ward->data);

    ward->copy.number = held ? 1 : 0;
    ward->lost = !held && (ward->lost || federation->down[SERVICE_STORE]);
    if (ward->keeper == ORCA_NO_INDEX)
        return;
    if (!keepers_may_hold(federation, ward, ward->keeper) ||
        ward->data->until_ns <= federation->now_ns)
        keeping_dismiss(federation, ward);
    else if (ward->lost && !federation->down[SERVICE_STORE] && ward->kept_number > 0)
        keeping_ask_for(federation, ward, WANT_RETURN);
    else if (!ward->accepted &&
             is_due(federation, ward->heard_ns + federation->inventory->lease_ns))
        keeping_shun(federation, ward);
}

static gboolean lacks_backup(const Ward *ward)
{
    if (ward->data != NULL)
        return ward->copy.number > 0 && !ward->accepted;
    return ward->graph->backup != ORCA_BACKUP_NONE && !ward->away && !ward->armed;
}

/* A site that the CIPs rule out is never asked, so no refusal tells of this. */
static void warn_if_bare(OrcaFederation *federation, Ward *ward)
{
    ward->bare_ns = lacks_backup(ward) ? MIN(ward->bare_ns, federation->now_ns) : NEVER_NS;
    if (ward->warned || ward->bare_ns == NEVER_NS ||
        !is_due(federation, ward->bare_ns + federation->inventory->lease_ns))
        return;

    g_autofree char *text = g_strdup_printf(
        "%s of site %s asks for a backup, and had none for a lease or more. Another site must be "
        "among its site's `backups`, answer within a lease, have room, and %s.",
        ward->name, site_name(federation, federation->site),
        ward->data != NULL ? "allow `store` for data that it may read"
                           : "allow `backup` with enough `cores` and `space` for operators that it "
                             "has installed");

    ward->warned = TRUE;
    federation_record(federation,
                      (OrcaRecord){ORCA_RECORD_WARNING, .name = "no_backup", .detail = text});
}

static void work(OrcaFederation *federation)
{
    const GPtrArray *all = federation->wards->all;

    enrol_jobs(federation);
    for (guint i = 0; i < all->len;) {
        Ward *ward = all->pdata[i];

        if (ward->shunned->len > 0 && is_due(federation, ward->forgive_ns))
            g_array_set_size(ward->shunned, 0);
        if (ward->data != NULL) {
            tend_data(federation, ward);
        } else if (!tend_job(federation, ward)) {
            remove_ward(federation, ward);
            continue;
        }
        if (ward->keeper != ORCA_NO_INDEX && ward->action == 0)
            keeping_write(federation, ward);
        warn_if_bare(federation, ward);
        i++;
    }
}

void wards_serve(OrcaFederation *federation, uint32_t orchestrator, const OrcaRequest *request)
{
    uint32_t destination = orca_agreements_find_site(federation->agreements, request->text);
    const char *problem = NULL;

    enrol_jobs(federation);

    Ward *ward = wards_find(federation, request->name);
    if (ward == NULL || ward->graph == NULL)
        problem = "the job is not running";
    else if (destination == ORCA_NO_INDEX && *request->text != '\0')
        problem = "there is no such site";
    else if (!orca_graph_can_travel(ward->graph))
        problem = "a job that imports or exports streams cannot leave its site";
    if (problem != NULL) {
        federation_answer(federation, orchestrator, request->action, ORCA_OUTCOME_REFUSED, problem);
        return;
    }

    keeping_answer_policy(federation, ward, ORCA_OUTCOME_FAILED, "a later request took its place");
    ward->directed = TRUE;
    ward->destination = destination;
    ward->orchestrator = orchestrator;
    ward->asked = request->action;

    uint32_t at = ward->hosted && ward->away ? ward->keeper : federation->site;
    if (destination == federation->site ? !ward->away
                                        : at != federation->site && ward->want == WANT_RUN &&
                                              (destination == ORCA_NO_INDEX || destination == at))
        keeping_answer_policy(federation, ward, ORCA_OUTCOME_DONE, site_name(federation, at));
}

/* Such a job is offered nothing, so the summary shows no loss. */
static void warn_of_stranded(OrcaFederation *federation)
{
    for (guint i = 0; !federation->down[SERVICE_SITE] && i < federation->wards->all->len; i++) {
        const Ward *ward = federation->wards->all->pdata[i];

        if (!ward->away || ward->keeper == ORCA_NO_INDEX ||
            ward->heard_ns + federation->inventory->lease_ns > federation->now_ns)
            continue;

        g_autofree char *text = g_strdup_printf(
            "Job %s was not at site %s at the end, and %s had been silent since %.0f s. If that "
            "site was lost, the job ran nowhere. downtime_s counts that time, but no figure counts "
            "the input that it missed.",
            ward->name, site_name(federation, federation->site),
            site_name(federation, ward->keeper), ns_to_seconds(ward->heard_ns));
        federation_record(
            federation, (OrcaRecord){ORCA_RECORD_WARNING, .name = "job_stranded", .detail = text});
    }
}

static void open_wards(OrcaFederation *federation)
{
    federation->wards = g_new0(Wards, 1);
    federation->wards->all = g_ptr_array_new_with_free_func(free_ward);
    for (guint i = 0; i < federation->inventory->sources->len; i++) {
        const OrcaSource *source = &g_array_index(federation->inventory->sources, OrcaSource, i);

        if (!source->copied)
            continue;

        Ward *ward = add_ward(federation, source->listing.origin.name);
        ward->data = source;
        ward->copy.bytes = source->bytes;
    }
}

static void close_wards(OrcaFederation *federation)
{
    g_ptr_array_unref(federation->wards->all);
    g_free(federation->wards);
}

static const LetterReader readers[] = {{"guarding", keeping_hear}, {"progress", keeping_hear}, {0}};

const FederationPart wards_part = {open_wards, close_wards, work, warn_of_stranded, readers};
