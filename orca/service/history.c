/* A policy's committed steps as bytes, and the way back from them to its state. They live only in
 * memory and on the way to the policy's process. */
#include "base/error.h"
#include "base/quantity.h"
#include "orca/service/step_log.h"
#include "orca/site/codec.h"

#define TICK UINT64_MAX
#define FNV_OFFSET UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

/* The packed notice follows it. */
typedef struct {
    int64_t at_ns;
    uint64_t fingerprint; /* 0: any */
    uint64_t size;        /* or TICK */
} Entry;

void orca_history_add(GByteArray *history, int64_t at_ns, GBytes *notice, uint64_t fingerprint)
{
    Entry entry = {at_ns, fingerprint, notice != NULL ? g_bytes_get_size(notice) : TICK};

    g_byte_array_append(history, (const guint8 *)&entry, sizeof entry);
    if (notice != NULL)
        g_byte_array_append(history, g_bytes_get_data(notice, NULL), (guint)entry.size);
}

static uint64_t hash(uint64_t fingerprint, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        fingerprint = (fingerprint ^ ((const uint8_t *)data)[i]) * FNV_PRIME;
    return fingerprint;
}

static uint64_t hash_texts(uint64_t fingerprint, const char *const *texts)
{
    for (; texts != NULL && *texts != NULL; texts++)
        fingerprint = hash(fingerprint, *texts, strlen(*texts) + 1);
    return fingerprint;
}

static uint64_t hash_request(uint64_t fingerprint, const OrcaRequest *request)
{
    for (const OrcaMember *member = orca_request_shape.members; member->name != NULL; member++) {
        if (member->wire <= ORCA_WIRE_RAW && orca_member_is_present(member, request))
            fingerprint = hash(fingerprint, (const char *)request + member->offset, member->size);
    }
    if (request->kind == ORCA_REQUEST_SUBMIT)
        fingerprint = hash_texts(fingerprint, request->submit.submission.params);
    fingerprint = hash_texts(fingerprint, ORCA_TEXTS(request->name));
    fingerprint = hash_texts(fingerprint, ORCA_TEXTS(request->text));
    return hash_texts(fingerprint, request->arguments);
}

uint64_t orca_history_fingerprint(const OrcaRequests *requests, const OrcaMark *mark)
{
    uint64_t fingerprint = hash(FNV_OFFSET, mark, sizeof *mark);

    for (uint32_t i = 0; i < requests->count; i++)
        fingerprint = hash_request(fingerprint, &requests->items[i]);
    return MAX(fingerprint, 1);
}

static gboolean repeat_step(const Entry *entry, const uint8_t *body, OrcaService *service,
                            GError **error)
{
    g_autoptr(GBytes) packed = entry->size != TICK ? g_bytes_new(body, entry->size) : NULL;
    OrcaNotice *notice = packed != NULL ? orca_unpack(&orca_notice_shape, packed) : NULL;
    OrcaRequests requests;
    gboolean stepped = orca_service_step(service, entry->at_ns, notice, &requests, error);
    OrcaMark mark = orca_service_mark(service);
    gboolean same = stepped && (entry->fingerprint == 0 ||
                                entry->fingerprint == orca_history_fingerprint(&requests, &mark));

    orca_unpacked_free(notice);
    if (same || !stepped)
        return same;

    g_autofree char *when = quantity_format_duration(entry->at_ns);
    return spyhop_run_broke(error,
                            "it does not repeat what it did at %s; its file has changed, or it "
                            "depends on something other than its events",
                            when);
}

gboolean orca_history_recall(GBytes *history, OrcaService *service, GError **error)
{
    size_t size = 0;
    const uint8_t *data = g_bytes_get_data(history, &size);

    for (size_t at = 0; at < size;) {
        Entry entry;

        ORCA_CHECK(size - at >= sizeof entry);
        memcpy(&entry, data + at, sizeof entry);
        at += sizeof entry;
        ORCA_CHECK(entry.size == TICK || entry.size <= size - at);
        if (!repeat_step(&entry, data + at, service, error))
            return FALSE;
        at += entry.size != TICK ? entry.size : 0;
    }
    return TRUE;
}
