#include "catalog/lineage.h"

#include <format>
#include <map>

#include "base/clock.h"

namespace lochan::catalog {
namespace {

constexpr std::size_t lineage_nodes_max = 500;

Json node_of(const Table& table) {
  return {{"id", table.id},
          {"name", table.name.dotted()},
          {"kind", table.row["kind"]},
          {"dropped", !table.row["dropped_at"].is_null()}};
}

}  // namespace

std::int64_t next_content_version(Transaction& transaction) {
  return integer_of(transaction.row("UPDATE content_clock SET value = value + 1 RETURNING value"), "value");
}

std::string content_stamp(const Table& table, const Json& policy) {
  return std::format("{} {} {}", table.id, integer_of(table.row, "content_version"), text_or(policy, "digest"));
}

void record_lineage(Transaction& transaction, const Actor& actor, const TableCommit& commit, const Version& version) {
  const auto& [target, change] = commit;
  const Json& snapshot_id = field(version.columns, "snapshot_id");
  const std::string time = iso_now();
  if (version.changes_rows) {
    transaction.insert("writes", {{"table_id", version.id},
                                  {"snapshot_id", snapshot_id},
                                  {"content_version", version.columns["content_version"]},
                                  {"written_by", text_or_null(target.written_by)},
                                  {"principal_id", actor.caller.id},
                                  {"operation", target.is_outside ? Json("outside") : field(change, "operation")},
                                  {"committed_at", time}});
  }
  for (const Json& source : list_of(change, "sources")) {
    transaction.insert("lineage", {{"source_id", text_of(source, "id")},
                                   {"source_snapshot_id", field(source, "snapshot_id")},
                                   {"source_version", field(source, "content_version")},
                                   {"target_id", version.id},
                                   {"target_snapshot_id", snapshot_id},
                                   {"written_by", target.written_by},
                                   {"created_at", time}});
  }
}

Json table_lineage(Transaction& transaction, const Actor& actor, const TableName& name, bool is_downstream, int depth) {
  const Table root = require_table(transaction, actor, name.dotted());
  const char* near_end = is_downstream ? "source_id" : "target_id";
  const char* far_end = is_downstream ? "target_id" : "source_id";
  const std::string edges_from = std::format(
      "SELECT source_id, target_id, source_snapshot_id, target_snapshot_id, written_by AS query_run_id, created_at "
      "FROM "
      "lineage WHERE seq IN (SELECT max(seq) FROM lineage WHERE {} = ?1 GROUP BY {}) ORDER BY seq",
      near_end, far_end);

  Json nodes = Json::array({node_of(root)});
  Json edges = Json::array();
  std::map<std::string, bool> is_shown{{root.id, true}};
  int hidden = 0;
  bool is_truncated = false;
  std::vector<std::string> level{root.id};
  for (int step = 0; step < depth; ++step) {
    for (const std::string& id : std::exchange(level, {})) {
      for (const Json& edge : transaction.rows(edges_from, {id})) {
        const auto [other, is_new] = is_shown.try_emplace(text_of(edge, far_end), false);
        if (Json row = is_new ? transaction.row("SELECT * FROM tables WHERE id = ?1", {other->first}) : Json();
            !row.is_null()) {
          const Table table = Table::of(std::move(row));
          if (!table.allows(actor, access::Action::read_table)) {
            ++hidden;
          } else if (nodes.size() == lineage_nodes_max) {
            is_truncated = true;
          } else {
            other->second = true;
            nodes.push_back(node_of(table));
            level.push_back(table.id);
          }
        }
        if (other->second) edges.push_back(edge);
      }
    }
  }
  return {{"root_id", root.id},       {"direction", is_downstream ? "downstream" : "upstream"},
          {"depth", depth},           {"nodes", nodes},
          {"edges", edges},           {"hidden_nodes", hidden},
          {"truncated", is_truncated}};
}

}  // namespace lochan::catalog
