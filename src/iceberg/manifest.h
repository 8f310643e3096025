#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/layout.h"
#include "iceberg/metadata.h"

// Manifests and manifest lists. Decoding throws `corrupt`.
namespace lochan::iceberg {

// The reserved fields of a position delete file.
inline constexpr int deleted_path_id = 2'147'483'546;
inline constexpr int deleted_position_id = 2'147'483'545;
// Ours, from the reserved range: in a rewritten data file, the snapshot that first wrote each row.
inline constexpr int writing_snapshot_id = 2'147'483'500;

struct ColumnStats {
  int field_id = 0;
  std::optional<std::int64_t> size_bytes, value_count, null_count, nan_count;  // Values include nulls and NaNs.
  std::optional<std::string> lower, upper;                                     // See bounds.h.

  bool operator==(const ColumnStats& other) const = default;
};

// The numbers of these three are stored.
enum class FileContent : std::uint8_t { data = 0, position_deletes = 1, equality_deletes = 2 };
enum class EntryStatus : std::uint8_t { existing = 0, added = 1, deleted = 2 };
enum class ManifestContent : std::uint8_t { data = 0, deletes = 1 };

struct DataFile {
  FileContent content = FileContent::data;
  std::string path;
  std::int64_t record_count = 0;
  std::int64_t size_bytes = 0;
  std::vector<ColumnStats> columns;
  std::string format = "PARQUET";
  std::vector<std::int64_t> split_offsets;
  std::vector<std::int64_t> equality_ids;
  std::optional<std::int64_t> sort_order_id;
  std::optional<std::string> key_metadata;
  std::optional<std::string> referenced_data_file;
  int spec_id = 0;
  Partition partition;

  [[nodiscard]] const ColumnStats* stats_of(int field_id) const;
  bool operator==(const DataFile& other) const = default;
};

// Decoding fills in what an entry inherits from its manifest.
struct ManifestEntry {
  EntryStatus status = EntryStatus::added;
  std::int64_t snapshot_id = 0;
  std::int64_t sequence_number = 0;
  std::optional<std::int64_t> file_sequence_number;  // Early writers of format 2 left it out.
  std::shared_ptr<const DataFile> file;
};

struct Manifest {
  std::vector<ManifestEntry> entries;
};

struct PartitionSummary {
  bool contains_null = false;
  std::optional<bool> contains_nan;
  std::optional<std::string> lower, upper;

  bool operator==(const PartitionSummary& other) const = default;
};

// An item of a manifest list.
struct ManifestFile {
  std::string path;
  std::int64_t size_bytes = 0;
  int spec_id = 0;
  ManifestContent content = ManifestContent::data;
  std::int64_t sequence_number = 0;
  std::int64_t min_sequence_number = 0;
  std::int64_t added_snapshot_id = 0;
  std::int64_t added_files = 0, existing_files = 0, deleted_files = 0;
  std::int64_t added_rows = 0, existing_rows = 0, deleted_rows = 0;
  std::vector<PartitionSummary> partitions;
  std::optional<std::string> key_metadata;

  [[nodiscard]] std::int64_t live_files() const { return added_files + existing_files; }
  bool operator==(const ManifestFile& other) const = default;
};

// Added entries leave their sequence numbers to be inherited.
std::string encode_manifest(const Schema& schema, const PartitionSpec& spec, ManifestContent content,
                            std::span<const ManifestEntry> entries);
Manifest decode_manifest(std::string_view bytes, const ManifestFile& listed);

std::string encode_manifest_list(const Snapshot& snapshot, std::span<const ManifestFile> manifests);
std::vector<ManifestFile> decode_manifest_list(std::string_view bytes);

}  // namespace lochan::iceberg
