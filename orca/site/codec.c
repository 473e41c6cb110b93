/* Packs and unpacks any struct that has a shape. */
#include "orca/site/codec.h"

#include "base/each.h"
#include "base/error.h"
#include "base/owned.h"

#include <stdalign.h>
#include <string.h>

/* Lies just before the struct that orca_unpack() returns. */
typedef struct {
    GArray *owned;
    alignas(max_align_t) char value[];
} Unpacked;

static const char *const wire_types[] = {
    [ORCA_WIRE_U32] = "u",         [ORCA_WIRE_U64] = "t",        [ORCA_WIRE_RAW] = "ay",
    [ORCA_WIRE_TEXT] = "ay",       [ORCA_WIRE_INTERNED] = "ay",  [ORCA_WIRE_TEXTS] = "aay",
    [ORCA_WIRE_BYTES] = "ay",      [ORCA_WIRE_NODE] = "*",       [ORCA_WIRE_STRUCT] = "a{sv}",
    [ORCA_WIRE_POINTER] = "a{sv}", [ORCA_WIRE_ARRAY] = "aa{sv}", [ORCA_WIRE_FLAT] = "ay",
};

static GVariant *pack_struct(const OrcaShape *shape, const char *value);

static GVariant *pack_array(const OrcaShape *shape, const char *items, uint32_t count)
{
    GVariantBuilder builder;

    g_variant_builder_init(&builder, G_VARIANT_TYPE("aa{sv}"));
    for (uint32_t i = 0; i < count; i++)
        g_variant_builder_add_value(&builder, pack_struct(shape, items + i * shape->size));
    return g_variant_builder_end(&builder);
}

static GVariant *pack_target(const OrcaMember *member, const char *value, void *target)
{
    switch (member->wire) {
    case ORCA_WIRE_TEXTS:
        return g_variant_new_bytestring_array(target, -1);
    case ORCA_WIRE_BYTES:
        return g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, target, TRUE);
    case ORCA_WIRE_NODE:
        return orca_node_pack(target);
    case ORCA_WIRE_POINTER:
        return pack_struct(member->shape, target);
    case ORCA_WIRE_ARRAY:
        return pack_array(member->shape, target, *(const uint32_t *)(value + member->count_offset));
    case ORCA_WIRE_FLAT:
        return g_variant_new_fixed_array(
            G_VARIANT_TYPE_BYTE, target,
            *(const uint32_t *)(value + member->count_offset) * member->shape->size, 1);
    default:
        return g_variant_new_bytestring(target);
    }
}

/* NULL for a member that is zero. */
static GVariant *pack_member(const OrcaMember *member, const char *value)
{
    const char *place = value + member->offset;
    uint32_t narrow;
    uint64_t wide;
    void *target;

    switch (member->wire) {
    case ORCA_WIRE_U32:
        ORCA_CHECK(member->size == sizeof narrow);
        memcpy(&narrow, place, sizeof narrow);
        return narrow ? g_variant_new_uint32(narrow) : NULL;
    case ORCA_WIRE_U64:
        ORCA_CHECK(member->size == sizeof wide);
        memcpy(&wide, place, sizeof wide);
        return wide ? g_variant_new_uint64(wide) : NULL;
    case ORCA_WIRE_RAW:
        return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, place, member->size, 1);
    case ORCA_WIRE_STRUCT:
        return pack_struct(member->shape, place);
    default:
        memcpy(&target, place, sizeof target);
        return target ? pack_target(member, value, target) : NULL;
    }
}

static GVariant *pack_struct(const OrcaShape *shape, const char *value)
{
    GVariantBuilder builder;

    g_variant_builder_init(&builder, G_VARIANT_TYPE_VARDICT);
    for (const OrcaMember *member = shape->members; member->name; member++) {
        GVariant *packed =
            orca_member_is_present(member, value) ? pack_member(member, value) : NULL;

        if (packed)
            g_variant_builder_add_value(&builder,
                                        g_variant_new_dict_entry(g_variant_new_string(member->name),
                                                                 g_variant_new_variant(packed)));
    }
    return g_variant_builder_end(&builder);
}

GBytes *orca_pack(const OrcaShape *shape, const void *value)
{
    g_autoptr(GVariant) packed = g_variant_ref_sink(pack_struct(shape, value));

    return g_variant_get_data_as_bytes(packed);
}

static gboolean unpack_struct(Unpacked *owner, const OrcaShape *shape, GVariant *packed,
                              char *value);

static void *unpack_array(Unpacked *owner, const OrcaShape *shape, GVariant *packed)
{
    size_t count = g_variant_n_children(packed);
    char *items = owned_list_add(owner->owned, g_malloc0_n(count + 1, shape->size), g_free);

    for (size_t i = 0; i < count; i++) {
        g_autoptr(GVariant) item = g_variant_get_child_value(packed, i);

        if (!unpack_struct(owner, shape, item, items + i * shape->size))
            return NULL;
    }
    return items;
}

