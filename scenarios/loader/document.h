/* Reads a user's file as UTF-8 text, and XML text as a tree. */
#pragma once

#include "orca/model/node.h"

/* A whole file of up to 64 MiB. Errors read "cause; fix". */
GBytes *document_read(const char *path, GError **error);

/* UTF-8 with line feeds, from whatever base/text.h reads, or the encoding that XML declares. */
char *document_decode(GBytes *bytes, const char *path, GError **error);

/* Names lose their namespace prefix, and values the spaces around them. The root has its namespace
 * as the attribute `xmlns`. DTDs, and so entities, are refused; nothing else is ever opened. */
OrcaNode *document_parse(const char *text, const char *path, GError **error);
