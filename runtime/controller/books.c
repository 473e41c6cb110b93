/* The run's books, put together from the counters of all its PEs. */
#include "runtime/controller/books.h"
#include "runtime/controller/logs.h"

struct Books {
    OrcaStats stats;
    int64_t next_second_ns;
    GArray *backlogs;   /* of uint64_t: all sources' at each whole second */
    GHashTable *broken; /* PEs that have failed and do not yet run again */
    gboolean any_killed;
    gboolean any_inexact;

    /* The PEs that lived to the end, and what passed between them and others. */
    GHashTable *survivors;
    GArray *balances;
};

Books *books_new(const OrcaSetup *setup)
{
    Books *books = g_new0(Books, 1);

    orca_stats_init(&books->stats, setup->warmup_ns, setup->objective_ns);
    books->next_second_ns = NS_PER_S;
    books->backlogs = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    books->broken = g_hash_table_new(NULL, NULL);
    books->survivors = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    books->balances = g_array_new(FALSE, FALSE, sizeof(PeerBalance));
    return books;
}

void books_free(Books *books)
{
    orca_stats_clear(&books->stats);
    g_array_unref(books->backlogs);
    g_hash_table_unref(books->broken);
    g_hash_table_unref(books->survivors);
    g_array_unref(books->balances);
    g_free(books);
}

OrcaStats *books_stats(Books *books)
{
    return &books->stats;
}

/* Each process knows its own exact peak. Sums across them are known at whole seconds. */
static void add_backlog(Books *books, uint64_t second, uint64_t backlog)
{
    if (backlog == 0 || (int64_t)second * NS_PER_S < books->stats.warmup_ns)
        return;
    if (second >= books->backlogs->len)
        g_array_set_size(books->backlogs, (guint)second + 1);

    uint64_t *sum = &g_array_index(books->backlogs, uint64_t, second);
    *sum += backlog;
    books->stats.backlog_peak = MAX(books->stats.backlog_peak, *sum);
}

void books_take_report(Controller *controller, const Message *report)
{
    Books *books = controller->books;
    uint64_t last_second = (uint64_t)(controller_now_ns(controller) / NS_PER_S) + 1;
    size_t size = 0;
    const uint64_t *backlogs = report->backlogs ? g_bytes_get_data(report->backlogs, &size) : NULL;

    if (!report->bytes || !orca_stats_merge_packed(&books->stats, report->bytes))
        network_refuse(controller->endpoints.network, "a report", "its statistics are malformed");
    for (size_t i = 0; i < size / sizeof *backlogs && report->first_second + i <= last_second; i++)
        add_backlog(books, report->first_second + i, backlogs[i]);
}

void books_note_failure(Controller *controller, const Incarnation *incarnation, int64_t at_ns)
{
    orca_stats_failure(&controller->books->stats, MAX(at_ns, 0));
    g_hash_table_add(controller->books->broken, GUINT_TO_POINTER(incarnation->pe));
}

void books_note_broken_links(Books *books)
{
    books->any_killed = TRUE;
}

void books_note_run(Controller *controller, const OrcaCommand *command)
{
    GHashTableIter broken;
    void *pe = NULL;

    /* After a rebalance, the unit's other replicas have the share of those that are down. */
    g_hash_table_iter_init(&broken, controller->books->broken);
    while (g_hash_table_iter_next(&broken, &pe, NULL)) {
        OrcaPeView view;

        if (command->kind == ORCA_COMMAND_RUN_PE
                ? GPOINTER_TO_UINT(pe) == command->pe
                : orca_site_view_pe(controller->site, GPOINTER_TO_UINT(pe), &view) &&
                      view.job == command->job && view.unit == command->unit &&
                      view.status.phase != ORCA_PHASE_RUNNING)
            g_hash_table_iter_remove(&broken);
    }
}

void books_lose_blob(Controller *controller, uint64_t tuples)
{
    controller->books->stats.books.lost += tuples;
}

static uint64_t held_by(const OrcaBooks *books)
{
    return books->taken + books->received + books->unpacked + books->created - books->delivered -
           books->filtered - books->shed - books->lost - books->sent - books->packed;
}

void books_note_survivor(Books *books, uint64_t key, GBytes *balances)
{
    size_t size = 0;
    const void *data = balances ? g_bytes_get_data(balances, &size) : NULL;

    g_hash_table_add(books->survivors, g_memdup2(&key, sizeof key));
    g_array_append_vals(books->balances, data, (guint)(size / sizeof(PeerBalance)));
}

