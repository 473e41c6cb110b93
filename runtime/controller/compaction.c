/* Follows where the journal has checkpoints' state, and has it blanked once nothing can need it. */
#include "orca/federation/message/message.h"
#include "orca/model/checkpoint.h"
#include "runtime/controller/checkpoints.h"

/* Of one job from one site. The federation keeps the newest that it accepts. */
#define KEPT_COPIES 3

typedef struct {
    CheckpointId id;
    gboolean completed;
    JournalSpan span;
} Part;

/* A checkpoint that another site has sent as a backup. */
typedef struct {
    uint32_t number;
    JournalSpan span;
} Copy;

struct Compaction {
    GArray *parts;
    GHashTable *copies; /* a sender and a job's name to a GArray of Copy, oldest first */
};

Compaction *compaction_new(void)
{
    Compaction *compaction = g_new(Compaction, 1);

    *compaction = (Compaction){
        g_array_new(FALSE, FALSE, sizeof(Part)),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref)};
    return compaction;
}

void compaction_free(Compaction *compaction)
{
    g_array_unref(compaction->parts);
    g_hash_table_unref(compaction->copies);
    g_free(compaction);
}

void compaction_note_part(Controller *controller, CheckpointId id, GBytes *blob)
{
    Part part = {id, FALSE, wal_find(controller->wal, blob)};

    if (part.span.size > 0)
        g_array_append_val(controller->compaction->parts, part);
}

static void blank_part(Controller *controller, guint index)
{
    GArray *parts = controller->compaction->parts;

    wal_blank(controller->wal, g_array_index(parts, Part, index).span, orca_blob_blank);
    g_array_remove_index(parts, index);
}

/* The rows that came with one that failed have now been committed. */
void compaction_note_completion(Controller *controller, CheckpointId id)
{
    GArray *parts = controller->compaction->parts;

    for (guint i = parts->len; i-- > 0;) {
        Part *part = &g_array_index(parts, Part, i);

        if (part->id.job != id.job || part->completed)
            continue;
        if (part->id.number == id.number)
            part->completed = TRUE;
        else
            blank_part(controller, i);
    }
}

void compaction_drop(Controller *controller, CheckpointId id)
{
    const GArray *parts = controller->compaction->parts;

    for (guint i = parts->len; i-- > 0;) {
        const Part *part = &g_array_index(parts, Part, i);

        if (part->id.job == id.job && part->id.number == id.number)
            blank_part(controller, i);
    }
}

void compaction_note_copy(Controller *controller, uint32_t site, GBytes *message)
{
    g_autoptr(GBytes) payload = NULL;
    g_autoptr(OrcaNode) node = message_unpack(message, &payload);
    JournalSpan span = wal_find(controller->wal, payload);
    g_autoptr(OrcaCheckpoint) checkpoint =
        span.size > 0 ? orca_checkpoint_open(payload, NULL) : NULL;

    if (!checkpoint)
        return;

    g_autofree char *key = g_strdup_printf("%u %s", site, message_text(node, "name"));
    GArray *copies = g_hash_table_lookup(controller->compaction->copies, key);
    if (!copies) {
        copies = g_array_new(FALSE, FALSE, sizeof(Copy));
        g_hash_table_insert(controller->compaction->copies, g_steal_pointer(&key), copies);
    }
    if (copies->len > 0 &&
        g_array_index(copies, Copy, copies->len - 1).number == checkpoint->number)
        return;
    g_array_append_vals(copies, &(Copy){checkpoint->number, span}, 1);
    if (copies->len <= KEPT_COPIES)
        return;
    wal_blank(controller->wal, g_array_index(copies, Copy, 0).span, orca_checkpoint_blank);
    g_array_remove_index(copies, 0);
}

void compaction_keep_copy(Controller *controller, uint32_t number)
{
    FOR_EACH_IN_TABLE (GArray, copies, controller->compaction->copies) {
        FOR_EACH_VALUE (Copy, copy, copies) {
            if (copy->number == number)
                copy->span = (JournalSpan){0};
        }
    }
}
