#include "metastore/stores/catalog/branches.h"

#include "base/text.h"
#include "metastore/sql.h"

namespace lochan::stores {
namespace {

constexpr std::string_view made_by_users = "FROM branches WHERE parent_id = ?1 AND kind IN ('named', 'plan')";
// Of the branch ?1.
constexpr std::string_view own_heads = "FROM table_heads WHERE branch_id = ?1 AND to_version IS NULL";

void insert_own_layer(Sql& sql, const BranchId& branch) {
  sql.execute("INSERT INTO branch_layers (branch_id, depth, layer_id) VALUES (?1, 0, ?1)", {branch});
}

void copy_namespaces(Sql& sql, const BranchId& from, const BranchId& to) {
  sql.execute(
      "INSERT INTO namespaces (branch_id, key, path, properties, created_at) SELECT ?1, key, path, properties, "
      "created_at FROM namespaces WHERE branch_id = ?2 ON CONFLICT DO NOTHING",
      {to, from});
}

// Layers under this name show nothing. Like any, they keep the heads of their versions.
std::string savepoints_of(const BranchId& branch) { return branch.text() + " savepoints"; }

}  // namespace

void insert(Transaction& transaction, const model::Branch& branch) {
  Sql sql(transaction);
  sql.insert("branches", branch);
  insert_own_layer(sql, branch.id);
  if (branch.kind != model::BranchKind::run && branch.kind != model::BranchKind::transaction) {
    lay_over_main(transaction, branch);
    return;
  }
  sql.execute(
      "INSERT INTO branch_layers (branch_id, depth, layer_id, version, as_of) "
      "SELECT ?1, depth + 1, layer_id, version, as_of FROM branch_layers WHERE branch_id = ?2",
      {branch.id, branch.parent_id});
  if (branch.kind == model::BranchKind::run) return;
  sql.execute(
      "UPDATE branch_layers SET version = ?2, as_of = CASE WHEN layer_id = ?3 THEN ?4 END "
      "WHERE branch_id = ?1 AND depth > 0 AND version > ?2",
      {branch.id, branch.base_version, branch.environment_id, branch.as_of});
  copy_namespaces(sql, branch.parent_id, branch.id);
}

void update(Transaction& transaction, const BranchId& id, const Updates<model::Branch>& updates) {
  Sql(transaction).update("branches", id, updates);
}

void insert_past(Transaction& transaction, const model::Branch& past) {
  Sql sql(transaction);
  sql.insert("branches", past);
  sql.execute("UPDATE branch_layers SET depth = 2, as_of = ?2 WHERE branch_id = ?1 AND depth = 1",
              {past.parent_id, past.as_of});
  sql.execute("INSERT INTO branch_layers (branch_id, depth, layer_id) VALUES (?1, 1, ?2)", {past.parent_id, past.id});
}

void lay_over_main(Transaction& transaction, const model::Branch& branch) {
  Sql sql(transaction);
  sql.execute("DELETE FROM branch_layers WHERE branch_id = ?1 AND depth > 0", {branch.id});
  sql.execute("INSERT INTO branch_layers (branch_id, depth, layer_id, version, as_of) VALUES (?1, 1, ?2, ?3, ?4)",
              {branch.id, branch.environment_id, branch.base_version, branch.as_of});
  copy_namespaces(sql, BranchId(branch.environment_id), branch.id);
}

void pin_savepoint(Transaction& transaction, const BranchId& branch, model::CatalogVersion version) {
  Sql(transaction)
      .execute(
          "INSERT INTO branch_layers (branch_id, depth, layer_id, version) SELECT ?1, count(*), ?2, ?3 FROM "
          "branch_layers WHERE branch_id = ?1",
          {savepoints_of(branch), branch, version});
}

void roll_back(Transaction& transaction, const BranchId& branch, model::CatalogVersion to, Time time) {
  Sql sql(transaction);
  sql.execute(
      "UPDATE table_heads SET to_version = from_version, replaced_at = ?3, released_at = ?3 WHERE branch_id = ?1 AND "
      "from_version > ?2",
      {branch, to, now()});
  sql.execute(
      "UPDATE table_heads SET to_version = NULL, replaced_at = NULL WHERE branch_id = ?1 AND from_version <= ?2 AND "
      "to_version > ?2",
      {branch, to});
  sql.execute("DELETE FROM writes WHERE branch_id = ?1 AND committed_at > ?2", {branch, time});
  sql.execute("DELETE FROM lineage WHERE branch_id = ?1 AND created_at > ?2", {branch, time});
}

void remove(Transaction& transaction, const BranchId& id) {
  Sql sql(transaction);
  invariant(count_tables_changed_on(transaction, id) == 0, "a branch is removed only when its heads have ended");
  for (const char* attached :
       {"branch_layers", "branch_members", "namespaces", "writes", "lineage", "builds", "outlines"})
    sql.execute(std::format("DELETE FROM {} WHERE branch_id = ?1", attached), {id});
  sql.execute("DELETE FROM branch_layers WHERE branch_id = ?1", {savepoints_of(id)});
  sql.execute("DELETE FROM branches WHERE id = ?1", {id});
}

std::optional<model::Branch> find(Transaction& transaction, const BranchId& id) {
  return Sql(transaction).first<model::Branch>("SELECT * FROM branches WHERE id = ?1 AND kind <> 'main'", {id});
}

std::optional<model::Branch> find_branch(Transaction& transaction, const EnvironmentId& environment,
                                         std::string_view name) {
  static const std::string sql = std::format("SELECT * {} AND lower(name) = ?2", made_by_users);
  return Sql(transaction).first<model::Branch>(sql, {environment, to_lower(name)});
}

std::vector<model::Branch> list_branches(Transaction& transaction, const EnvironmentId& environment) {
  return Sql(transaction)
      .all<model::Branch>(std::format("SELECT * {} ORDER BY lower(name)", made_by_users), {environment});
}

std::int64_t count_branches(Transaction& transaction, const EnvironmentId& environment) {
  return Sql(transaction).value<std::int64_t>(std::format("SELECT count(*) AS n {}", made_by_users), {environment});
}

bool has_plans(Transaction& transaction, const EnvironmentId& environment) {
  return Sql(transaction).any("SELECT id FROM branches WHERE parent_id = ?1 AND kind = 'plan' LIMIT 1", {environment});
}

std::vector<model::Branch> hidden_branches_of(Transaction& transaction, const BranchId& parent) {
  return Sql(transaction)
      .all<model::Branch>("SELECT * FROM branches WHERE parent_id = ?1 AND kind IN ('run', 'past', 'transaction')",
                          {parent});
}

std::vector<model::Branch> expired_branches(Transaction& transaction) {
  return Sql(transaction).all<model::Branch>("SELECT * FROM branches WHERE expires_at <= ?1", {now()});
}

model::CatalogVersion main_version_beneath(Transaction& transaction, const BranchId& branch) {
  return Sql(transaction)
      .value<std::int64_t>("SELECT version FROM branch_layers WHERE branch_id = ?1 AND as_of IS NOT NULL", {branch});
}

bool add_member(Transaction& transaction, const BranchId& branch, const SubjectId& subject) {
  const char* sql = "INSERT INTO branch_members (branch_id, subject_id) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
  return Sql(transaction).execute(sql, {branch, subject}) > 0;
}

bool remove_member(Transaction& transaction, const BranchId& branch, const SubjectId& subject) {
  const char* sql = "DELETE FROM branch_members WHERE branch_id = ?1 AND subject_id = ?2";
  return Sql(transaction).execute(sql, {branch, subject}) > 0;
}

bool is_member(Transaction& transaction, const BranchId& branch, const PrincipalId& principal) {
  return Sql(transaction)
      .any(
          "SELECT subject_id FROM branch_members WHERE branch_id = ?1 "
          "AND (subject_id = ?2 OR subject_id IN (SELECT group_id FROM members WHERE principal_id = ?2))",
          {branch, principal});
}

Texts member_names(Transaction& transaction, const BranchId& branch) {
  return Sql(transaction)
      .all<std::string>(
          "SELECT 'principal ' || name AS member FROM branch_members JOIN principals ON id = subject_id "
          "WHERE branch_id = ?1 UNION ALL SELECT 'group ' || name FROM branch_members JOIN groups ON id = subject_id "
          "WHERE branch_id = ?1 ORDER BY 1",
          {branch});
}

std::vector<model::Table> tables_changed_on(Transaction& transaction, const BranchId& branch) {
  return Sql(transaction)
      .all<model::Table>("SELECT * FROM branch_tables WHERE branch_id = ?1 AND head_branch_id = ?1 ORDER BY key, id",
                         {branch});
}

std::string name_in_base(Transaction& transaction, const BranchId& branch, const TableId& table) {
  return Sql(transaction)
      .value<std::string>(
          "SELECT CASE WHEN dropped_at IS NULL THEN namespace || '.' || name END AS dotted FROM branch_layers AS l "
          "CROSS JOIN table_heads AS h WHERE l.branch_id = ?1 AND depth > 0 AND h.table_id = ?2 "
          "AND h.branch_id = layer_id AND from_version <= version AND (to_version IS NULL OR to_version > version) "
          "ORDER BY depth LIMIT 1",
          {branch, table});
}

std::int64_t count_tables_changed_on(Transaction& transaction, const BranchId& branch) {
  return Sql(transaction).value<std::int64_t>(std::format("SELECT count(*) AS n {}", own_heads), {branch});
}

void forget_records_without_head(Transaction& transaction, const BranchId& branch) {
  static constexpr auto records = std::to_array<std::array<std::string_view, 3>>({{"writes", "table_id", "table_id"},
                                                                                  {"lineage", "target_id", "table_id"},
                                                                                  {"builds", "table_key", "key"},
                                                                                  {"outlines", "table_key", "key"}});
  for (const auto& [table, column, of_head] : records) {
    Sql(transaction)
        .execute(std::format("DELETE FROM {} WHERE branch_id = ?1 AND {} NOT IN (SELECT {} {})", table, column, of_head,
                             own_heads),
                 {branch});
  }
}

void move_records(Transaction& transaction, const BranchId& branch, const model::Environment& parent, Time as_of) {
  Sql sql(transaction);
  const BranchId& unless_main = parent.at.branch;
  sql.execute("UPDATE writes SET branch_id = ?2, committed_at = ?3 WHERE branch_id = ?1", {branch, unless_main, now()});
  sql.execute("UPDATE lineage SET branch_id = ?2, created_at = ?3 WHERE branch_id = ?1", {branch, unless_main, now()});
  sql.execute("UPDATE artifact_versions SET branch_id = ?2 WHERE branch_id = ?1", {branch, unless_main});
  if (parent.is_main()) {
    sql.execute(
        "UPDATE tables SET fresh_at = CASE WHEN b.fresh_at < ?3 THEN b.fresh_at ELSE ?3 END "
        "FROM builds AS b CROSS JOIN table_heads AS h "
        "WHERE b.branch_id = ?1 AND b.fresh_at IS NOT NULL AND h.branch_id = ?2 AND h.key = b.table_key "
        "AND h.to_version IS NULL AND h.dropped_at IS NULL AND tables.id = h.table_id",
        {branch, parent.id, as_of});
    sql.execute("UPDATE builds SET fresh_at = NULL, adopted_by = NULL WHERE branch_id = ?1", {branch});
  }
  for (const char* by_name : {"builds", "outlines"}) {
    sql.execute(std::format("DELETE FROM {0} WHERE branch_id = ?2 "
                            "AND table_key IN (SELECT table_key FROM {0} WHERE branch_id = ?1)",
                            by_name),
                {branch, parent.visible_branch()});
    sql.execute(std::format("UPDATE {} SET branch_id = ?2 WHERE branch_id = ?1", by_name),
                {branch, parent.visible_branch()});
  }
}

void move_check_results(Transaction& transaction, const BranchId& branch, const BranchId& parent) {
  Sql(transaction)
      .execute(std::format("UPDATE check_results SET branch_id = ?2 WHERE branch_id = ?1 "
                           "AND table_id IN (SELECT table_id {})",
                           own_heads),
               {branch, parent});
}

void copy_records(Transaction& transaction, const model::Table& table, const BranchId& to, const RunId& run) {
  Sql sql(transaction);
  sql.execute(
      "INSERT INTO writes (table_id, snapshot_id, content_version, written_by, principal_id, operation, committed_at, "
      "branch_id, run_id) SELECT table_id, snapshot_id, content_version, written_by, principal_id, operation, "
      "committed_at, ?3, ?4 FROM writes WHERE branch_id = ?1 AND table_id = ?2",
      {table.branch_id, table.id, to, run});
  sql.execute(
      "INSERT INTO lineage (source_id, source_snapshot_id, source_version, target_id, target_snapshot_id, written_by, "
      "created_at, branch_id) SELECT source_id, source_snapshot_id, source_version, target_id, target_snapshot_id, "
      "written_by, created_at, ?3 FROM lineage WHERE branch_id = ?1 AND target_id = ?2",
      {table.branch_id, table.id, to});
}

void put(Transaction& transaction, const model::RunWrite& write) {
  Sql(transaction)
      .execute(
          "INSERT INTO run_writes (run_id, table_id, changed_in, earlier) VALUES (?1, ?2, ?3, ?4) "
          "ON CONFLICT (run_id, table_id) DO UPDATE SET changed_in = ?3",
          {write.run_id, write.table_id, write.changed_in, write.earlier});
}

std::vector<model::RunWrite> writes_of_run(Transaction& transaction, const RunId& run) {
  return Sql(transaction).all<model::RunWrite>("SELECT * FROM run_writes WHERE run_id = ?1 ORDER BY table_id", {run});
}

void renumber_run_write(Transaction& transaction, const TableId& table, model::CatalogVersion from,
                        model::CatalogVersion to) {
  Sql(transaction)
      .execute("UPDATE run_writes SET changed_in = ?3 WHERE table_id = ?1 AND changed_in = ?2", {table, from, to});
}

}  // namespace lochan::stores
