#include "worker/programs/python_task.h"

#include <format>

#include "base/codec.h"
#include "base/text.h"
#include "engine/results.h"
#include "worker/programs/confinement.h"
#include "worker/programs/messages.h"
#include "worker/programs/python_artifacts.h"
#include "worker/programs/python_environment.h"

namespace lochan::worker {
namespace {

namespace fs = std::filesystem;

constexpr int killed_code_base = 128;  // Bubblewrap tells of a signal as a shell does.

std::string_view in_words(Sandbox sandbox) {
  if (sandbox == Sandbox::off) return "without a sandbox";
  return sandbox == Sandbox::landlock ? "in a sandbox of Landlock" : "in a sandbox of bubblewrap";
}

class PythonRun {
 public:
  PythonRun(Job& job, const project::Asset& asset)
      : job_(job),
        asset_(asset),
        order_{.call = asset.python.value_or(project::PythonCall()), .path = asset.path, .line = asset.sql_line},
        root_(private_folder(job)) {
    for (const char* name : {"inputs", "exchange", "output", "home"}) fs::create_directory(root_ / name);
  }
  PythonRun(const PythonRun&) = delete;
  PythonRun& operator=(const PythonRun&) = delete;
  ~PythonRun() {
    std::error_code ignored;
    for (const fs::path& folder : locked_) fs::permissions(folder, fs::perms::owner_all, ignored);
  }

  void give_inputs(const Inputs& inputs, const std::string& watermark_query) {
    int number = 0;
    for (const auto& [parameter, table] : order_.call.inputs) {
      const work::Relation& input = inputs.relation(table);
      const fs::path place = root_ / "inputs" / std::to_string(++number);
      if (input.artifact) {
        order_.artifacts[parameter] = give_artifact(*input.artifact, place);
      } else {
        order_.tables[parameter] = give_rows("FROM " + input.name.sql(), place);
      }
    }
    if (!watermark_query.empty()) order_.watermark = give_rows(watermark_query, root_ / "inputs/watermark");
  }

  fs::path call(const std::vector<project::SourceFile>& code, const PythonEnvironment& environment) {
    write_files(root_ / "code", code);
    write_files(root_ / "exchange", {{.path = "order.json", .content = encode_text(order_)}});
    Launch launch{.words = {environment.python(), "-I", "-B", "-u", "-m", "lochan_task", root_ / "exchange"},
                  .variables = variables(environment),
                  .folder = root_ / "code"};
    // Each is a mount of its own, so that the task cannot put a link in its place.
    Openings openings{.readable = {environment.folder(), root_ / "inputs"},
                      .writable = {root_ / "code", root_ / "exchange", root_ / "output", root_ / "home"}};
    openings.add_installation(environment.interpreter());
    const Sandbox sandbox = confine(job_, std::move(openings), launch);
    job_.log(std::format("Calling {}() {}.", order_.call.function, in_words(sandbox)));
    Ending ending = run_logged(job_, std::move(launch)).ending;

    const auto outcome = read_python_outcome(root_ / "exchange/outcome.json");
    if (!outcome || !ending.is_success()) {
      if (sandbox == Sandbox::bubblewrap && ending.code > killed_code_base)
        ending = {.signal = ending.code - killed_code_base};
      throw failure_with_code(
          job_, model::FailureCode::build_failed,
          std::format("{}: Its process {} before the function returned.", asset_.path, ending.in_words()),
          "See the task's log. A kill by signal 9 often means that the machine ran out of memory.");
    }
    if (outcome->error)
      throw failure_with_code(job_, model::FailureCode::build_failed, std::string(utf8_prefix(*outcome->error, 8000)));
    return asset_.is_artifact() ? within(root_ / "output", outcome->path) : within(root_ / "exchange", "rows.arrow");
  }

 private:
  std::string give_rows(const std::string& query, const fs::path& place) {
    engine::write_arrow_file(job_.session(), *job_.session().query(query), "file://" + place.string());
    return place;
  }

  std::string give_artifact(const work::LocatedArtifact& artifact, const fs::path& place) {
    const fs::path path = fetch_artifact(job_, artifact, place);
    for (const auto& entry : fs::recursive_directory_iterator(place)) {
      if (entry.is_directory()) locked_.push_back(entry.path());
      fs::permissions(entry.path(), fs::perms::owner_write, fs::perm_options::remove);
    }
    fs::permissions(locked_.emplace_back(place), fs::perms::owner_write, fs::perm_options::remove);
    return path;
  }

  [[nodiscard]] Variables variables(const PythonEnvironment& environment) const {
    const work::BuildTask& task = task_of(job_);
    Variables all = variables_starting_with({"SSL_CERT_FILE=", "LOCHAN_CA_BUNDLE="});
    all.insert({{"PATH", (environment.folder() / "bin").string() + ":/usr/bin:/bin"},
                {"HOME", root_ / "home"},
                {"TMPDIR", root_ / "home"},
                {"LANG", "C.UTF-8"},
                {"TZ", "UTC"},
                {"LOCHAN_URL", job_.server_url()},
                {"LOCHAN_TOKEN", task.program.token},
                {"LOCHAN_ENV", task.program.environment},
                {"LOCHAN_RUN_ID", task.run_id.text()},
                {"LOCHAN_OUTPUT_DIR", root_ / "output"}});
    return all;
  }

  // We read it with rights that the task lacks, so its word is not taken for where it lies.
  fs::path within(const fs::path& folder, const std::string& name) {
    std::error_code missing;
    fs::path path = fs::canonical(folder / name, missing);
    const bool is_plain =
        fs::is_regular_file(path, missing) || (asset_.is_artifact() && fs::is_directory(path, missing));
    if (is_plain && (path.native() + '/').starts_with(folder.native() + '/')) return path;
    throw failure_with_code(job_, model::FailureCode::build_failed,
                            std::format("{}: Its output is missing, or lies outside its folder.", asset_.path));
  }

  Job& job_;
  const project::Asset& asset_;
  PythonOrder order_;
  fs::path root_;
  std::vector<fs::path> locked_;  // Folders that could not be emptied as they are.
};

}  // namespace

fs::path run_python(Job& job, const project::Asset& asset, const Inputs& inputs, const std::string& watermark_query) {
  const auto code = deployed_code(job);
  const PythonEnvironment environment(job, code);
  PythonRun run(job, asset);
  run.give_inputs(inputs, watermark_query);
  return run.call(code, environment);
}

}  // namespace lochan::worker
