#pragma once

#include <span>
#include <vector>

#include "base/json_fwd.h"
#include "iceberg/avro.h"
#include "iceberg/manifest.h"

// Partitions as manifests and manifest lists hold them. A value that is not of its field's type throws `invalid`.
namespace lochan::iceberg {

Json partition_avro_type(const PartitionSpec& spec);
void put_partition(avro::Writer& out, const PartitionSpec& spec, const Partition& partition);
std::vector<PartitionSummary> summarize_partitions(const PartitionSpec& spec, std::span<const ManifestEntry> entries);

}  // namespace lochan::iceberg
