#include "catalog/commit/versions.h"

#include <format>

#include "base/codec.h"
#include "base/hash.h"
#include "base/invariant.h"
#include "catalog/artifacts/uploads.h"
#include "catalog/commit/heads.h"
#include "catalog/commit/outside_commits.h"
#include "catalog/commit/provenance.h"
#include "catalog/environments/namespaces.h"
#include "catalog/tables/search.h"
#include "iceberg/commit.h"
#include "iceberg/history.h"
#include "iceberg/layout.h"
#include "iceberg/snapshot_writer.h"
#include "iceberg/view.h"
#include "metastore/stores/catalog/artifacts.h"

namespace lochan::catalog {
namespace {

constexpr std::int64_t untended_files_min = 5;

// False if only compactions lead from the base's snapshot to the next one.
bool changes_rows(const iceberg::TableMetadata& base, const iceberg::TableMetadata& next) {
  const iceberg::Snapshot* snapshot = next.current_snapshot();
  for (std::size_t steps = 0; snapshot != base.current_snapshot() && steps < next.snapshots.size(); ++steps) {
    if (snapshot == nullptr || !iceberg::keeps_rows(*snapshot) || !snapshot->parent_id) return true;
    snapshot = next.find_snapshot(*snapshot->parent_id);
  }
  return snapshot != base.current_snapshot();
}

// A captured table that is truncated and filled again has nothing to compact, but its snapshots pile up.
bool leaves_work_for_maintenance(const iceberg::Snapshot& snapshot) {
  return snapshot.count("total-delete-files") != 0 || snapshot.count("total-data-files") >= untended_files_min ||
         snapshot.summary.contains(iceberg::capture_key);
}

// Whether they only add and remove snapshots, and move the current one.
bool are_only_about_snapshots(const IcebergJson& updates) {
  return std::ranges::all_of(updates, [](const IcebergJson& update) {
    const std::string& action = text_of(update, "action");
    return action == "add-snapshot" || action == "remove-snapshots" ||
           (action == "set-snapshot-ref" && text_of(update, "ref-name") == iceberg::main_branch);
  });
}

// Whether they concern a snapshot that the recent metadata may lack.
bool reaches_back(const iceberg::TableMetadata& recent, const IcebergJson& updates) {
  std::optional<std::int64_t> added;
  return iceberg::has_archive(recent) && std::ranges::any_of(updates, [&](const IcebergJson& update) {
           const std::string& action = text_of(update, "action");
           if (action == "add-snapshot") added = integer_of(field(update, "snapshot"), "snapshot-id");
           if (action != "set-snapshot-ref") return action == "remove-snapshots";
           return integer_of(update, "snapshot-id") != added;
         });
}

// What stays keeps its order.
void note_retired_snapshots(Version& version, const iceberg::TableMetadata& base, const iceberg::TableMetadata& next) {
  auto kept = next.snapshots.begin();
  for (const auto& snapshot : base.snapshots) {
    if (kept != next.snapshots.end() && *kept == snapshot) {
      ++kept;
    } else {
      version.retired_snapshots.push_back(snapshot);
    }
  }
}

// The metadata files that leave the log. Those of a branch's log are also those of `main`, and so stay.
Texts log_previous_file(const model::Environment& environment, const iceberg::TableMetadata& base,
                        iceberg::TableMetadata& next, const std::string& previous) {
  Texts left = iceberg::record_previous_metadata(next, previous, base.last_updated_ms);
  std::erase_if(left, [&](const std::string& file) {
    return !environment.is_main() || !storage::is_below(file, next.location) ||
           !storage::is_below(file, environment.managed_folder());
  });
  return left;
}

// Makes the version for each kind of change.
struct VersionMaker {
  Version operator()(const work::PutView& view) const {
    Version version = start(current ? current->id : TableId::make(), model::TableKind::view,
                            !current || (current->is_view() && !current->is_foreign_view()));
    version.table.view_sql = view.sql;
    version.table.view_reads = view.reads;
    version.table.view_columns = view.columns;
    version.derivations = derive_whole(lake, write, provenance(), version.table);
    version.table.provenance.view_sources = view.sources;
    return version;
  }

