#include "iceberg/manifest_cache.h"

#include <format>

#include "base/error.h"

namespace lochan::iceberg {
namespace {

using ManifestList = std::vector<ManifestFile>;

std::size_t bytes_of(const ManifestList& list) {
  std::size_t bytes = 0;
  for (const ManifestFile& each : list) {
    bytes += sizeof each + each.path.size() + (each.partitions.size() * sizeof(PartitionSummary));
  }
  return bytes;
}

std::size_t bytes_of(const Manifest& manifest) {
  std::size_t bytes = 0;
  for (const ManifestEntry& entry : manifest.entries) bytes += sizeof entry + weight_of(*entry.file);
  return bytes;
}

// The first word keeps the kinds apart, and what a manifest's entries inherit is part of its key.
std::string key_of(const std::string& list_location) { return "list " + list_location; }
std::string key_of(const ManifestFile& listed) {
  return std::format("manifest {} {} {} {}", listed.added_snapshot_id, listed.sequence_number, listed.spec_id,
                     listed.path);
}

Error unreadable(const std::string& location, std::string_view cause, const std::string& hint = {}) {
  return {ErrorKind::corrupt, std::format("The table's file {} cannot be read. {}", location, cause),
          hint.empty() ? "Restore it from a backup." : hint};
}

template <typename Value>
std::shared_ptr<const Value> keep(storage::Lru& items, std::string key, Value value) {
  auto shared = std::make_shared<const Value>(std::move(value));
  items.insert(std::move(key), shared, bytes_of(*shared));
  return shared;
}

// Two threads may both decode a file that neither finds.
template <typename Value, typename Decode>
std::shared_ptr<const Value> load(storage::Lru& items, storage::Store& store, std::string key,
                                  const std::string& location, Decode decode) {
  if (auto found = items.find<Value>(key)) return found;
  const std::string content = store.read(location);
  try {
    return keep(items, std::move(key), decode(content));
  } catch (const Error& error) {
    throw unreadable(location, error.what(), error.hint());
  }
}

}  // namespace

std::size_t weight_of(const DataFile& file) {
  std::size_t bytes = sizeof file + file.path.size() + (file.split_offsets.size() * sizeof(std::int64_t)) +
                      (file.partition.size() * 2 * sizeof(Literal));
  for (const ColumnStats& column : file.columns) {
    bytes += sizeof column + (column.lower ? column.lower->size() : 0) + (column.upper ? column.upper->size() : 0);
  }
  return bytes;
}

std::shared_ptr<const ManifestList> ManifestCache::list(storage::Store& store, const std::string& location) {
  return load<ManifestList>(items, store, key_of(location), location, decode_manifest_list);
}

std::shared_ptr<const Manifest> ManifestCache::manifest(storage::Store& store, const ManifestFile& listed) {
  return load<Manifest>(items, store, key_of(listed), listed.path,
                        [&](std::string_view content) { return decode_manifest(content, listed); });
}

void ManifestCache::remember(const std::string& location, ManifestList list) {
  keep(items, key_of(location), std::move(list));
}

void ManifestCache::remember(const ManifestFile& listed, Manifest manifest) {
  keep(items, key_of(listed), std::move(manifest));
}

void check_in_table(const std::string& path, const std::string& table_location) {
  if (storage::is_below(path, table_location)) return;
  throw Error(ErrorKind::corrupt,
              std::format("The file {} is not under the table's location, {}.", path, table_location),
              "Write the table's files there.");
}

std::shared_ptr<const ManifestList> manifests_of(storage::Store& store, ManifestCache& cache,
                                                 const std::string& table_location, const Snapshot& snapshot) {
  check_in_table(snapshot.manifest_list, table_location);
  auto list = cache.list(store, snapshot.manifest_list);
  // A list that was cut after its header would read as an empty table.
  if (list->empty() && snapshot.count("total-data-files").value_or(0) > 0) {
    throw unreadable(snapshot.manifest_list, "It is empty, but its snapshot has files.");
  }
  for (const ManifestFile& listed : *list) check_in_table(listed.path, table_location);
  return list;
}

}  // namespace lochan::iceberg