void books_close_pe(Controller *controller, const Incarnation *incarnation,
                    const FinalState *final_state, gboolean exact)
{
    Books *books = controller->books;
    size_t size = 0;
    const OrcaBooks *counters =
        incarnation->counters ? g_bytes_get_data(incarnation->counters, &size) : NULL;
    OrcaBooks own = {0};
    uint64_t passed = 0;

    if (size >= sizeof own) {
        own = *counters;
        passed = logs_take_back(controller, incarnation, (const Position *)(counters + 1),
                                (size - sizeof own) / sizeof(Position));
    } else {
        logs_take_back(controller, incarnation, NULL, 0);
    }

    uint64_t in_blobs = incarnation->given_tuples - own.unpacked;
    if (!incarnation->handed_over)
        in_blobs += own.packed - MIN(own.packed, incarnation->revoked_tuples);
    if (final_state) {
        own.pending = final_state->pending + in_blobs;
    } else {
        /* The counters also hold what its log shed or let expire, which the lanes never held. */
        own.lost += held_by(&own) + (passed - own.taken) + in_blobs;
        books->any_killed = TRUE;
    }
    if (final_state && !incarnation->handed_over)
        books_note_survivor(books, incarnation->key, final_state->balances);
    books->any_inexact |= !exact;
    if (own.delivered > 0)
        federated_count_sinks(
            controller->federated,
            (SinkCount){controller->number, incarnation->job, incarnation->ran_ns, own.delivered});
    orca_books_add(&books->stats.books, &own);
}

GBytes *books_backlogs(const Books *books)
{
    return g_bytes_new(books->backlogs->data, books->backlogs->len * sizeof(uint64_t));
}

static GBytes *newest_counters(const Incarnation *incarnation)
{
    if (!incarnation->host->local)
        return incarnation->counters ? g_bytes_ref(incarnation->counters) : NULL;

    g_autofree char *path =
        counter_page_path(incarnation->host->folder, incarnation->pe, incarnation->incarnation);
    return counter_page_read(path);
}

OrcaBooks books_as_if_killed(const Controller *controller)
{
    OrcaBooks all = controller->books->stats.books;

    FOR_EACH_IN_TABLE (const Incarnation, incarnation, controller->incarnations) {
        g_autoptr(GBytes) counters = newest_counters(incarnation);

        if (counters && g_bytes_get_size(counters) >= sizeof all)
            orca_books_add(&all, g_bytes_get_data(counters, NULL));
    }

    /* The counters are of slightly different moments. */
    uint64_t went = all.delivered + all.filtered + all.shed + all.lost;
    all.created += went - MIN(went, all.offered + all.created);
    all.lost += all.offered + all.created - went;
    all.pending = 0;
    return all;
}

int64_t books_next_second_ns(const Controller *controller)
{
    return controller->books->next_second_ns;
}

static gboolean is_gone(void *pe, void *value G_GNUC_UNUSED, void *site)
{
    OrcaPeView view;

    return !orca_site_view_pe(site, GPOINTER_TO_UINT(pe), &view);
}

void books_inspect(Controller *controller, int64_t second_ns)
{
    Books *books = controller->books;
    int64_t oldest_ns;

    logs_push(controller, second_ns);
    add_backlog(books, (uint64_t)(second_ns / NS_PER_S),
                logs_advance(controller, second_ns - 1, &oldest_ns));
    g_hash_table_foreach_remove(books->broken, is_gone, controller->site);
    orca_stats_inspect(&books->stats, second_ns, oldest_ns, g_hash_table_size(books->broken) > 0);
    books->next_second_ns = second_ns + NS_PER_S;
}

/* Tuples on their way between two survivors are pending. Any others that were sent and never
 * received are lost, if a PE was killed; if none was, the books will not balance, as they should
 * not. Counters that are out of date have tuples sent again, and those count as created. */
static void account_for_links(Books *books)
{
    OrcaBooks *total = &books->stats.books;
    int64_t missing = (int64_t)(total->sent - total->received);

    FOR_EACH_VALUE (const PeerBalance, sent, books->balances) {
        uint64_t key = (uint64_t)sent->pe << 32 | sent->incarnation;

        if (g_hash_table_contains(books->survivors, &key)) {
            total->pending += (uint64_t)sent->balance;
            missing -= sent->balance;
        }
    }
    if (missing > 0 && books->any_killed)
        total->lost += (uint64_t)missing;
    else if (missing < 0 && books->any_inexact)
        total->created += (uint64_t)-missing;
}

gboolean books_record(Controller *controller, uint64_t blob_tuples, GError **error)
{
    Books *books = controller->books;
    int64_t oldest_ns;
    uint64_t backlog = logs_advance(controller, controller->clock.end_ns - 1, &oldest_ns);

    books->stats.books.pending += backlog + blob_tuples;
    if (controller->clock.end_ns > books->stats.warmup_ns)
        books->stats.backlog_peak = MAX(books->stats.backlog_peak, backlog);
    orca_stats_inspect(&books->stats, controller->clock.end_ns, oldest_ns,
                       g_hash_table_size(books->broken) > 0);
    account_for_links(books);
    if (books->any_inexact)
        controller_warn(
            controller, "books_estimated", TRUE,
            "A host was lost with the ledgers of its PEs. Their counts are those of its "
            "last heartbeat, and its sources went on from there.");
    return orca_stats_record(&books->stats, controller->clock.end_ns, controller->plan->recorder,
                             error);
}
