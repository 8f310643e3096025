#include "catalog/outlines.h"

#include <algorithm>
#include <deque>
#include <format>
#include <map>
#include <set>

#include "base/text.h"
#include "catalog/sight.h"

namespace lochan::catalog {
namespace {

// The columns of one table that a change reaches. Without `is_certain`, an opaque query lies on the way.
struct Reached {
  std::set<std::string> columns;  // In lower case.
  bool is_whole = false;          // Its rows change, and so any column may.
  bool is_certain = true;
  int depth = 0;
};

using ReachedTables = std::map<std::string, Reached>;

bool is_reached(const ReachedTables& reached, const Json& column) {
  const auto found = reached.find(to_lower(text_of(column, "table")));
  return found != reached.end() &&
         (found->second.is_whole || found->second.columns.contains(to_lower(text_of(column, "column"))));
}

// What becomes of one asset or view, if anything.
std::optional<Reached> reach_of(const ReachedTables& reached, const Json& outline) {
  Reached own{.is_certain = false, .depth = std::numeric_limits<int>::max()};
  bool reads_any = false;
  for (const std::string& table : texts_of(outline, "reads")) {
    const auto found = reached.find(to_lower(table));
    if (found == reached.end()) continue;
    reads_any = true;
    own.is_whole = own.is_whole || found->second.is_whole;
    own.is_certain = own.is_certain || found->second.is_certain;
    own.depth = std::min(own.depth, found->second.depth + 1);
  }
  if (!reads_any) return std::nullopt;
  if (own.is_whole) return own;
  if (field(outline, "columns").is_null()) return Reached{.is_whole = true, .is_certain = false, .depth = own.depth};

  const auto reaches = [&](const Json& column) { return is_reached(reached, column); };
  for (const Json& column : outline["columns"]) {
    if (flag_of(column, "is_opaque") || std::ranges::any_of(list_of(column, "from"), reaches))
      own.columns.insert(to_lower(text_of(column, "name")));
  }
  own.is_whole = std::ranges::any_of(list_of(outline, "chooses_by"), reaches);
  return own.is_whole || !own.columns.empty() ? std::optional(own) : std::nullopt;
}

ReachedTables spread_from(const std::string& key, const Reached& start, const Json& outlines) {
  std::map<std::string, std::vector<const Json*>> readers;
  for (const Json& each : outlines) {
    for (const std::string& table : texts_of(each["outline"], "reads")) readers[to_lower(table)].push_back(&each);
  }
  ReachedTables reached{{key, start}};
  for (std::deque open{key}; !open.empty(); open.pop_front()) {
    for (const Json* reader : readers[open.front()]) {
      const std::string& name = text_of(*reader, "table_key");
      const auto own = name == key ? std::nullopt : reach_of(reached, (*reader)["outline"]);
      if (!own) continue;
      const auto facts = [](const Reached& of) { return std::tie(of.columns, of.is_whole, of.is_certain); };
      const auto [known, is_new] = reached.try_emplace(name, *own);
      if (is_new || facts(known->second) != facts(*own)) open.push_back(name);
      known->second = *own;
    }
  }
  return reached;
}

// A table's name, and the column that follows it, if one does.
std::pair<std::string, std::string> split_subject(Transaction& transaction, const Actor& actor, Sight& sight,
                                                  const Json& outlines, const std::string& subject) {
  const auto outline_of = [&](const std::string& name) {
    return std::ranges::find(outlines, to_lower(name), [](const Json& each) { return text_of(each, "table_key"); });
  };
  const auto is_known = [&](const std::string& name) {
    return sight.reads(name) &&
           (outline_of(name) != outlines.end() || find_table(transaction, actor.environment, name));
  };
  if (is_known(subject)) return {subject, {}};
  const std::string table = subject.substr(0, subject.rfind('.'));
  if (!is_known(table)) throw table_not_found(transaction, actor, table.contains('.') ? table : subject);
  const std::string column = subject.substr(table.size() + 1);
  if (const auto declared = outline_of(table); declared != outlines.end()) {
    for (const Json& each : list_of((*declared)["outline"], "columns")) {
      if (to_lower(text_of(each, "name")) == to_lower(column)) return {table, text_of(each, "name")};
    }
  }
  return {table, require_table(transaction, actor, table).require_column(column, ErrorKind::not_found)};
}

}  // namespace

void record_outline(Transaction& transaction, const Environment& environment, const std::string& table,
                    const std::string& repository, const Json& outline) {
  transaction.execute(
      "INSERT INTO outlines (environment_id, table_key, table_name, repository, outline) VALUES (?1, ?2, ?3, ?4, ?5) "
      "ON CONFLICT (environment_id, table_key) DO UPDATE SET table_name = ?3, repository = ?4, outline = ?5",
      {environment.id, to_lower(table), table, text_or_null(repository), outline});
}

void move_outline(Transaction& transaction, const Environment& environment, const TableName& from,
                  const TableName& to) {
  const Json known = transaction.row("SELECT outline FROM outlines WHERE environment_id = ?1 AND table_key = ?2",
                                     {environment.id, from.key()});
  if (!known.is_null()) record_outline(transaction, environment, to.dotted(), {}, known["outline"]);
}

Json current_outlines(Transaction& transaction, const Environment& environment) {
  Json outlines = transaction.rows(
      "SELECT table_key, table_name, repository, outline FROM outlines AS o WHERE environment_id = ?1 AND ("
      "EXISTS (SELECT 1 FROM producers WHERE environment_id = ?1 AND table_key = o.table_key) OR EXISTS (SELECT 1 FROM "
      "tables WHERE environment_id = ?1 AND key = o.table_key AND dropped_at IS NULL AND (kind = 'VIEW' OR built_by = "
      "o.repository))) ORDER BY table_key",
      {environment.id});
  // Made before outlines were kept.
  for (const Json& view : transaction.rows(
           "SELECT key, namespace || '.' || name AS name, built_by, view_reads FROM tables AS t WHERE environment_id = "
           "?1 "
           "AND kind = 'VIEW' AND dropped_at IS NULL AND NOT EXISTS (SELECT 1 FROM outlines WHERE environment_id = ?1 "
           "AND table_key = t.key)",
           {environment.id})) {
    outlines.push_back({{"table_key", view["key"]},
                        {"table_name", view["name"]},
                        {"repository", view["built_by"]},
                        {"outline", {{"reads", list_of(view, "view_reads")}}}});
  }
  return outlines;
}

Json impact_of(Transaction& transaction, const Actor& actor, const std::string& subject) {
  Sight sight(transaction, actor);
  const Json outlines = current_outlines(transaction, actor.environment);
  const auto [table, column] = split_subject(transaction, actor, sight, outlines, subject);
  const ReachedTables reached =
      spread_from(to_lower(table), {.columns = {to_lower(column)}, .is_whole = column.empty()}, outlines);

  std::vector<Json> dependents;
  int hidden = 0;
  for (const Json& each : outlines) {
    const auto found = reached.find(text_of(each, "table_key"));
    if (found == reached.end() || found->first == to_lower(table)) continue;
    if (!sight.reads(found->first)) {
      ++hidden;
      continue;
    }
    Json columns = Json::array();
    for (const Json& own : list_of(each["outline"], "columns")) {
      if (found->second.columns.contains(to_lower(text_of(own, "name")))) columns.push_back(own["name"]);
    }
    const char* effect = found->second.is_whole ? "rows" : "columns";
    dependents.push_back({{"table", each["table_name"]},
                          {"repository", each["repository"]},
                          {"depth", found->second.depth},
                          {"effect", found->second.is_certain ? effect : "opaque"},
                          {"columns", columns}});
  }
  std::ranges::stable_sort(dependents, {}, [](const Json& each) { return integer_of(each, "depth"); });
  return {{"table", table}, {"column", text_or_null(column)}, {"dependents", dependents}, {"hidden", hidden}};
}

}  // namespace lochan::catalog
