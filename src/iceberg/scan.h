#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "iceberg/manifest.h"
#include "iceberg/metadata.h"
#include "storage/store.h"

namespace lochan::iceberg {

// Decoded manifests and manifest lists, which never change. The least recently used go first. Thread-safe.
class ManifestCache {
 public:
  explicit ManifestCache(std::size_t bytes_max = std::size_t{64} << 20U);
  ~ManifestCache();

  std::shared_ptr<const std::vector<ManifestFile>> list(storage::Store& store, const std::string& location);
  std::shared_ptr<const Manifest> manifest(storage::Store& store, const ManifestFile& listed);

  // Spares a writer from reading back what it has just written.
  void remember(const std::string& location, std::vector<ManifestFile> list);
  void remember(const ManifestFile& listed, Manifest manifest);

  [[nodiscard]] std::size_t size_bytes() const;  // An estimate.

 private:
  struct State;
  std::unique_ptr<State> state_;
};

std::shared_ptr<const std::vector<ManifestFile>> manifests_of(storage::Store& store, ManifestCache& cache,
                                                              const Snapshot& snapshot);

// The snapshot's data files in the order they were written. Throws `invalid` if it has delete files or files that are
// not plain Parquet, since reading the data files alone would then give wrong rows.
std::vector<std::shared_ptr<const DataFile>> live_files(storage::Store& store, ManifestCache& cache,
                                                        const Snapshot& snapshot);

}  // namespace lochan::iceberg
