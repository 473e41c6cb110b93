/* The standard operators, one library's worth. */
#pragma once

#include <orca/operator.h>

extern const OrcaOperatorKind source_kind;
extern const OrcaOperatorKind work_kind;
extern const OrcaOperatorKind filter_kind;
extern const OrcaOperatorKind split_kind;
extern const OrcaOperatorKind merge_kind;
extern const OrcaOperatorKind aggregate_kind;
extern const OrcaOperatorKind shed_kind;
extern const OrcaOperatorKind translate_kind;
extern const OrcaOperatorKind sink_kind;
extern const OrcaOperatorKind import_kind;
extern const OrcaOperatorKind export_kind;
extern const OrcaOperatorKind file_source_kind;
extern const OrcaOperatorKind directory_source_kind;
extern const OrcaOperatorKind tcp_source_kind;
extern const OrcaOperatorKind file_sink_kind;
extern const OrcaOperatorKind tcp_sink_kind;
extern const OrcaOperatorKind store_source_kind;
extern const OrcaOperatorKind store_sink_kind;
