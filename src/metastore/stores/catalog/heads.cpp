#include "metastore/stores/catalog/heads.h"

#include "base/text.h"
#include "metastore/sql.h"

namespace lochan::stores {
namespace {

constexpr std::int64_t commits_recorded_min = 1000;
// Until then, a sweep knows the files of an abandoned head for unneeded. Afterwards they are old enough to go as
// strays.
constexpr std::chrono::days abandoned_head_life{3};

// These conditions are on `table_heads`.
constexpr std::string_view environment_of_head = "(SELECT environment_id FROM tables WHERE id = table_heads.table_id)";

// Running work may read at any version from when it was claimed. A capture never ends, and reads only the newest.
const std::string is_head_in_use = std::format(
    "EXISTS (SELECT 1 FROM work WHERE worker_id IS NOT NULL AND lane <> 'capture' "
    "AND claimed_at <= coalesce(table_heads.released_at, table_heads.replaced_at) AND environment_id = {})",
    environment_of_head);

constexpr std::string_view is_in_a_base =
    "EXISTS (SELECT 1 FROM branch_layers AS l WHERE l.layer_id = table_heads.branch_id "
    "AND l.version >= table_heads.from_version AND l.version < table_heads.to_version)";

// ?1 and ?2 are the times before which abandoned heads and landmarks go.
const std::string is_unreached_head = std::format(
    "to_version IS NOT NULL AND (released_at IS NULL OR released_at < ?1) AND (NOT is_landmark OR replaced_at < ?2) "
    "AND NOT {} AND NOT {} AND NOT EXISTS (SELECT 1 FROM pinned_versions AS p WHERE p.branch_id = {} "
    "AND p.version >= table_heads.from_version AND p.version < table_heads.to_version)",
    is_in_a_base, is_head_in_use, environment_of_head);

// ?1 is the present time. What is past restoring can no longer be read.
const std::string is_head_of_a_branch = std::format(
    "(purge_after IS NULL OR purge_after > ?1) AND ((to_version IS NULL AND table_heads.branch_id <> {}) OR {})",
    environment_of_head, is_in_a_base);

}  // namespace

model::CatalogView current_view(Transaction& transaction, const model::Environment& environment) {
  return {environment.working_branch(),
          Sql(transaction).one<std::int64_t>("SELECT version FROM branches WHERE id = ?1", {environment.id})};
}

std::optional<model::CatalogVersion> advance(Transaction& transaction, const EnvironmentId& environment,
                                             const CommitId& commit) {
  Sql sql(transaction);
  const auto version = sql.value<std::int64_t>(
      "UPDATE branches SET version = version + 1 WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM commits WHERE id = ?2) "
      "RETURNING version",
      {environment, commit});
  if (version == 0) return std::nullopt;
  sql.execute("INSERT INTO commits (id, branch_id, version, committed_at) VALUES (?1, ?2, ?3, ?4)",
              {commit, environment, version, now()});
  if (version % 100 == 0) {
    sql.execute("DELETE FROM commits WHERE branch_id = ?1 AND version <= ?2 AND committed_at < ?3",
                {environment, version - commits_recorded_min, time_after(-commit_record_life)});
  }
  return version;
}

bool has_landed(Transaction& transaction, const CommitId& commit) {
  return Sql(transaction).any("SELECT version FROM commits WHERE id = ?1", {commit});
}

void end_head(Transaction& transaction, const model::CatalogView& view, const TableId& table, HeadEnd end) {
  for (const std::int64_t replaced :
       Sql(transaction)
           .all<std::int64_t>(
               "UPDATE table_heads SET to_version = ?3, replaced_at = ?4, is_landmark = ?5, "
               "has_left_log = (has_left_log OR ?6) WHERE table_id = ?1 AND branch_id = ?2 AND to_version IS NULL "
               "RETURNING from_version",
               {table, view.branch, view.version, now(), end == HeadEnd::landmark, end == HeadEnd::spare_file}))
    invariant(replaced < view.version, "a table's heads follow each other in their versions");
}

void insert_head(Transaction& transaction, const model::CatalogView& view, const TableId& table,
                 const model::TableHead& head) {
  invariant(head.dropped_at.has_value() == head.purge_after.has_value(), "exactly the dropped tables are purged");
  Sql(transaction)
      .insert("table_heads", head,
              {{"table_id", table},
               {"branch_id", view.branch},
               {"from_version", view.version},
               {"key", head.name.key()},
               {"namespace_key", to_lower(head.name.namespace_path)}});
}

void abandon_heads(Transaction& transaction, const model::CatalogView& view, const TableId& table) {
  Sql(transaction)
      .execute(
          "UPDATE table_heads SET to_version = ?2, replaced_at = ?3, released_at = ?3 WHERE branch_id = ?1 "
          "AND to_version IS NULL AND ?4 IN ('', table_id)",
          {view.branch, view.version, now(), table.text()});
}

void abandon_base(Transaction& transaction, const BranchId& branch) {
  Sql(transaction)
      .execute(
          "UPDATE table_heads SET released_at = ?2 FROM branch_layers AS l WHERE l.branch_id = ?1 "
          "AND l.as_of IS NOT NULL AND table_heads.branch_id = l.layer_id AND from_version <= l.version "
          "AND to_version > l.version",
          {branch, now()});
}

std::optional<model::Table> find_table(Transaction& transaction, const model::CatalogView& view,
                                       std::string_view dotted_name) {
  return Sql(transaction)
      .first<model::Table>(
          "SELECT t.*, h.*, h.branch_id AS head_branch_id, (SELECT m.namespace FROM table_heads AS m "
          "WHERE m.table_id = t.id AND m.branch_id = t.environment_id AND m.branch_id <> ?1 AND m.to_version IS NULL) "
          "AS main_namespace FROM branch_layers AS l CROSS JOIN table_heads AS h CROSS JOIN tables AS t "
          "WHERE l.branch_id = ?1 AND h.branch_id = l.layer_id AND h.key = ?2 AND h.dropped_at IS NULL "
          "AND t.id = h.table_id AND h.from_version <= least(l.version, ?3) "
          "AND (h.to_version IS NULL OR h.to_version > least(l.version, ?3)) "
          "AND NOT EXISTS (SELECT 1 FROM branch_layers AS u CROSS JOIN table_heads AS x WHERE u.branch_id = ?1 "
          "AND u.depth < l.depth AND x.table_id = h.table_id AND x.branch_id = u.layer_id "
          "AND x.from_version <= least(u.version, ?3) "
          "AND (x.to_version IS NULL OR x.to_version > least(u.version, ?3))) ORDER BY l.depth LIMIT 1",
          {view.branch, to_lower(dotted_name), view.version});
}

std::optional<model::TableHead> find_main_head(Transaction& transaction, const model::TableIdentity& table,
                                               model::CatalogVersion version) {
  return Sql(transaction)
      .first<model::TableHead>(
          "SELECT * FROM table_heads WHERE table_id = ?1 AND branch_id = ?2 AND from_version <= ?3 "
          "AND (to_version IS NULL OR to_version > ?3)",
          {table.id, table.environment_id, version});
}

std::optional<model::TableHead> first_head_replaced_after(Transaction& transaction, const model::TableIdentity& table,
                                                          Time time) {
  return Sql(transaction)
      .first<model::TableHead>(
          "SELECT * FROM table_heads WHERE table_id = ?1 AND branch_id = ?2 AND replaced_at > ?3 "
          "ORDER BY from_version LIMIT 1",
          {table.id, table.environment_id, time});
}

Texts release_heads(Transaction& transaction, const TableId& table, const Texts& unlogged_files) {
  static const std::string release = std::format(
      "DELETE FROM table_heads WHERE table_id = ?3 AND {} "
      "RETURNING CASE WHEN has_left_log THEN metadata_location END AS file",
      is_unreached_head);
  Sql sql(transaction);
  std::set<std::string> files(unlogged_files.begin(), unlogged_files.end());
  for (std::string& file :
       sql.all<std::string>(release, {time_after(-abandoned_head_life), time_after(-landmark_life), table})) {
    if (!file.empty()) files.insert(std::move(file));
  }
  Texts unreached;
  for (const std::string& file : files) {
    const char* note = "UPDATE table_heads SET has_left_log = TRUE WHERE table_id = ?1 AND metadata_location = ?2";
    if (sql.execute(note, {table, file}) == 0) unreached.push_back(file);
  }
  return unreached;
}

Texts metadata_in_use(Transaction& transaction, const TableId& table) {
  return Sql(transaction)
      .all<std::string>(
          std::format("SELECT metadata_location FROM table_heads WHERE table_id = ?1 AND has_left_log AND {}",
                      is_head_in_use),
          {table});
}

// An abandoned table keeps its heads until it is purged.
void release_all_heads(Transaction& transaction) {
  Sql(transaction)
      .execute(std::format("DELETE FROM table_heads WHERE {} AND EXISTS (SELECT 1 FROM table_heads AS c "
                           "WHERE c.table_id = table_heads.table_id AND c.to_version IS NULL)",
                           is_unreached_head),
               {time_after(-abandoned_head_life), time_after(-landmark_life)});
}

// The files of a merged head are those of the head that it became.
std::vector<model::BranchHold> branch_holds(Transaction& transaction, const TableId& table) {
  static const std::string sql = std::format(
      "SELECT metadata_location, max(CASE WHEN ({0}) OR {1} THEN 1 ELSE 0 END) = 1 AS is_kept FROM table_heads "
      "WHERE table_id = ?2 AND (({0}) OR released_at IS NOT NULL OR (branch_id <> {2} AND NOT has_left_log)) "
      "GROUP BY metadata_location",
      is_head_of_a_branch, is_head_in_use, environment_of_head);
  return Sql(transaction).all<model::BranchHold>(sql, {now(), table});
}

std::vector<model::Table> heads_of_branches(Transaction& transaction, const EnvironmentId& environment) {
  return Sql(transaction)
      .all<model::Table>(
          std::format("SELECT * FROM tables AS t JOIN table_heads ON table_id = t.id WHERE environment_id = ?2 AND {}",
                      is_head_of_a_branch),
          {now(), environment});
}

std::vector<model::Table> tables_off_main(Transaction& transaction, const EnvironmentId& environment,
                                          bool only_abandoned) {
  return Sql(transaction)
      .all<model::Table>(
          "SELECT * FROM tables AS t CROSS JOIN table_heads AS h WHERE environment_id = ?1 AND NOT EXISTS (SELECT 1 "
          "FROM table_heads WHERE table_id = t.id AND to_version IS NULL AND (?2 OR branch_id = t.environment_id)) "
          "AND h.table_id = t.id AND h.from_version = (SELECT max(from_version) FROM table_heads WHERE table_id = "
          "t.id)",
          {environment, only_abandoned});
}

}  // namespace lochan::stores
