/* Decides where each of this site's jobs should be: here, at another site, or nowhere for now. */
#include "orca/federation/ward.h"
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

static Ward *add_ward(OrcaEnvoy *envoy, const char *name)
{
    Ward *ward = g_new(Ward, 1);

    *ward = (Ward){.name = g_strdup(name),
                   .keeper = ORCA_NO_INDEX,
                   .dismissed = ORCA_NO_INDEX,
                   .bare_ns = NEVER_NS,
                   .shunned = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_ptr_array_add(envoy->wards->all, ward);
    return ward;
}

const GPtrArray *wards_list(const OrcaEnvoy *envoy)
{
    return envoy->wards->all;
}

Ward *wards_find(const OrcaEnvoy *envoy, const char *name)
{
    for (guint i = 0; i < envoy->wards->all->len; i++) {
        Ward *ward = envoy->wards->all->pdata[i];

        if (g_str_equal(ward->name, name))
            return ward;
    }
    return NULL;
}

uint32_t wards_next_epoch(OrcaEnvoy *envoy)
{
    return ++envoy->wards->epoch_count;
}

static void enrol_jobs(OrcaEnvoy *envoy)
{
    const GPtrArray *tenants = roster_tenants(envoy);

    for (guint i = 0; i < tenants->len; i++) {
        const Tenant *tenant = tenants->pdata[i];

        if (tenant->number < envoy->wards->jobs_seen)
            continue;
        envoy->wards->jobs_seen = tenant->number + 1;
        if (tenant->orchestrator == envoy->orchestrator ||
            wards_find(envoy, tenant->submitted.name) != NULL)
            continue;

        Ward *ward = add_ward(envoy, tenant->submitted.name);
        ward->graph = orca_graph_ref(tenant->graph);
        ward->submitted = orca_request_copy(&tenant->submitted);
        ward->cores = tenant->cores;
        ward->origin_ns = tenant->origin_ns;
        copy_begin(&ward->copy, ward->graph, ward->name, ward->origin_ns);
    }
}

static void set_missed(OrcaEnvoy *envoy, Ward *ward, gboolean missed)
{
    if (ward->missed != missed)
        envoy_place(envoy, ward->name, envoy->site, !missed);
    ward->missed = missed;
}

static void remove_ward(OrcaEnvoy *envoy, Ward *ward)
{
    set_missed(envoy, ward, FALSE);
    keeping_answer_policy(envoy, ward, ORCA_OUTCOME_FAILED, "the job is gone");
    keeping_dismiss(envoy, ward);
    g_ptr_array_remove(envoy->wards->all, ward);
}

static void take_off(OrcaEnvoy *envoy, Ward *ward, const char *reason)
{
    if (ward->away)
        return;
    set_missed(envoy, ward, TRUE);
    ward->away = TRUE;
    ward->left_ns = envoy->now_ns;
    ward->action = envoy_ask_site(
        envoy, (OrcaRequest){ORCA_REQUEST_EVICT, .name = ward->name, .text = reason});
}

static void put_back(OrcaEnvoy *envoy, Ward *ward)
{
    if (is_due(envoy, ward->retry_ns))
        ward->action = envoy_ask_site(
            envoy, (OrcaRequest){ORCA_REQUEST_REINSTATE, .name = ward->name,
                                 .state = ward->copy.state, .as_of_ns = ward->left_ns});
    ward->returning = ward->action != 0;
}

static void hear_outcome(OrcaEnvoy *envoy, Ward *ward, OrcaOutcome outcome)
{
    gboolean returned = ward->returning && outcome == ORCA_OUTCOME_DONE;

    ward->action = 0;
    ward->returning = FALSE;
    if (outcome == ORCA_OUTCOME_REFUSED) {
        remove_ward(envoy, ward);
        return;
    }
    if (outcome != ORCA_OUTCOME_DONE)
        ward->retry_ns = envoy->now_ns + envoy->holdings->lease_ns / RENEWALS_PER_LEASE;
    if (!returned)
        return;
    ward->away = FALSE;
    envoy_tell(envoy, "returned", ward->name, ORCA_NO_INDEX, "from checkpoint %u",
               ward->copy.number);
    if (ward->directed && ward->destination == envoy->site)
        keeping_answer_policy(envoy, ward, ORCA_OUTCOME_DONE, site_name(envoy, envoy->site));
}

void wards_take_notice(OrcaEnvoy *envoy, const OrcaCommand *notify)
{
    const OrcaNotice *notice = notify->notice;

    for (guint i = envoy->wards->all->len; i-- > 0;) {
        Ward *ward = envoy->wards->all->pdata[i];
        const Tenant *tenant =
            notice->kind == ORCA_NOTICE_CHECKPOINT ? roster_find(envoy, ward->name) : NULL;

        if (tenant != NULL && ward->graph != NULL)
            copy_take(&ward->copy, tenant->checkpoint);
        else if (notice->kind == ORCA_NOTICE_FORGOTTEN && g_str_equal(notice->subject, ward->name))
            remove_ward(envoy, ward);
        else if (notice->kind == ORCA_NOTICE_OUTCOME &&
                 notify->orchestrator == envoy->orchestrator && ward->action != 0 &&
                 notice->action == ward->action)
            hear_outcome(envoy, ward, notice->outcome);
    }
}

static gboolean has_room_for(const OrcaEnvoy *envoy, const Ward *ward)
{
    double cores = roster_capacity(envoy, ward->graph->priority).free_cores;

    return cores > 0 && cores >= ward->cores;
}

static gboolean belongs_elsewhere(const OrcaEnvoy *envoy, const Ward *ward, const Tenant *tenant)
{
    if (ward->directed)
        return ward->destination != envoy->site;
    if (!ward->graph->offloads)
        return FALSE;
    if (ward->away)
        return !has_room_for(envoy, ward);
    return tenant->suspended ||
           (ward->cores > 0 && roster_capacity(envoy, INT32_MAX).free_cores < ward->cores);
}

static void find_host(OrcaEnvoy *envoy, Ward *ward)
{
    uint32_t host = keepers_choose_host(envoy, ward);

    if (host == ORCA_NO_INDEX) {
        keeping_answer_policy(envoy, ward, ORCA_OUTCOME_FAILED,
                              "no site that it may go to takes it");
        ward->directed = FALSE;
        return;
    }

    /* A backup that missed its dismissal would take over, so the lease binds until it stands down.
     */
    if (ward->armed && ward->graph->backup == ORCA_BACKUP_LEASE) {
        keeping_ask_for(envoy, ward, WANT_RETURN);
        return;
    }
    keeping_dismiss(envoy, ward);
    keeping_engage(envoy, ward, host, ORCA_ASK_OFFLOAD);
}

static void tend_offload(OrcaEnvoy *envoy, Ward *ward, gboolean elsewhere)
{
    gboolean silent = is_due(envoy, ward->heard_ns + envoy->holdings->lease_ns);
    gboolean misplaced =
        ward->directed && ward->destination != ORCA_NO_INDEX && ward->destination != ward->keeper;

    if (silent && (ward->want == WANT_STANDBY || ward->graph->backup == ORCA_BACKUP_AVAILABLE)) {
        keeping_shun(envoy, ward);
    } else if (ward->want == WANT_STANDBY && (!elsewhere || misplaced)) {
        keeping_dismiss(envoy, ward);
    } else if (!elsewhere || misplaced) {
        keeping_ask_for(envoy, ward, WANT_RETURN);
    } else if (ward->want == WANT_STANDBY && ward->accepted && keeping_is_clear(envoy, ward)) {
        /* It is asked to run only once the job is off, so that it gets the last checkpoint. */
        if (ward->away)
            keeping_ask_for(envoy, ward, WANT_RUN);
        take_off(envoy, ward, "it is being offloaded");
    }
}

/* Takes the job off when its lease runs out. Gives whether it has one. */
static gboolean keep_lease(OrcaEnvoy *envoy, Ward *ward)
{
    gboolean leased = !is_due(envoy, ward->lease_until_ns);

    if (!leased && !ward->away) {
        envoy_tell(envoy, "fenced", ward->name, ward->keeper, "its lease has run out");
        take_off(envoy, ward, "its lease has run out");
    }
    return leased;
}

/* Gives whether the job may run here. */
static gboolean tend_backup(OrcaEnvoy *envoy, Ward *ward)
{
    gboolean silent = is_due(envoy, ward->heard_ns + envoy->holdings->lease_ns);

    if (silent && !ward->armed)
        keeping_shun(envoy, ward);
    if (ward->away && ward->hosted && ward->graph->backup != ORCA_BACKUP_PAIR &&
        has_room_for(envoy, ward))
        keeping_ask_for(envoy, ward, WANT_RETURN);
    if (!ward->armed)
        return TRUE;
    if (ward->graph->backup != ORCA_BACKUP_LEASE)
        return !ward->away || silent ||
               (ward->heard_ns > ward->revived_ns && (!ward->hosted || ward->want == WANT_RUN));

    return keep_lease(envoy, ward) && !ward->hosted;
}

/* FALSE if the ward is gone. */
static gboolean tend_job(OrcaEnvoy *envoy, Ward *ward)
{
    const Tenant *tenant = roster_find(envoy, ward->name);

    if (ward->action != 0)
        return TRUE;
    if (!ward->away && tenant == NULL)
        return FALSE;
    if (!ward->away && ward->missed && tenant_is_running(tenant))
        set_missed(envoy, ward, FALSE);
    if (envoy->down[SERVICE_SITE]) {
        take_off(envoy, ward, "its site is lost");
        if (ward->graph->recovery.kind == ORCA_RECOVERY_TERMINATE)
            set_missed(envoy, ward, FALSE);
        ward->lost = TRUE;
        return TRUE;
    }
    if (ward->lost && ward->graph->recovery.kind == ORCA_RECOVERY_TERMINATE)
        return FALSE;
    if (ward->lost)
        ward->revived_ns = ward->heard_ns = ward->guard_ns = envoy->now_ns;
    ward->lost = FALSE;

    gboolean elsewhere = belongs_elsewhere(envoy, ward, tenant);
    gboolean offloading = ward->keeper != ORCA_NO_INDEX && ward->errand == ORCA_ASK_OFFLOAD;
    gboolean may_run = TRUE;
    if (offloading)
        tend_offload(envoy, ward, elsewhere);
    else if (ward->keeper != ORCA_NO_INDEX)
        may_run = tend_backup(envoy, ward);

    /* A backup that has not heard of its dismissal will still take over. */
    if (ward->graph->backup == ORCA_BACKUP_LEASE && ward->action == 0 &&
        !keeping_is_clear(envoy, ward))
        may_run &= keep_lease(envoy, ward);
    if (!offloading && elsewhere && may_run && ward->action == 0)
        find_host(envoy, ward);
    if (ward->away && may_run && ward->action == 0 &&
        (ward->keeper == ORCA_NO_INDEX || ward->errand != ORCA_ASK_OFFLOAD))
        put_back(envoy, ward);
    return TRUE;
}

/* Data that the store has lost comes back from its copy. What it evicted itself stays away. */
static void tend_data(OrcaEnvoy *envoy, Ward *ward)
{
    gboolean held = vault_holds(envoy, ward->data);

    ward->copy.number = held ? 1 : 0;
    ward->lost = !held && (ward->lost || envoy->down[SERVICE_STORE]);
    if (ward->keeper == ORCA_NO_INDEX)
        return;
    if (!keepers_may_hold(envoy, ward, ward->keeper) || ward->data->until_ns <= envoy->now_ns)
        keeping_dismiss(envoy, ward);
    else if (ward->lost && !envoy->down[SERVICE_STORE] && ward->kept_number > 0)
        keeping_ask_for(envoy, ward, WANT_RETURN);
    else if (!ward->accepted && is_due(envoy, ward->heard_ns + envoy->holdings->lease_ns))
        keeping_shun(envoy, ward);
}

static gboolean lacks_backup(const Ward *ward)
{
    if (ward->data != NULL)
        return ward->copy.number > 0 && !ward->accepted;
    return ward->graph->backup != ORCA_BACKUP_NONE && !ward->away && !ward->armed;
}

/* A site that the CIPs rule out is never asked, so no refusal tells of this. */
static void warn_if_bare(OrcaEnvoy *envoy, Ward *ward)
{
    ward->bare_ns = lacks_backup(ward) ? MIN(ward->bare_ns, envoy->now_ns) : NEVER_NS;
    if (ward->warned || ward->bare_ns == NEVER_NS ||
        !is_due(envoy, ward->bare_ns + envoy->holdings->lease_ns))
        return;

    g_autofree char *text = g_strdup_printf(
        "%s of site %s asks for a backup, and had none for a lease or more. Another site must be "
        "among its site's `backups`, answer within a lease, have room, and %s.",
        ward->name, site_name(envoy, envoy->site),
        ward->data != NULL ? "allow `store` for data that it may read"
                           : "allow `backup` with enough `cores` and `space` for operators that it "
                             "has installed");

    ward->warned = TRUE;
    envoy_record(envoy, (OrcaRecord){ORCA_RECORD_WARNING, .name = "no_backup", .detail = text});
}

static void work(OrcaEnvoy *envoy)
{
    const GPtrArray *all = envoy->wards->all;

    enrol_jobs(envoy);
    for (guint i = 0; i < all->len;) {
        Ward *ward = all->pdata[i];

        if (ward->shunned->len > 0 && is_due(envoy, ward->forgive_ns))
            g_array_set_size(ward->shunned, 0);
        if (ward->data != NULL) {
            tend_data(envoy, ward);
        } else if (!tend_job(envoy, ward)) {
            remove_ward(envoy, ward);
            continue;
        }
        if (ward->keeper != ORCA_NO_INDEX && ward->action == 0)
            keeping_write(envoy, ward);
        warn_if_bare(envoy, ward);
        i++;
    }
}

void wards_serve(OrcaEnvoy *envoy, uint32_t orchestrator, const OrcaRequest *request)
{
    uint32_t destination = orca_charter_find_site(envoy->charter, request->text);
    const char *problem = NULL;

    enrol_jobs(envoy);

    Ward *ward = wards_find(envoy, request->name);
    if (ward == NULL || ward->graph == NULL)
        problem = "the job is not running";
    else if (destination == ORCA_NO_INDEX && *request->text != '\0')
        problem = "there is no such site";
    else if (!orca_graph_can_travel(ward->graph))
        problem = "a job that imports or exports streams cannot leave its site";
    if (problem != NULL) {
        envoy_answer(envoy, orchestrator, request->action, ORCA_OUTCOME_REFUSED, problem);
        return;
    }

    keeping_answer_policy(envoy, ward, ORCA_OUTCOME_FAILED, "a later request took its place");
    ward->directed = TRUE;
    ward->destination = destination;
    ward->orchestrator = orchestrator;
    ward->asked = request->action;

    uint32_t at = ward->hosted && ward->away ? ward->keeper : envoy->site;
    if (destination == envoy->site ? !ward->away
                                   : at != envoy->site && ward->want == WANT_RUN &&
                                         (destination == ORCA_NO_INDEX || destination == at))
        keeping_answer_policy(envoy, ward, ORCA_OUTCOME_DONE, site_name(envoy, at));
}

/* Such a job is offered nothing, so the summary shows no loss. */
static void warn_of_stranded(OrcaEnvoy *envoy)
{
    for (guint i = 0; !envoy->down[SERVICE_SITE] && i < envoy->wards->all->len; i++) {
        const Ward *ward = envoy->wards->all->pdata[i];

        if (!ward->away || ward->keeper == ORCA_NO_INDEX ||
            ward->heard_ns + envoy->holdings->lease_ns > envoy->now_ns)
            continue;

        g_autofree char *text = g_strdup_printf(
            "Job %s was not at site %s at the end, and %s had been silent since %.0f s. If that "
            "site was lost, the job ran nowhere. downtime_s counts that time, but no figure counts "
            "the input that it missed.",
            ward->name, site_name(envoy, envoy->site), site_name(envoy, ward->keeper),
            ns_to_seconds(ward->heard_ns));
        envoy_record(envoy,
                     (OrcaRecord){ORCA_RECORD_WARNING, .name = "job_stranded", .detail = text});
    }
}

static void open_wards(OrcaEnvoy *envoy)
{
    envoy->wards = g_new0(Wards, 1);
    envoy->wards->all = g_ptr_array_new_with_free_func(free_ward);
    for (guint i = 0; i < envoy->holdings->sources->len; i++) {
        const OrcaSource *source = &g_array_index(envoy->holdings->sources, OrcaSource, i);

        if (!source->copied)
            continue;

        Ward *ward = add_ward(envoy, source->listing.origin.name);
        ward->data = source;
        ward->copy.bytes = source->bytes;
    }
}

static void close_wards(OrcaEnvoy *envoy)
{
    g_ptr_array_unref(envoy->wards->all);
    g_free(envoy->wards);
}

static const LetterReader readers[] = {{"guarding", keeping_hear}, {"progress", keeping_hear}, {0}};

const EnvoyPart wards_part = {open_wards, close_wards, work, warn_of_stranded, readers};
