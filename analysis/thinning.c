/* Leaves PEs' transient states out of a long run's record. */
#include "analysis/thinning.h"

#include "base/format.h"

/* About 7 MiB. */
#define MAX_FULL_RECORDS 150000

static const char *const transient_states[] = {"waiting", "starting", "retiring", NULL};

struct Thinning {
    uint64_t count;
    GHashTable *last; /* a PE's name to the state and host that were last stored for it */
};

Thinning *thinning_new(void)
{
    Thinning *thinning = g_new0(Thinning, 1);
    thinning->last = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return thinning;
}

void thinning_free(Thinning *thinning)
{
    g_hash_table_unref(thinning->last);
    g_free(thinning);
}

static void warn(const OrcaRecord *record, OrcaRecorder *recorder)
{
    OrcaRecord warning = {
        .kind = ORCA_RECORD_WARNING,
        .time_ns = record->time_ns,
        .name = "pes_thinned",
        .detail = "PEs changed state so often that, from some point on, the `pes` view leaves out "
                  "the pauses of starts and rescales. No figure is affected.",
    };
    recorder->record(recorder, &warning);
}

gboolean thinning_keeps(Thinning *thinning, const OrcaRecord *record, OrcaRecorder *recorder)
{
    if (++thinning->count == MAX_FULL_RECORDS)
        warn(record, recorder);
    if (thinning->count <= MAX_FULL_RECORDS)
        return TRUE;
    if (g_strv_contains(transient_states, or_empty(record->name)))
        return FALSE;

    char *pe = g_strdup_printf("%s\n%s\n%s\n%u", or_empty(record->site), or_empty(record->job),
                               or_empty(record->subject), record->replica);
    char *state = g_strconcat(or_empty(record->name), " ", record->host, NULL);
    gboolean changed = g_strcmp0(g_hash_table_lookup(thinning->last, pe), state) != 0;
    g_hash_table_insert(thinning->last, pe, state);
    return changed;
}
