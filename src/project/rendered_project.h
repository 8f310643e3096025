// A project that another program has read, as python/worker/lochan_dbt/declarations.py tells of it.
#pragma once

#include "project/load.h"

namespace lochan::project {

struct RenderedAsset {
  std::string name, path, sql, description;
  std::string watermark;  // The column by which its rows can be restated.
  Materialize materialize = Materialize::table;
  Write write = Write::replace;
  Texts tags;
  TextMap columns;
  Texts parents;  // The tables that it declares, which may be more than its SQL names.
  Texts gates;    // The ephemeral models above it, whose tests must pass first.
  std::optional<DbtNode> dbt;
  LOCHAN_FIELDS(required(name), required(path), gates, sql, description, watermark, materialize, write, tags, columns,
                parents, dbt);
};

struct RenderedCheck {
  std::string name, path, sql, verdict_sql, description;
  int line = 1;
  OnFailure on_failure = OnFailure::block;
  Texts tables;      // That it declares. It is the first one's, where the order of the assets allows.
  std::string gate;  // If set, it goes instead with this ephemeral model, which has a task for its tests alone.
  std::optional<DbtNode> dbt;
  LOCHAN_FIELDS(required(name), required(path), gate, sql, verdict_sql, description, line, on_failure, tables, dbt);
};

// Statements that are to run beside a table's own, or with no table before or after the run.
struct RenderedHook {
  std::string name, path, sql, table;
  int line = 1;
  LOCHAN_FIELDS(name, path, sql, table, line);
};

struct RenderedProject {
  std::vector<RenderedAsset> assets;
  std::vector<RenderedCheck> checks;
  std::vector<RenderedHook> hooks;
  std::vector<GraphNode> graph;
  std::string default_selection;
  std::vector<Problem> problems;
  Texts warnings;
  LOCHAN_FIELDS(assets, checks, hooks, graph, default_selection, problems, warnings);
};

// Adds its assets and checks to a project that has only settings so far.
void add_rendered(LoadedProject& project, RenderedProject rendered, const SqlAnalyzer& analyze);

}  // namespace lochan::project
