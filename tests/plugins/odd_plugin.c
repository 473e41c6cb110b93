/* Plugins as they go wrong or grow old. A macro chooses which. */
#include <orca/operator.h>

static void finish(OrcaOperator *op)
{
    (void)op;
}

static const OrcaOperatorKind kind = {
#if defined(OLD)
    .size = offsetof(OrcaOperatorKind, finish),
#elif !defined(SIZELESS)
    .size = sizeof(OrcaOperatorKind),
#endif
    .name = "Odd",
    .open = finish,
    .finish = finish,
};

static const OrcaOperatorKind *const kinds[] = {&kind, NULL};

#if defined(NAMELESS)
ORCA_EXPORT const OrcaPlugin another_name = {sizeof(OrcaPlugin), ORCA_ABI, NULL, kinds};
#elif defined(FUTURE)
ORCA_EXPORT const OrcaPlugin orca_plugin = {sizeof(OrcaPlugin), ORCA_ABI + 1, NULL, kinds};
#else
ORCA_EXPORT const OrcaPlugin orca_plugin = {sizeof(OrcaPlugin), ORCA_ABI, NULL, kinds};
#endif
