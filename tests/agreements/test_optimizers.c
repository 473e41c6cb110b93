/* Value-based retention and the choice of backup sites, each against brute force. */
#include <math.h>

#include "base/quantity.h"
#include "orca/federation/backup/assignment.h"
#include "orca/federation/local/retention.h"

enum {
    SLOTS = 12, /* an item's slot gives its owner and its name */
    CAPACITY = 1000,
    JOBS = 6,
    SITES = 4
};

static double per_byte(const OrcaRetained *item, int64_t now_ns)
{
    double age =
        item->half_life_ns > 0 ? (double)(now_ns - item->since_ns) / (double)item->half_life_ns : 0;

    return item->value * pow(0.5, age) / (double)item->bytes;
}

/* Puts it in, and throws out the worst until all fits; if that is the newcomer, it never came. */
static gboolean slow_put(OrcaRetained *slots, int slot, OrcaRetained item, int64_t now_ns,
                         GString *evicted)
{
    OrcaRetained after[SLOTS];

    memcpy(after, slots, sizeof after);
    after[slot] = item;
    for (;;) {
        uint64_t used = 0;
        int worst = slot;

        for (int i = 0; i < SLOTS; i++) {
            used += after[i].bytes;
            if (after[i].bytes > 0 && per_byte(&after[i], now_ns) < per_byte(&after[worst], now_ns))
                worst = i;
        }
        if (used <= CAPACITY)
            break;
        if (worst == slot) {
            g_string_truncate(evicted, 0);
            return FALSE;
        }
        g_string_append_printf(evicted, "%u%s ", after[worst].owner, after[worst].name);
        after[worst].bytes = 0;
    }
    memcpy(slots, after, sizeof after);
    return TRUE;
}

static void test_retention(void)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(OrcaRetention) store = orca_retention_new(CAPACITY);
    OrcaRetained slots[SLOTS] = {0};
    guint refusals = 0, evictions = 0;

    for (int64_t now_ns = 0; now_ns < 5000 * NS_PER_S; now_ns += NS_PER_S) {
        g_autoptr(GPtrArray) evicted = g_ptr_array_new();
        g_autoptr(GString) expected = g_string_new(NULL);
        g_autoptr(GString) found = g_string_new(NULL);
        int slot = g_rand_int_range(random, 0, SLOTS);
        OrcaRetained item = {slot / 4, names[slot % 4], .since_ns = now_ns};

        item.bytes = g_rand_int_range(random, 1, 500);
        item.value = g_rand_double_range(random, 1, 100);
        item.half_life_ns = g_rand_int_range(random, 0, 8) * NS_PER_S;
        if (g_rand_int_range(random, 0, 10) == 0) {
            g_assert_cmpint(orca_retention_remove(store, item.owner, item.name), ==,
                            slots[slot].bytes > 0);
            slots[slot].bytes = 0;
            continue;
        }

        gboolean kept = orca_retention_put(store, &item, now_ns, evicted);
        g_assert_cmpint(kept, ==, slow_put(slots, slot, item, now_ns, expected));
        for (guint i = 0; i < evicted->len; i++) {
            OrcaRetained *gone = evicted->pdata[i];

            g_string_append_printf(found, "%u%s ", gone->owner, gone->name);
            orca_retained_free(gone);
        }
        g_assert_cmpstr(found->str, ==, expected->str);
        g_assert_cmpuint(orca_retention_used_bytes(store, 0), ==,
                         slots[0].bytes + slots[1].bytes + slots[2].bytes + slots[3].bytes);
        refusals += !kept;
        evictions += evicted->len;
    }
    g_assert_cmpuint(refusals, >, 100);
    g_assert_cmpuint(evictions, >, 100);
}

static void test_older_of_equals_goes(void)
{
    g_autoptr(OrcaRetention) store = orca_retention_new(10);
    g_autoptr(GBytes) content = g_bytes_new("state", 5);

    g_assert_true(
        orca_retention_put(store, &(OrcaRetained){0, "old", 10, 8, 0, 0, content}, 0, NULL));
    g_assert_true(
        orca_retention_put(store, &(OrcaRetained){1, "new", 10, 8, 0, 1, content}, 1, NULL));
    g_assert_false(
        orca_retention_put(store, &(OrcaRetained){1, "huge", 11, .value = 1e9}, 2, NULL));
    g_assert_null(orca_retention_find(store, 0, "old"));
    g_assert_true(orca_retention_item(store, 0)->content == content);
    g_assert_null(orca_retention_item(store, 1));
}

