// Has dbt render and run the nodes that need tables or the clock, with the job's rights.
#pragma once

#include "worker/dbt/host.h"
#include "worker/dbt/project_folder.h"
#include "worker/dbt/workspace.h"

namespace lochan::worker::dbt {

// It names its own file and line.
class TemplateError : public Error {
 public:
  explicit TemplateError(const project::Problem& problem) : Error(ErrorKind::invalid, problem.text()) {}
};

struct BuiltNode {
  std::string sql;                    // If the node is one query, or a view.
  std::unique_ptr<TableWrite> table;  // Otherwise its staged rows, unless it has dropped its own table.
  Making making;                      // For a query, only what its template has seen.
  std::vector<model::TracedSource> values;
  Texts tables_of_values;
  bool has_used_old_rows = false;
};

struct RenderedTest {
  project::Check check;  // With its SQL, unless it is a unit test.
  std::string difference;
  bool holds_values = false;  // Its SQL may quote rows.
};

class Renderer {
 public:
  Renderer(Job& job, Inputs& inputs) : job_(job), inputs_(inputs) {}  // For the job's task.
  Renderer(Job& job, Inputs& inputs, const std::string& repository, const SourceFiles& files);
  Renderer(const Renderer&) = delete;
  Renderer& operator=(const Renderer&) = delete;
  ~Renderer();

  BuiltNode build(const project::Asset& asset, const project::DbtNode& node);
  RenderedTest test(const project::Check& check, const project::DbtNode& node);

  // The same tables may give something else next time.
  [[nodiscard]] bool varies() const { return varies_; }

 private:
  Result carry_out(Action action, const project::DbtNode& node, Workspace& workspace);
  Answer serve(Workspace& workspace, const Request& request, Channel& channel);

  Job& job_;
  Inputs& inputs_;
  std::filesystem::path folder_;
  std::optional<CodeFolder> code_;
  std::optional<Host> host_;
  bool varies_ = false;
  bool is_process_clean_ = true;  // No template has had rows to keep for another task.
};

}  // namespace lochan::worker::dbt
