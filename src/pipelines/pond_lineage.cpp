#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "catalog/outlines.h"
#include "pipelines/pond_views.h"

namespace lochan::pipelines {
namespace {

using TableColumn = std::pair<std::string, std::string>;
using Origins =
    std::optional<std::set<TableColumn>>;  // Absent if they are not all known, or not all the reader's to know.

Json origins_as_shown(const Origins& origins) {
  if (!origins) return "opaque";
  if (origins->empty()) return "constant";
  Json list = Json::array();
  for (const auto& [table, column] : *origins) list.push_back({{"ref", table}, {"column", column}});
  return list;
}

class LineageMap {
 public:
  LineageMap(Transaction& transaction, const catalog::Actor& actor) : sight_(transaction, actor) {
    for (Json& row : catalog::current_outlines(transaction, actor.environment)) {
      const std::string key = text_of(row, "table_key");
      outlines_[key] = std::move(row);
    }
  }

  // Null if the reader may not know of it.
  Json ripple(const std::string& key, const std::string& line) {
    const auto found = outlines_.find(key);
    if (found == outlines_.end() || !sight_.reads(key)) return {};
    const Json& name = found->second["table_name"];
    const auto reads = texts_of(found->second["outline"], "reads");
    Json ripple = {{"ripple", name}, {"reads", Json::array()}, {"writes", Json::array({name})}};
    for (const std::string& table : sight_.readable_among(reads)) {
      const std::string source = text_or(known(table), "repository");
      ripple["reads"].push_back({{"source", source == line ? Json() : text_or_null(source)}, {"table", table}});
    }
    ripple["hidden_reads"] = reads.size() - ripple["reads"].size();
    return ripple;
  }

  // Adds the table under `columns`, with the origins at the far end, and under `parents`, with the nearest.
  void add_columns(Json& pond, const std::string& key) {
    const std::string& name = text_of(known(key), "table_name");
    const Json& columns = field(known(key)["outline"], "columns");
    if (columns.is_null()) pond["columns"][name] = pond["parents"][name] = "opaque";
    for (const Json& column : columns) {
      const std::string& own = text_of(column, "name");
      pond["parents"][name][own] = origins_as_shown(parents_of(column));
      pond["columns"][name][own] = origins_as_shown(sources_of({name, own}));
    }
  }

 private:
  const Json& known(const std::string& table) const {
    static const Json unknown;
    const auto found = outlines_.find(to_lower(table));
    return found == outlines_.end() ? unknown : found->second;
  }

  Origins parents_of(const Json& column) {
    std::set<TableColumn> parents;
    for (const Json& each : list_of(column, "from")) {
      if (!sight_.reads(text_of(each, "table"))) return std::nullopt;
      parents.emplace(text_of(each, "table"), text_of(each, "column"));
    }
    return flag_of(column, "is_opaque") ? Origins() : parents;
  }

  // Through assets and views, to the columns of tables that were loaded or copied.
  Origins sources_of(const TableColumn& subject) {
    const Json& outline = field(known(subject.first), "outline");
    if (outline.is_null() || field(outline, "write") == "copy") return std::set{subject};
    // An asset that reads its own rows adds nothing by that.
    const auto [found, is_new] =
        sources_.try_emplace({to_lower(subject.first), to_lower(subject.second)}, std::set<TableColumn>());
    if (!is_new) return found->second;
    const Json& columns = list_of(outline, "columns");
    const auto column = std::ranges::find(columns, found->first.second,
                                          [](const Json& each) { return to_lower(text_of(each, "name")); });
    const Origins parents = column == columns.end() ? Origins() : parents_of(*column);
    if (!parents) return found->second = std::nullopt;
    std::set<TableColumn> all;
    for (const TableColumn& parent : *parents) {
      const Origins further = sources_of(parent);
      if (!further) return found->second = std::nullopt;
      all.insert(further->begin(), further->end());
    }
    return found->second = std::move(all);
  }

  catalog::Sight sight_;
  std::map<std::string, Json> outlines_;
  std::map<TableColumn, Origins> sources_;
};

bool touches_table(const Json& ripple, const std::string& table, const std::string& suffix) {
  const auto is_it = [&](const std::string& name) {
    const std::string key = '.' + to_lower(name);
    return key.ends_with('.' + to_lower(table)) || key.ends_with('.' + to_lower(table) + suffix);
  };
  return is_it(text_of(ripple, "ripple")) ||
         std::ranges::any_of(ripple["reads"], [&](const Json& read) { return is_it(text_of(read, "table")); });
}

}  // namespace

Json pond_lineage(Transaction& transaction, const catalog::Actor& actor, const PondChoice& choice,
                  const std::string& table, bool with_columns) {
  LineageMap map(transaction, actor);
  Json ponds = Json::array();
  for (const Pond& pond : choice.name.empty() ? chosen_ponds(transaction, actor.environment, choice)
                                              : std::vector{require_pond(transaction, actor.environment, choice)}) {
    Json shown = pond.to_json();
    for (const Json& asset : transaction.rows("SELECT table_key, fresh_at FROM producers AS p LEFT JOIN tables AS t ON "
                                              "t.environment_id = p.environment_id AND "
                                              "key = table_key AND dropped_at IS NULL WHERE p.environment_id = ?1 AND "
                                              "repository = ?2 ORDER BY table_key",
                                              {actor.environment.id, pond.line.name()})) {
      Json ripple = map.ripple(text_of(asset, "table_key"), pond.line.name());
      if (ripple.is_null() || (!table.empty() && !touches_table(ripple, table, pond.line.table_suffix()))) continue;
      ripple["f"] = asset["fresh_at"];
      shown["ripples"].push_back(std::move(ripple));
      if (with_columns) map.add_columns(shown, text_of(asset, "table_key"));
    }
    if (shown.contains("ripples")) ponds.push_back(std::move(shown));
  }
  return {{"ponds", ponds}};
}

}  // namespace lochan::pipelines
