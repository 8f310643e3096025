#include "iceberg/snapshot_writer.h"

#include <algorithm>
#include <bit>
#include <format>
#include <ranges>

#include "base/error.h"
#include "base/ids.h"

namespace lochan::iceberg {
namespace {

// A manifest's tier is the logarithm of its file count to this base. When a tier has this many manifests they merge
// into one of a higher tier, so an entry is rewritten once for each tier, and each tier holds only a few manifests.
constexpr unsigned merge_width = 8;

int tier_of(std::int64_t files) {
  return (static_cast<int>(std::bit_width(static_cast<std::uint64_t>(files))) - 1) / std::countr_zero(merge_width);
}

// Keeps a manifest to some tens of megabytes, which bounds the pause and the memory of a merge.
std::int64_t manifest_entries_max(int last_column_id) {
  return std::max<std::int64_t>(64, 500'000 / (std::int64_t{last_column_id} + 8));
}

Error unsupported(std::string_view what) {
  return {ErrorKind::invalid, std::format("The table has {}, so this write is not supported.", what),
          "Write to another table."};
}

struct Tally {
  std::int64_t files = 0;
  std::int64_t records = 0;
  std::int64_t bytes = 0;

  void add(const DataFile& file) {
    ++files;
    records += file.record_count;
    bytes += file.size_bytes;
  }
};

class SnapshotWriter {
 public:
  // `table` is the base with the commit's other updates applied.
  SnapshotWriter(storage::Store& store, ManifestCache& cache, const TableMetadata& table,
                 std::vector<std::string>& written_files)
      : store_(store),
        cache_(cache),
        table_(table),
        parent_(table.current_snapshot()),
        entries_max_(manifest_entries_max(table.last_column_id)),
        written_files_(written_files) {
    snapshot_.id = random_positive();
    snapshot_.sequence_number = table.last_sequence_number + 1;
    if (parent_ != nullptr) snapshot_.parent_id = parent_->id;
  }

  Json write(const TableChange& change) {
    if (!std::ranges::find(table_.partition_specs, table_.default_spec_id, &Layout::id)->empty()) {
      throw unsupported("partitions");
    }
    if (parent_ != nullptr) {
      const auto manifests = manifests_of(store_, cache_, *parent_);
      std::ranges::copy_if(*manifests, std::back_inserter(kept_),
                           [](const auto& each) { return each.live_files() > 0; });
    }
    // A commit's files stay together and in order, ahead of any deleted entries: scans rely on it for the rows' order.
    if (change.kind == WriteKind::append) merge_crowded_tiers(std::ssize(change.files));
    for (const DataFile& file : change.files) add(file);
    if (change.kind == WriteKind::replace) delete_kept_files();

    std::vector<ManifestFile> list;
    for (const auto entries : entries_ | std::views::chunk(entries_max_)) list.push_back(write_manifest(entries));
    std::ranges::reverse(list);
    std::ranges::move(kept_, std::back_inserter(list));

    Json json = {{"snapshot-id", snapshot_.id},
                 {"sequence-number", snapshot_.sequence_number},
                 {"timestamp-ms", table_.last_updated_ms},
                 {"schema-id", table_.current_schema_id},
                 {"summary", summary(change, list)}};
    if (parent_ != nullptr) json["parent-snapshot-id"] = parent_->id;
    const std::string location =
        write_file(std::format("snap-{}", snapshot_.id), encode_manifest_list(snapshot_, list));
    json["manifest-list"] = location;
    cache_.remember(location, std::move(list));
    return json;
  }

 private:
  [[nodiscard]] bool can_rewrite(const ManifestFile& listed) const {
    return listed.content == ManifestContent::data && listed.spec_id == table_.default_spec_id && !listed.key_metadata;
  }

  // Takes over the live entries of a manifest that the snapshot no longer lists.
  void take_entries(const ManifestFile& listed, EntryStatus status) {
    const auto manifest = cache_.manifest(store_, listed);
    if (manifest->partitioned) throw unsupported("partitions");
    for (const ManifestEntry& entry : manifest->entries) {
      if (entry.status == EntryStatus::deleted) continue;
      ManifestEntry& taken = entries_.emplace_back(entry);
      taken.status = status;
      if (status == EntryStatus::deleted) {
        taken.snapshot_id = snapshot_.id;
        deleted_.add(*entry.file);
      }
    }
  }

  // The new files count as a manifest too, and all that merges is written once, together with them.
  void merge_crowded_tiers(std::int64_t new_files) {
    const std::int64_t files_max = entries_max_ / merge_width;
    for (int tier = 0; tier <= tier_of(files_max); ++tier) {
      const auto in_tier = [&](const ManifestFile& each) {
        return can_rewrite(each) && each.live_files() <= files_max && tier_of(each.live_files()) == tier;
      };
      const std::int64_t pending = new_files + std::ssize(entries_);
      const bool pending_in_tier = pending > 0 && tier_of(pending) == tier;
      if (std::ranges::count_if(kept_, in_tier) + (pending_in_tier ? 1 : 0) < merge_width) continue;
      for (const ManifestFile& listed : kept_ | std::views::reverse) {
        if (in_tier(listed)) take_entries(listed, EntryStatus::existing);
      }
      std::erase_if(kept_, in_tier);
    }
    std::ranges::stable_sort(entries_, {}, &ManifestEntry::sequence_number);
  }

  void add(const DataFile& file) {
    if (file.content != FileContent::data || file.path.empty() || file.record_count < 0 || file.size_bytes < 0) {
      throw Error(ErrorKind::invalid, std::format("The file '{}' cannot be added as a data file.", file.path));
    }
    added_.add(file);
    entries_.push_back({.status = EntryStatus::added,
                        .snapshot_id = snapshot_.id,
                        .sequence_number = snapshot_.sequence_number,
                        .file_sequence_number = snapshot_.sequence_number,
                        .file = std::make_shared<const DataFile>(file)});
  }

  void delete_kept_files() {
    for (const ManifestFile& listed : kept_) {
      if (!can_rewrite(listed)) throw unsupported("delete files, encryption or files of an earlier partitioning");
      take_entries(listed, EntryStatus::deleted);
    }
    kept_.clear();
  }

  std::string write_file(std::string_view name, std::string_view content) {
    std::string location = std::format("{}/{}.avro", metadata_folder(table_), name);
    store_.write(location, content);
    written_files_.push_back(location);
    return location;
  }

  ManifestFile write_manifest(std::span<const ManifestEntry> entries) {
    const std::string content =
        encode_manifest(table_.schema(), table_.default_spec_id, ManifestContent::data, entries);
    ManifestFile listed{.path = write_file(new_id() + "-m", content),
                        .size_bytes = std::ssize(content),
                        .spec_id = table_.default_spec_id,
                        .sequence_number = snapshot_.sequence_number,
                        .min_sequence_number = snapshot_.sequence_number,
                        .added_snapshot_id = snapshot_.id};
    for (const ManifestEntry& entry : entries) {
      const std::int64_t rows = entry.file->record_count;
      if (entry.status == EntryStatus::added) {
        ++listed.added_files;
        listed.added_rows += rows;
      } else if (entry.status == EntryStatus::existing) {
        ++listed.existing_files;
        listed.existing_rows += rows;
        listed.min_sequence_number = std::min(listed.min_sequence_number, entry.sequence_number);
      } else {
        ++listed.deleted_files;
        listed.deleted_rows += rows;
      }
    }
    cache_.remember(listed, {.entries = {entries.begin(), entries.end()}});
    return listed;
  }

  [[nodiscard]] std::map<std::string, std::string> summary(const TableChange& change,
                                                           const std::vector<ManifestFile>& list) const {
    std::map<std::string, std::string> result = change.summary;
    const auto set = [&](const std::string& key, std::int64_t value) { result[key] = std::to_string(value); };
    result["operation"] = "append";
    set("added-data-files", added_.files);
    set("added-records", added_.records);
    set("added-files-size", added_.bytes);
    if (deleted_.files > 0) {
      result["operation"] = added_.files > 0 ? "overwrite" : "delete";
      set("deleted-data-files", deleted_.files);
      set("deleted-records", deleted_.records);
      set("removed-files-size", deleted_.bytes);
    }

    Tally total;
    std::int64_t delete_files = 0;
    for (const ManifestFile& each : list) {
      if (each.content == ManifestContent::deletes) {
        delete_files += each.live_files();
      } else {
        total.files += each.live_files();
        total.records += each.added_rows + each.existing_rows;
      }
    }
    set("total-data-files", total.files);
    set("total-records", total.records);
    set("total-delete-files", delete_files);

    // The list does not hold these totals. One that the parent lacks stays unknown.
    const auto carry = [&](const std::string& key, std::int64_t added) {
      const bool from_zero = parent_ == nullptr || change.kind == WriteKind::replace;
      if (const auto before = from_zero ? std::optional<std::int64_t>(0) : parent_->count(key))
        set(key, *before + added);
    };
    carry("total-files-size", added_.bytes);
    carry("total-position-deletes", 0);
    carry("total-equality-deletes", 0);
    return result;
  }

  storage::Store& store_;
  ManifestCache& cache_;
  const TableMetadata& table_;
  const Snapshot* parent_;
  std::int64_t entries_max_;
  std::vector<std::string>& written_files_;
  Snapshot snapshot_;
  std::vector<ManifestFile> kept_;      // The parent's manifests that stay listed, newest first.
  std::vector<ManifestEntry> entries_;  // For the new manifests.
  Tally added_, deleted_;
};

Json requirements_of(const TableMetadata& base) {
  const Snapshot* current = base.current_snapshot();
  return Json::array({
      {{"type", "assert-table-uuid"}, {"uuid", base.uuid}},
      {{"type", "assert-ref-snapshot-id"},
       {"ref", main_branch},
       {"snapshot-id", current == nullptr ? Json() : Json(current->id)}},
      {{"type", "assert-current-schema-id"}, {"current-schema-id", base.current_schema_id}},
      {{"type", "assert-last-assigned-field-id"}, {"last-assigned-field-id", base.last_column_id}},
  });
}

void add_schema_updates(Json& updates, const TableMetadata& base, const EvolvedSchema& evolved) {
  Json schema = schema_to_json(evolved.schema);
  schema["schema-id"] = schema_id_for(base, evolved.schema);
  updates.push_back({{"action", "add-schema"}, {"schema", schema}, {"last-column-id", evolved.last_column_id}});
  updates.push_back({{"action", "set-current-schema"}, {"schema-id", -1}});
}

Commit creating_commit(const TableMetadata& base, const std::optional<EvolvedSchema>& schema) {
  if (!schema) throw Error(ErrorKind::invalid, "A new table needs a schema.");
  Commit commit;
  commit.requirements.push_back({{"type", "assert-create"}});
  Json& updates = commit.updates;
  updates.push_back({{"action", "assign-uuid"}, {"uuid", base.uuid}});
  updates.push_back({{"action", "upgrade-format-version"}, {"format-version", format_version}});
  add_schema_updates(updates, base, *schema);
  updates.push_back({{"action", "add-spec"}, {"spec", {{"spec-id", 0}, {"fields", Json::array()}}}});
  updates.push_back({{"action", "set-default-spec"}, {"spec-id", -1}});
  updates.push_back({{"action", "add-sort-order"}, {"sort-order", {{"order-id", 0}, {"fields", Json::array()}}}});
  updates.push_back({{"action", "set-default-sort-order"}, {"sort-order-id", -1}});
  updates.push_back({{"action", "set-location"}, {"location", base.location}});
  updates.push_back({{"action", "set-properties"}, {"updates", {{"write.parquet.compression-codec", "zstd"}}}});
  return commit;
}

// The branch keeps its retention settings.
Json move_main(const TableMetadata& base, std::int64_t snapshot_id) {
  const auto main = base.refs.find(main_branch);
  SnapshotRef ref = main == base.refs.end() ? SnapshotRef{} : main->second;
  ref.snapshot_id = snapshot_id;
  Json update = ref_to_json(ref);
  update["action"] = "set-snapshot-ref";
  update["ref-name"] = main_branch;
  return update;
}

}  // namespace

PlannedCommit plan_commit(storage::Store& store, ManifestCache& cache, const TableMetadata& base,
                          const TableChange& change, std::int64_t now_ms) {
  PlannedCommit planned;
  Commit& commit = planned.commit;
  if (base.schemas.empty()) {
    commit = creating_commit(base, change.schema);
  } else {
    commit.requirements = requirements_of(base);
    if (change.schema && schema_id_for(base, change.schema->schema) != base.current_schema_id) {
      add_schema_updates(commit.updates, base, *change.schema);
    }
  }
  const TableMetadata table = apply_updates(current_view(base), commit.updates, now_ms);
  if (!change.write_snapshot) {
    if (!change.files.empty()) throw Error(ErrorKind::invalid, "A change that adds files needs a snapshot.");
    return planned;
  }

  try {
    const Json snapshot = SnapshotWriter(store, cache, table, planned.written_files).write(change);
    planned.snapshot_id = integer_of(snapshot, "snapshot-id");
    commit.updates.push_back({{"action", "add-snapshot"}, {"snapshot", snapshot}});
    commit.updates.push_back(move_main(base, *planned.snapshot_id));
  } catch (...) {
    for (const std::string& location : planned.written_files) store.discard(location);
    throw;
  }
  return planned;
}

}  // namespace lochan::iceberg
