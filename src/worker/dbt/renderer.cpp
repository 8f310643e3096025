#include "worker/dbt/renderer.h"

#include <format>

#include "base/codec.h"
#include "base/text.h"
#include "worker/queries/given_rows.h"

namespace lochan::worker::dbt {

Renderer::Renderer(Job& job, Inputs& inputs, const std::string& repository, const SourceFiles& files)
    : job_(job), inputs_(inputs), folder_(project_folder(job, repository)), code_(std::in_place, folder_, files) {}

Renderer::~Renderer() {
  if (host_ && is_process_clean_) host_->leave_for_next_task();
}

Answer Renderer::serve(Workspace& workspace, const Request& request, Channel& channel) {
  if (request.ask == Ask::take || (request.ask == Ask::run && request.is_users)) is_process_clean_ = false;
  if (request.ask == Ask::run) return workspace.run(request.sql, request.is_users);
  if (request.ask == Ask::find) {
    const auto kind = workspace.find(TableName::parse(request.table), request.is_users);
    return {.kind = kind ? to_lower(to_string(*kind)) : ""};
  }
  if (request.ask == Ask::trace) {
    workspace.trace(request.sql);
    return {};
  }
  const std::filesystem::path file = private_folder(job_) / "rows";
  const std::string uri = "file://" + file.string();
  if (request.ask == Ask::take) {
    channel.receive_file(request.size, file);
    with_file_rows(job_, uri, {.format = files::Format::parquet, .file_name = "the rows from dbt"},
                   [&](engine::Rows& rows) { workspace.take(TableName::parse(request.table), rows); });
  } else {
    engine::write_arrow_file(job_.session(), *workspace.query(request.sql), uri);
    channel.send(encode_text(Answer{.size = std::filesystem::file_size(file)}) + '\n');
    channel.send_file(file);
  }
  std::filesystem::remove(file);
  return {};
}

Result Renderer::carry_out(Action action, const project::DbtNode& node, Workspace& workspace) {
  const work::BuildTask& task = task_of(job_);
  if (!code_) code_.emplace(folder_ = project_folder(job_, task.repository), job_);
  if (!host_) host_.emplace(job_, folder_);
  std::optional<Host> own;
  if (node.runs_python) own.emplace(job_, folder_, PrivateNeeds{node.packages});
  const Order order{.action = action,
                    .folder = code_->path(),
                    .node = node.id,
                    .run_id = task.run_id.text(),
                    .started_at = task.run_id ? task.run_started_at : now(),
                    .full_refresh = task.full_refresh,
                    .restate_from = task.restate_from,
                    .restate_to = task.restate_to};
  Result result = (own ? own : host_)->carry_out(order, std::bind_front(&Renderer::serve, this, std::ref(workspace)));
  if (result.problem || result.varies) is_process_clean_ = false;
  if (result.problem) throw TemplateError(*result.problem);
  varies_ = varies_ || result.varies || workspace.varies() || !job_.session().variation().empty();
  return result;
}

BuiltNode Renderer::build(const project::Asset& asset, const project::DbtNode& node) {
  Workspace workspace(job_, inputs_, TableName::parse(asset.name));
  const Result result = carry_out(Action::build, node, workspace);
  // What the template has seen is in the SQL by now.
  job_.session().forget_variation();
  Workspace::Outcome outcome = result.sql.empty() ? workspace.finish() : Workspace::Outcome{result.sql};
  // No stamp vouches for the model's own rows.
  varies_ = varies_ || (workspace.has_used_old_rows() && asset.write == project::Write::replace);
  const Origins& origins = workspace.origins();
  BuiltNode built{.sql = std::move(outcome.view_sql),
                  .table = std::move(outcome.table),
                  .making = origins.making(node.fingerprint),
                  .values = origins.values(),
                  .tables_of_values = origins.tables_of_values(),
                  .has_used_old_rows = workspace.has_used_old_rows()};
  if (built.has_used_old_rows && !built.making.traced && inputs_.target().kind) {
    inputs_.add({asset.name}, false);
    built.making.reads.push_back(asset.name);
  }
  if (result.sql.empty() && !built.sql.empty() != (asset.materialize == project::Materialize::view) &&
      (built.table || !built.sql.empty())) {
    throw Error(ErrorKind::invalid,
                "Its materialization makes a view in place of a table, or the reverse, which is not supported.",
                "Materialize the model as view or as table.");
  }
  return built;
}

RenderedTest Renderer::test(const project::Check& check, const project::DbtNode& node) {
  Workspace workspace(job_, inputs_, std::nullopt);
  const Result result = carry_out(Action::check, node, workspace);
  RenderedTest test{
      .check = check, .difference = result.difference, .holds_values = !workspace.origins().tables_of_values().empty()};
  if (node.is_unit_test) return test;
  engine::QualifiedStatement rows = engine::analyze_with_default_namespace(result.sql);
  inputs_.add(rows.facts.tables, rows.facts.lists_catalog);
  test.check.sql = std::move(rows.sql);
  test.check.reads = std::move(rows.facts.tables);
  test.check.verdict_sql =
      result.verdict_sql.empty() ? "" : engine::analyze_with_default_namespace(result.verdict_sql).sql;
  return test;
}

}  // namespace lochan::worker::dbt
