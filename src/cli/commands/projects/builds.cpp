// The commands that start a run or test a project.
#include <format>
#include <thread>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands/projects/working_folder.h"
#include "cli/framework/context.h"
#include "cli/output/run_report.h"
#include "cli/projects.h"

namespace lochan::cli {
namespace {

using SourceFiles = std::vector<project::SourceFile>;

constexpr std::chrono::milliseconds watch_interval{200};

void start_run(Context& context, Waiter& waiter, const WorkKind& kind, const std::string& repository,
               const Json& validation) {
  if (interrupted()) throw interruption();
  Json content = context.body();
  content["repository"] = repository;
  if (!validation.is_null()) content["project_version_id"] = text_of(validation, "project_version_id");
  attend_run(context, waiter, kind, context.call("POST", context.path("E/runs"), content));
}

void run_deployed(Context& context) {
  const std::string repository = context.repository();
  Waiter waiter(context);
  Json validation;
  if (context.has("--var") || context.has("--env-var")) {
    Json request = given_values(context);
    request.update({{"repository", repository}, {"is_deployed_code", true}, {"files", Json::array()}});
    validation = waiter.finish(validation_work, waiter.start("E/builds", request));
    if (!report_deploy(context, validation)) return;
  }
  start_run(context, waiter, run_work, repository, validation);
}

void build_files(Context& context, const WorkingFolder& folder, const SourceFiles& files) {
  Waiter waiter(context);
  const Json validation = folder.validate(waiter, files, Json::object());
  if (report_deploy(context, validation)) start_run(context, waiter, build_run_work, folder.repository, validation);
}

// Absent while an editor is moving them about.
std::optional<SourceFiles> files_if_readable(const WorkingFolder& folder) {
  try {
    return folder.read();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

// Once they differ, and have stayed the same for a moment. Absent after Ctrl-C.
std::optional<SourceFiles> await_change(const WorkingFolder& folder, const SourceFiles& built) {
  for (std::optional<SourceFiles> earlier = built; !interrupted();) {
    const auto started = std::chrono::steady_clock::now();
    std::optional<SourceFiles> files = files_if_readable(folder);
    if (files && files != built && files == earlier) return files;
    earlier = std::move(files);
    std::this_thread::sleep_for(watch_interval + 4 * (std::chrono::steady_clock::now() - started));
  }
  return std::nullopt;
}

void watch(Context& context, const WorkingFolder& folder) {
  const CatchSignals signals;
  for (std::optional<SourceFiles> files = folder.read(); files; files = await_change(folder, *files)) {
    try {
      build_files(context, folder, *files);
    } catch (const Error& error) {
      if (interrupted() || error.kind() == ErrorKind::unauthenticated) throw;
      note("Error", project::followed_by(error.what(), error.hint()));
    }
    note("Watching for changes. Ctrl-C ends it.");
    std::fflush(stdout);
  }
  context.exit = Exit::ok;
}

void build(Context& context) {
  const WorkingFolder folder(context);
  context.has("--watch") ? watch(context, folder) : build_files(context, folder, folder.read());
}

void test(Context& context) {
  const WorkingFolder folder(context);
  Waiter waiter(context);
  const Json validation =
      folder.validate(waiter, folder.read(), {{"tested_assets", context.arguments.texts("--select")}});
  if (!report_deploy(context, validation)) return;
  const Json& tests = list_of(validation, "unit_tests");
  const auto has_failed = [](const Json& each) { return !text_or(each, "difference").empty(); };
  const auto failed = std::ranges::count_if(tests, has_failed);
  if (failed > 0) context.exit = Exit::failed;
  if (context.is_json) return print_json(tests);
  for (const Json& each : tests) {
    const char* outcome = has_failed(each) ? "failed" : "passed";
    print(std::format("{} {}: {}\n", output_screen().paint(outcome, status_colour(outcome)),
                      escaped(text_of(each, "asset")), escaped(text_of(each, "name"))));
    if (!has_failed(each)) continue;
    print_line(std::format("  {}:{}", text_of(each, "path"), integer_of(each, "line")));
    for (const std::string& line : split(text_of(each, "difference"), '\n')) print_line("  " + line);
  }
  if (!list_of(validation, "checks").empty())
    note("Tests of the tables' own rows are not run here. `lochan build` runs them.");
  print_line(tests.empty()
                 ? "There are no unit tests to run."
                 : std::format("{} passed, and {} failed.", counted(std::ssize(tests) - failed, "test"), failed));
}

Option select_option() {
  return option("--select", "SELECTOR", "Only these assets, as in `'silver.*'`, `tag:daily` or `state:modified+`.")
      .also("-s")
      .repeatable();
}

}  // namespace

Commands build_commands() {
  const Alternatives rebuilding{.names = "--full-refresh|--restate-from", .needs_one = false};
  const Options options =
      Options{select_option().sent_as("select"),
              option("--exclude", "SELECTOR", "Leave these assets out.").repeatable().sent_as("exclude"),
              flag("--upstream", "Add the assets that the selected ones depend on.").sent_as("upstream"),
              flag("--downstream", "Add the assets that depend on the selected ones.").sent_as("downstream"),
              flag("--full-refresh", "Build assets and sources anew, from all their rows.").sent_as("full_refresh"),
              option("--restate-from", "VALUE", "Build again the rows whose watermark is this or more.")
                  .sent_as("restate_from"),
              option("--restate-to", "VALUE", "Of those, only the rows whose watermark is less than this.")
                  .sent_as("restate_to"),
              flag("--no-wait", "Print the run's id and return."),
              timeout_option(),
              env_option()} +
      value_options();
  return {
      {.words = "build",
       .summary = "Validate and run a project's folder as it is, with no commit or deploy.",
       .details = "It runs as you, and the deployed version stays as it is. Ctrl-C cancels the run.",
       .options = Options{folder_argument()} + options +
                  Options{flag("--watch", "Build again whenever a file changes.")} + break_glass_options(),
       .alternatives = {rebuilding, {.names = "--watch|--no-wait", .needs_one = false}},
       .run = build},
      {.words = "run",
       .summary = "Build and check the tables of the deployed version.",
       .details =
           "Ctrl-C ends the waiting, not the run. With other values for its variables it runs as you, as `build` does.",
       .options = Options{repository_argument()} + options,
       .alternatives = {rebuilding},
       .run = run_deployed},
      {.words = "test",
       .summary = "Run the unit tests of a project's folder.",
       .details = "They write no table. It exits with 1 if one fails.",
       .options =
           Options{folder_argument(), select_option()} + value_options() + Options{timeout_option(), env_option()},
       .run = test},
  };
}

}  // namespace lochan::cli
