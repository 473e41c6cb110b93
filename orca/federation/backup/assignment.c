/* Assigns jobs to backup sites as an integer program, with a greedy answer to fall back on. */
#include "orca/federation/backup/assignment.h"

#include <glpk.h>
#include <math.h>

#include "base/each.h"

#define NO_BACKUP UINT32_MAX
#define ROUNDING 1e-9

enum {
    /* A limit on time would make the answer depend on the machine. */
    MAX_BRANCHES = 5000
};

/* Each site and each offer limits cores and bytes, so a choice draws on four limits. */
enum {
    SITE_CORES,
    SITE_BYTES,
    OFFER_CORES,
    OFFER_BYTES,
    LIMIT_COUNT
};

/* One job at one site. */
typedef struct {
    uint32_t job;
    uint32_t backup;
    double gain;
    uint32_t limits[LIMIT_COUNT];
    double shares[LIMIT_COUNT]; /* of each limit */
    gboolean suggested;         /* by the solver */
} Choice;

double orca_backup_worth_per_h(int32_t priority)
{
    double steps = 1 + fabs((double)priority);

    return 1000 * (priority >= 0 ? steps * steps : 1 / steps);
}

static uint32_t limit_count(const OrcaBackupProblem *problem)
{
    return 2 * (problem->site_count + problem->offer_count);
}

static double share_of(double amount, double limit)
{
    return amount <= 0 ? 0 : limit > 0 ? amount / limit : INFINITY;
}

static void add_choices(const OrcaBackupProblem *problem, uint32_t site_index, uint32_t offer_index,
                        GArray *choices)
{
    const OrcaBackupSite *site = &problem->sites[site_index];
    const OrcaBackupOffer *offer = &problem->offers[offer_index];
    uint32_t first = 2 * (problem->site_count + offer_index);

    for (uint32_t i = 0; i < problem->job_count; i++) {
        const OrcaBackupJob *job = &problem->jobs[i];
        Choice choice = {
            .job = i,
            .backup = site->site,
            .gain = job->worth_per_h * site->reliability - job->cores * offer->price_per_core_h -
                    job->bytes / 1e9 * offer->price_per_gb_h,
            .limits = {2 * site_index, 2 * site_index + 1, first, first + 1},
            .shares = {share_of(job->cores, site->cores), share_of(job->bytes, site->bytes),
                       share_of(job->cores, offer->cores), share_of(job->bytes, offer->bytes)},
        };
        gboolean fits = job->site == offer->site && job->site != site->site && choice.gain > 0;

        for (int limit_kind = 0; limit_kind < LIMIT_COUNT; limit_kind++)
            fits &= choice.shares[limit_kind] <= 1 + ROUNDING;
        if (fits && (problem->permits == NULL || problem->permits(i, site->site, problem->data)))
            g_array_append_val(choices, choice);
    }
}

static int compare_choices(const void *a, const void *b)
{
    const Choice *first = a;
    const Choice *second = b;

    if (first->suggested != second->suggested)
        return first->suggested ? -1 : 1;
    return (first->gain < second->gain) - (first->gain > second->gain);
}

/* Takes each choice that still fits, the suggested ones first. This also holds the solver, whose
 * tolerances are looser, to the limits. */
static double take_in_order(const OrcaBackupProblem *problem, GArray *choices, uint32_t *backups)
{
    g_autofree double *used = g_new0(double, limit_count(problem) + 1);
    double sum = 0;

    g_array_sort(choices, compare_choices);
    for (uint32_t i = 0; i < problem->job_count; i++)
        backups[i] = NO_BACKUP;
    FOR_EACH_VALUE (const Choice, choice, choices) {
        gboolean fits = backups[choice->job] == NO_BACKUP;

        for (int limit_kind = 0; limit_kind < LIMIT_COUNT; limit_kind++)
            fits &= used[choice->limits[limit_kind]] + choice->shares[limit_kind] <= 1 + ROUNDING;
        if (!fits)
            continue;
        for (int limit_kind = 0; limit_kind < LIMIT_COUNT; limit_kind++)
            used[choice->limits[limit_kind]] += choice->shares[limit_kind];
        backups[choice->job] = choice->backup;
        sum += choice->gain;
    }
    return sum;
}

static void limit_branches(glp_tree *tree, G_GNUC_UNUSED void *data)
{
    int branches = 0;

    glp_ios_tree_size(tree, NULL, NULL, &branches);
    if (branches > MAX_BRANCHES)
        glp_ios_terminate(tree);
}

/* A row for each job, then one for each limit; none may sum to over 1. GLPK counts from 1. */
static glp_prob *build_program(const OrcaBackupProblem *problem, const GArray *choices)
{
    glp_prob *program = glp_create_prob();
    int row_count = (int)(problem->job_count + limit_count(problem));

    glp_set_obj_dir(program, GLP_MAX);
    glp_add_rows(program, row_count);
    for (int row = 1; row <= row_count; row++)
        glp_set_row_bnds(program, row, GLP_UP, 0, 1);
    FOR_EACH_VALUE (const Choice, choice, choices) {
        int column = glp_add_cols(program, 1);
        int rows[LIMIT_COUNT + 2] = {0, (int)choice->job + 1};
        double values[LIMIT_COUNT + 2] = {0, 1};

        for (int limit_kind = 0; limit_kind < LIMIT_COUNT; limit_kind++) {
            rows[limit_kind + 2] = (int)(problem->job_count + choice->limits[limit_kind]) + 1;
            values[limit_kind + 2] =
                choice->shares[limit_kind] > ROUNDING ? choice->shares[limit_kind] : 0;
        }
        glp_set_col_kind(program, column, GLP_BV);
        glp_set_obj_coef(program, column, choice->gain);
        glp_set_mat_col(program, column, LIMIT_COUNT + 1, rows, values);
    }
    return program;
}

static void suggest(const OrcaBackupProblem *problem, GArray *choices)
{
    glp_prob *program = build_program(problem, choices);
    glp_iocp settings;

    glp_init_iocp(&settings);
    settings.msg_lev = GLP_MSG_OFF;
    settings.presolve = GLP_ON;
    settings.tol_obj = 1e-10;
    settings.cb_func = limit_branches;
    glp_intopt(program, &settings);

    int status = glp_mip_status(program);
    for (guint i = 0; (status == GLP_OPT || status == GLP_FEAS) && i < choices->len; i++)
        g_array_index(choices, Choice, i).suggested = glp_mip_col_val(program, (int)i + 1) > 0.5;
    glp_delete_prob(program);
    glp_free_env();
}

double orca_choose_backups(const OrcaBackupProblem *problem, uint32_t *backups)
{
    g_autoptr(GArray) choices = g_array_new(FALSE, FALSE, sizeof(Choice));
    g_autofree uint32_t *solved = g_new(uint32_t, problem->job_count + 1);

    for (uint32_t site = 0; site < problem->site_count; site++) {
        for (uint32_t offer = 0; offer < problem->offer_count; offer++) {
            if (problem->offers[offer].backup == problem->sites[site].site)
                add_choices(problem, site, offer, choices);
        }
    }

    double greedy_sum = take_in_order(problem, choices, backups);
    if (choices->len == 0)
        return greedy_sum;
    suggest(problem, choices);

    double solved_sum = take_in_order(problem, choices, solved);
    if (solved_sum <= greedy_sum)
        return greedy_sum;
    for (uint32_t i = 0; i < problem->job_count; i++)
        backups[i] = solved[i];
    return solved_sum;
}
