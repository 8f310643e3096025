#include <format>

#include "base/ids.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands/branches.h"
#include "cli/commands/projects/working_folder.h"
#include "cli/framework/context.h"
#include "cli/output/diff_report.h"
#include "cli/output/policy_report.h"
#include "cli/output/run_report.h"
#include "cli/output/terminal.h"
#include "cli/projects.h"

namespace lochan::cli {
namespace {

std::string plan_as_markdown(const Json& plan) {
  const Json& run = field(plan, "run");
  const char* success = list_of(plan, "breaks").empty() ? "passed" : "passed its checks, but breaks other work";
  std::string page = std::format("### The plan for {} {}\n\n", markdown_code(text_of(plan, "environment")),
                                 has_succeeded(run) ? success : "failed");
  std::string findings;
  for (const Json& task : list_of(run, "tasks")) {
    const std::string asset = markdown_code(text_of(task, "asset"));
    if (text_or(task, "status") == "failed")
      findings += std::format("- {} failed: {}\n", asset, markdown_code(text_or(task, "error_message", "hidden")));
    for (const Json& check : list_of(task, "checks")) {
      if (text_or(check, "outcome") == "warned")
        findings += std::format("- The check {} warned.\n", markdown_code(text_of(check, "check")));
    }
  }
  for (const std::string& column : texts_of(plan, "lost_columns"))
    findings += std::format("- {} is dropped or retyped.\n", markdown_code(column));
  for (const std::string& asset : texts_of(plan, "removed_assets"))
    findings += std::format("- {} is no longer built. Its table stays.\n", markdown_code(asset));
  for (const std::string& line : texts_of(plan, "breaks")) findings += std::format("- {}\n", markdown_code(line));
  for (const std::string& line : policy_sentences(list_of(plan, "inherited_policies"), markdown_code))
    findings += std::format("- {}\n", line);
  return page + findings + (findings.empty() ? "" : "\n") + diff_as_markdown(field(plan, "diff"));
}

void print_plan(Context& context, const Json& plan) {
  const Json& run = field(plan, "run");
  const auto removed = texts_of(plan, "removed_assets");
  if (!removed.empty()) print_line("No longer built, though their tables stay: " + join(removed, ", "));
  if (list_of(run, "tasks").empty()) {
    print_line(removed.empty() ? "No asset has changed." : "No other asset has changed.");
  } else {
    print_run_details(run);
    print_diff(field(plan, "diff"));
  }
  if (const auto lost = texts_of(plan, "lost_columns"); !lost.empty())
    print_line("Columns that readers lose: " + join(lost, ", "));
  for (const std::string& line : texts_of(plan, "breaks")) print_line(line);
  print_policies("Policies that its tables inherit:", list_of(plan, "inherited_policies"));
  hint_at_bad_rows(context, run);
  if (!field(plan, "branch").is_null())
    note("Hint", std::format("To query its tables, add --env {}.", shell_word(context.environment())));
}

void make_plan(Context& context) {
  const WorkingFolder folder(context);
  Waiter waiter(context);
  const std::string name = "plan-" + to_hex(random_bytes(4));
  const Json branch = context.call("POST", context.path("E/branches"), {{"name", name}, {"is_plan", true}});
  const std::string branch_path = context.path("E/branches/" + name);
  const std::string& environment = text_of(branch, "environment");
  context.work_in(std::format("{}@{}", environment, name));

  Json validation = folder.validate(waiter);
  if (!has_succeeded(validation)) context.send({.method = "DELETE", .target = branch_path});
  // What it breaks is part of the result.
  const auto breaks = texts_of(validation, "breaks");
  auto warnings = texts_of(validation, "warnings");
  std::erase_if(warnings, [&](const std::string& line) { return std::ranges::contains(breaks, line); });
  validation["warnings"] = warnings;
  if (!report_deploy(context, validation)) return;

  const Json content = {{"repository", folder.repository},
                        {"project_version_id", text_of(validation, "project_version_id")},
                        {"changed", true},
                        {"publish", "each"}};
  const Json run = follow_run(context, waiter, build_run_work, context.call("POST", context.path("E/runs"), content));
  const bool has_tasks = integer_of(run, "task_count") > 0;
  const Json plan = {{"environment", environment},
                     {"branch", has_tasks ? Json(name) : Json()},
                     {"run", run},
                     {"diff", has_tasks ? fetch_diff(context, waiter, name) : Json::array()},
                     {"lost_columns", texts_of(validation, "lost_columns")},
                     {"breaks", breaks},
                     {"removed_assets", texts_of(field(validation, "diff"), "removed")},
                     {"inherited_policies", list_of(validation, "inherited_policies")}};
  if (!has_tasks) context.send({.method = "DELETE", .target = branch_path});
  if (!has_succeeded(run)) context.exit = Exit::failed;
  if (context.has("--markdown")) {
    print(plan_as_markdown(plan));
  } else if (context.is_json) {
    print_json(plan);
  } else {
    print_plan(context, plan);
  }
}

}  // namespace

Commands plan_commands() {
  return {{.words = "plan",
           .summary = "Build what a project's changes touch on a branch, and show what they do to the data.",
           .details =
               "It runs as you, and exits with 1 if a task fails or a check blocks. The branch stays for 7 days, "
               "so that a run after the deploy can take its tables over.",
           .options =
               Options{folder_argument()} + value_options() + diff_options() + Options{timeout_option(), env_option()},
           .run = make_plan}};
}

}  // namespace lochan::cli