static gboolean permits(uint32_t job, uint32_t backup, G_GNUC_UNUSED void *data)
{
    return (job + backup) % 5 != 0;
}

/* -INFINITY if it breaks a rule. */
static double worth_of(const OrcaBackupProblem *problem, const uint32_t *backups)
{
    double cores[SITES][SITES + 1] = {0}, bytes[SITES][SITES + 1] = {0};
    double sum = 0;

    for (uint32_t i = 0; i < JOBS; i++) {
        const OrcaBackupJob *job = &problem->jobs[i];
        const OrcaBackupOffer *offer = NULL;
        uint32_t at = backups[i];

        if (at >= SITES)
            continue;
        for (uint32_t j = 0; j < problem->offer_count; j++) {
            if (problem->offers[j].site == job->site && problem->offers[j].backup == at)
                offer = &problem->offers[j];
        }
        if (offer == NULL || at == job->site || !permits(i, at, NULL) ||
            (cores[at][job->site] += job->cores) > offer->cores ||
            (bytes[at][job->site] += job->bytes) > offer->bytes ||
            (cores[at][SITES] += job->cores) > problem->sites[at].cores ||
            (bytes[at][SITES] += job->bytes) > problem->sites[at].bytes)
            return -INFINITY;
        sum += job->worth_per_h * problem->sites[at].reliability -
               job->cores * offer->price_per_core_h - job->bytes * 1e-9 * offer->price_per_gb_h;
    }
    return sum;
}

static double best_worth(const OrcaBackupProblem *problem, uint32_t *backups, uint32_t job)
{
    double best = -INFINITY;

    if (job == JOBS)
        return worth_of(problem, backups);
    for (backups[job] = 0; backups[job] <= SITES; backups[job]++)
        best = fmax(best, best_worth(problem, backups, job + 1));
    return best;
}

static double some_limit(GRand *random, double unit)
{
    return g_rand_boolean(random) ? INFINITY : unit * g_rand_int_range(random, 0, 9);
}

static void test_backups(void)
{
    guint split = 0;

    for (guint32 seed = 0; seed < 150; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        OrcaBackupJob jobs[JOBS];
        OrcaBackupSite sites[SITES];
        OrcaBackupOffer offers[2 * SITES];
        OrcaBackupProblem problem = {JOBS, jobs, SITES, sites, 0, offers, permits, NULL};
        uint32_t backups[JOBS], tried[JOBS];

        for (uint32_t i = 0; i < JOBS; i++)
            jobs[i] = (OrcaBackupJob){i < 4 ? 0 : seed % 2, g_rand_int_range(random, 1, 5),
                                      1e9 * g_rand_int_range(random, 0, 4),
                                      orca_backup_worth_per_h(g_rand_int_range(random, -3, 10))};
        for (uint32_t i = 0; i < SITES; i++)
            sites[i] = (OrcaBackupSite){i, g_rand_double_range(random, 0.9, 1),
                                        g_rand_int_range(random, 2, 9), some_limit(random, 1e9)};
        for (uint32_t i = 0; i < 2 * SITES; i++) {
            offers[problem.offer_count] = (OrcaBackupOffer){i / SITES,
                                                            i % SITES,
                                                            some_limit(random, 1),
                                                            some_limit(random, 1e9),
                                                            g_rand_double_range(random, 0, 100),
                                                            g_rand_double_range(random, 0, 10)};
            problem.offer_count += g_rand_int_range(random, 0, 5) > 0;
        }

        double sum = orca_choose_backups(&problem, backups);
        g_assert_cmpfloat_with_epsilon(sum, worth_of(&problem, backups), 1e-6);
        g_assert_cmpfloat_with_epsilon(sum, best_worth(&problem, tried, 0), 1e-3);
        split += backups[0] < SITES && backups[1] < SITES && backups[0] != backups[1];
    }
    g_assert_cmpuint(split, >, 10);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/retention/against-brute-force", test_retention);
    g_test_add_func("/retention/older-of-equals-goes", test_older_of_equals_goes);
    g_test_add_func("/backups/against-brute-force", test_backups);
    return g_test_run();
}
