/* In a job that resumes, keeps what a sink adds to files until a checkpoint commits it: the first
 * phase of a two-phase commit. */
#include "orca/model/checkpoint.h"
#include "orca/pe/state.h"

/* Sets these channels apart from the world's. */
#define PRECOMMIT_CHANNEL (UINT32_C(1) << 31)

/* A part has to fit in one message of a real run. */
#define MAX_PRECOMMIT_BYTES (UINT32_C(128) << 20)

typedef struct {
    char *path;
    gboolean wants_header;
    gboolean announced; /* so that a file with no rows is made all the same */
    GByteArray *header;
    GByteArray *rows;
} PrecommitFile;

static void free_file(void *data)
{
    PrecommitFile *file = data;

    g_free(file->path);
    g_byte_array_unref(file->header);
    g_byte_array_unref(file->rows);
    g_free(file);
}

gboolean orca_instance_precommits(const Instance *instance, OrcaIoKind kind)
{
    const OrcaRecovery *recovery = &instance->lane->graph->recovery;

    return instance->is_sink && recovery->kind == ORCA_RECOVERY_RESUME &&
           !recovery->writes_at_once && (kind == ORCA_IO_APPEND || kind == ORCA_IO_TABLE);
}

uint32_t orca_instance_open_precommit(Instance *instance, OrcaIoKind kind, const char *path)
{
    PrecommitFile *file = g_new(PrecommitFile, 1);

    *file = (PrecommitFile){g_strdup(path), kind == ORCA_IO_TABLE, FALSE, g_byte_array_new(),
                            g_byte_array_new()};
    if (instance->precommitted == NULL)
        instance->precommitted = g_ptr_array_new_with_free_func(free_file);
    g_ptr_array_add(instance->precommitted, file);
    return PRECOMMIT_CHANNEL | (instance->precommitted->len - 1);
}

gboolean orca_instance_precommit(Instance *instance, uint32_t channel, const void *data,
                                 size_t size)
{
    uint32_t index = channel ^ PRECOMMIT_CHANNEL;

    if (instance->precommitted == NULL || index >= instance->precommitted->len)
        return FALSE;

    PrecommitFile *file = instance->precommitted->pdata[index];
    if (size > MAX_PRECOMMIT_BYTES - file->rows->len)
        orca_instance_fail(instance, "over 128 MiB of its output wait for a checkpoint; take them "
                                     "more often, add replicas, or state commit=\"at-once\"");
    else
        g_byte_array_append(file->wants_header ? file->header : file->rows, data, (guint)size);
    file->wants_header = FALSE;
    return TRUE;
}

void orca_instance_pack_output(Instance *instance, GByteArray *blob)
{
    uint64_t taken = 0;

    if (!instance->is_sink || instance->lane->graph->recovery.kind != ORCA_RECOVERY_RESUME)
        return;
    for (uint32_t port = 0; port < instance->vertex->input_count; port++)
        taken += instance->inputs[port].tuples;
    orca_blob_add_delivered(blob, instance->index, taken - instance->packed_tuples);
    instance->packed_tuples = taken;

    for (guint i = 0; instance->precommitted != NULL && i < instance->precommitted->len; i++) {
        PrecommitFile *file = instance->precommitted->pdata[i];

        if (file->rows->len > 0 || !file->announced)
            orca_blob_add_output(blob, instance->index,
                                 &(OrcaOutput){file->path, file->header->data, file->header->len,
                                               file->rows->data, file->rows->len});
        file->announced = TRUE;
        g_byte_array_set_size(file->rows, 0);
    }
}
