/* Keeps a request beyond the call that carried it. */
#pragma once

#include "orca/site/message.h"

/* The copy owns all that it points to. Release that with orca_request_clear(). */
OrcaRequest orca_request_copy(const OrcaRequest *request);
void orca_request_clear(OrcaRequest *copy);
