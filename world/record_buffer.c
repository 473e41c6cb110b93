/* Copies records. */
#include "world/record_buffer.h"

#include "orca/site/codec.h"

static void keep(OrcaRecorder *recorder, const OrcaRecord *record)
{
    RecordBuffer *buffer = (RecordBuffer *)recorder;
    g_autoptr(GBytes) packed = orca_pack(&orca_record_shape, record);
    OrcaRecord *copy = orca_unpack(&orca_record_shape, packed);

    g_array_append_val(buffer->records, *copy);
    g_ptr_array_add(buffer->copies, copy);
}

void record_buffer_init(RecordBuffer *buffer)
{
    *buffer = (RecordBuffer){{.record = keep},
                             g_array_new(FALSE, FALSE, sizeof(OrcaRecord)),
                             g_ptr_array_new_with_free_func(orca_unpacked_free)};
}

void record_buffer_empty(RecordBuffer *buffer)
{
    g_array_set_size(buffer->records, 0);
    g_ptr_array_set_size(buffer->copies, 0);
}

void record_buffer_clear(RecordBuffer *buffer)
{
    g_array_unref(buffer->records);
    g_ptr_array_unref(buffer->copies);
}
