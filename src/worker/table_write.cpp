#include "worker/table_write.h"

#include <format>
#include <set>
#include <thread>

#include "base/ids.h"
#include "base/text.h"
#include "engine/data_files.h"

namespace lochan::worker {
namespace {

using iceberg::Evolution;
using iceberg::TypeKind;

constexpr int commit_attempts_max = 200;

Error held_by_other_kind(const TableName& name, std::string_view kind) {
  return {ErrorKind::conflict, std::format("The name {} belongs to a {}.", name.dotted(), kind),
          std::format("Delete it first with `lochan table delete {}`, or use another name.", name.dotted())};
}

void check_watermark(const std::vector<iceberg::Field>& fields, const std::string& name) {
  const iceberg::Schema result{.fields = fields};
  const iceberg::Field* column = result.find(name);
  if (column == nullptr) {
    throw Error(ErrorKind::invalid,
                std::format("The result has no column {} to serve as the watermark.", excerpt(name)),
                "Select that column, or name another.");
  }
  static constexpr std::array ordered{TypeKind::int32, TypeKind::int64,     TypeKind::decimal,
                                      TypeKind::date,  TypeKind::timestamp, TypeKind::timestamptz};
  if (!std::ranges::contains(ordered, column->type.kind)) {
    throw Error(ErrorKind::invalid,
                std::format("The watermark {} is a {}.", excerpt(name), iceberg::type_name(column->type)),
                "Use a column of an integer, decimal, date or timestamp type.");
  }
}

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

// Field ids in files already written stay right only while these do not change.
bool has_same_columns(const iceberg::TableMetadata& a, const iceberg::TableMetadata& b) {
  return a.uuid == b.uuid && a.current_schema_id == b.current_schema_id && a.last_column_id == b.last_column_id;
}

}  // namespace

Target::Target(TableName table, const Json& resolved) : name(std::move(table)), exists(resolved.contains("kind")) {
  if (text_or(resolved, "kind") == "VIEW") throw held_by_other_kind(name, "view");
  is_published = exists && text_of(resolved, "state") != "not_published";
  has_policy = !field(resolved, "policy").is_null();
  metadata = exists ? iceberg::parse_metadata(text_of(resolved, "metadata"))
                    : iceberg::empty_metadata(text_of(resolved, "id"), text_of(resolved, "location"));
}

TableWrite::TableWrite(Job& job, Target target, iceberg::WriteKind kind)
    : job_(job), target_(std::move(target)), change_{.kind = kind} {}

TableWrite::~TableWrite() {
  if (!owns_files_ || job_.may_have_committed()) return;
  // Nobody else knows the location of a table that was never created.
  if (!target_.exists) job_.resources.store.discard_below(target_.metadata.location);
  for (const std::string& file : files()) job_.resources.store.discard(file);
}

void TableWrite::write(engine::Rows& rows, Evolution evolution, std::string_view evolve_hint,
                       const std::vector<iceberg::Field>& chosen_types) {
  const iceberg::TableMetadata& base = target_.metadata;
  if (!target_.exists) {
    change_.schema = iceberg::new_table_schema(fields_of(rows, chosen_types));
  } else if (evolution != Evolution::exact || !target_.is_published) {
    const std::vector<iceberg::Field> fields = fields_of(rows, chosen_types);
    try {
      // Nobody has seen the columns of a table that was never published.
      auto evolved = iceberg::evolve_schema(base.schema(), base.last_column_id, fields,
                                            target_.is_published ? evolution : Evolution::full);
      if (evolved.changed) change_.schema = std::move(evolved);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::schema_mismatch) throw;
      throw Error(error.kind(), error.what(), std::string(evolve_hint));
    }
  }
  change_.files = engine::write_data_files(job_.session(), rows,
                                           change_.schema ? change_.schema->schema : base.schema(), base.location);
  change_.write_snapshot = change_.kind == iceberg::WriteKind::replace || !change_.files.empty();
}

void TableWrite::write_query(std::string_view sql, const std::string& watermark, bool evolves,
                             std::string_view evolve_hint) {
  if (!watermark.empty() && target_.has_policy) {
    throw Error(
        ErrorKind::denied,
        std::format("A row filter or column mask on {} applies to the writer, who might not see its true watermark.",
                    target_.name.dotted()),
        "Write it as a principal that no policy on it names.");
  }
  auto rows = job_.session().query(sql);
  if (!watermark.empty()) check_watermark(rows->fields(), watermark);
  if (!watermark.empty() && target_.is_published) {
    if (target_.metadata.schema().find(watermark) == nullptr) {
      throw Error(ErrorKind::schema_mismatch,
                  std::format("The table {} has no column {} to take the watermark from.", target_.name.dotted(),
                              excerpt(watermark)),
                  "Name one of its columns, or delete the table so that it is built anew.");
    }
    rows = job_.session().query_above(sql, {.table = target_.name, .column = watermark}, watermark_bound_);
  }
  write(*rows, evolves ? Evolution::full : Evolution::add_columns, evolve_hint);
}

