#include "catalog/commits.h"

#include <algorithm>
#include <format>

#include "base/clock.h"
#include "base/ids.h"
#include "base/text.h"
#include "catalog/namespaces.h"
#include "catalog/protection.h"
#include "catalog/search.h"
#include "iceberg/commit.h"
#include "iceberg/snapshot_writer.h"

namespace lochan::catalog {
namespace {

using access::Action;

constexpr std::size_t declared_columns_max = 1000;

Error changed_meanwhile(const TableName& name) {
  return {ErrorKind::commit_conflict, std::format("Someone else changed {} meanwhile.", name.dotted()), "Try again."};
}

std::string_view operation_on(const std::optional<Table>& table) { return table ? "write_table" : "create_table"; }

// A table's next version, written but not yet pointed to.
struct Version {
  std::string id;
  Json columns = Json::object();  // Of its row in the metastore.
  std::shared_ptr<const iceberg::TableMetadata> metadata;
  std::vector<std::string> obsolete_files;
};

Version next_view(const std::optional<Table>& current, const Json& view) {
  return {.id = current ? current->id : new_id(),
          .columns = {{"kind", "VIEW"},
                      {"view_sql", text_of(view, "sql")},
                      {"view_reads", texts_of(view, "reads")},
                      {"columns", list_of(view, "columns")},
                      {"last_write_at", iso_now()}}};
}

Version next_table(Lake& lake, const Actor& actor, const TableName& name, const std::optional<Table>& current,
                   const Json& change) {
  Version version{.id = text_of(change, "table_id")};
  if (current && current->id != version.id) throw changed_meanwhile(name);
  const auto base = current ? lake.metadata(*current)
                            : std::make_shared<const iceberg::TableMetadata>(iceberg::empty_metadata(
                                  version.id, table_location(actor.environment, name, version.id)));
  iceberg::check_requirements(current ? base.get() : nullptr, list_of(change, "requirements"));
  if (list_of(change, "updates").empty()) {
    if (!current) throw changed_meanwhile(name);
    return version;
  }

  auto metadata = std::make_shared<iceberg::TableMetadata>(iceberg::apply_updates(*base, change["updates"], now_ms()));
  if (metadata->uuid != base->uuid || metadata->location != base->location) {
    throw Error(ErrorKind::invalid, "A commit cannot change a table's id or location.");
  }
  const std::string previous = current ? text_of(current->row, "metadata_location") : "";
  if (current) version.obsolete_files = iceberg::record_previous_metadata(*metadata, previous, base->last_updated_ms);
  const std::string location = iceberg::metadata_file_location(*metadata, previous);
  lake.store.write(location, iceberg::serialize_metadata(*metadata));

  const iceberg::Snapshot* snapshot = metadata->current_snapshot();
  const auto total = [&](const char* key) { return snapshot != nullptr ? or_null(snapshot->count(key)) : Json(0); };
  version.columns = {{"kind", "TABLE"},
                     {"location", metadata->location},
                     {"metadata_location", location},
                     {"columns", iceberg::schema_to_json(metadata->schema())},
                     {"snapshot_id", snapshot != nullptr ? Json(snapshot->id) : Json()},
                     {"row_count", total("total-records")},
                     {"size_bytes", total("total-files-size")},
                     {"file_count", total("total-data-files")},
                     {"last_write_at", snapshot != nullptr ? Json(iso_now()) : Json()}};
  version.metadata = std::move(metadata);
  return version;
}

// Only a task sets or clears the kept mark. Anyone's write publishes a table that had nothing to show.
void set_state(Json& columns, const WriteTarget& target, const std::optional<Table>& current, const Json& change) {
  if (!target.repository.empty()) {
    columns["state"] = text_or(change, "state", table_state::published);
    columns["kept_by"] = text_of(columns, "state") == table_state::kept ? Json(target.repository) : Json();
    columns["project_docs"] = target.project_docs;
  } else if (!current || current->state() == table_state::not_published) {
    columns["state"] = table_state::published;
  }
}

void insert_table(Transaction& transaction, const Actor& actor, const TableName& name, const Version& version) {
  Json parent = find_namespace(transaction, actor.environment, name.namespace_path);
  if (parent.is_null()) parent = create_namespace(transaction, actor, name.namespace_path, Json::object());
  Json columns = {{"id", version.id},
                  {"environment_id", actor.environment.id},
                  {"key", name.key()},
                  {"namespace_key", to_lower(name.namespace_path)},
                  {"namespace", parent["path"]},
                  {"name", name.name},
                  {"owner_id", actor.caller.id},
                  {"created_at", iso_now()}};
  columns.update(version.columns);
  transaction.insert("tables", columns);
  actor.audit(transaction, "TABLE_CREATED", name, {{"table_id", version.id}, {"kind", columns["kind"]}});
}

void record_write(Transaction& transaction, const Actor& actor, const WriteTarget& target, const Version& version,
                  const Json& change) {
  const Json& snapshot_id = field(version.columns, "snapshot_id");
  if (snapshot_id.is_null() && !change.contains("view")) return;
  actor.audit(transaction, "TABLE_WRITE", target.name,
              {{"table_id", version.id},
               {"snapshot_id", snapshot_id},
               {"written_by", target.written_by},
               {"watermark", field(change, "watermark")}});
  for (const Json& source : list_of(change, "sources")) {
    transaction.insert("lineage", {{"source_id", text_of(source, "id")},
                                   {"source_snapshot_id", field(source, "snapshot_id")},
                                   {"target_id", version.id},
                                   {"target_snapshot_id", snapshot_id},
                                   {"written_by", target.written_by},
                                   {"created_at", iso_now()}});
  }
}

}  // namespace

WriteTarget WriteTarget::from_json(const Json& json) {
  return {.name = TableName::parse(text_of(json, "name")),
          .written_by = text_of(json, "written_by"),
          .creates_namespace = flag_of(json, "creates_namespace"),
          .repository = text_or(json, "repository"),
          .project_docs = field(json, "project_docs")};
}

Json WriteTarget::to_json() const {
  return {{"name", name.dotted()},
          {"written_by", written_by},
          {"creates_namespace", creates_namespace},
          {"repository", repository},
          {"project_docs", project_docs}};
}

std::optional<Table> check_writable(Transaction& transaction, const Actor& actor, const WriteTarget& target) {
  const TableName& name = target.name;
  auto table = find_table(transaction, actor.environment, name.dotted());
  const access::Scope scope = actor.table_scope(name, table ? table->id : "");
  if (const Action needed = table ? Action::write_table : Action::create_table; !actor.caller.may(needed, scope)) {
    // Whoever may create tables here is bound to learn that a name is taken.
    if (actor.caller.may(Action::create_table, scope)) throw actor.caller.refusal(needed, scope);
    throw table_refusal(transaction, actor, Action::write_table, name);
  }
  check_protection(transaction, actor, operation_on(table), name);
  if (!table) {
    check_table_name(name);
    if (!target.creates_namespace) require_namespace(transaction, actor, name.namespace_path);
  }
  return table;
}

// The name is only for people who browse the folder; the id makes it unique.
std::string table_location(const Environment& environment, const TableName& name, const std::string& table_id) {
  std::string label = name.key().substr(0, 100);
  std::ranges::replace_if(label, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
  return std::format("{}/managed/{}-{}", environment.storage_root, label, table_id);
}

void commit(Lake& lake, const Actor& actor, const WriteTarget& target, const Json& change,
            const std::function<void(Transaction&)>& also) {
  const std::scoped_lock turn(lake.commit_mutex(target.name));
  const auto current =
      lake.metastore.read([&](Transaction& transaction) { return check_writable(transaction, actor, target); });
  const bool is_view = change.contains("view");
  if (current && current->is_view() != is_view) throw changed_meanwhile(target.name);
  Version version =
      is_view ? next_view(current, change["view"]) : next_table(lake, actor, target.name, current, change);
  set_state(version.columns, target, current, change);

  bool is_refused = true;
  try {
    lake.metastore.write([&](Transaction& transaction) {
      const auto latest = check_writable(transaction, actor, target);
      const auto pointer = [](const auto& table) {
        return table ? pick(table->row, {"id", "metadata_location"}) : Json();
      };
      if (pointer(latest) != pointer(current)) throw changed_meanwhile(target.name);
      admit_write(transaction, actor, operation_on(current), target.name);
      if (!current) insert_table(transaction, actor, target.name, version);
      if (current && !version.columns.empty()) transaction.update("tables", version.id, version.columns);
      const auto changes = [&](const char* key) {
        return version.columns.contains(key) && version.columns[key] != latest->row[key];
      };
      if (!latest || changes("columns") || changes("project_docs")) index_for_search(transaction, version.id);
      record_write(transaction, actor, target, version, change);
      also(transaction);
      is_refused = false;
    });
  } catch (const Error& error) {
    if (is_refused) {
      if (version.metadata) lake.store.discard(text_of(version.columns, "metadata_location"));
      throw;
    }
    // A COMMIT that fails may still have landed, so nobody may delete a file on our word.
    throw Error(ErrorKind::unreachable, std::format("The commit may or may not have landed. {}", error.what()),
                error.hint());
  }
  if (version.metadata) lake.remember(text_of(version.columns, "metadata_location"), version.metadata);
  for (const std::string& file : version.obsolete_files) lake.store.discard(file);
}

Json create_empty_table(Lake& lake, const Actor& actor, const TableName& name, const Json& columns) {
  if (columns.size() > declared_columns_max) {
    throw Error(ErrorKind::invalid,
                std::format("A table can be declared with at most {} columns.", declared_columns_max));
  }
  std::vector<iceberg::Field> fields;
  for (const Json& column : columns) {
    fields.push_back({.name = text_of(column, "name"),
                      .type = iceberg::parse_type(text_of(column, "type")),
                      .required = !flag_of(column, "nullable", true)});
  }
  const std::string id = new_id();
  const iceberg::TableChange change{.schema = iceberg::new_table_schema(std::move(fields)), .write_snapshot = false};
  iceberg::ManifestCache unused;
  const auto base = iceberg::empty_metadata(id, table_location(actor.environment, name, id));
  const iceberg::Commit planned = iceberg::plan_commit(lake.store, unused, base, change, now_ms()).commit;
  Json shown;
  try {
    commit(lake, actor, {.name = name},
           {{"table_id", id}, {"requirements", planned.requirements}, {"updates", planned.updates}},
           [&](Transaction& transaction) { shown = show_table(transaction, actor, table_by_id(transaction, id)); });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::commit_conflict) throw;
    throw Error(ErrorKind::already_exists, std::format("The table '{}' already exists.", name.dotted()));
  }
  return shown;
}

}  // namespace lochan::catalog
