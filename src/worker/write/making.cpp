#include "worker/write/making.h"

#include <ranges>

#include "base/hash.h"
#include "base/text.h"
#include "iceberg/retyping.h"

namespace lochan::worker {
namespace {

using model::Passage;

struct MadeColumn {
  int id = 0;
  bool is_cast = false;  // It is stored in another type than the query gives.
};
using MadeColumns = std::map<std::string, MadeColumn>;  // By their names in lower case.

model::SourceLink link_to(const work::Relation& source, bool with_past) {
  model::SourceLink link{.table = source.id, .derivations = source.derivations, .applied = source.applied};
  if (with_past) link.derivations.insert(source.past_derivations.begin(), source.past_derivations.end());
  return link;
}

bool names_its_columns(const engine::TracedQuery& traced, const MadeColumns& columns) {
  std::set<std::string> seen;
  return std::ranges::all_of(traced.columns, [&](const engine::Column& each) {
    return columns.contains(to_lower(each.name)) && seen.insert(to_lower(each.name)).second;
  });
}

model::SourceLink traced_link(const Inputs& inputs, const model::TracedSource& source, const MadeColumns& columns) {
  model::SourceLink link = link_to(inputs.relation(source.table), source.is_past);
  link.is_values_only = source.is_values_only;
  for (const auto& [to, from, traced] : source.flows) {
    const MadeColumn& column = columns.at(to_lower(to));
    model::Flow flow = traced;
    if (column.is_cast)
      flow = {.from = traced.from, .passage = traced.passage == Passage::none ? Passage::none : Passage::computed};
    if (source.is_values_only) flow.is_aligned = flow.is_tie = false;
    flow.to = column.id;
    link.flows.push_back(flow);
  }
  return link;
}

model::WriteLineage lineage_for(const Inputs& inputs, const Making& making, const MadeColumns& columns) {
  model::WriteLineage lineage;
  const std::vector<const work::Relation*> beneath = inputs.with_those_beneath(making.reads);
  std::string recipe = making.program;
  for (const work::Relation* each : beneath) recipe += '\n' + each->view_sql;
  // After two columns have swapped names, the same query fills a released one with other values.
  for (const auto& [name, column] : columns) recipe += '\n' + std::to_string(column.id) + ' ' + name;
  lineage.recipe = sha256_hex(recipe).substr(0, 32);
  const auto add_whole = [&](const work::Relation& source) {
    // A program may read a table at any time.
    model::SourceLink& link = lineage.links.emplace_back(link_to(source, true));
    for (const auto& [name, column] : columns) link.flows.push_back({column.id, model::every_field, Passage::computed});
  };
  if (making.traced && names_its_columns(*making.traced, columns)) {
    for (const work::Relation* view : beneath) {
      for (const std::string& table : view->value_reads) add_whole(inputs.relation(table));
    }
    for (const model::TracedSource& source : making.traced->sources)
      lineage.links.push_back(traced_link(inputs, source, columns));
    return lineage;
  }
  for (const work::Relation* source : beneath) {
    if (source->view_sql.empty()) add_whole(*source);
  }
  return lineage;
}

bool keeps_values(const iceberg::Type& given, const iceberg::Type& stored) {
  return iceberg::type_name(given) == iceberg::type_name(stored) ||
         (given.kind == iceberg::TypeKind::int32 && stored.kind == iceberg::TypeKind::int64);
}

}  // namespace

void Making::add_computed(const std::string& column, const Texts& from) {
  if (!traced) return;
  const auto is_used = [&](const model::TracedFlow& each) {
    return each.flow.passage != Passage::none && std::ranges::contains(from, to_lower(each.to), to_lower);
  };
  for (model::TracedSource& source : traced->sources) {
    for (const model::TracedFlow& used : std::ranges::to<std::vector>(source.flows | std::views::filter(is_used)))
      source.flows.push_back({column, used.from, {.from = used.flow.from, .passage = Passage::computed}});
  }
}

void Making::add_values(const std::vector<model::TracedSource>& sources, const Texts& tables) {
  for (const std::string& table : tables) {
    if (!std::ranges::contains(reads, to_lower(table), to_lower)) reads.push_back(table);
  }
  if (!traced) return;
  for (const model::TracedSource& source : sources) {
    model::TracedSource spread{.table = source.table, .is_past = source.is_past};
    for (const engine::Column& column : traced->columns) {
      for (const auto& [to, from, flow] : source.flows)
        spread.flows.push_back(
            {column.name,
             from,
             {.from = flow.from, .passage = flow.passage == Passage::none ? Passage::none : Passage::computed}});
    }
    traced->sources.push_back(std::move(spread));
  }
}

std::optional<engine::TracedQuery> try_trace(Job& job, const std::function<engine::TracedQuery()>& trace) {
  try {
    return trace();
  } catch (const Error&) {
    job.check_not_stopped();
    return std::nullopt;
  }
}

model::WriteLineage lineage_of_table(const Inputs& inputs, const Making& making, const iceberg::TableMetadata& table) {
  MadeColumns columns;
  const iceberg::Schema given{
      .fields = making.traced.and_then(&engine::TracedQuery::fields).value_or(std::vector<iceberg::Field>())};
  for (const iceberg::Field& field : table.schema().fields) {
    const iceberg::Field* own = given.find(field.name);
    columns[to_lower(field.name)] = {iceberg::first_id(table, field.id),
                                     own != nullptr && !keeps_values(own->type, field.type)};
  }
  return lineage_for(inputs, making, columns);
}

model::WriteLineage lineage_of_view(const Inputs& inputs, const Making& making,
                                    std::span<const engine::Column> columns) {
  MadeColumns places;
  for (const auto& [index, column] : std::views::enumerate(columns))
    places[to_lower(column.name)].id = static_cast<int>(index) + 1;
  model::WriteLineage lineage = lineage_for(inputs, making, places);
  // Each reader sees the tables under their own policies, whatever the view's maker saw.
  for (model::SourceLink& link : lineage.links) link.applied.clear();
  lineage.is_whole = true;
  return lineage;
}

model::WriteLineage lineage_of_artifact(const Inputs& inputs, const Making& making) {
  return lineage_for(inputs, making, {{"", {.id = 1}}});
}

}  // namespace lochan::worker
