/* Sees that only one steerer acts on a job, and that its budget outlives it.
 *
 * A budget is stored as the times of the last hour's rescales: Unix milliseconds with commas. It is
 * stored before the rescale is sent, so a crash in between wastes one and never gains one. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/file.h>
#include <unistd.h>

#include "connect/steering.h"

#define MAX_BUDGET_BYTES 65536
#define MAX_AGE_MS (2 * 3600e3)

static int64_t calendar_origin_ns(const Attachment *attachment)
{
    return clock_read_ns(CLOCK_REALTIME) - attachment_now_ns(attachment);
}

static char *format_budget(const Attachment *attachment, const OrcaAttachedJob *job)
{
    GString *text = g_string_new(NULL);

    FOR_EACH_VALUE (const int64_t, spent_ns, job->spent_ns)
        g_string_append_printf(text, "%s%" G_GINT64_FORMAT, text->len > 0 ? "," : "",
                               (calendar_origin_ns(attachment) + *spent_ns) / NS_PER_MS + 1);
    return g_string_free(text, FALSE);
}

/* A time that lies ahead, or cannot be read, counts as now. */
static GArray *parse_budget(const Attachment *attachment, const char *text)
{
    GArray *spent_ns = g_array_sized_new(FALSE, FALSE, sizeof(int64_t), 1);
    g_auto(GStrv) times = g_strsplit(text, ",", -1);
    double now_ms = (double)clock_read_ns(CLOCK_REALTIME) / NS_PER_MS;

    for (char **time = times; *time != NULL; time++) {
        double ms = now_ms;

        quantity_parse_number(*time, &ms, NULL);

        int64_t age_ns = (int64_t)CLAMP(now_ms - ms, 0, MAX_AGE_MS) * NS_PER_MS;
        g_array_append_vals(spent_ns, &(int64_t){attachment_now_ns(attachment) - age_ns}, 1);
    }
    return spent_ns;
}

static Claim take_lock(RunningJob *job, const char *folder, const char *path)
{
    g_autofree char *budget = g_malloc0(MAX_BUDGET_BYTES + 1);
    int lock = g_mkdir_with_parents(folder, 0700) == 0
                   ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                   : -1;

    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 &&
        read(lock, budget, MAX_BUDGET_BYTES) >= 0) {
        job->lock = lock;
        return (Claim){CLAIM_TAKEN, g_steal_pointer(&budget)};
    }

    char *why = errno == EWOULDBLOCK
                    ? g_strdup_printf("another steerer has locked %s", path)
                    : g_strdup_printf("%s cannot be locked (%s); set XDG_STATE_HOME to a folder "
                                      "that can be written",
                                      path, g_strerror(errno));
    if (lock >= 0)
        close(lock);
    return (Claim){CLAIM_DENIED, why};
}

Claim lock_file_claim(Attachment *attachment, RunningJob *job, const char *budget)
{
    g_autofree char *key = g_strjoin(" ", http_url(attachment->http), job->name, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    g_autofree char *folder = g_build_filename(g_get_user_state_dir(), "spyhop", "locks", NULL);
    g_autofree char *path = g_strdup_printf("%s/%.16s", folder, hash);
    ssize_t length = (ssize_t)strlen(budget);

    if (job->lock < 0)
        return take_lock(job, folder, path);
    if (pwrite(job->lock, budget, (size_t)length, 0) == length &&
        ftruncate(job->lock, length) == 0 && fdatasync(job->lock) == 0)
        return (Claim){.result = CLAIM_RENEWED};
    return (Claim){CLAIM_DENIED, g_strdup_printf("its budget cannot be written to %s (%s)", path,
                                                 g_strerror(errno))};
}

void lock_file_release(G_GNUC_UNUSED Attachment *attachment, RunningJob *job)
{
    if (job->lock >= 0)
        close(job->lock);
    job->lock = -1;
}

static Claim claim(Attachment *attachment, const OrcaAttachedJob *job)
{
    const TargetDriver *target = attachment->target;
    RunningJob *running = running_job(attachment, job);
    char *rival = target->find_rival != NULL ? target->find_rival(attachment, running) : NULL;
    g_autofree char *budget = format_budget(attachment, job);

    if (rival != NULL)
        return (Claim){CLAIM_DENIED, rival};
    return (target->claim != NULL ? target->claim : lock_file_claim)(attachment, running, budget);
}

/* A standby runs the same policy as the steerer, so its commands would run twice. */
static void allow_commands(Attachment *attachment)
{
    const OrcaAttachedJob *job = NULL;

    attachment->loop.commands_refused = "this steerer holds none of its jobs";
    while ((job = orca_attached_next_job(attachment->core, job)) != NULL) {
        if (running_job(attachment, job)->has_claimed && job->obstacle == NULL)
            attachment->loop.commands_refused = NULL;
    }
}

static gboolean report_claim(Attachment *attachment, const OrcaAttachedJob *job, gboolean *is_new)
{
    guint failed_before = attachment->failed_requests;
    Claim made = claim(attachment, job);
    g_autofree char *text = made.text;

    /* A claim that was taken may be found renewed next time, so its budget is never passed over. */
    if (attachment->failed_requests > failed_before && made.result == CLAIM_DENIED)
        return FALSE;

    g_autoptr(GArray) spent_ns = parse_budget(attachment, made.result == CLAIM_TAKEN ? text : "");
    *is_new = made.result == CLAIM_TAKEN;
    running_job(attachment, job)->has_claimed = TRUE;
    attachment_report(
        attachment,
        (OrcaAttachedInput){ORCA_ATTACHED_CLAIM, .job = job->index, .count = spent_ns->len,
                            .claim = {made.result == CLAIM_DENIED ? text : NULL,
                                      *is_new ? (int64_t *)(void *)spent_ns->data : NULL}});
    allow_commands(attachment);
    return TRUE;
}

gboolean claim_renew(Attachment *attachment, const OrcaAttachedJob *job)
{
    gboolean is_new = FALSE;

    return !attachment->options.limits.apply || report_claim(attachment, job, &is_new);
}

gboolean attachment_may_act(Attachment *attachment, const OrcaAttachedJob *job)
{
    gboolean is_new = FALSE;

    if (running_job(attachment, job) == NULL)
        return TRUE;
    if (!report_claim(attachment, job, &is_new))
        return FALSE;

    const char *obstacle = orca_attached_obstacle(attachment->core, job);
    if (obstacle != NULL || is_new)
        attachment_result(attachment, ORCA_RESULT_REFUSED, "%s",
                          obstacle != NULL ? obstacle
                                           : "another steerer has had the job meanwhile");
    return obstacle == NULL && !is_new;
}

void claim_release_all(Attachment *attachment)
{
    const TargetDriver *target = attachment->target;

    attachment->is_silent = FALSE;
    FOR_EACH (RunningJob, job, attachment->running) {
        if (job->has_claimed)
            (target->release != NULL ? target->release : lock_file_release)(attachment, job);
    }
}
