/* Writes and reads the records of sources and processors, and decides who may see each. */
#include <inttypes.h>
#include <math.h>

#include "orca/federation/component/component.h"

gboolean offers_is_available(const OrcaFederation *federation, const OrcaSource *source)
{
    return source->from_ns <= federation->now_ns && federation->now_ns < source->until_ns &&
           (!source->listing.origin.stored || vault_holds(federation, source));
}

static void put_label(OrcaNode *offer, OrcaLabel label)
{
    g_autofree char *categories = g_strdup_printf("%" PRIx64, label.categories);

    if (label.secrecy != 0)
        letter_put_number(offer, "secrecy", label.secrecy);
    if (label.integrity != 0)
        letter_put_number(offer, "integrity", label.integrity);
    if (label.categories != 0)
        orca_node_set(offer, "categories", categories);
}

static OrcaLabel read_label(const OrcaNode *offer)
{
    return (OrcaLabel){letter_count(offer, "secrecy"), letter_count(offer, "integrity"),
                       g_ascii_strtoull(letter_text(offer, "categories"), NULL, 16)};
}

static OrcaNode *write_listing(const OrcaListing *listing)
{
    const OrcaOrigin *origin = &listing->origin;
    OrcaNode *offer = letter_new(origin->stored ? "data" : "source", "name", origin->name, "type",
                                 origin->type, "class", orca_class_names[origin->class], NULL);

    letter_put_words(offer, "tags", listing->tags);
    letter_put_number(offer, "quality", listing->quality);
    letter_put_number(offer, "rate", listing->rate_per_s);
    letter_put_number(offer, "size", listing->tuple_bytes);
    put_label(offer, origin->label);
    return offer;
}

static OrcaNode *write_processor(const OrcaProcessor *processor)
{
    OrcaNode *offer =
        letter_new("processor", "name", processor->name, "type", processor->gives, "sanitizes",
                   processor->sanitizes, "relabels", processor->relabels ? "yes" : NULL, NULL);

    letter_put_words(offer, "takes", processor->takes);
    letter_put_words(offer, "tags", processor->tags);
    letter_put_number(offer, "quality", processor->quality);
    letter_put_number(offer, "selectivity", processor->selectivity);
    letter_put_number(offer, "cost", processor->cost_s);
    put_label(offer, processor->label);
    return offer;
}

static const char *const *read_list(const OrcaNode *offer, const char *name, GPtrArray *lists)
{
    char **words = letter_words(offer, name);

    g_ptr_array_add(lists, words);
    return (const char *const *)words;
}

OrcaListing offer_read_listing(const OrcaNode *offer, uint32_t site, GPtrArray *lists)
{
    return (OrcaListing){
        .origin = {site, letter_text(offer, "name"), offer_type(offer),
                   .stored = orca_node_is(offer, "data"),
                   .class = letter_choice(offer, "class", orca_class_names, ORCA_CLASS_PRIVATE),
                   .label = read_label(offer)},
        .tags = read_list(offer, "tags", lists),
        .quality = fmin(letter_amount(offer, "quality"), 1),
        .rate_per_s = letter_amount(offer, "rate"),
        .tuple_bytes = letter_amount(offer, "size"),
    };
}

OrcaProcessor offer_read_processor(const OrcaNode *offer, GPtrArray *lists)
{
    return (OrcaProcessor){
        .name = letter_text(offer, "name"),
        .takes = read_list(offer, "takes", lists),
        .gives = offer_type(offer),
        .tags = read_list(offer, "tags", lists),
        .quality = fmin(letter_amount(offer, "quality"), 1),
        .selectivity = letter_amount(offer, "selectivity"),
        .cost_s = letter_amount(offer, "cost"),
        .sanitizes = orca_node_get(offer, "sanitizes"),
        .relabels = orca_node_get(offer, "relabels") != NULL,
        .label = read_label(offer),
    };
}

const char *offer_type(const OrcaNode *offer)
{
    return letter_text(offer, "type");
}

gboolean offer_matches(const OrcaNode *offer, const OrcaNode *query)
{
    g_auto(GStrv) types = letter_words(query, "types");
    double rate_per_s = letter_amount(offer, "rate");

    if (!g_strv_contains((const char *const *)types, offer_type(offer)) ||
        letter_amount(offer, "quality") < letter_amount(query, "quality"))
        return FALSE;
    return orca_node_is(offer, "processor") || (rate_per_s >= letter_amount(query, "min-rate") &&
                                                (orca_node_get(query, "max-rate") == NULL ||
                                                 rate_per_s <= letter_amount(query, "max-rate")));
}

static gboolean may_see_source(OrcaFederation *federation, const OrcaSource *source,
                               uint32_t reader, gboolean logs)
{
    const OrcaOrigin *origin = &source->listing.origin;
    OrcaQuestion question = {ORCA_ASK_DISCOVER, .asker = reader, .origin = origin};

    return (logs ? terms_decide(federation, question, origin->name)
                 : terms_consult(federation, question))
        .allowed;
}

/* A sanitizer is shown to whoever may see something for it to work on. */
static gboolean may_see_processor(OrcaFederation *federation, const OrcaProcessor *processor,
                                  uint32_t reader)
{
    const GArray *sources = federation->inventory->sources;

    for (OrcaModel model = ORCA_MODEL_LEND; model < ORCA_MODEL_COUNT; model++) {
        if (terms_consult(federation, (OrcaQuestion){ORCA_ASK_RUN, .asker = reader, .model = model,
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

guint offers_list(OrcaFederation *federation, const OrcaNode *query, const GArray *readers,
                  gboolean logs, OrcaNode *into)
{
    const OrcaInventory *inventory = federation->inventory;
    guint source_count = inventory->sources->len;
    guint withheld = 0;

    for (guint i = 0; i < source_count + inventory->processors->len; i++) {
        const OrcaSource *source =
            i < source_count ? &g_array_index(inventory->sources, OrcaSource, i) : NULL;
        const OrcaProcessor *processor =
            source != NULL
                ? NULL
                : &g_array_index(inventory->processors, OrcaInstalled, i - source_count).processor;
        g_autoptr(OrcaNode) offer =
            source != NULL ? write_listing(&source->listing) : write_processor(processor);
        gboolean seen = TRUE;

        if ((source != NULL && !offers_is_available(federation, source)) ||
            (query != NULL && !offer_matches(offer, query)))
            continue;
        for (guint r = 0; seen && r < readers->len; r++) {
            uint32_t reader = g_array_index(readers, uint32_t, r);

            seen = source != NULL ? may_see_source(federation, source, reader, logs)
                                  : may_see_processor(federation, processor, reader);
        }
        if (seen)
            orca_node_append(into, g_steal_pointer(&offer));
        else
            withheld++;
    }
    return withheld;
}
