/* Turns operators, edges and the ends of streams into rows, each once. */
#include "analysis/job_graphs.h"

#include "base/format.h"

/* Those of another site come over the network, and may lack anything. */
static gboolean is_whole(const OrcaRecord *record)
{
    return record->site != NULL && record->job != NULL && record->subject != NULL &&
           record->name != NULL && (record->kind != ORCA_RECORD_OPERATOR || record->host != NULL);
}

void job_graphs_add(Batch *batch, GHashTable *seen, const OrcaRecord *record)
{
    if (!is_whole(record) ||
        !g_hash_table_add(seen, g_strdup_printf("%d\n%s\n%s\n%s\n%s\n%s", record->kind,
                                                record->site, record->job, record->subject,
                                                record->name, or_empty(record->peer))))
        return;

    Cell site = cell_text(record->site);
    Cell job = cell_text(record->job);
    Cell subject = cell_text(record->subject);
    Cell name = cell_text(record->name);
    if (record->kind == ORCA_RECORD_OPERATOR)
        batch_add(batch, "add_job_operator",
                  CELLS(site, job, subject, name, cell_text(record->peer),
                        cell_text(record->detail), cell_text(record->host)));
    else if (record->kind == ORCA_RECORD_EDGE)
        batch_add(batch, "add_job_edge", CELLS(site, job, subject, name));
    else
        batch_add(batch, "add_stream_end",
                  CELLS(site, job, subject, name,
                        cell_text(record->kind == ORCA_RECORD_INLET ? record->peer : NULL)));
}
