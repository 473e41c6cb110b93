/* Turns the core's messages into GVariants and back, for storage and for other processes.
 *
 * A struct is described once, by a shape. It travels as a dictionary of its members that are not
 * zero, so what was stored stays readable when a struct gains a member. */
#pragma once

#include "orca/site/site.h"

typedef enum {
    ORCA_WIRE_U32,      /* also a gboolean, an int32_t or an enum */
    ORCA_WIRE_U64,      /* also an int64_t or a double, bit for bit */
    ORCA_WIRE_RAW,      /* `size` bytes in place */
    ORCA_WIRE_TEXT,     /* any bytes but NUL; may be NULL */
    ORCA_WIRE_INTERNED, /* the same; never NULL once unpacked */
    ORCA_WIRE_TEXTS,    /* a list that ends with NULL; may be NULL */
    ORCA_WIRE_BYTES,    /* GBytes *; may be NULL */
    ORCA_WIRE_NODE,     /* OrcaNode *; may be NULL */
    ORCA_WIRE_STRUCT,   /* a `shape` in place */
    ORCA_WIRE_POINTER,  /* to a `shape`; may be NULL */
    ORCA_WIRE_ARRAY,    /* a pointer to as many of `shape` as the uint32_t at `count_offset` says */
    ORCA_WIRE_FLAT, /* the same as plain bytes, which is far quicker: only `shape->size` is used */
} OrcaWire;

typedef struct OrcaShape OrcaShape;

typedef struct {
    const char *name;
    OrcaWire wire;
    size_t offset;
    size_t size;
    const OrcaShape *shape;
    size_t count_offset;
    uint32_t kinds; /* in a tagged union, a bit for each value of the tag that has it; else 0 */
} OrcaMember;

struct OrcaShape {
    size_t size;
    const OrcaMember *members; /* ends with {0} */
};

/* Results and logbooks hold the names, so a member that is renamed keeps its `stored_name`. */
#define ORCA_NAMED_MEMBER(stored_name, type, member, wire_kind, ...)                               \
    {                                                                                              \
        .name = stored_name, .wire = ORCA_WIRE_##wire_kind, .offset = offsetof(type, member),      \
        .size = sizeof(((type *)NULL)->member), __VA_ARGS__                                        \
    }

#define ORCA_MEMBER(type, member, ...) ORCA_NAMED_MEMBER(#member, type, member, __VA_ARGS__)

#define ORCA_ARRAY_MEMBER(type, member, count, item_shape)                                         \
    ORCA_MEMBER(type, member, ARRAY, .shape = (item_shape), .count_offset = offsetof(type, count))

#define ORCA_FLAT_MEMBER(type, member, count, item_shape)                                          \
    ORCA_MEMBER(type, member, FLAT, .shape = (item_shape), .count_offset = offsetof(type, count))

/* The tag is a struct's first member. */
static inline gboolean orca_member_is_present(const OrcaMember *member, const void *value)
{
    return member->kinds == 0 ||
           (*(const uint32_t *)value < 32 && (member->kinds >> *(const uint32_t *)value & 1));
}

extern const OrcaShape orca_request_shape;
extern const OrcaShape orca_notice_shape;
extern const OrcaShape orca_mark_shape;
extern const OrcaShape orca_record_shape;
extern const OrcaShape orca_command_shape; /* without `graph`: the receiver builds its own */
extern const OrcaShape orca_input_shape;   /* without `spec` */
extern const OrcaShape orca_sample_shape;

/* The serial form of `value`, a struct of that shape, in this machine's byte order. */
GBytes *orca_pack(const OrcaShape *shape, const void *value);

/* A new struct that owns all that it points to, or NULL if `packed` is not of this shape. Any
 * bytes are safe to give it; what the members mean is still for the caller to check. */
void *orca_unpack(const OrcaShape *shape, GBytes *packed);
void orca_unpacked_free(void *value);
