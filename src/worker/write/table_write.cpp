#include "worker/write/table_write.h"

#include <format>

#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"
#include "engine/data_files.h"
#include "engine/exact_types.h"
#include "iceberg/history.h"
#include "model/manifest.h"
#include "worker/write/unpublished_files.h"
#include "worker/write/write_checks.h"

namespace lochan::worker {
namespace {

using iceberg::Evolution;

constexpr int commit_attempts_max = 200;

std::vector<iceberg::Field> fields_of(const engine::Rows& rows, const std::vector<iceberg::Field>& chosen_types) {
  std::vector<iceberg::Field> fields = rows.fields();
  for (const iceberg::Field& chosen : chosen_types) {
    const auto found =
        std::ranges::find(fields, to_lower(chosen.name), [](const auto& each) { return to_lower(each.name); });
    if (found == fields.end())
      throw Error(ErrorKind::invalid, std::format("The file has no column {}.", excerpt(chosen.name)));
    found->type = chosen.type;
  }
  return fields;
}

std::optional<std::int64_t> current_snapshot_of(const iceberg::TableMetadata& table) {
  const iceberg::Snapshot* snapshot = table.current_snapshot();
  return snapshot != nullptr ? std::optional(snapshot->id) : std::nullopt;
}

// Field and spec ids in files already written stay right only while these do not change.
bool has_same_shape(const iceberg::TableMetadata& a, const iceberg::TableMetadata& b) {
  return a.uuid == b.uuid && a.current_schema_id == b.current_schema_id && a.last_column_id == b.last_column_id &&
         a.default_spec_id == b.default_spec_id && a.partition_specs.size() == b.partition_specs.size() &&
         a.default_sort_order_id == b.default_sort_order_id && a.sort_orders.size() == b.sort_orders.size();
}

// Whether replacing the table only makes again what the last such job made from elsewhere, so that nothing is lost.
bool only_rebuilds(const work::Order& order, const Target& target) {
  if (const auto* ingest = std::get_if<work::Ingest>(&order)) return !ingest->options.copy.full_refresh.value_or(false);
  if (std::holds_alternative<work::Capture>(order)) return true;
  const auto* task = std::get_if<work::BuildTask>(&order);
  if (task == nullptr || !task->asset || !target.is_own_build) return false;
  const project::Asset& asset = *task->asset;
  if (asset.is_copied()) return !task->full_refresh;
  return asset.write == project::Write::replace && !std::ranges::contains(asset.reads, target.name.key(), to_lower);
}

Error changed_meanwhile(const TableName& name) {
  return {ErrorKind::commit_conflict, std::format("Someone else changed {} meanwhile.", name.dotted()), "Try again."};
}

}  // namespace

TableWrite::TableWrite(Job& job, Target target, iceberg::WriteKind kind)
    : lineage{.is_whole = kind == iceberg::WriteKind::replace},
      job_(job),
      target_(std::move(target)),
      change_{.kind = kind, .write_snapshot = kind == iceberg::WriteKind::replace} {
  if (kind == iceberg::WriteKind::replace) require_replaceable();
}

void TableWrite::require_replaceable() const {
  if (target_.has_policy && target_.is_published && !only_rebuilds(job_.assignment.order, target_))
    target_.require_no_policy("would replace what they cannot see");
}

TableWrite::~TableWrite() {
  for (const std::string& file : superseded_files_) job_.resources.store.discard(file);
  if (!may_delete_files() || broken_invariant_count() != broken_invariants_before_) return;
  const iceberg::TableMetadata& base = target_.metadata;
  try {
    invariant(target_.exists || (!base.uuid.empty() && base.location.ends_with(base.uuid)),
              "a new table's folder is named after its id");
    discard_unpublished(job_.resources.store, base, files());
  } catch (...) {
    return;  // A broken invariant logs itself, and a sweep finds the files.
  }
  // Nobody else knows the location of a table that was never created.
  if (!target_.exists) job_.resources.store.discard_below(base.location);
}

bool TableWrite::may_delete_files() const { return owns_files_ && !job_.may_have_committed(); }

void TableWrite::set_schema(iceberg::EvolvedSchema schema) {
  if (target_.has_policy && target_.is_published && change_.kind != iceberg::WriteKind::replace &&
      !iceberg::lost_columns(target_.metadata.schema(), schema.schema.fields).empty())
    target_.require_no_policy("would drop values that they cannot see");
  change_.schema = schema.changed ? std::optional(std::move(schema)) : std::nullopt;
}

void TableWrite::derive(const Inputs& inputs, const Making& making) {
  if (making.reads.empty()) return;
  model::WriteLineage made = lineage_of_table(inputs, making, reshaped());
  lineage.links = std::move(made.links);
  lineage.recipe = std::move(made.recipe);
}

void TableWrite::set_kind(iceberg::WriteKind kind) {
  change_.kind = kind;
  change_.write_snapshot = kind == iceberg::WriteKind::compact || row_count() > 0;
}

void TableWrite::follow(const std::vector<iceberg::Field>& fields, Evolution evolution, std::string_view evolve_hint) {
  const iceberg::TableMetadata& base = target_.metadata;
  if (const auto lost = keeps_columns_ && target_.is_published ? iceberg::lost_columns(base.schema(), fields)
                                                               : std::vector<std::string>();
      !lost.empty()) {
    throw Error(
        ErrorKind::schema_mismatch,
        std::format("Within a major version, no column may be dropped or retyped, as {} would be.", join(lost, ", ")),
        "Raise the major `version` in lochan.yaml, which builds new tables beside the old ones.");
  }
  try {
    // Nobody has seen the columns of a table that was never published.
    iceberg::EvolvedSchema schema = target_.exists
                                        ? iceberg::evolve_schema(base.schema(), base.last_column_id, fields,
                                                                 target_.is_published ? evolution : Evolution::full)
                                        : iceberg::new_table_schema(fields);
    if (evolution == Evolution::full || change_.kind == iceberg::WriteKind::replace)
      engine::note_exact_types(schema, fields, keeps_exact_types_);
    set_schema(std::move(schema));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::schema_mismatch) throw;
    throw Error(error.kind(), error.what(), std::string(evolve_hint));
  }
}

