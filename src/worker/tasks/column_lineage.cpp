#include "worker/tasks/column_lineage.h"

#include <format>

#include "base/text.h"
#include "engine/column_lineage.h"
#include "engine/refresh.h"

namespace lochan::worker {
namespace {

using Shapes = std::map<std::string, engine::Relation>;

// Tables in `own` stand in for those that the server knows.
std::optional<engine::TracedQuery> try_tracing(Job& job, const Inputs& inputs, const Shapes& own,
                                               const std::string& sql, const Texts& reads) {
  return try_trace(job, [&] {
    std::vector<engine::Relation> tables;
    for (const std::string& name : reads) {
      const auto found = own.find(to_lower(name));
      tables.push_back(found != own.end() ? found->second : inputs.shape(name));
    }
    return engine::trace_columns(job.session(), sql, tables);
  });
}

std::optional<iceberg::Schema> schema_of(const engine::TracedQuery& traced) {
  try {
    return traced.fields.transform([](const auto& fields) { return iceberg::with_fresh_ids(fields); });
  } catch (const Error&) {  // Its run will tell what is wrong with the columns.
    return std::nullopt;
  }
}

bool has_query(const project::Asset& asset) { return !asset.sql.empty() && !asset.runs_program(); }

class ProjectTracer {
 public:
  ProjectTracer(Job& job, project::LoadedProject& project)
      : job_(job),
        project_(project),
        inputs_(job, {.tables = unknown_tables(project), .is_for_dbt = project.manifest.is_dbt()}) {}

  model::ColumnLineage trace(const project::Asset& asset) {
    if (!has_query(asset)) return opaque_lineage(asset);
    const auto traced = try_tracing(job_, inputs_, shapes_, asset.sql, asset.reads);
    model::ColumnLineage lineage = described(with_reads(traced, asset.reads), asset);
    const bool is_view = asset.materialize == project::Materialize::view;
    if (asset.write == project::Write::incremental) lineage.obstacle = "a query that has not run yet";
    if ((!is_view && asset.write == project::Write::replace && asset.refresh != project::Refresh::full) ||
        asset.write == project::Write::incremental)
      examine_refresh(asset, traced.has_value(), lineage);
    if (traced) {
      flows[asset.name] = traced->sources;
      check_tags(asset, traced->columns);
    }
    // A history's own columns are known from its table alone.
    if (!traced || asset.write == project::Write::history) return lineage;
    const auto schema = schema_of(*traced);
    if (schema) lineage.schema = iceberg::schema_to_json(*schema);
    engine::Relation shape{.name = TableName::parse(asset.name)};
    if (is_view) {
      shape.view_sql = asset.sql;
      shape.view_columns = traced->columns;
    } else if (schema) {
      shape.fields = schema->fields;
      shape.metadata = std::make_shared<const iceberg::TableMetadata>();
    } else {
      return lineage;
    }
    job_.session().provide(shapes_[to_lower(asset.name)] = std::move(shape));
    if (is_view) view_reads_[to_lower(asset.name)] = asset.reads;
    return lineage;
  }

  std::map<std::string, std::vector<model::TracedSource>> flows;

 private:
  // A tag on a misspelled name would leave the real column open.
  void check_tags(const project::Asset& asset, std::span<const engine::Column> columns) {
    Texts names = asset.write == project::Write::history ? asset.history_columns() : Texts();
    std::ranges::transform(columns, std::back_inserter(names), &engine::Column::name);
    for (const auto& [column, tags] : asset.column_tags()) {
      if (std::ranges::contains(names, column, to_lower)) continue;
      project_.problems.push_back({asset.path, 1,
                                   std::format("The header tags the column {}, but the query gives only {}.",
                                               excerpt(column), join(names, ", "))});
    }
  }

  static Texts unknown_tables(const project::LoadedProject& project) {
    Texts tables;
    std::ranges::transform(project.outside_reads, std::back_inserter(tables), &project::OutsideRead::table);
    std::set<std::string> bound;
    for (const project::Asset& asset : project.manifest.assets) {
      if (!has_query(asset) || asset.write == project::Write::history) tables.push_back(asset.name);
      // What a dbt model reads need not exist yet, so its project names no outside reads.
      for (const std::string& table : project.manifest.is_dbt() ? asset.reads : Texts()) {
        if (bound.insert(to_lower(table)).second) tables.push_back(table);
      }
    }
    return tables;
  }

  void open(const Texts& reads) {
    for (const std::string& name : reads) {
      const std::string key = to_lower(name);
      if (!shapes_.contains(key)) inputs_.open_empty(name);
      if (auto beneath = view_reads_.extract(key)) open(beneath.mapped());
    }
  }

