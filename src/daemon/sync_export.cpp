#include "daemon/sync_export.h"

#include <fcntl.h>

#include <algorithm>
#include <format>

#include "base/file.h"
#include "base/text.h"
#include "cli/copy_report.h"

namespace lochan::daemon {
namespace {

constexpr Seconds logged_progress_interval{30};

class RunLog {
 public:
  explicit RunLog(const sync::Sync& sync) : sync_(sync), least_(rank(text_or(sync.options, "log_level", "INFO"))) {}

  void open(const std::string& run_id) {
    file_.emplace(dated_file(sync_, "lx", std::format("_{}.log", run_id)), O_WRONLY | O_CREAT | O_APPEND, 0644);
  }

  void add(std::string_view level, const std::string& text, bool is_shown = true) {
    if (rank(level) < least_) return;
    if (is_shown) cli::note(level == "INFO" ? text : std::format("{}: {}", level == "ERROR" ? "Failed" : "Note", text));
    try {
      if (file_) file_->write(std::format("{} {} {}\n", iso_now(), level, cli::escaped(text)));
    } catch (const Error& error) {
      file_.reset();
      cli::note("Warning", error.what());
    }
  }

 private:
  static std::size_t rank(std::string_view level) {
    return std::string_view("DEBUG INFO WARNING ERROR CRITICAL").find(level);
  }

  const sync::Sync& sync_;
  std::size_t least_;
  std::optional<File> file_;
};

}  // namespace

std::filesystem::path dated_file(const sync::Sync& sync, std::string_view prefix, std::string_view ending) {
  const std::filesystem::path folder = text_or(sync.options, "log_dir", ".");
  std::filesystem::create_directories(folder);
  return folder / std::format("{}_{:%Y%m%d_%H%M%S}{}", prefix, std::chrono::floor<std::chrono::seconds>(now()), ending);
}

sync::Code export_and_report(cli::Context& context, sync::LogDatabase& log, const sync::Credentials& credentials,
                             sync::Sync sync) {
  if (context.has("--verify")) sync.options["verify"] = true;
  const bool shows_progress = !context.has("--no_progress") && !flag_of(sync.options, "no_progress");
  const bool hides_failures = text_or(sync.options, "error_action") == "skip";
  const cli::CatchSignals signals({SIGINT, SIGTERM});
  RunLog run_log(sync);
  cli::Progress bar;
  Seconds next_logged = logged_progress_interval;
  const sync::ExportRequest request{
      .resumes = context.has("--resume") || context.has("--run_id"),
      .run_id = context.text("--run_id"),
      .started =
          [&](const std::string& run_id) {
            run_log.open(run_id);
            run_log.add("INFO", std::format("Run {} of the sync {}.", run_id, sync.id), !context.is_json);
          },
      .notice = [&](const std::string& text) { run_log.add("WARNING", text); },
      .table_ended =
          [&](const Json& table) {
            for (const std::string& remark : cli::remarks_on(table)) run_log.add("WARNING", remark);
            if (table["status"] == "failed") {
              run_log.add("ERROR", cli::failure_of_table(table), !hides_failures);
            } else {
              run_log.add("INFO",
                          std::format("{}: {}, {}.", text_of(table, "source"), text_of(table, "status"),
                                      counted(optional_integer(table, "rows").value_or(0), "row")),
                          false);
            }
            run_log.add("DEBUG", dump_json(table), false);
          },
      .watch =
          [&](const Json& progress) {
            if (cli::interrupted())
              throw Error(ErrorKind::cancelled, "Interrupted.", "Finish the run with `lochan sync --resume`.");
            if (shows_progress) bar.show_lines(cli::progress_lines(progress));
            if (bar.elapsed() < next_logged) return;
            next_logged += logged_progress_interval;
            for (const std::string& line : cli::progress_lines(progress))
              run_log.add("INFO", line, shows_progress && !cli::Progress::is_visible());
          }};
  try {
    const sync::Exported exported = sync::export_tables(log, credentials, sync, request);
    run_log.add("INFO", std::format("The run has {}.", text_of(exported.run, "status")), false);
    if (context.is_json) {
      cli::print_json(exported.run);
    } else {
      context.show_list(exported.run["tables"]);
    }
    if (exported.code != sync::Code::ok && !hides_failures)
      cli::note("Mend the cause, then finish the run with `lochan sync --resume`.");
    return exported.code;
  } catch (...) {
    run_log.add("CRITICAL", current_error().what(), false);
    throw;
  }
}

}  // namespace lochan::daemon