void TableWrite::follow_rows(engine::Rows& rows, Evolution evolution, std::string_view evolve_hint,
                             const std::vector<iceberg::Field>& chosen_types) {
  if (evolution != Evolution::exact || !target_.is_published)
    follow(keeps_exact_types_ ? engine::exact_fields(rows) : fields_of(rows, chosen_types), evolution, evolve_hint);
}

void TableWrite::write(engine::Rows& rows, Evolution evolution, std::string_view evolve_hint) {
  follow_rows(rows, evolution, evolve_hint, {});
  write_rows(rows);
}

void TableWrite::write_rows(engine::Rows& rows) {
  const auto durability = target_.is_scratch ? storage::Durability::scratch : storage::Durability::durable;
  adopt(engine::write_data_files(job_.session(), rows, reshaped(), durability));
}

void TableWrite::adopt(std::vector<iceberg::DataFile> files) {
  for (const iceberg::DataFile& file : files) counts_.inserted += file.record_count;
  std::ranges::move(files, std::back_inserter(change_.files));
  change_.write_snapshot = change_.write_snapshot || !change_.files.empty();
}

void TableWrite::write_changes(engine::Rows& changes) {
  const bool is_first = change_.files.empty() && change_.removed_files.empty();
  auto written = engine::write_changes(job_.session(), changes, reshaped(), is_first ? nullptr : draft_files());
  std::erase_if(change_.files, [&](const iceberg::DataFile& file) {
    const bool is_emptied = written.emptied_files.erase(file.path) > 0;
    if (is_emptied) superseded_files_.push_back(file.path);
    return is_emptied;
  });
  std::ranges::move(written.files, std::back_inserter(change_.files));
  change_.removed_files.merge(written.emptied_files);
  change_.write_snapshot = change_.write_snapshot || !change_.files.empty() || !change_.removed_files.empty();
  counts_ = {.inserted = counts_.inserted + written.counts.inserted,
             .updated = counts_.updated + written.counts.updated,
             .deleted = counts_.deleted + written.counts.deleted};
}

