#include "iceberg/scan.h"

#include <algorithm>
#include <format>
#include <list>
#include <mutex>
#include <ranges>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"

namespace lochan::iceberg {
namespace {

using ManifestList = std::vector<ManifestFile>;

std::size_t weight_of(const ManifestList& list) {
  std::size_t bytes = 0;
  for (const ManifestFile& each : list) {
    bytes += sizeof each + each.path.size() + (each.partitions.size() * sizeof(PartitionSummary));
  }
  return bytes;
}

std::size_t weight_of(const Manifest& manifest) {
  std::size_t bytes = 0;
  for (const ManifestEntry& entry : manifest.entries) {
    const DataFile& file = *entry.file;
    bytes += sizeof entry + sizeof file + file.path.size() + (file.split_offsets.size() * sizeof(std::int64_t));
    for (const ColumnStats& column : file.columns) {
      bytes += sizeof column + (column.lower ? column.lower->size() : 0) + (column.upper ? column.upper->size() : 0);
    }
  }
  return bytes;
}

// The first word keeps the two kinds apart, and what a manifest's entries inherit is part of its key.
std::string key_of(const std::string& list_location) { return "list " + list_location; }

std::string key_of(const ManifestFile& listed) {
  return std::format("manifest {} {} {}", listed.added_snapshot_id, listed.sequence_number, listed.path);
}

Error unreadable(const std::string& location, std::string_view cause, const std::string& hint = {}) {
  return {ErrorKind::corrupt, std::format("The table's file {} cannot be read. {}", location, cause),
          hint.empty() ? "Restore it from a backup." : hint};
}

}  // namespace

struct ManifestCache::State {
  struct Item {
    std::string key;
    std::shared_ptr<const void> value;
    std::size_t bytes;
  };

  std::shared_ptr<const void> find(const std::string& key) {
    const std::scoped_lock lock(mutex);
    const auto found = index.find(key);
    if (found == index.end()) return nullptr;
    items.splice(items.begin(), items, found->second);
    return found->second->value;
  }

  template <typename Value>
  std::shared_ptr<const Value> insert(std::string key, Value value) {
    const std::size_t weight = weight_of(value) + sizeof(Item) + key.size();
    auto shared = std::make_shared<const Value>(std::move(value));
    const std::scoped_lock lock(mutex);
    if (weight > bytes_max || index.contains(key)) return shared;
    items.push_front({std::move(key), shared, weight});
    index.emplace(items.front().key, items.begin());
    for (bytes += weight; bytes > bytes_max; items.pop_back()) {
      bytes -= items.back().bytes;
      index.erase(items.back().key);
    }
    return shared;
  }

  // Reads outside the lock, so two threads may both decode a file that neither finds.
  template <typename Value, typename Decode>
  std::shared_ptr<const Value> load(storage::Store& store, std::string key, const std::string& location,
                                    Decode decode) {
    if (auto found = find(key)) return std::static_pointer_cast<const Value>(std::move(found));
    const std::string content = store.read(location);
    try {
      return insert(std::move(key), decode(content));
    } catch (const Error& error) {
      throw unreadable(location, error.what(), error.hint());
    }
  }

  std::size_t bytes_max = 0;
  std::size_t bytes = 0;
  std::mutex mutex;
  std::list<Item> items;  // The most recently used comes first.
  std::unordered_map<std::string_view, std::list<Item>::iterator> index;
};

ManifestCache::ManifestCache(std::size_t bytes_max) : state_(std::make_unique<State>()) {
  state_->bytes_max = bytes_max;
}

ManifestCache::~ManifestCache() = default;

std::shared_ptr<const ManifestList> ManifestCache::list(storage::Store& store, const std::string& location) {
  return state_->load<ManifestList>(store, key_of(location), location, decode_manifest_list);
}

std::shared_ptr<const Manifest> ManifestCache::manifest(storage::Store& store, const ManifestFile& listed) {
  return state_->load<Manifest>(store, key_of(listed), listed.path,
                                [&](std::string_view content) { return decode_manifest(content, listed); });
}

void ManifestCache::remember(const std::string& location, ManifestList list) {
  state_->insert(key_of(location), std::move(list));
}

void ManifestCache::remember(const ManifestFile& listed, Manifest manifest) {
  state_->insert(key_of(listed), std::move(manifest));
}

std::size_t ManifestCache::size_bytes() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->bytes;
}

std::shared_ptr<const ManifestList> manifests_of(storage::Store& store, ManifestCache& cache,
                                                 const Snapshot& snapshot) {
  auto list = cache.list(store, snapshot.manifest_list);
  // A list that was cut after its header would read as an empty table.
  if (list->empty() && snapshot.count("total-data-files").value_or(0) > 0) {
    throw unreadable(snapshot.manifest_list, "It is empty, but its snapshot has files.");
  }
  return list;
}

std::vector<std::shared_ptr<const DataFile>> live_files(storage::Store& store, ManifestCache& cache,
                                                        const Snapshot& snapshot) {
  const auto list = manifests_of(store, cache, snapshot);
  std::vector<std::pair<std::int64_t, std::shared_ptr<const DataFile>>> numbered;
  for (const ManifestFile& listed : *list | std::views::reverse) {  // Lists hold the newest first.
    if (listed.live_files() == 0) continue;
    if (listed.content == ManifestContent::deletes) {
      throw Error(ErrorKind::invalid, "The table has delete files, which are not supported.",
                  "Rewrite its data files with the engine that deleted the rows.");
    }
    const auto manifest = cache.manifest(store, listed);
    for (const ManifestEntry& entry : manifest->entries) {
      if (entry.status == EntryStatus::deleted) continue;
      if (to_lower(entry.file->format) != "parquet" || entry.file->key_metadata) {
        throw Error(ErrorKind::invalid, std::format("The table's file {} is not plain Parquet.", entry.file->path),
                    "Rewrite the table as Parquet without encryption.");
      }
      numbered.emplace_back(entry.sequence_number, entry.file);
    }
  }
  std::ranges::stable_sort(numbered, {}, [](const auto& each) { return each.first; });
  std::vector<std::shared_ptr<const DataFile>> files;
  files.reserve(numbered.size());
  for (auto& each : numbered) files.push_back(std::move(each.second));
  return files;
}

}  // namespace lochan::iceberg
