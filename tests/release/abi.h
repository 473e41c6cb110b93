/* What a pinned abi.c says of the public headers. If it no longer compiles, they have changed in a
 * way that breaks users' plugins: only add, and only at the end. */
#pragma once

#define HAS_TYPE(value, ...)                                                                       \
    __builtin_types_compatible_p(__typeof__(value), __typeof__(__VA_ARGS__))

/* Offsets and sizes were pinned with 64-bit pointers. */
#define IS_AT(found, pinned) (sizeof(void *) != 8 || (found) == (pinned))

#define CONSTANT(name, value) _Static_assert((name) == (value), #name " has another value")
#define SIZE(type, size) _Static_assert(IS_AT(sizeof(type), size), #type " has another size")
#define FUNCTION(name, ...) _Static_assert(HAS_TYPE(name, __VA_ARGS__), #name " has another type")
#define MEMBER(type, name, offset, ...)                                                            \
    _Static_assert(IS_AT(offsetof(type, name), offset) &&                                          \
                       HAS_TYPE(((type *)0)->name, __VA_ARGS__),                                   \
                   #type "." #name " has moved, or has another type")
