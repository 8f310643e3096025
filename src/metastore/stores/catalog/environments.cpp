#include "metastore/stores/catalog/environments.h"

#include "base/text.h"
#include "metastore/sql.h"
#include "metastore/stores/catalog/layers.h"

namespace lochan::stores {

using model::Environment;
using model::EnvironmentRecord;
using model::Namespace;

void insert(Transaction& transaction, const EnvironmentRecord& environment) {
  Sql(transaction).insert("environments", environment, {{"key", to_lower(environment.name)}});
  Sql(transaction)
      .execute("INSERT INTO branches (id, environment_id, name, version) VALUES (?1, ?2, 'main', 0)",
               {environment.main_branch(), environment.id});
  Sql(transaction)
      .execute("INSERT INTO branch_layers (branch_id, depth, layer_id) VALUES (?1, 0, ?1)", {environment.id});
}

void update(Transaction& transaction, const EnvironmentId& id, const Updates<EnvironmentRecord>& updates) {
  Sql(transaction).update("environments", id, updates);
}

EnvironmentRecord get(Transaction& transaction, const EnvironmentId& id) {
  return Sql(transaction).one<EnvironmentRecord>("SELECT * FROM environments WHERE id = ?1", {id});
}

Environment environment_of(Transaction& transaction, const EnvironmentId& id) {
  return Sql(transaction).one<Environment>("SELECT id, name, storage_root FROM environments WHERE id = ?1", {id});
}

bool is_protected(Transaction& transaction, const EnvironmentId& id) {
  return Sql(transaction).one<bool>("SELECT is_protected FROM environments WHERE id = ?1", {id});
}

bool is_deleted(Transaction& transaction, const EnvironmentId& id) {
  return !Sql(transaction).any("SELECT id FROM environments WHERE id = ?1 AND deleted_at IS NULL", {id});
}

std::optional<EnvironmentRecord> find_unpurged_environment(Transaction& transaction, std::string_view name) {
  return Sql(transaction)
      .first<EnvironmentRecord>("SELECT * FROM environments WHERE key = ?1 AND purged_at IS NULL", {to_lower(name)});
}

std::optional<Environment> find_environment(Transaction& transaction, std::string_view name) {
  return Sql(transaction)
      .first<Environment>("SELECT id, name, storage_root FROM environments WHERE key = ?1 AND deleted_at IS NULL",
                          {to_lower(name)});
}

std::vector<EnvironmentRecord> list_environments(Transaction& transaction, bool with_purged) {
  return Sql(transaction)
      .all<EnvironmentRecord>("SELECT * FROM environments WHERE purged_at IS NULL OR ?1 ORDER BY key", {with_purged});
}

bool mark_purged(Transaction& transaction, const EnvironmentId& id) {
  // No name starts with a dot, so this frees its name.
  const char* sql = "UPDATE environments SET key = '.' || id, purged_at = ?2 WHERE id = ?1 AND purged_at IS NULL";
  return Sql(transaction).execute(sql, {id, now()}) > 0;
}

StorageClaim storage_claim(Transaction& transaction, const EnvironmentId& id) {
  return Sql(transaction)
      .one<StorageClaim>(
          "SELECT ownership, coalesce(nullif(claim, ''), id) AS claim, write_clock FROM environments WHERE id = ?1",
          {id});
}

void begin_take_over(Transaction& transaction, const EnvironmentId& id) {
  using Record = model::EnvironmentRecord;
  update(transaction, id, {{&Record::ownership, model::Ownership::taking_over}, {&Record::claim, new_id()}});
}

bool claim_unmarked_roots(Transaction& transaction) {
  const auto unmarked = Sql(transaction).all<EnvironmentId>("SELECT id FROM environments WHERE claim = ''");
  for (const EnvironmentId& id : unmarked) update(transaction, id, {{&model::EnvironmentRecord::claim, new_id()}});
  return !unmarked.empty();
}

void advance_write_clock(Transaction& transaction, const EnvironmentId& id) {
  Sql(transaction)
      .execute(
          "UPDATE environments SET write_clock = CASE WHEN write_clock < ?2 THEN ?2 ELSE write_clock + 1 END "
          "WHERE id = ?1",
          {id, now().time_since_epoch().count()});
}

Texts deployed_repositories(Transaction& transaction, const EnvironmentId& environment) {
  return Sql(transaction)
      .all<std::string>("SELECT repository FROM deployments WHERE environment_id = ?1", {environment});
}

Texts capture_names(Transaction& transaction, const EnvironmentId& environment) {
  return Sql(transaction).all<std::string>("SELECT name FROM captures WHERE environment_id = ?1", {environment});
}

std::vector<DeployedCode> deployed_code(Transaction& transaction, const EnvironmentId& environment) {
  return Sql(transaction)
      .all<DeployedCode>(
          "SELECT DISTINCT repository, code_uri FROM project_versions "
          "WHERE environment_id = ?1 AND commit_sha IS NOT NULL",
          {environment});
}

void insert(Transaction& transaction, const BranchId& branch, const Namespace& added) {
  Sql(transaction)
      .insert("namespaces", added, {{"branch_id", branch}, {"key", to_lower(added.path)}, {"created_at", now()}});
}

void save_properties(Transaction& transaction, const BranchId& branch, const Namespace& changed) {
  Sql(transaction)
      .execute("UPDATE namespaces SET properties = ?3 WHERE branch_id = ?1 AND key = ?2",
               {branch, to_lower(changed.path), changed.properties});
}

void remove_namespace(Transaction& transaction, const BranchId& branch, std::string_view path) {
  Sql(transaction).execute("DELETE FROM namespaces WHERE branch_id = ?1 AND key = ?2", {branch, to_lower(path)});
}

std::optional<Namespace> find_namespace(Transaction& transaction, const BranchId& branch, std::string_view path) {
  return Sql(transaction)
      .first<Namespace>("SELECT path, properties FROM namespaces WHERE branch_id = ?1 AND key = ?2",
                        {branch, to_lower(path)});
}

Texts namespace_paths(Transaction& transaction, const BranchId& branch) {
  return Sql(transaction).all<std::string>("SELECT path FROM namespaces WHERE branch_id = ?1", {branch});
}

Page<Namespace> list_namespaces(Transaction& transaction, const BranchId& branch, const std::string& parent,
                                std::optional<std::int64_t> depth, const PageRequest& request,
                                const std::function<bool(const Namespace&)>& is_visible) {
  Listing listing("namespaces", "path, properties FROM namespaces", "key", false);
  listing.where("branch_id = ?", branch);
  if (!parent.empty()) listing.where("substr(key, 1, length(?)) = ?", to_lower(parent) + '.');
  if (depth) listing.where("length(key) - length(replace(key, '.', '')) < ?", *depth + std::ssize(split(parent, '.')));
  return listing.page<Namespace>(transaction, request, is_visible);
}

bool is_namespace_empty(Transaction& transaction, const model::Environment& environment, std::string_view path) {
  const std::string key = to_lower(path);
  return !Sql(transaction)
              .any(std::format("SELECT key FROM {} WHERE branch_id = ?1 AND namespace_key = ?2 AND dropped_at IS NULL "
                               "UNION ALL SELECT key FROM namespaces WHERE branch_id = ?1 "
                               "AND substr(key, 1, length(?3)) = ?3 LIMIT 1",
                               tables_view(environment)),
                   {environment.namespace_branch(), key, key + '.'});
}

}  // namespace lochan::stores
