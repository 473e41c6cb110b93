/* SPDX-License-Identifier: MIT
 *
 * What policies and operators have in common: the exported symbol, and parameters. Include
 * <orca/policy.h> or <orca/operator.h>, not this file.
 *
 * The interface only grows. Tables begin with their size and gain members at the end, so a plugin
 * built today loads in every later version. */
#ifndef ORCA_PLUGIN_H
#define ORCA_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ORCA_ABI 1

/* Times are nanoseconds since the run began. */
#define ORCA_MILLISECOND INT64_C(1000000)
#define ORCA_SECOND INT64_C(1000000000)
#define ORCA_MINUTE (60 * ORCA_SECOND)
#define ORCA_HOUR (60 * ORCA_MINUTE)

#define ORCA_PRINTF(format_at, arguments_at)                                                       \
    __attribute__((format(printf, format_at, arguments_at)))

typedef enum {
    ORCA_PARAM_TEXT,
    ORCA_PARAM_INTEGER,
    ORCA_PARAM_NUMBER,
    ORCA_PARAM_BOOLEAN,
    ORCA_PARAM_DURATION, /* "10s"; its number is in seconds */
    ORCA_PARAM_CHOICE,   /* one of `choices`; its number is the position */
    ORCA_PARAM_FILE,     /* an input, found from the scenario's folder; runs record its hash */
} OrcaParamType;

/* One setting that a plugin accepts. A list of them ends with {0}. Anything that is not in the
 * list, or is out of range, is refused before the run starts. */
typedef struct {
    const char *name;
    OrcaParamType type;
    const char *fallback; /* the default, as a user writes it; NULL: required, "": optional */
    const char *help;
    double min; /* both zero: no bounds */
    double max;
    const char *choices; /* "a,b,c" */
} OrcaParam;

/* The value of a parameter, in each form that its type has. */
typedef struct {
    const char *text; /* "" for an optional one that was left out */
    double number;
    int64_t ns;
    bool given; /* by the user, rather than by the fallback */
} OrcaValue;

typedef struct OrcaPolicy OrcaPolicy;
typedef struct OrcaOperatorKind OrcaOperatorKind;

/* The one symbol that a plugin exports, as `orca_plugin`. ORCA_POLICY() and ORCA_OPERATORS()
 * define it. */
typedef struct {
    uint32_t size;
    uint32_t abi;
    const OrcaPolicy *policy;
    const OrcaOperatorKind *const *operators; /* ends with NULL */
} OrcaPlugin;

#define ORCA_EXPORT __attribute__((visibility("default")))

#endif
