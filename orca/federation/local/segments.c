/* Writes streams into the store. A job that resumes takes each, and what it commits with one
 * checkpoint is a segment: an item of the store with a value and an age of its own. */
#include <math.h>

#include "orca/federation/local/local.h"
#include "orca/model/faults.h"

typedef struct {
    uint32_t checkpoint;
    int64_t made_ns;
    TupleRange tuples;
} Segment;

typedef struct {
    const OrcaSource *data;
    char *job;
    char *prefix; /* of its segments' names in the store, which end with their number from 1 */
    ManagedJob *writer;
    int64_t start_ns;
    gboolean warned;

    GArray *segments;
    guint offered; /* to the store: the first so many */
    TupleRange readable;
    uint64_t terms_version; /* when that was worked out */
} StoredStream;

static StoredStream *find_stream(const OrcaFederation *federation, const OrcaSource *data)
{
    FOR_EACH (StoredStream, stream, federation->storage->streams) {
        if (stream->data == data)
            return stream;
    }
    return NULL;
}

TupleRange segments_readable(const OrcaFederation *federation, const OrcaSource *data)
{
    return find_stream(federation, data)->readable;
}

const char *segments_writer(const OrcaFederation *federation, const OrcaSource *data)
{
    return find_stream(federation, data)->job;
}

gboolean segments_are_written_by(const OrcaFederation *federation, const ManagedJob *managed)
{
    FOR_EACH (const StoredStream, stream, federation->storage->streams) {
        if (stream->writer == managed)
            return TRUE;
    }
    return FALSE;
}

static char *segment_name(const StoredStream *stream, guint index)
{
    return g_strdup_printf("%s%u", stream->prefix, index + 1);
}

static void remove_after(OrcaFederation *federation, StoredStream *stream, uint32_t checkpoint)
{
    GArray *segments = stream->segments;

    while (segments->len > 0 &&
           g_array_index(segments, Segment, segments->len - 1).checkpoint > checkpoint) {
        g_autofree char *name = segment_name(stream, segments->len - 1);

        orca_retention_remove(federation->storage->store, federation->site, name);
        g_array_set_size(segments, segments->len - 1);
        federation->terms_version++;
    }
    stream->offered = MIN(stream->offered, segments->len);
}

void segments_on_command(OrcaFederation *federation, const OrcaCommand *command)
{
    if (command->kind != ORCA_COMMAND_COMMIT && command->kind != ORCA_COMMAND_ROLL_BACK)
        return;
    FOR_EACH (StoredStream, stream, federation->storage->streams) {
        GArray *all = stream->segments;

        if (stream->writer == NULL || g_strcmp0(command->text, stream->job) != 0)
            continue;
        if (command->kind == ORCA_COMMAND_ROLL_BACK) {
            remove_after(federation, stream, command->checkpoint);
        } else if (command->tuples > 0) {
            uint64_t first =
                all->len > 0 ? g_array_index(all, Segment, all->len - 1).tuples.end : 0;
            Segment segment = {
                command->checkpoint, federation->now_ns, {first, first + command->tuples}};

            g_array_append_val(all, segment);
        }
    }
}

/* All tuples are worth the same when they are new, however many share a segment. */
static void offer(OrcaFederation *federation, const StoredStream *stream, guint index)
{
    const OrcaSource *data = stream->data;
    const Segment *segment = &g_array_index(stream->segments, Segment, index);
    g_autofree char *name = segment_name(stream, index);
    double tuples = (double)(segment->tuples.end - segment->tuples.first);
    double usual = fmax(data->record.rate_per_s * ns_to_seconds(data->segment_ns), 1);
    OrcaRetained item = {federation->site,
                         name,
                         (uint64_t)fmin(tuples * data->record.tuple_bytes, 1e18),
                         data->value * tuples / usual,
                         data->half_life_ns,
                         .since_ns = segment->made_ns};

    federation_notify(federation, "stored", name, ORCA_NO_INDEX, "%.0f tuples", tuples);
    if (!storage_put(federation, &item))
        federation_notify(federation, "evicted", name, federation->site,
                          federation->down[SERVICE_STORE] ? "the store is down"
                                                          : "the store has no room for it");
}

/* The newest that follow each other. The store lists its items in the order in which they came. */
static TupleRange find_readable(const OrcaFederation *federation, const StoredStream *stream)
{
    TupleRange range = {0};
    const OrcaRetained *item;

    for (uint32_t i = 0; (item = orca_retention_item(federation->storage->store, i)) != NULL; i++) {
        if (item->owner != federation->site || !g_str_has_prefix(item->name, stream->prefix))
            continue;

        guint64 number = g_ascii_strtoull(item->name + strlen(stream->prefix), NULL, 10);
        TupleRange held = g_array_index(stream->segments, Segment, number - 1).tuples;
        range = (TupleRange){held.first == range.end ? range.first : held.first, held.end};
    }
    return range;
}

