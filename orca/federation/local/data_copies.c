/* Makes a source of each copy of another site's stored data. */
#include "orca/federation/local/local.h"

void data_copy_free(void *copy)
{
    g_strfreev(((DataCopy *)copy)->withdrawn);
    g_free(copy);
}

const OrcaSource *find_source(const OrcaFederation *federation, const char *name)
{
    const DataCopy *copy = access_find_copy(federation, name);

    return copy != NULL ? &copy->source : orca_inventory_source(federation->inventory, name);
}

/* What the data is, as the agreements are, is read from this site's copy of the scenario. */
DataCopy *data_copy_of(OrcaFederation *federation, uint32_t owner, const char *name)
{
    g_autofree char *own_name = g_strjoin("@", name, site_name(federation, owner), NULL);
    DataCopy *copy = access_find_copy(federation, own_name);

    if (copy != NULL)
        return copy;

    g_autoptr(OrcaInventory) inventory = orca_inventory_read(federation->setup, owner, NULL);
    const OrcaSource *data = orca_inventory_source(inventory, name);
    OrcaLabel label;
    if (data == NULL || !data->copied ||
        !orca_label_translate(federation->agreements, owner, data->record.origin.label,
                              federation->site, &label))
        return NULL;

    copy = g_new(DataCopy, 1);
    *copy = (DataCopy){.source = *data};
    copy->source.original = &data->record.origin;

    OrcaOrigin *origin = &copy->source.record.origin;
    origin->site = federation->site;
    origin->name = federation_own(federation, g_steal_pointer(&own_name), g_free);
    origin->type = orca_agreements_translate(federation->agreements, ORCA_NAME_TYPE, owner,
                                             origin->type, federation->site);
    origin->label = label;
    federation_own(federation, g_steal_pointer(&inventory), (GDestroyNotify)orca_inventory_free);
    g_ptr_array_add(federation->data_copies, copy);
    return copy;
}