  void examine_refresh(const project::Asset& asset, bool is_bound, model::ColumnLineage& lineage) {
    const bool is_required = asset.refresh == project::Refresh::incremental && asset.write == project::Write::replace;
    try {
      if (is_bound) {
        open(asset.reads);
        job_.session().forget_variation();
        const engine::Refresh refresh(job_.session(), asset.sql);
        lineage.obstacle = refresh.obstacle();
        lineage.steps = refresh.steps();
        if (!is_required || refresh.obstacle().empty()) return;
        project_.problems.push_back(
            {asset.path, asset.sql_line,
             std::format("'refresh: incremental' cannot be kept: changes cannot be derived through {}. Write the query "
                         "without it, or set 'refresh: auto'.",
                         refresh.obstacle())});
        return;
      }
    } catch (const Error&) {
      job_.check_not_stopped();
    }
    if (!is_required) return;
    project_.warnings.push_back(std::format(
        "{}: 'refresh: incremental' cannot be verified until the query's tables exist and it is valid.", asset.path));
  }

  Job& job_;
  project::LoadedProject& project_;
  Inputs inputs_;
  Shapes shapes_;
  std::map<std::string, Texts> view_reads_;  // Of the project's views, until they are opened.
};

}  // namespace

model::ColumnLineage with_reads(const std::optional<engine::TracedQuery>& traced, const Texts& reads) {
  model::ColumnLineage lineage = traced ? traced->lineage : model::ColumnLineage();
  lineage.reads = reads;
  return lineage;
}

std::optional<engine::TracedQuery> trace_shapes(Job& job, const Inputs& inputs, const std::string& sql,
                                                const Texts& reads) {
  return try_tracing(job, inputs, {}, sql, reads);
}

model::ColumnLineage lineage_of(Job& job, const Inputs& inputs, const std::string& sql, const Making& making) {
  const auto is_view = [&](const std::string& table) { return !inputs.relation(table).view_sql.empty(); };
  const bool is_same = making.traced && std::ranges::none_of(making.reads, is_view);
  return with_reads(is_same ? making.traced : trace_shapes(job, inputs, sql, making.reads), making.reads);
}

model::ColumnLineage described(model::ColumnLineage lineage, const project::Asset& asset, const std::string& obstacle) {
  lineage.write = asset.is_copied() ? "copy" : to_string(asset.write);
  if (asset.materialize == project::Materialize::view) lineage.write = "view";
  lineage.obstacle = obstacle;
  if (asset.runs_program()) lineage.obstacle = asset.is_python() ? "Python" : "Spark";
  if (asset.dbt && asset.sql.empty()) lineage.obstacle = asset.dbt->runs_python ? "Python" : "statements that dbt runs";
  if (lineage.write == to_string(project::Write::replace)) lineage.refresh = to_string(asset.refresh);
  return lineage;
}

model::ColumnLineage lineage_of_script(Job& job, const Inputs& inputs, const project::Asset& asset,
                                       const Making& making) {
  const bool has_views = std::ranges::any_of(
      making.reads, [&](const std::string& table) { return !inputs.relation(table).view_sql.empty(); });
  const auto traced = has_views && making.traced && !asset.sql.empty()
                          ? trace_shapes(job, inputs, asset.sql, making.reads)
                          : making.traced;
  Texts reads = making.reads;
  std::erase_if(reads, [&](const std::string& table) { return to_lower(table) == to_lower(asset.name); });
  model::ColumnLineage lineage = described(with_reads(traced, reads), asset, "statements that dbt runs");
  if (asset.write != project::Write::incremental || asset.sql.empty() || !job.session().variation().empty())
    return lineage;
  try {
    const engine::Refresh refresh(job.session(), asset.sql);
    lineage.obstacle = refresh.obstacle();
    lineage.steps = refresh.steps();
  } catch (const Error&) {  // The SQL of a first build may read other tables than this one did.
    job.check_not_stopped();
  }
  job.session().forget_variation();
  return lineage;
}

model::ColumnLineage opaque_lineage(const project::Asset& asset) { return described({.reads = asset.reads}, asset); }

TracedProject trace_project(Job& job, project::LoadedProject& project) {
  ProjectTracer tracer(job, project);
  model::ProjectLineage lineage;
  for (const project::Asset& asset : project.manifest.assets) lineage[asset.name] = tracer.trace(asset);
  return {std::move(lineage), std::move(tracer.flows)};
}

}  // namespace lochan::worker