static gboolean meets_load_spike(const OrcaFederation *federation, const StoredStream *stream)
{
    const GArray *faults = federation->setup->faults;

    for (guint i = 0; faults != NULL && i < faults->len; i++) {
        if (orca_spike_reaches(&g_array_index(faults, OrcaFaultSpec, i), stream->job,
                               stream->data->record.origin.name))
            return TRUE;
    }
    return FALSE;
}

/* A segment is read back from its source's log. */
static void warn_if_unreadable(OrcaFederation *federation, const StoredStream *stream)
{
    const OrcaSource *data = stream->data;

    if (orca_node_get(data->feed, "stream") != NULL)
        federation_warn(federation, "not_stored",
                        "The segments of %s take room, but hold no tuples, so no inquiry can read "
                        "them. To keep an application's stream, give it a FileSink or a StoreSink.",
                        data->record.origin.name);
    else if (orca_node_get(data->feed, "trace") != NULL && meets_load_spike(federation, stream))
        federation_warn(federation, "not_stored",
                        "The segments of %s are read back from its trace, which lacks what a load "
                        "spike adds. So an inquiry may get other tuples than were stored.",
                        data->record.origin.name);
}

static void start_writer(OrcaFederation *federation, StoredStream *stream)
{
    const char *name = stream->data->record.origin.name;
    g_autofree char *interval = g_strdup_printf("%" G_GINT64_FORMAT "ns", stream->data->segment_ns);
    g_autoptr(OrcaNode) application = message_new("application", "name", name, "recovery", "resume",
                                                  "checkpoint", interval, NULL);
    OrcaNode *feed = orca_node_copy(stream->data->feed);

    if (orca_node_get(feed, "parallelism") == NULL)
        orca_node_set(feed, "pe", "feed");
    orca_node_append(application, feed);
    message_add(application, "operator", "name", "~store", "kind", "Sink", "input", name, "pe",
                "feed", NULL);
    stream->writer = managed_jobs_use(
        federation,
        (OrcaRequest){.name = stream->job, .submit.submission.application = application}, 0, NULL);
    ORCA_CHECK(stream->writer != NULL);
    warn_if_unreadable(federation, stream);
}

static void reconcile_writer(OrcaFederation *federation, StoredStream *stream)
{
    gboolean is_over = timer_expired(federation, stream->data->until_ns);
    const char *refusal = stream->writer != NULL ? stream->writer->refusal : NULL;

    if (refusal != NULL && !stream->warned)
        federation_warn(federation, "not_stored", "The stream %s is not being stored: %s.",
                        stream->data->record.origin.name, refusal);
    if (refusal != NULL) {
        stream->warned = TRUE;
        stream->start_ns = federation->now_ns + federation->inventory->lease_ns;
    }
    if (stream->writer != NULL && (is_over || refusal != NULL))
        managed_jobs_release(federation, g_steal_pointer(&stream->writer), 0);
    if (is_over)
        remove_after(federation, stream, 0);
    else if (stream->writer == NULL && timer_expired(federation, stream->start_ns))
        start_writer(federation, stream);
}

static void reconcile(OrcaFederation *federation)
{
    FOR_EACH (StoredStream, stream, federation->storage->streams) {
        reconcile_writer(federation, stream);
        while (stream->offered < stream->segments->len)
            offer(federation, stream, stream->offered++);
        if (stream->terms_version != federation->terms_version)
            stream->readable = find_readable(federation, stream);
        stream->terms_version = federation->terms_version;
    }
}

static void free_stream(void *data)
{
    StoredStream *stream = data;

    g_free(stream->job);
    g_free(stream->prefix);
    g_array_unref(stream->segments);
    g_free(stream);
}

static void open_segments(OrcaFederation *federation)
{
    federation->storage->streams = federation_new_list(federation, free_stream);
    FOR_EACH_VALUE (const OrcaSource, data, federation->inventory->sources) {
        const char *name = data->record.origin.name;

        if (data->segment_ns == 0)
            continue;

        StoredStream *stream = g_new(StoredStream, 1);
        *stream = (StoredStream){
            data, g_strdup_printf("store(%s.%s)", site_name(federation, federation->site), name),
            g_strconcat(name, "#", NULL), .start_ns = data->from_ns,
            .segments = g_array_new(FALSE, FALSE, sizeof(Segment))};
        g_ptr_array_add(federation->storage->streams, stream);
    }
}

const Component segments_component = {open_segments, .reconcile = reconcile};