Json TableWrite::change_of(const iceberg::Commit& commit) const {
  return {{"table_id", target_.metadata.uuid},
          {"requirements", commit.requirements},
          {"updates", commit.updates},
          {"watermark", text_or_null(watermark_bound_)}};
}

void TableWrite::discard_plan() {
  for (const std::string& file : std::exchange(planned_, {}).written_files) job_.resources.store.discard(file);
}

Json TableWrite::plan() {
  discard_plan();
  planned_ = iceberg::plan_commit(job_.resources.store, job_.resources.manifests, target_.metadata, change_, now_ms());
  return change_of(planned_.commit);
}

iceberg::TableMetadata TableWrite::staged() const {
  return iceberg::apply_updates(target_.metadata, planned_.commit.updates, now_ms());
}

Json TableWrite::plan_empty_table() {
  const iceberg::TableChange empty{.schema = change_.schema, .write_snapshot = false};
  return change_of(
      iceberg::plan_commit(job_.resources.store, job_.resources.manifests, target_.metadata, empty, now_ms()).commit);
}

void TableWrite::commit(Json outcome, const Json& sources, bool depends_on_content) {
  for (int attempt = 1;; ++attempt) {
    Json change = plan();
    change["sources"] = sources;
    outcome.update(this->outcome());
    try {
      job_.finish({{"change", std::move(change)}, {"outcome", outcome}});
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::commit_conflict || depends_on_content || job_.may_have_committed() ||
          attempt == commit_attempts_max) {
        throw;
      }
      std::this_thread::sleep_for(std::chrono::microseconds(random_positive() % (std::min(attempt, 25) * 2000L)));
      Target latest(target_.name, job_.resolve({{"target", true}})["target"]);
      if (!has_same_columns(latest.metadata, target_.metadata)) throw;
      target_ = std::move(latest);
    }
  }
}

Json TableWrite::outcome() const {
  const iceberg::SchemaDiff diff = change_.schema && target_.exists ? change_.schema->diff : iceberg::SchemaDiff();
  const iceberg::Snapshot* before = target_.metadata.current_snapshot();
  const Json unchanged = before != nullptr ? Json(before->id) : Json();
  return {{"rows_written", row_count()},
          {"files_written", change_.files.size()},
          {"snapshot_id", planned_.snapshot_id ? Json(*planned_.snapshot_id) : unchanged},
          {"watermark", text_or_null(watermark_bound_)},
          {"schema_diff",
           {{"added", diff.added}, {"dropped", diff.dropped}, {"renamed", diff.renamed}, {"retyped", diff.retyped}}}};
}

std::int64_t TableWrite::row_count() const {
  std::int64_t count = 0;
  for (const iceberg::DataFile& file : change_.files) count += file.record_count;
  return count;
}

std::vector<std::string> TableWrite::files() const {
  std::vector<std::string> all = planned_.written_files;
  for (const iceberg::DataFile& file : change_.files) all.push_back(file.path);
  return all;
}

Json plan_view(Job& job, Inputs& inputs, const TableName& name, const std::string& sql,
               const engine::StatementFacts& facts) {
  if (text_or(inputs.target(), "kind") == "TABLE") throw held_by_other_kind(name, "table");
  if (inputs.has_opened(name)) {
    throw Error(ErrorKind::invalid, std::format("The view {} would read itself.", name.dotted()),
                "Give it another name.");
  }
  if (facts.lists_catalog) throw Error(ErrorKind::invalid, "A view cannot read information_schema or SHOW.");
  Json columns = Json::array();
  std::set<std::string> seen;
  for (const engine::Column& column : job.session().query(sql)->columns()) {
    if (!seen.insert(to_lower(column.name)).second) {
      throw Error(ErrorKind::invalid, std::format("Two columns are named {}.", excerpt(column.name)),
                  "Give one an alias.");
    }
    columns.push_back({{"name", column.name}, {"type", column.type}});
  }
  const std::string stored_sql(trim(sql));
  inputs.stage({.name = name, .view_sql = stored_sql});
  return {{"view", {{"sql", stored_sql}, {"columns", columns}, {"reads", facts.tables}}},
          {"sources", inputs.sources()}};
}

}  // namespace lochan::worker
