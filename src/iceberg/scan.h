#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "iceberg/manifest_cache.h"

namespace lochan::iceberg {

// A data file, with the delete files that may apply to it.
struct ScanFile : ManifestEntry {
  std::vector<const DataFile*> deletes;
};

// What is known of one column of one file. An absent bound is an unknown one.
struct Extent {
  bool may_have_null = true;
  bool may_have_value = true;
  std::optional<Literal> lower;
  std::optional<Literal> upper;  // Absent too if there may be a NaN, which SQL sorts above every number.
};

struct ColumnExtents {
  std::vector<Extent> by_file;
  Extent whole;
};

// The live files of one snapshot. Thread-safe.
class FileSet {
 public:
  FileSet() = default;
  FileSet(const TableMetadata& table, std::vector<ManifestEntry> data, std::vector<ManifestEntry> delete_files);

  [[nodiscard]] const std::vector<ScanFile>& files() const { return files_; }  // In the order they were written.
  [[nodiscard]] const std::vector<ManifestEntry>& deletes() const { return deletes_; }
  [[nodiscard]] const ScanFile* find(std::string_view path) const;
  [[nodiscard]] std::int64_t stored_rows() const { return stored_rows_; }  // Deleted ones included.
  // Decoded when first asked for.
  [[nodiscard]] const ColumnExtents& extents(const Field& column) const;

 private:
  void attach_deletes(const TableMetadata& table);

  std::vector<ScanFile> files_;
  std::vector<ManifestEntry> deletes_;
  std::unordered_map<std::string_view, std::size_t> by_path_;
  std::int64_t stored_rows_ = 0;
  mutable std::mutex mutex_;
  mutable std::map<int, ColumnExtents> extents_;
};

// A null snapshot has no files. Throws `invalid` for files that are not plain Parquet, and `corrupt` for any outside
// the table's location.
std::shared_ptr<const FileSet> live_files(storage::Store& store, ManifestCache& cache, const TableMetadata& table,
                                          const Snapshot* snapshot);

}  // namespace lochan::iceberg
