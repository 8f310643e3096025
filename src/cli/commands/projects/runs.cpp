#include <format>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands/projects/run_logs.h"
#include "cli/framework/context.h"
#include "cli/output/results.h"
#include "cli/output/run_report.h"
#include "cli/projects.h"

namespace lochan::cli {
namespace {

void show_run(Context& context) {
  const Json run = context.get(context.path("E/runs/{id}"));
  context.show(run);
  if (context.is_json) return;
  print_run_details(run);
  hint_at_bad_rows(context, run);
}

void resume_run(Context& context) {
  Waiter waiter(context);
  attend_run(context, waiter, run_work, context.call("POST", context.path("E/runs/{id}/resume"), Json::object()));
}

void cancel_run(Context& context) {
  const Json run = context.call("POST", context.path("E/runs/{id}/cancel"), Json::object());
  if (context.is_json) {
    print_json(run);
  } else {
    print_line(std::format("The run {} {} cancelled.", text_of(run, "id"), has_ended(run) ? "was" : "is being"));
  }
}

void undo_run(Context& context) {
  context.confirm(std::format("Set back all that the run {} wrote?", context.text("id")));
  const Json undo = context.call("POST", context.path("E/runs/{id}/undo"), context.body());
  if (context.is_json) {
    print_json(undo);
    return;
  }
  print_line(std::format("Set back {}.", join(texts_of(undo, "tables"), ", ")));
  note("Hint", "To take that back too, run: " + context.command_line("runs undo " + text_of(undo, "id")));
}

void show_bad_rows(Context& context) {
  ResultOutput output(context);
  Waiter waiter(context);
  const Json content = {{"check", context.text("check")}, {"result", output.wanted()}};
  const Json status = waiter.finish(query_work, waiter.start("E/runs/{run}/checks/rows", content));
  check_query_succeeded(status);
  output.deliver(status);
}

Json selection_of(const Json& run) {
  const Json& selection = field(run, "selection");
  Json parts = list_of(selection, "select");
  for (const char* direction : {"upstream", "downstream"}) {
    if (flag_of(selection, direction)) parts.push_back(std::format("with {}", direction));
  }
  if (flag_of(selection, "changed")) parts.push_back("what changed");
  if (flag_of(selection, "full_refresh")) parts.push_back("full refresh");
  if (selection.contains("restate_from")) parts.push_back("restated from " + text_of(selection, "restate_from"));
  if (selection.contains("restate_to")) parts.push_back("up to " + text_of(selection, "restate_to"));
  for (const std::string& excluded : texts_of(selection, "exclude")) parts.push_back("without " + excluded);
  return parts;
}

Json cancel_state_of(const Json& run) { return flag_of(run, "cancel_requested") ? Json(true) : Json(); }

Json short_run_id(const Json& check) { return text_or(check, "run_id").substr(0, 8); }

Commands history_commands() {
  const Option id = argument("id", "The run's id.");
  return {
      {.words = "runs", .summary = "Inspect, cancel, resume and undo runs."},
      {.words = "runs list",
       .summary = "List runs, newest first.",
       .options = {option("--repo", "REPO", "Only this repository's.").sent_as("repository"),
                   option("--status", "STATUS", "Only those with this status.")
                       .one_of("queued|running|succeeded|failed|cancelled")
                       .repeatable()
                       .sent_as("status"),
                   option("--trigger", "TRIGGER", "Only those started this way.")
                       .one_of("schedule|change|freshness|api|manual|deploy")
                       .repeatable()
                       .sent_as("trigger"),
                   option("--job", "JOB", "Only this job's.").sent_as("job"),
                   option("--since", "TIME", "Only those since this ISO 8601 date or time; local without a zone.")
                       .of_type(Option::Type::local_time)
                       .sent_as("since"),
                   limit_option(), cursor_option(), env_option()},
       .columns = {column("id", Style::whole), column("repository").drops(6), column("status", Style::status),
                   column("kind").drops(1), column("job").if_any().drops(4), column("trigger").if_any().drops(2),
                   column("created_at", Style::time).drops(5),
                   column("duration", Style::span).from(duration_of).drops(3)},
       .run = lists("E/runs")},
      {.words = "runs show",
       .summary = "Show a run with its tasks, checks and failures.",
       .options = {id, env_option()},
       .columns = {column("id", Style::whole), column("repository"), column("status", Style::status),
                   column("cancel_requested").from(cancel_state_of).if_any(), column("kind"),
                   column("selection").from(selection_of).if_any(), column("job").if_any(), column("trigger").if_any(),
                   column("scheduled_for", Style::time).if_any(), column("missed", Style::count).if_any(),
                   column("resumed_from_run_id", Style::whole).if_any(), column("undoes_run_id", Style::whole).if_any(),
                   column("triggered_by", Style::whole).if_any(), column("run_as", Style::whole).if_any(),
                   column("project_version_id", Style::whole), column("commit_sha", Style::whole).if_any(),
                   column("created_at", Style::time), column("duration", Style::span).from(duration_of).if_any(),
                   column("error_message").if_any()},
       .run = show_run},
      {.words = "runs logs",
       .summary = "Print the logs of a run's tasks.",
       .options = {id, option("--task", "ASSET", "Only this task's."),
                   flag("--follow", "Keep printing until the run or the task ends."), env_option()},
       .run = show_run_logs},
      {.words = "runs resume",
       .summary = "Start a new run of the tasks that did not succeed.",
       .details = "The same version must still be deployed.",
       .options = {id, flag("--no-wait", "Print the new run's id and return."), timeout_option(), env_option()},
       .run = resume_run},
      {.words = "runs undo",
       .summary = "Set back all that a run wrote, in one commit.",
       .details = "That is a run too, which can be undone in the same way.",
       .options = Options{id, flag("--force", "Also set back the tables that were written since.").sent_as("force"),
                          yes_option(), env_option()} +
                  break_glass_options(),
       .run = undo_run},
      {.words = "runs cancel", .summary = "Cancel a run.", .options = {id, env_option()}, .run = cancel_run},
  };
}

Commands check_commands() {
  return {
      {.words = "check", .summary = "See what checks found."},
      {.words = "check list",
       .summary = "List check results, newest first.",
       .options = {option("--run", "ID", "Only this run's."),
                   option("--table", "TABLE", "Only this table's.").sent_as("table"),
                   limit_option().integer(1, 1000).defaults_to("50"), cursor_option(), env_option()},
       .columns = {column("run", Style::whole).from(short_run_id).drops(3), column("table"),
                   column("check").shows("name"), column("outcome", Style::status),
                   column("rows", Style::count).from(failing_rows_of), column("on_failure").drops(2),
                   column("finished_at", Style::time).drops(1), column("policy_note").if_any()},
       .run =
           [](Context& context) {
             list_route(context, context.has("--run") ? "E/runs/{--run}/checks" : "E/checks", context.parameters());
           }},
      {.words = "check rows",
       .summary = "Show the rows that a check found in a run.",
       .details = "They come from the table as that run built it, even if it was never published.",
       .options =
           Options{argument("run", "The run's whole id."), argument("check", "The check, as namespace.table/name.")} +
           result_options() + Options{timeout_option(), env_option()},
       .run = show_bad_rows},
  };
}

}  // namespace

Commands run_commands() { return history_commands() + check_commands(); }

}  // namespace lochan::cli
