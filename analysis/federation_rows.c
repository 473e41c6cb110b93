/* Turns the records of a federation into rows. */
#include "analysis/federation_rows.h"

/* The number that is stored for each kind of record, as sql/sites.sql has them. */
static const int topics[] = {
    [ORCA_RECORD_DECISION] = 1,
    [ORCA_RECORD_TRAFFIC] = 2,
    [ORCA_RECORD_FEDERATION] = 3,
    [ORCA_RECORD_PRESENCE] = 4,
};

static void add_charge(Batch *batch, const OrcaRecord *record)
{
    batch_add_digested(batch, "add_charge",
                       CELLS(cell_text(record->host), cell_int((int64_t)record->seq),
                             cell_int(record->time_ns), cell_text(record->site),
                             cell_text(record->peer), cell_real(record->value),
                             cell_text(record->name), cell_text(record->subject)));
}

void federation_rows_add(Batch *batch, int64_t seq, const OrcaRecord *record)
{
    if (record->kind == ORCA_RECORD_CHARGE) {
        add_charge(batch, record);
        return;
    }

    /* The statement's name is part of the digest, so it cannot change. */
    gboolean is_traffic = record->kind == ORCA_RECORD_TRAFFIC;
    batch_add_digested(batch, "add_dealing",
                       CELLS(cell_int(topics[record->kind]), cell_int(seq),
                             cell_int(record->time_ns), cell_text(record->site),
                             cell_text(record->peer), cell_text(record->name),
                             cell_text(record->subject), cell_text(record->detail),
                             cell_int_if(record->kind == ORCA_RECORD_DECISION,
                                         record->outcome == ORCA_OUTCOME_DONE),
                             cell_real(is_traffic ? record->value : NAN),
                             cell_int_if(is_traffic, (int64_t)record->seq)));
}

void federation_rows_add_part(Batch *batch, const OrcaRecord *record)
{
    batch_add_digested(
        batch, "add_part",
        CELLS(cell_text(record->name), cell_text(record->site), cell_real(record->value)));
    batch_add(batch, "join_parts",
              CELLS(cell_text(record->name), cell_int(g_str_equal(record->name, "takeover_s"))));
}