  Version operator()(const work::PutForeignView& change) const {
    Version version = start(change.view_id, model::TableKind::view, !current || current->is_foreign_view());
    const std::string previous = current ? current->metadata_location : "";
    const IcebergJson base = current ? parse_json(lake.store.read(previous))
                                     : iceberg::empty_view(change.view_id.text(), location_of(change.view_id));
    const IcebergJson view = iceberg::apply_view_commit(base, change.requirements, change.updates, now_ms());
    if (view["location"] != base["location"]) throw Error(ErrorKind::invalid, "The server chooses a view's location.");
    model::Table& table = version.table;
    table.location = text_of(view, "location");
    table.metadata_location = iceberg::metadata_file_location({.location = table.location}, previous);
    table.view_sql = text_or(iceberg::current_view_version(view)["representations"].front(), "sql");
    table.schema = iceberg::current_view_schema(view);
    version.alters_more = true;
    write_file(version, dump_json(view));
    return version;
  }

  Version operator()(const work::PutExternal& external) const {
    Version version = start(TableId::make(), model::TableKind::external, !current);
    version.is_write = false;
    version.table.location = external.files.folder;
    version.table.external_files = external.files;
    version.table.schema = external.schema;
    return version;
  }

  // The manifest is stored too, so that the files can be named without the metastore.
  Version operator()(const work::PutArtifact& put) const {
    protocol::ArtifactManifest manifest;
    std::int64_t number = 0;
    const TableId id = lake.metastore.read([&](Transaction& transaction) {
      const model::ArtifactUpload upload = require_upload(transaction, actor, target.name, put.upload_id);
      manifest = {stores::files_of(transaction, upload.id), upload.is_directory};
      number = stores::next_version_number(transaction, upload.table_id);
      return upload.table_id;
    });
    if (current && current->is_artifact() && current->id != id) {
      throw Error(ErrorKind::conflict, std::format("{} was created anew meanwhile.", current->name.dotted()),
                  "Upload it again.");
    }
    Version version = start(id, model::TableKind::artifact, !current || current->is_artifact());
    version.changes_rows = true;
    model::Table& table = version.table;
    table.location = std::format("{}/{}", actor.environment.artifacts_folder(), id);
    table.metadata_location = std::format("{}/manifests/{}-{}.json", table.location, number, new_id());
    table.snapshot_id = number;
    table.size_bytes = manifest.size_bytes();
    table.file_count = std::ssize(manifest.files);
    version.derivations = derive_whole(lake, write, provenance(), table);
    write_file(version, encode_text(manifest.checked()));
    return version;
  }

  Version operator()(const work::IcebergCommit& change) const {
    Version version = start(change.table_id, model::TableKind::table, !current || current->is_managed());
    const auto recent = current ? lake.recent_metadata(*current)
                                : std::make_shared<const iceberg::TableMetadata>(
                                      iceberg::empty_metadata(change.table_id.text(), location_of(change.table_id)));
    const bool needs_past = current && (target.is_outside || reaches_back(*recent, change.updates));
    const auto base = needs_past ? lake.metadata(*current) : recent;
    const bool is_repeat = target.is_outside && has_landed(*base, change.updates);
    if (!is_repeat) iceberg::check_requirements(current ? base.get() : nullptr, change.requirements);
    if (is_repeat || change.updates.empty()) {
      if (!current) throw changed_meanwhile(target.name);
      return {.table = *current, .is_write = false};
    }
    auto metadata = apply(version, *base, change, next_file(*base));
    keep(version, *base, std::move(metadata), *recent);
    return version;
  }

  Version operator()(const work::PlainAppend& /*append*/) const { break_invariant("an append is committed alone"); }

  Version operator()(const work::CatalogEdit auto& /*edit*/) const {
    break_invariant("an edit of the catalog is committed alone");
  }

