// The statements of dbt's materializations and of a project's hooks.
#pragma once

#include "engine/statement.h"
#include "project/rendered_project.h"

namespace lochan::worker::dbt {

struct ScriptStatement : engine::QualifiedStatement {
  bool reads_rows = true;  // As against only the columns of its tables.
};

// Without those that mean nothing to a lake, such as ANALYZE. Throws `invalid` for one that is not supported.
std::vector<ScriptStatement> statements_in(std::string_view script);

Error write_to_other_table(const TableName& table);
// Adds a problem for each hook that no task could run.
void check_hooks(const std::vector<project::RenderedHook>& hooks, std::vector<project::Problem>& problems);

}  // namespace lochan::worker::dbt
