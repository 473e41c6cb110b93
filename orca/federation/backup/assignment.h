/* Chooses a backup site for each job, for one site or for a group that shares the candidates.
 *
 * It makes the sum of (worth x the backup's reliability - price) over the jobs greatest. The jobs
 * of one site may go to several. Room is set aside for every job, so that all of a group can be
 * lost at once. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint32_t site; /* where it runs */
    double cores;
    double bytes; /* of its checkpoints and data */

    /* What having a backup that never fails is worth an hour, in the units of the prices. */
    double worth_per_h;
} OrcaBackupJob;

/* A site that could stand by, with the room that it has for all who ask together. */
typedef struct {
    uint32_t site;
    double reliability;
    double cores; /* here and below, INFINITY for no limit */
    double bytes;
} OrcaBackupSite;

/* What a candidate's CIPs grant one site. A job can go only where its site has an offer. */
typedef struct {
    uint32_t site;
    uint32_t backup;
    double cores;
    double bytes;
    double price_per_core_h;
    double price_per_gb_h;
} OrcaBackupOffer;

typedef struct {
    uint32_t job_count;
    const OrcaBackupJob *jobs;
    uint32_t site_count;
    const OrcaBackupSite *sites;
    uint32_t offer_count;
    const OrcaBackupOffer *offers; /* at most one for a site and a backup */

    /* Whether a job's operators may run at a backup site; NULL if all may. */
    gboolean (*permits)(uint32_t job, uint32_t backup, void *data);
    void *data;
} OrcaBackupProblem;

/* A worth for a job of this priority: 1,000 at 0, and growing with its square. Everyday prices then
 * decide only between sites that are about as reliable. */
double orca_backup_worth_per_h(int32_t priority);

/* Sets each job's backup site, or UINT32_MAX if it gets none, and returns the sum. That is the
 * greatest, or the best found in a fixed number of steps. */
double orca_choose_backups(const OrcaBackupProblem *problem, uint32_t *backups);