std::shared_ptr<const iceberg::FileSet> TableWrite::draft_files() const {
  const iceberg::TableMetadata table = reshaped();
  const auto stored =
      iceberg::live_files(job_.resources.store, job_.resources.manifests, table,
                          change_.kind == iceberg::WriteKind::replace ? nullptr : table.current_snapshot());
  std::vector<iceberg::ManifestEntry> data;
  std::vector<iceberg::ManifestEntry> deletes = stored->deletes();
  for (const iceberg::ManifestEntry& entry : stored->files()) {
    if (!change_.removed_files.contains(entry.file->path)) data.push_back(entry);
  }
  for (const iceberg::DataFile& file : change_.files) {
    (file.content == iceberg::FileContent::data ? data : deletes)
        .push_back({.sequence_number = table.last_sequence_number + 1,
                    .file = std::make_shared<const iceberg::DataFile>(file)});
  }
  return std::make_shared<const iceberg::FileSet>(table, std::move(data), std::move(deletes));
}

engine::Relation TableWrite::draft() const {
  auto table = std::make_shared<const iceberg::TableMetadata>(reshaped());
  return {.name = target_.name,
          .fields = table->schema().fields,
          .metadata = table,
          .files = draft_files(),
          .is_draft = true,
          .has_exact_types = keeps_exact_types_};
}

void TableWrite::begin_again() {
  require_replaceable();
  std::ranges::transform(change_.files, std::back_inserter(superseded_files_), &iceberg::DataFile::path);
  change_ = {.kind = iceberg::WriteKind::replace};
  counts_ = {};
  lineage.is_whole = true;
}

void TableWrite::write_query(std::string_view sql, const std::string& watermark, bool evolves,
                             std::string_view evolve_hint) {
  if (!watermark.empty()) target_.require_no_policy("might not see its true watermark");
  auto rows = job_.session().query(sql);
  if (!watermark.empty()) check_watermark(rows->fields(), watermark);
  if (!watermark.empty() && target_.is_published) {
    check_watermark_source(target_, watermark);
    rows = job_.session().query_above(sql, {.table = target_.name, .column = watermark}, watermark_bound_);
  }
  write(*rows, evolves ? Evolution::full : Evolution::add_columns, evolve_hint);
}

void TableWrite::follow_watermarked(const std::vector<iceberg::Field>& fields, const std::string& watermark,
                                    bool evolves, std::string_view evolve_hint) {
  if (!watermark.empty()) check_watermark(fields, watermark);
  follow(fields, evolves ? Evolution::full : Evolution::add_columns, evolve_hint);
}

std::string TableWrite::watermark_query(const std::string& watermark) const {
  if (watermark.empty() || !target_.is_published) return {};
  target_.require_no_policy("might not see its true watermark");
  check_watermark_source(target_, watermark);
  return std::format("SELECT max({}) AS highest FROM {}", sql_identifier(watermark), target_.name.sql());
}

void TableWrite::write_by_key(std::string_view sql, const engine::KeyedWrite& write, bool evolves,
                              std::string_view evolve_hint) {
  target_.require_no_policy("might not see every key");
  std::vector<iceberg::Field> fields = job_.session().query(sql)->fields();
  engine::KeyedWrite effective = write;
  if (write.watermark) check_watermark(fields, write.watermark->column);
  if (write.watermark && target_.is_published) check_watermark_source(target_, write.watermark->column);
  if (!target_.is_published) effective.watermark.reset();
  check_key(fields, write);
  if (!write.version_key.empty()) add_history_columns(fields, write);
  follow(fields, evolves ? Evolution::full : Evolution::add_columns, evolve_hint);

  apply_by_key(sql, effective);
}

