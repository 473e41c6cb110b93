/* Lists the standard operators for the loader. */
#include "kinds.h"

ORCA_OPERATORS(&source_kind, &work_kind, &filter_kind, &split_kind, &merge_kind, &aggregate_kind,
               &shed_kind, &translate_kind, &sink_kind, &import_kind, &export_kind,
               &file_source_kind, &directory_source_kind, &tcp_source_kind, &file_sink_kind,
               &tcp_sink_kind, &store_source_kind, &store_sink_kind);
