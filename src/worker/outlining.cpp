#include "worker/outlining.h"

#include <format>

#include "base/text.h"
#include "engine/outline.h"
#include "engine/refresh.h"

namespace lochan::worker {
namespace {

using Shapes = std::map<std::string, engine::Relation>;

Json column_list(const std::set<engine::TableColumn>& columns) {
  Json list = Json::array();
  for (const auto& [table, column] : columns) list.push_back({{"table", table}, {"column", column}});
  return list;
}

Json outline_json(const std::optional<engine::Outline>& outline, const std::vector<std::string>& reads) {
  Json json = {{"reads", reads}, {"columns", nullptr}};
  if (!outline) return json;
  json.update({{"uses", column_list(outline->uses)}, {"chooses_by", column_list(outline->chooses_by)}});
  for (const auto& [column, origin] : std::views::zip(outline->columns, outline->origins)) {
    json["columns"].push_back({{"name", column.name},
                               {"type", column.type},
                               {"from", column_list(origin.columns)},
                               {"is_opaque", origin.is_opaque}});
  }
  return json;
}

// Tables in `own` stand in for those that the server knows.
std::optional<engine::Outline> try_outline(Job& job, const Inputs& inputs, const Shapes& own, const std::string& sql,
                                           const std::vector<std::string>& reads) {
  try {
    std::vector<engine::Relation> tables;
    for (const std::string& name : reads) {
      const auto found = own.find(to_lower(name));
      tables.push_back(found != own.end() ? found->second : inputs.shape(name));
    }
    return engine::outline_of(job.session(), sql, tables);
  } catch (const Error&) {
    job.check_not_stopped();
    return std::nullopt;
  }
}

std::optional<iceberg::Schema> schema_of(const engine::Outline& outline) {
  try {
    return outline.fields.transform([](const auto& fields) { return iceberg::with_fresh_ids(fields); });
  } catch (const Error&) {  // Its run will tell what is wrong with the columns.
    return std::nullopt;
  }
}

class ProjectOutliner {
 public:
  ProjectOutliner(Job& job, project::LoadedProject& project)
      : job_(job), project_(project), inputs_(job, {.tables = unknown_tables(project)}) {}

  Json outline(const project::Asset& asset) {
    if (asset.is_copied() || asset.runs_program()) return opaque_outline(asset);
    const auto outline = try_outline(job_, inputs_, shapes_, asset.sql, asset.reads);
    Json json = described(outline_json(outline, asset.reads), asset);
    const bool is_view = asset.materialize == project::Materialize::view;
    if (!is_view && asset.write == project::Write::replace && asset.refresh != project::Refresh::full)
      examine_refresh(asset, outline.has_value(), json);
    // A history's own columns are known from its table alone.
    if (!outline || asset.write == project::Write::history) return json;
    const auto schema = schema_of(*outline);
    if (schema) json["schema"] = iceberg::schema_to_json(*schema);

    engine::Relation shape{.name = TableName::parse(asset.name)};
    if (is_view) {
      shape.view_sql = asset.sql;
      shape.view_columns = outline->columns;
    } else if (schema) {
      shape.fields = schema->fields;
      shape.metadata = std::make_shared<const iceberg::TableMetadata>();
    } else {
      return json;
    }
    job_.session().provide(shapes_[to_lower(asset.name)] = std::move(shape));
    if (is_view) view_reads_[to_lower(asset.name)] = asset.reads;
    return json;
  }

 private:
  static std::vector<std::string> unknown_tables(const project::LoadedProject& project) {
    std::vector<std::string> tables;
    std::ranges::transform(project.outside_reads, std::back_inserter(tables), &project::OutsideRead::table);
    for (const project::Asset& asset : project.manifest.assets) {
      if (asset.is_copied() || asset.runs_program() || asset.write == project::Write::history)
        tables.push_back(asset.name);
    }
    return tables;
  }

  void open(const std::vector<std::string>& reads) {
    for (const std::string& name : reads) {
      const std::string key = to_lower(name);
      if (!shapes_.contains(key)) inputs_.open_empty(name);
      if (auto beneath = view_reads_.extract(key)) open(beneath.mapped());
    }
  }

  void examine_refresh(const project::Asset& asset, bool is_bound, Json& json) {
    const bool is_required = asset.refresh == project::Refresh::incremental;
    try {
      if (is_bound) {
        open(asset.reads);
        job_.session().forget_variation();
        const engine::Refresh refresh(job_.session(), asset.sql);
        json.update({{"obstacle", text_or_null(refresh.obstacle())}, {"steps", refresh.steps()}});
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
  std::map<std::string, std::vector<std::string>> view_reads_;  // Of the project's views, until they are opened.
};

}  // namespace

Json outline_of(Job& job, const Inputs& inputs, const std::string& sql, const std::vector<std::string>& reads) {
  return outline_json(try_outline(job, inputs, {}, sql, reads), reads);
}

Json opaque_outline(const project::Asset& asset) { return described(outline_json({}, asset.reads), asset); }

Json described(Json outline, const project::Asset& asset, const std::string& obstacle) {
  const bool is_view = asset.materialize == project::Materialize::view;
  const std::string_view write = asset.is_copied() ? "copy" : to_string(asset.write);
  outline.update({{"write", is_view ? "view" : write}, {"obstacle", text_or_null(obstacle)}});
  if (asset.runs_program()) outline["obstacle"] = asset.is_python() ? "Python" : "Spark";
  if (outline["write"] == "replace") outline["refresh"] = to_string(asset.refresh);
  return outline;
}

Json outline_project(Job& job, project::LoadedProject& project) {
  ProjectOutliner outliner(job, project);
  Json outlines = Json::object();
  for (const project::Asset& asset : project.manifest.assets) outlines[asset.name] = outliner.outline(asset);
  return outlines;
}

}  // namespace lochan::worker