void TableWrite::apply_by_key(std::string_view sql, const engine::KeyedWrite& write) {
  auto table = std::make_shared<const iceberg::TableMetadata>(reshaped());
  const iceberg::Snapshot* snapshot = change_.kind == iceberg::WriteKind::replace ? nullptr : table->current_snapshot();
  if (snapshot != nullptr) check_kept_columns(target_, table->schema(), write);
  engine::Relation stored{.fields = table->schema().fields, .metadata = table};
  if (snapshot != nullptr) stored.snapshot = *snapshot;
  write_changes(*job_.session().query_by_key(sql, std::move(stored), write, watermark_bound_));
}

work::TableChange TableWrite::publishing(work::Change change) const {
  work::TableChange described{.change = std::move(change), .derived = lineage};
  if (!watermark_bound_.empty()) described.watermark = watermark_bound_;
  return described;
}

void TableWrite::discard_plan() {
  invariant(planned_.written_files.empty() || may_delete_files(),
            "a write is planned again only if no commit can have taken its files");
  discard_unpublished(job_.resources.store, target_.metadata, std::exchange(planned_, {}).written_files);
}

void TableWrite::check_size() const {
  if (const auto& limit = job_.resources.settings.write_rows_max; limit && row_count() > *limit) {
    throw Error(ErrorKind::too_large,
                std::format("The write is over this instance's limit of {}.", counted(*limit, "row")),
                "Write it in parts, or raise LOCHAN_QUERY_LIMITS__MAX_WRITE_ROWS.");
  }
}

work::TableChange TableWrite::plan() {
  check_size();
  discard_plan();
  planned_ = iceberg::plan_commit(job_.resources.store, job_.resources.manifests, target_.metadata, change_, now_ms());
  if (!properties_.empty() && !planned_.commit.updates.empty())
    planned_.commit.updates.push_back({{"action", "set-properties"}, {"updates", properties_}});
  return publishing(change_of(target_.metadata, planned_.commit));
}

iceberg::TableMetadata TableWrite::staged() const {
  return iceberg::apply_updates(target_.metadata, planned_.commit.updates, now_ms());
}

work::TableChange TableWrite::plan_empty_table() {
  const iceberg::TableChange empty{.schema = change_.schema, .layout = change_.layout, .write_snapshot = false};
  const auto planned =
      iceberg::plan_commit(job_.resources.store, job_.resources.manifests, target_.metadata, empty, now_ms());
  return publishing(change_of(target_.metadata, planned.commit));
}

void TableWrite::rebase(Target latest) {
  if (!latest.exists && !target_.exists) return;
  if (!has_same_shape(latest.metadata, target_.metadata)) throw changed_meanwhile(target_.name);
  target_ = std::move(latest);
}

void TableWrite::catch_up(Basis basis) {
  const auto resolved = job_.resolve({.wants_target = true,
                                      .wants_growth = basis == Basis::rows,
                                      .grown_since = current_snapshot_of(target_.metadata)})
                            .target;
  if (!resolved) break_invariant("the server tells the target that it is asked for");
  Target latest(target_.name, *resolved);
  if (basis == Basis::snapshot || !has_same_shape(latest.metadata, target_.metadata) ||
      (basis == Basis::rows && !resolved->has_only_grown))
    throw changed_meanwhile(target_.name);
  target_ = std::move(latest);
}

