#include "catalog/tables/dropping.h"

#include <format>
#include <ranges>

#include "base/text.h"
#include "catalog/environments/namespaces.h"
#include "catalog/lifecycle/undo.h"
#include "metastore/stores/catalog/lineage.h"

namespace lochan::catalog {
namespace {

// The tables that the view's present query was made on. They may have been given other names since.
std::vector<TableId> first_sources_of(Transaction& transaction, const Actor& actor, const model::Table& view) {
  std::vector<model::LineageEdge> edges = stores::latest_edges(transaction, actor.environment, view.id, false);
  std::ranges::sort(edges, std::greater(), &model::LineageEdge::created_at);
  std::vector<TableId> sources;
  for (const model::LineageEdge& edge : edges) {
    if (edge.written_by == edges.front().written_by) sources.push_back(edge.source_id);
  }
  return sources;
}

// One that the actor cannot see is simply left without its table.
void add_reading_views(Transaction& transaction, const Actor& actor, std::vector<model::Table>& doomed) {
  std::multimap<std::string, model::Table> readers;  // By a table's key, or by its id.
  for (const model::Table& table : readable_tables(transaction, actor, {})) {
    if (table.view_reads.empty()) continue;
    for (const std::string& read : table.view_reads) readers.emplace(to_lower(read), table);
    for (const TableId& source : first_sources_of(transaction, actor, table)) readers.emplace(source.text(), table);
  }
  auto taken = doomed | std::views::transform(&model::Table::id) | std::ranges::to<std::set>();
  for (std::size_t next = 0; next < doomed.size(); ++next) {
    for (const std::string& key : {doomed[next].name.key(), doomed[next].id.text()}) {
      for (auto [view, end] = readers.equal_range(key); view != end; ++view) {
        if (taken.insert(view->second.id).second) doomed.push_back(view->second);
      }
    }
  }
}

void drop_all(Transaction& transaction, const Actor& actor, std::vector<model::Table> doomed, bool cascades,
              int undo_days) {
  if (cascades) add_reading_views(transaction, actor, doomed);
  for (const model::Table& table : doomed) {
    if (!actor.may(Action::drop_table, table)) throw table_refusal(transaction, actor, Action::drop_table, table.name);
    drop_table(transaction, actor, table.name.dotted(), undo_days);
  }
}

}  // namespace

void apply_drop(Transaction& transaction, const Actor& actor, const TableName& name, const work::Drop& drop,
                int undo_days) {
  const auto table = find_table(transaction, actor.environment, name.dotted());
  if (!table) throw table_not_found(transaction, actor, name.dotted());
  if (!actor.may(Action::drop_table, *table)) throw table_refusal(transaction, actor, Action::drop_table, name);
  if (table->is_view() != drop.is_of_view) {
    throw Error(ErrorKind::invalid,
                std::format("{} is not a {}.", table->name.dotted(), drop.is_of_view ? "view" : "table"),
                drop.is_of_view ? "Use DROP TABLE." : "Use DROP VIEW.");
  }
  drop_all(transaction, actor, {*table}, drop.cascades, undo_days);
}

void apply_to_namespace(Transaction& transaction, const Actor& actor, const std::string& path,
                        const work::NamespaceChange& change, int undo_days) {
  if (!change.drops) {
    create_namespace(transaction, actor, {.path = path});
    return;
  }
  if (!actor.caller.may(Action::drop_namespace, actor.scope(path)) &&
      !actor.caller.may(Action::read_namespace, actor.scope(path))) {
    actor.caller.note_refusal(Action::drop_namespace, actor.scope(path));
    throw namespace_not_found(transaction, actor, path);
  }
  const std::string spelled = require_namespace(transaction, actor, path).path;
  if (change.heeds_case) check_spelling(path, spelled);
  actor.caller.require(Action::drop_namespace, actor.scope(path));
  if (change.cascades) drop_all(transaction, actor, readable_tables(transaction, actor, path), true, undo_days);
  drop_namespace(transaction, actor, path);
}

}  // namespace lochan::catalog
