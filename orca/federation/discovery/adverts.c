/* Writes and reads the adverts of sources and processors, and decides who may see each. */
#include <inttypes.h>
#include <math.h>

#include "orca/federation/discovery/discovery.h"

static void put_label(OrcaNode *advert, OrcaLabel label)
{
    g_autofree char *categories = g_strdup_printf("%" PRIx64, label.categories);

    if (label.secrecy != 0)
        message_put_number(advert, "secrecy", label.secrecy);
    if (label.integrity != 0)
        message_put_number(advert, "integrity", label.integrity);
    if (label.categories != 0)
        orca_node_set(advert, "categories", categories);
}

static OrcaLabel read_label(const OrcaNode *advert)
{
    return (OrcaLabel){message_count(advert, "secrecy"), message_count(advert, "integrity"),
                       g_ascii_strtoull(message_text(advert, "categories"), NULL, 16)};
}

static OrcaNode *write_source(const OrcaSourceRecord *record)
{
    const OrcaOrigin *origin = &record->origin;
    OrcaNode *advert = message_new(origin->stored ? "data" : "source", "name", origin->name, "type",
                                   origin->type, "class", orca_class_names[origin->class], NULL);

    message_put_words(advert, "tags", record->tags);
    message_put_number(advert, "quality", record->quality);
    message_put_number(advert, "rate", record->rate_per_s);
    message_put_number(advert, "size", record->tuple_bytes);
    put_label(advert, origin->label);
    return advert;
}

static OrcaNode *write_processor(const OrcaProcessor *processor)
{
    OrcaNode *advert =
        message_new("processor", "name", processor->name, "type", processor->gives, "sanitizes",
                    processor->sanitizes, "relabels", processor->relabels ? "yes" : NULL, NULL);

    message_put_words(advert, "takes", processor->takes);
    message_put_words(advert, "tags", processor->tags);
    message_put_number(advert, "quality", processor->quality);
    message_put_number(advert, "selectivity", processor->selectivity);
    message_put_number(advert, "cost", processor->cost_s);
    put_label(advert, processor->label);
    return advert;
}

OrcaSourceRecord advert_read_source(const OrcaNode *advert, uint32_t site, GPtrArray *lists)
{
    return (OrcaSourceRecord){
        .origin = {site, message_text(advert, "name"), advert_type(advert),
                   .stored = orca_node_is(advert, "data"),
                   .class = message_choice(advert, "class", orca_class_names, ORCA_CLASS_PRIVATE),
                   .label = read_label(advert)},
        .tags = message_keep_words(advert, "tags", lists),
        .quality = fmin(message_amount(advert, "quality"), 1),
        .rate_per_s = message_amount(advert, "rate"),
        .tuple_bytes = message_amount(advert, "size"),
    };
}

OrcaProcessor advert_read_processor(const OrcaNode *advert, GPtrArray *lists)
{
    return (OrcaProcessor){
        .name = message_text(advert, "name"),
        .takes = message_keep_words(advert, "takes", lists),
        .gives = advert_type(advert),
        .tags = message_keep_words(advert, "tags", lists),
        .quality = fmin(message_amount(advert, "quality"), 1),
        .selectivity = message_amount(advert, "selectivity"),
        .cost_s = message_amount(advert, "cost"),
        .sanitizes = orca_node_get(advert, "sanitizes"),
        .relabels = orca_node_get(advert, "relabels") != NULL,
        .label = read_label(advert),
    };
}

const char *advert_type(const OrcaNode *advert)
{
    return message_text(advert, "type");
}

gboolean advert_matches(const OrcaNode *advert, const OrcaNode *query)
{
    g_auto(GStrv) types = message_words(query, "types");
    double rate_per_s = message_amount(advert, "rate");

    if (!g_strv_contains((const char *const *)types, advert_type(advert)) ||
        message_amount(advert, "quality") < message_amount(query, "quality"))
        return FALSE;
    return orca_node_is(advert, "processor") || (rate_per_s >= message_amount(query, "min-rate") &&
                                                 (orca_node_get(query, "max-rate") == NULL ||
                                                  rate_per_s <= message_amount(query, "max-rate")));
}

static gboolean may_see_source(OrcaFederation *federation, const OrcaSource *source,
                               uint32_t reader, gboolean logs)
{
    const OrcaOrigin *origin = &source->record.origin;
    OrcaQuestion question = {ORCA_ASK_DISCOVER, .asker = reader, .origin = origin};

    return (logs ? access_check_and_log(federation, question, origin->name)
                 : access_check(federation, question))
        .allowed;
}

/* A sanitizer is shown to whoever may see something for it to work on. */
static gboolean may_see_processor(OrcaFederation *federation, const OrcaProcessor *processor,
                                  uint32_t reader)
{
    const GArray *sources = federation->inventory->sources;

    for (OrcaModel model = ORCA_MODEL_LEND; model < ORCA_MODEL_COUNT; model++) {
        if (access_check(federation, (OrcaQuestion){ORCA_ASK_RUN, .asker = reader, .model = model,
                                                    .operator_name = processor->name})
                .allowed)
            return TRUE;
    }
    for (guint i = 0; processor->sanitizes != NULL && i < sources->len; i++) {
        if (may_see_source(federation, &g_array_index(sources, OrcaSource, i), reader, FALSE))
            return TRUE;
    }
    return FALSE;
}

/* Its own, and then its copies. */
static const OrcaSource *source_at(const OrcaFederation *federation, guint index)
{
    const GArray *own = federation->inventory->sources;

    return index < own->len
               ? &g_array_index(own, OrcaSource, index)
               : &((const DataCopy *)federation->data_copies->pdata[index - own->len])->source;
}

static gboolean is_offered(const OrcaFederation *federation, const OrcaSource *source)
{
    return source_is_available(federation, source) &&
           (source->original == NULL ||
            access_find_copy(federation, source->record.origin.name)->offered);
}

guint adverts_list(OrcaFederation *federation, const OrcaNode *query, const GArray *readers,
                   gboolean logs, OrcaNode *into)
{
    const OrcaInventory *inventory = federation->inventory;
    guint source_count = inventory->sources->len + federation->data_copies->len;
    guint hidden = 0;

    for (guint i = 0; i < source_count + inventory->processors->len; i++) {
        const OrcaSource *source = i < source_count ? source_at(federation, i) : NULL;
        const OrcaProcessor *processor =
            source != NULL
                ? NULL
                : &g_array_index(inventory->processors, OrcaInstalled, i - source_count).processor;
        g_autoptr(OrcaNode) advert =
            source != NULL ? write_source(&source->record) : write_processor(processor);
        gboolean seen = TRUE;

        if ((source != NULL && !is_offered(federation, source)) ||
            (query != NULL && !advert_matches(advert, query)))
            continue;
        for (guint r = 0; seen && r < readers->len; r++) {
            uint32_t reader = g_array_index(readers, uint32_t, r);

            seen = source != NULL ? may_see_source(federation, source, reader, logs)
                                  : may_see_processor(federation, processor, reader);
        }
        if (seen)
            orca_node_append(into, g_steal_pointer(&advert));
        else
            hidden++;
    }
    return hidden;
}