// A large append keeps its manifest out of the server's memory, and is too rare to conflict often.
std::optional<work::PlainAppend> TableWrite::as_plain_append(Basis basis) const {
  constexpr std::int64_t statistics_max = 20'000;
  const iceberg::TableMetadata& table = target_.metadata;
  if (basis != Basis::none || change_.kind != iceberg::WriteKind::append || !target_.exists || change_.files.empty() ||
      !properties_.empty() || std::ssize(change_.files) * (table.last_column_id + 8) > statistics_max ||
      !has_same_shape(reshaped(), table))
    return std::nullopt;
  check_size();
  std::vector<iceberg::ManifestEntry> entries;
  for (const iceberg::DataFile& file : change_.files) {
    if (file.spec_id != table.default_spec_id) return std::nullopt;
    entries.push_back({.file = std::make_shared<const iceberg::DataFile>(file)});
  }
  const std::string manifest = iceberg::encode_manifest(
      table.schema(), iceberg::partition_spec(table, table.default_spec_id), iceberg::ManifestContent::data, entries);
  return work::PlainAppend{.table_id = TableId(table.uuid),
                           .requirements = iceberg::shape_requirements_of(table),
                           .snapshot_id = random_positive(),
                           .file_count = std::ssize(entries),
                           .manifest = to_base64(manifest),
                           .summary = change_.summary};
}

void TableWrite::commit(model::WriteOutcome outcome, const std::vector<model::TableRead>& sources, Basis basis) {
  if (basis == Basis::none && change_.kind == iceberg::WriteKind::append)
    change_.summary[iceberg::blind_append_key] = "true";
  Turn& turn = job_.resources.turn_for(target_.metadata.uuid);
  const auto append = as_plain_append(basis);
  std::unique_lock lock(turn.mutex, std::defer_lock);
  if (append) {
    planned_.snapshot_id = append->snapshot_id;
  } else {
    lock.lock();
  }
  bool is_behind = !append && basis != Basis::snapshot && turn.table_id == target_.metadata.uuid &&
                   turn.sequence_number > target_.metadata.last_sequence_number;
  for (int attempt = 1;; ++attempt, is_behind = true) {
    if (is_behind) catch_up(basis);
    work::TableChange change = append ? publishing(*append) : plan();
    change.sources = sources;
    if (outcome.statement_target) change.operation = to_string(outcome.statement_target->mode);
    outcome.counts = counts();
    try {
      job_.finish({.outcome = outcome, .change = std::move(change)});
      hand_over_files();
      if (append) return;
      turn.table_id = target_.metadata.uuid;
      turn.sequence_number = target_.metadata.last_sequence_number + (planned_.snapshot_id ? 1 : 0);
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::commit_conflict || job_.may_have_committed() || attempt == commit_attempts_max)
        throw;
      pause_for(std::chrono::microseconds(random_positive() % (std::min(attempt, 25) * 2000L)));
    }
  }
}

model::WriteCounts TableWrite::counts() const {
  const iceberg::SchemaDiff diff = change_.schema && target_.exists ? change_.schema->diff : iceberg::SchemaDiff();
  return {.rows_written = row_count(),
          .rows_inserted = counts_.inserted,
          .rows_updated = counts_.updated,
          .rows_deleted = counts_.deleted,
          .files_written = std::ssize(change_.files),
          .snapshot_id = planned_.snapshot_id ? planned_.snapshot_id : current_snapshot_of(target_.metadata),
          .watermark = watermark_bound_,
          .schema_diff = model::SchemaChanges{
              .added = diff.added, .dropped = diff.dropped, .renamed = diff.renamed, .retyped = diff.retyped}};
}

std::int64_t TableWrite::row_count() const { return counts_.inserted + counts_.updated + counts_.deleted; }

std::vector<std::string> TableWrite::files() const {
  std::vector<std::string> all = planned_.written_files;
  all.insert(all.end(), other_files_.begin(), other_files_.end());
  for (const iceberg::DataFile& file : change_.files) all.push_back(file.path);
  return all;
}

}  // namespace lochan::worker