static const void *unpack_target(Unpacked *owner, const OrcaMember *member, GVariant *packed)
{
    char *target;

    switch (member->wire) {
    case ORCA_WIRE_TEXT:
        return owned_list_add(owner->owned, g_variant_dup_bytestring(packed, NULL), g_free);
    case ORCA_WIRE_INTERNED:
        return g_intern_string(g_variant_get_bytestring(packed));
    case ORCA_WIRE_TEXTS:
        return owned_list_add(owner->owned, g_variant_dup_bytestring_array(packed, NULL),
                              (GDestroyNotify)g_strfreev);
    case ORCA_WIRE_BYTES: /* a copy, because a state blob has to be aligned */
        return owned_list_add(owner->owned,
                              g_bytes_new(g_variant_get_data(packed), g_variant_get_size(packed)),
                              (GDestroyNotify)g_bytes_unref);
    case ORCA_WIRE_NODE:
        return owned_list_add(owner->owned, orca_node_unpack(packed),
                              (GDestroyNotify)orca_node_free);
    case ORCA_WIRE_ARRAY:
        return unpack_array(owner, member->shape, packed);
    case ORCA_WIRE_FLAT:
        target = owned_list_add(owner->owned, g_malloc0(g_variant_get_size(packed) + 1), g_free);
        g_variant_store(packed, target);
        return target;
    default:
        target = owned_list_add(owner->owned, g_malloc0(member->shape->size), g_free);
        return unpack_struct(owner, member->shape, packed, target) ? target : NULL;
    }
}

static gboolean unpack_member(Unpacked *owner, const OrcaMember *member, GVariant *packed,
                              char *value)
{
    const void *target;

    if (!g_variant_is_of_type(packed, (const GVariantType *)wire_types[member->wire]))
        return FALSE;
    if (member->wire == ORCA_WIRE_STRUCT)
        return unpack_struct(owner, member->shape, packed, value + member->offset);
    if (member->wire <= ORCA_WIRE_RAW) {
        if (g_variant_get_size(packed) != member->size)
            return FALSE;
        g_variant_store(packed, value + member->offset);
        return TRUE;
    }

    target = unpack_target(owner, member, packed);
    memcpy(value + member->offset, &target, sizeof target);
    if (member->wire == ORCA_WIRE_ARRAY)
        *(uint32_t *)(value + member->count_offset) = (uint32_t)g_variant_n_children(packed);
    if (member->wire == ORCA_WIRE_FLAT)
        *(uint32_t *)(value + member->count_offset) =
            (uint32_t)(g_variant_get_size(packed) / member->shape->size);
    return target != NULL;
}

/* Members have to come in the shape's order, so that none can contradict an array's count. */
static gboolean unpack_struct(Unpacked *owner, const OrcaShape *shape, GVariant *packed,
                              char *value)
{
    const OrcaMember *member = shape->members;
    size_t count = g_variant_n_children(packed);

    for (const OrcaMember *each = member; each->name; each++)
        if (each->wire == ORCA_WIRE_INTERNED)
            *(const char **)(value + each->offset) = g_intern_static_string("");

    for (size_t i = 0; i < count; i++, member++) {
        g_autoptr(GVariant) entry = g_variant_get_child_value(packed, i);
        g_autoptr(GVariant) key = g_variant_get_child_value(entry, 0);
        g_autoptr(GVariant) box = g_variant_get_child_value(entry, 1);
        g_autoptr(GVariant) content = g_variant_get_variant(box);
        const char *name = g_variant_get_string(key, NULL);

        while (member->name &&
               !(g_str_equal(member->name, name) && orca_member_is_present(member, value)))
            member++;
        if (!member->name || !unpack_member(owner, member, content, value))
            return FALSE;
    }
    return TRUE;
}

void *orca_unpack(const OrcaShape *shape, GBytes *packed)
{
    g_autoptr(GVariant) variant =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARDICT, packed, FALSE));
    Unpacked *unpacked;

    if (!g_variant_is_normal_form(variant))
        return NULL;
    unpacked = g_malloc0(sizeof *unpacked + shape->size);
    unpacked->owned = owned_list_new();
    if (unpack_struct(unpacked, shape, variant, unpacked->value))
        return unpacked->value;
    orca_unpacked_free(unpacked->value);
    return NULL;
}

void orca_unpacked_free(void *value)
{
    Unpacked *unpacked;

    if (!value)
        return;
    unpacked = (Unpacked *)((char *)value - offsetof(Unpacked, value));
    g_array_unref(unpacked->owned);
    g_free(unpacked);
}