  // Writes the append's manifests.
  [[nodiscard]] work::IcebergCommit plan(Version& version, const iceberg::TableMetadata& base,
                                         const work::PlainAppend& append) const {
    iceberg::check_requirements(&base, append.requirements);
    iceberg::TableChange change{.summary = append.summary, .snapshot_id = append.snapshot_id};
    const iceberg::ManifestFile listed{.spec_id = base.default_spec_id, .added_files = append.file_count};
    for (const iceberg::ManifestEntry& entry : iceberg::decode_manifest(from_base64(append.manifest), listed).entries) {
      iceberg::check_in_table(entry.file->path, base.location);
      change.files.push_back(*entry.file);
    }
    iceberg::PlannedCommit planned = iceberg::plan_commit(lake.store, lake.manifests, base, change, now_ms());
    version.other_written_files = std::move(planned.written_files);
    return {.table_id = append.table_id, .updates = std::move(planned.commit.updates)};
  }

  // Sets all that the version tells of the table, whose metadata will be in that file.
  [[nodiscard]] iceberg::TableMetadata apply(Version& version, const iceberg::TableMetadata& base,
                                             const work::IcebergCommit& change, const std::string& file) const {
    iceberg::TableMetadata metadata = iceberg::apply_updates(base, change.updates, now_ms());
    if (metadata.uuid != base.uuid || metadata.location != base.location)
      throw Error(ErrorKind::invalid, "A commit cannot change a table's id or location; the server chooses both.");
    if (target.is_outside) check_outside_change(lake, base, metadata);
    note_retired_snapshots(version, base, metadata);

    // Our own deletes name each row once, so they can be subtracted. Another engine's may overlap, or name files long
    // gone.
    const iceberg::Snapshot* snapshot = metadata.current_snapshot();
    const bool was_counted = !current || current->row_count;
    const bool trusts_deletes =
        was_counted && (snapshot == base.current_snapshot() || (!target.is_outside && !change.restores));
    version.table = table_for(metadata, file, trusts_deletes);
    version.derivations = stamp_snapshots(lake, actor, write, provenance(), base, metadata, version.table);
    version.alters_more = !target.is_maintenance && !are_only_about_snapshots(change.updates);
    version.changes_rows = changes_rows(base, metadata);
    version.is_write = !target.is_maintenance && metadata.current_snapshot() != nullptr;
    version.needs_maintenance = version.is_write && leaves_work_for_maintenance(*metadata.current_snapshot());
    return metadata;
  }

  void keep(Version& version, const iceberg::TableMetadata& base, iceberg::TableMetadata metadata,
            const iceberg::TableMetadata& recent) const {
    if (current)
      version.obsolete_files = log_previous_file(actor.environment, base, metadata, current->metadata_location);
    version.written_file = version.table.metadata_location;
    store_metadata(lake, version, metadata, &recent);
    version.metadata = std::make_shared<const iceberg::TableMetadata>(std::move(metadata));
  }

  [[nodiscard]] std::string next_file(const iceberg::TableMetadata& base) const {
    return iceberg::metadata_file_location(base, current ? current->metadata_location : "", !follows_main());
  }

  [[nodiscard]] Version start(const TableId& id, model::TableKind kind, bool is_of_same_kind) const {
    if (!is_of_same_kind) {
      throw Error(ErrorKind::already_exists,
                  std::format("The name {} belongs to another kind of table or view.", target.name.dotted()),
                  "Delete that first, or use another name.");
    }
    if (current && current->id != id) throw changed_meanwhile(target.name);
    return {.table = {{.id = id, .kind = kind}}};
  }

  [[nodiscard]] model::Provenance provenance() const { return current ? current->provenance : model::Provenance(); }

  // A run's first file for a table is usually the one that `main` gets.
  [[nodiscard]] bool follows_main() const {
    return !actor.environment.at.branch && (!current || current->head_branch_id == BranchId(actor.environment.id));
  }

