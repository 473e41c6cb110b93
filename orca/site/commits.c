/* When the readers of a source with `commit` commit its offsets: each replica on a timer of its
 * own, and when it gives a partition up in good order.
 *
 * Real consumers' timers have nothing to do with each other, or with the polls of a policy. Timers
 * that kept step would show the policy one point of the lag's sawtooth for ever. */
#include <math.h>

#include "base/hash.h"
#include "orca/site/state.h"

/* Shares of the period by which a wait may be longer or shorter. The first makes every phase
 * equally likely. The rest make it drift, and add a three-hundredth to the mean lag. */
#define FIRST_JITTER 0.5
#define JITTER 0.1
#define MAX_COMMITS_PER_PUSH 16 /* that are drawn: only the last one counts */

typedef struct {
    uint32_t incarnation;
    uint64_t draws; /* a counter that starts from the seed and the replica's name */
    int64_t last_ns;
    int64_t next_ns; /* 0 until it has run */
} Timer;

typedef struct {
    uint32_t reader; /* a replica, or ORCA_NO_INDEX */
    gboolean stalled;
    int64_t readable_ns; /* when it got its reader, or its stall ended */
    int64_t released_ns; /* when its last reader gave it up in good order; or -1 */
} Partition;

struct Commits {
    const Job *job;
    const OrcaVertex *source;
    GArray *timers; /* by replica */
    Partition partitions[];
};

Commits *commits_new(const Job *job, const OrcaVertex *source)
{
    uint32_t count = source->feed->partitions;
    Commits *commits = g_malloc(sizeof(Commits) + count * sizeof(Partition));

    *commits = (Commits){job, source, g_array_new(FALSE, TRUE, sizeof(Timer))};
    for (uint32_t i = 0; i < count; i++)
        commits->partitions[i] = (Partition){.reader = ORCA_NO_INDEX, .released_ns = -1};
    return commits;
}

void commits_free(Commits *commits)
{
    g_array_unref(commits->timers);
    g_free(commits);
}

/* ---- Readers ---- */

static uint32_t find_reader(const OrcaSite *site, const Commits *commits, uint32_t partition)
{
    const OrcaVertex *source = commits->source;
    const Unit *unit = &commits->job->units[source->unit];
    uint32_t replica = commits->job->rebalances
                           ? unit->shards[source->first_shard + partition].owner
                           : orca_owner(partition, source->feed->partitions, unit->parallelism);

    if (replica >= unit->pes->len ||
        (unit->group.rebalancing && site->spec->platform.pause == ORCA_PAUSE_GROUP) ||
        job_pe(commits->job, source->unit, replica)->phase != ORCA_PHASE_RUNNING)
        return ORCA_NO_INDEX;
    return replica;
}

void commits_follow_readers(const OrcaSite *site, Commits *commits)
{
    const OrcaVertex *source = commits->source;
    const OrcaShard *shards = commits->job->units[source->unit].shards;

    for (uint32_t i = 0; i < source->feed->partitions; i++) {
        Partition *partition = &commits->partitions[i];
        uint32_t reader = find_reader(site, commits, i);
        gboolean stalled = shards != NULL && shards[source->first_shard + i].stalled;

        /* One that has failed, or was killed, no longer works. One that retires still does. */
        if (reader != partition->reader && partition->reader != ORCA_NO_INDEX)
            partition->released_ns =
                pe_works(job_pe(commits->job, source->unit, partition->reader)) ? site->now_ns : -1;
        if (reader != partition->reader || (partition->stalled && !stalled))
            partition->readable_ns = site->now_ns;
        partition->reader = reader;
        partition->stalled = stalled;
    }
}

/* ---- Timers ---- */

static int64_t draw_wait_ns(Timer *timer, int64_t period_ns, double jitter)
{
    double uniform = ldexp((double)hash_mix(timer->draws++), -64);
    double wait_ns = (double)period_ns * (1 + jitter * (2 * uniform - 1));

    return llround(CLAMP(wait_ns, 1, (double)NEVER_NS / 2));
}

static void start_timer(const OrcaSite *site, const Commits *commits, const Pe *pe, Timer *timer)
{
    g_autofree char *name =
        g_strdup_printf("%" G_GUINT64_FORMAT "/%s/%s/%u", site->setup->seed,
                        commits->job->submitted.name, commits->source->name, pe->replica);

    *timer = (Timer){pe->incarnation, hash_bytes(name, strlen(name)), .last_ns = -1};
    timer->next_ns =
        pe->started_ns + draw_wait_ns(timer, commits->source->feed->commit_ns, FIRST_JITTER);
}

void commits_advance(const OrcaSite *site, Commits *commits, int64_t push_ns)
{
    const GPtrArray *pes = commits->job->units[commits->source->unit].pes;
    int64_t period_ns = commits->source->feed->commit_ns;

    g_array_set_size(commits->timers, pes->len);
    FOR_EACH (const Pe, pe, pes) {
        Timer *timer = &g_array_index(commits->timers, Timer, pe->replica);

        if (pe->phase != ORCA_PHASE_RUNNING)
            continue;
        if (timer->next_ns == 0 || timer->incarnation != pe->incarnation)
            start_timer(site, commits, pe, timer);

        int64_t skipped = (push_ns - timer->next_ns) / period_ns - MAX_COMMITS_PER_PUSH;
        timer->next_ns += MAX(skipped, 0) * period_ns;
        while (timer->next_ns <= push_ns) {
            timer->last_ns = timer->next_ns;
            timer->next_ns += draw_wait_ns(timer, period_ns, JITTER);
        }
    }
}

static double share_by(int64_t at_ns, int64_t from_ns, int64_t to_ns)
{
    if (at_ns <= from_ns)
        return 0;
    return at_ns >= to_ns ? 1 : (double)(at_ns - from_ns) / (double)(to_ns - from_ns);
}

double commits_take_share(Commits *commits, uint32_t index, int64_t from_ns, int64_t to_ns)
{
    Partition *partition = &commits->partitions[index];
    gboolean released = partition->released_ns >= 0;

    if (partition->reader == ORCA_NO_INDEX)
        return released ? 1 : -1;

    double share = released ? share_by(partition->released_ns, from_ns, to_ns) : -1;
    int64_t last_ns = g_array_index(commits->timers, Timer, partition->reader).last_ns;

    partition->released_ns = -1;
    if (last_ns > from_ns)
        share = fmax(share, share_by(last_ns, MAX(from_ns, partition->readable_ns), to_ns));
    return share;
}
