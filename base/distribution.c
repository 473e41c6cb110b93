/* Parses distributions and works out their moments. */
#include "base/distribution.h"
