/* Copies records. */
#include "runtime/orchestrator/notebook.h"

static void keep(OrcaRecorder *recorder, const OrcaRecord *record)
{
    Notebook *notebook = (Notebook *)recorder;
    g_autoptr(GBytes) packed = orca_pack(&orca_record_shape, record);
    OrcaRecord *copy = orca_unpack(&orca_record_shape, packed);

    if (!notebook->records) {
        notebook->records = g_array_new(FALSE, FALSE, sizeof(OrcaRecord));
        notebook->copies = g_ptr_array_new_with_free_func(orca_unpacked_free);
    }
    g_array_append_val(notebook->records, *copy);
    g_ptr_array_add(notebook->copies, copy);
}

void notebook_init(Notebook *notebook)
{
    *notebook = (Notebook){.recorder = {keep}};
}

void notebook_lend(const Notebook *notebook, Message *message)
{
    if (!notebook->records)
        return;
    message->record_count = notebook->records->len;
    message->records = (const OrcaRecord *)notebook->records->data;
}

void notebook_clear(Notebook *notebook)
{
    g_clear_pointer(&notebook->records, g_array_unref);
    g_clear_pointer(&notebook->copies, g_ptr_array_unref);
}