  [[nodiscard]] std::string location_of(const TableId& id) const {
    return table_location(actor.environment, target.name, id);
  }

  void write_file(Version& version, const std::string& content) const {
    version.written_file = version.table.metadata_location;
    lake.store.write(version.written_file, content);
  }

  Lake& lake;
  const Actor& actor;
  const TableWrite& write;
  const std::optional<model::Table>& current;
  const model::WriteTarget& target = write.target;
};

// Whether the fork is the trunk with one more current snapshot, so that their merge differs from it only in its time.
bool is_next_step(const iceberg::TableMetadata& fork, const iceberg::TableMetadata* trunk,
                  const std::string& previous) {
  const std::string& follows = fork.metadata_log.empty() ? std::string() : fork.metadata_log.back().location;
  return follows == previous && fork.snapshot_log.size() == (trunk != nullptr ? trunk->snapshot_log.size() : 0) + 1;
}

}  // namespace

model::TableHead Version::onto(model::TableHead latest) const {
  latest.metadata_location = table.metadata_location;
  latest.published_at = table.published_at;
  latest.provenance = table.provenance;
  latest.schema = table.schema;
  latest.view_columns = table.view_columns;
  latest.view_sql = table.view_sql;
  latest.view_reads = table.view_reads;
  latest.layout = table.layout;
  latest.snapshot_id = table.snapshot_id;
  latest.row_count = table.row_count;
  latest.size_bytes = table.size_bytes;
  latest.file_count = table.file_count;
  return latest;
}

Error changed_meanwhile(const TableName& name) {
  return {ErrorKind::commit_conflict, std::format("Someone else changed {} meanwhile.", name.dotted()), "Try again."};
}

model::Table table_for(const iceberg::TableMetadata& metadata, const std::string& metadata_location,
                       bool trusts_deletes) {
  const iceberg::Snapshot* snapshot = metadata.current_snapshot();
  const auto total = [&](const char* key) { return snapshot != nullptr ? snapshot->count(key) : 0; };
  std::optional<std::int64_t> rows = total("total-records");
  if (rows && total("total-delete-files") != 0) {
    const auto deleted = total("total-position-deletes");
    rows = trusts_deletes && deleted && total("total-equality-deletes") == 0 ? std::optional(*rows - *deleted)
                                                                             : std::nullopt;
  }
  return {{.id = TableId(metadata.uuid), .kind = model::TableKind::table, .location = metadata.location},
          {.metadata_location = metadata_location,
           .schema = iceberg::schema_to_json(metadata.schema()),
           .layout = iceberg::layout_of(metadata),
           .snapshot_id = snapshot != nullptr ? std::optional(snapshot->id) : std::nullopt,
           .row_count = rows,
           .size_bytes = total("total-files-size"),
           .file_count = total("total-data-files")}};
}

Version next_version(Lake& lake, const Actor& actor, const TableWrite& write,
                     const std::optional<model::Table>& current) {
  return std::visit(VersionMaker{lake, actor, write, current}, write.change.change);
}

std::vector<Version> appended_versions(Lake& lake, std::span<const Appender> appenders, const model::Table& current) {
  const std::optional<model::Table> first = current;
  const VersionMaker for_all{lake, appenders.front().actor, appenders.front().write, first};
  std::vector<Version> versions;
  try {
    std::optional<model::Table> latest = current;
    std::shared_ptr<const iceberg::TableMetadata> base;
    iceberg::TableMetadata metadata;
    std::string file;
    for (const auto& [actor, write] : appenders) {
      // The next one would look for a derivation that is not saved yet.
      if (latest->provenance != current.provenance) throw changed_meanwhile(current.name);
      const VersionMaker maker{lake, actor, write, latest};
      const auto& append = std::get<work::PlainAppend>(write.change.change);
      Version& version =
          versions.emplace_back(maker.start(append.table_id, model::TableKind::table, current.is_managed()));
      if (!base) {
        base = lake.recent_metadata(current);
        file = for_all.next_file(*base);
      }
      const iceberg::TableMetadata& before = versions.size() == 1 ? *base : metadata;
      metadata = maker.apply(version, before, maker.plan(version, before, append), file);
      static_cast<model::TableHead&>(*latest) = version.onto(latest->head());
    }
    for_all.keep(versions.back(), *base, std::move(metadata), *base);
  } catch (...) {
    for (const Version& version : versions) discard_files(lake, version);
    throw;
  }
  return versions;
}

void store_metadata(Lake& lake, Version& version, iceberg::TableMetadata& metadata,
                    const iceberg::TableMetadata* earlier) {
  const bool reuses_files = earlier != nullptr && !iceberg::has_archive(metadata);
  lake.archive.shorten(metadata, reuses_files ? iceberg::archive_files(*earlier) : std::vector<iceberg::ArchiveFile>(),
                       version.written_file, version.other_written_files);
  lake.store.write(version.written_file, iceberg::serialize_metadata(metadata));
}

void discard_files(Lake& lake, const Version& version) {
  if (!version.written_file.empty()) lake.store.discard(version.written_file);
  for (const std::string& file : version.other_written_files) lake.store.discard(file);
}

Version merged_version(Lake& lake, const model::Environment& environment, const model::Table& forked,
                       const std::optional<model::Table>& current) {
  Version version{.table = forked};
  if (!forked.is_managed() || forked.dropped_at || (current && current->metadata_location == forked.metadata_location))
    return version;
  const auto recent_trunk = current ? lake.recent_metadata(*current) : nullptr;
  const auto recent_fork = lake.recent_metadata(forked);
  const bool share_archive = !current || iceberg::archive_files(*recent_trunk) == iceberg::archive_files(*recent_fork);
  const auto trunk = share_archive ? recent_trunk : lake.metadata(*current);
  const std::string previous = current ? current->metadata_location : "";
  const auto fork = share_archive ? recent_fork : lake.metadata(forked);
  auto metadata = std::make_shared<iceberg::TableMetadata>(iceberg::joined(trunk.get(), *fork, now_ms()));
  if (trunk) version.obsolete_files = log_previous_file(environment, *trunk, *metadata, previous);
  const iceberg::Snapshot* snapshot = metadata->current_snapshot();
  version.needs_maintenance = snapshot != nullptr && leaves_work_for_maintenance(*snapshot);
  // Writing a file for each table, and deleting another, would make a run of small tables a tenth slower.
  if (share_archive && !iceberg::is_file_of_branch(forked.metadata_location) &&
      is_next_step(*fork, trunk.get(), previous)) {
    version.table.published_at = Time(std::chrono::milliseconds(metadata->last_updated_ms));
  } else {
    version.table.published_at.reset();
    version.written_file = version.table.metadata_location =
        iceberg::metadata_file_location(*metadata, previous, !environment.is_main());
    store_metadata(lake, version, *metadata, recent_trunk.get());
  }
  version.metadata = std::move(metadata);
  return version;
}

model::TableHead insert_table(Transaction& transaction, const Actor& actor, const model::CatalogView& view,
                              model::Table table) {
  // Other engines choose the id of a table that they have staged.
  if (stores::has_table(transaction, table.id))
    throw Error(ErrorKind::already_exists, std::format("A table with the UUID {} already exists.", table.id));
  const TableName name = table.name;
  table.name.namespace_path = ensure_namespace(transaction, actor, name.namespace_path);
  table.environment_id = actor.environment.id;
  table.owner_id = actor.caller.id;
  table.created_at = now();
  stores::insert(transaction, table);
  model::TableHead head = put_head(transaction, view, table, nullptr);
  index_for_search(transaction, actor.environment, table.id);
  actor.audit(transaction, table.is_artifact() ? "ARTIFACT_CREATED" : "TABLE_CREATED", name,
              {{"table_id", table.id}, {"kind", table.kind}});
  return head;
}

}  // namespace lochan::catalog
