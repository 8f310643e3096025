#include "worker/programs/python_environment.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <format>
#include <regex>
#include <thread>

#include "base/hash.h"
#include "base/text.h"
#include "base/variables.h"
#include "worker/programs/confinement.h"
#include "worker/programs/python_project.h"
#include "worker/python_sources.h"

namespace lochan::worker {
namespace {

namespace fs = std::filesystem;

// Holds the environment's size, and has the time of its last use.
constexpr const char* ready_mark = "ready";
constexpr const char* interpreter_link = "interpreter";

std::vector<project::SourceFile> description_in(const std::vector<project::SourceFile>& code) {
  std::vector<project::SourceFile> files;
  std::ranges::copy_if(code, std::back_inserter(files), [](const project::SourceFile& file) {
    return file.path == "pyproject.toml" || file.path == "uv.lock" ||
           (file.path == ".python-version" && !file.content.contains('/'));
  });
  return files;
}

// What came from a private index is not lent to an environment that has no credential for it.
std::string environment_key(const Job& job, const std::vector<project::SourceFile>& description, bool has_sdk) {
  Sha256 key;
  const auto add = [&](const project::SourceFile& file) { key.add(file.path + '\0' + file.content + '\0'); };
  if (has_sdk) std::ranges::for_each(python_sources(), add);
  std::ranges::for_each(description, add);
  if (!task_of(job).program.indexes.empty()) key.add(job.assignment.storage.root);
  return key.hex().substr(0, 32);
}

bool lacks_some_wheel(const std::vector<project::SourceFile>& description) {
  const auto lock = std::ranges::find(description, std::string_view("uv.lock"), &project::SourceFile::path);
  if (lock == description.end()) return false;
  return std::ranges::any_of(std::views::split(lock->content, std::string_view("[[package]]")), [](const auto& part) {
    const std::string_view package(part);
    return package.contains("\nsdist = ") && !package.contains("\nwheels = ");
  });
}

std::int64_t bytes_below(const fs::path& folder) {
  std::uintmax_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder))
    bytes += fs::is_regular_file(entry.symlink_status()) ? entry.file_size() : 0;
  return static_cast<std::int64_t>(bytes);
}

// Those used longest ago go first, and none that is in use.
void trim_environments(const fs::path& cache, const TaskLimits& limits) {
  std::error_code ignored;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> by_use;
  for (const auto& entry : fs::directory_iterator(cache)) {
    if (entry.is_directory()) by_use.emplace(fs::last_write_time(entry.path() / ready_mark, ignored), entry.path());
  }
  int count = 0;
  std::int64_t bytes = 0;
  for (const auto& [used, folder] : by_use) {
    const bool is_whole = used != fs::file_time_type::min();
    File lock(fs::path(folder) += ".lock", O_RDWR | O_CREAT);
    const bool is_idle = lock.try_lock();
    if (is_whole && fs::exists(folder / ready_mark)) bytes += parse_integer(read_file(folder / ready_mark)).value_or(0);
    if (!is_idle) ++count;
    if (!is_idle || (is_whole && ++count <= limits.environments_max && bytes <= limits.environments_bytes_max))
      continue;
    fs::remove(folder / ready_mark, ignored);
    fs::remove_all(folder, ignored);
  }
}

}  // namespace

PythonEnvironment::PythonEnvironment(Job& job, const std::vector<project::SourceFile>& code) : job_(job) {
  open(description_in(code));
}

PythonEnvironment::PythonEnvironment(Job& job, const Requirements& requirements)
    : job_(job), preparation_(requirements.preparation), has_sdk_(false) {
  static const std::regex plain(R"([A-Za-z0-9][\w.-]*(\[[\w., -]+\])? *([<>=!~]=? *[\w.*+!]+ *,? *)*)");
  for (const std::string& package : requirements.asked) {
    if (package.size() > 200 || !std::regex_match(package, plain)) {
      throw Error(ErrorKind::invalid, std::format("The package {} is not supported.", excerpt(package)),
                  "Give its name on the package index, and perhaps a version.");
    }
  }
  open({{.path = ".python-version", .content = requirements.python},
        {.path = "revision", .content = requirements.revision},
        {.path = "requirements.txt", .content = requirements.pinned + join(requirements.asked, "\n")}});
}

void PythonEnvironment::open(const std::vector<project::SourceFile>& description) {
  const TaskLimits& limits = job_.resources.settings.tasks;
  const fs::path cache =
      limits.environments_folder.empty() ? cache_home() / "lochan/environments" : limits.environments_folder;
  if (fs::create_directories(cache)) fs::permissions(cache, fs::perms::owner_all);
  entry_ = fs::canonical(cache) / environment_key(job_, description, has_sdk_);
  lock_.emplace(fs::path(entry_) += ".lock", O_RDWR | O_CREAT);
  bool has_built = false;
  for (lock(LOCK_SH); !is_ready(); lock(LOCK_SH)) {
    lock(LOCK_UN);
    if (!lock_->try_lock()) continue;
    if (!is_ready()) build(description);
    has_built = true;
  }
  fs::last_write_time(entry_ / ready_mark, fs::file_time_type::clock::now());
  if (has_built) trim_environments(cache, limits);
}

fs::path PythonEnvironment::interpreter() const { return fs::read_symlink(entry_ / interpreter_link); }

void PythonEnvironment::lock(int kind) {
  while (lock_ && ::flock(lock_->descriptor(), kind | LOCK_NB) != 0) {
    job_.check_not_stopped();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

bool PythonEnvironment::is_ready() const {
  return fs::exists(entry_ / ready_mark) && fs::exists(entry_ / interpreter_link);
}

void PythonEnvironment::build(const std::vector<project::SourceFile>& description) {
  job_.log("Building the Python environment.");
  fs::remove_all(entry_);
  fs::create_directories(folder());
  fs::create_symlink(find_python(job_, description), entry_ / interpreter_link);
  const fs::path project = private_folder(job_);
  write_files(project, description);
  const Seconds limit = job_.resources.settings.tasks.environment_build_timeout;
  const auto tick = [limit, deadline = deadline_in(limit)] {
    if (std::chrono::steady_clock::now() < deadline) return;
    throw Error(ErrorKind::timeout, std::format("Building the Python environment took more than {} s.", limit.count()),
                "Run again, or raise LOCHAN_RUN__VENV_BUILD_TIMEOUT.");
  };
  install(project, lacks_some_wheel(description), tick);

  const fs::directory_iterator versions(folder() / "lib");
  const fs::path packages =
      versions == fs::directory_iterator() ? "" : fs::canonical(versions->path() / "site-packages");
  if (!packages.native().starts_with(folder().native() + '/'))
    throw failure_with_code(job_, model::FailureCode::build_failed, "A package's build damaged the environment.");
  if (has_sdk_) write_python_sources(packages);
  compile(packages, tick);
  if (!preparation_.empty()) prepare(tick);
  ::syncfs(lock_.value().descriptor());  // NOLINT(bugprone-unchecked-optional-access): set by the constructor.
  replace_file(entry_ / ready_mark, std::to_string(bytes_below(entry_)));
}

void PythonEnvironment::prepare(const std::function<void()>& tick) {
  const fs::path own = private_folder(job_);
  write_python_sources(own);
  Launch launch{.words = {python(), "-s", "-B", "-m", preparation_},
                .variables = {{"LANG", "C.UTF-8"}, {"HOME", own}, {"TMPDIR", own}},
                .folder = own};
  Openings openings{.writable = {folder(), own}, .has_network = false};
  openings.add_installation(interpreter());
  confine(job_, std::move(openings), launch);
  if (const ProgramOutput output = run_logged(job_, std::move(launch), tick); !output.ending.is_success())
    throw failure_with_code(job_, model::FailureCode::build_failed,
                            "The Python environment does not work.\n" + output.tail);
}

// uv would do it with the environment's own Python, which runs the packages' .pth files beside the shared downloads.
// A file that does not compile fails only when it is imported.
void PythonEnvironment::compile(const fs::path& packages, const std::function<void()>& tick) {
  Launch launch{.words = {interpreter(), "-I", "-S", "-W", "ignore", "-m", "compileall", "-qq", "-j", "2", packages},
                .folder = "/"};
  Openings openings{.writable = {folder()}};
  openings.add_installation(interpreter());
  confine(job_, std::move(openings), launch);
  run_logged(job_, std::move(launch), tick);
}

// Wheels run no code as they are installed. A build does, so it cannot touch the shared downloads.
void PythonEnvironment::install(const fs::path& project, bool builds_from_source, const std::function<void()>& tick) {
  const fs::path uv = require_program(job_, "uv", {});
  Launch launch{.words = {uv, "sync", "--frozen", "--no-default-groups", "--no-install-project", "--no-install-package",
                          "lochan", "--no-install-package", "lakana", "--no-compile-bytecode", "--link-mode", "copy",
                          "--no-config", "--python", interpreter()},
                .variables = variables_for_uv(),
                .folder = project};
  launch.variables["UV_PROJECT_ENVIRONMENT"] = folder();
  if (!has_sdk_) {
    const Launch creation{.words = {uv, "venv", "--no-config", "--no-project", "--python", interpreter(), folder()},
                          .variables = launch.variables,
                          .folder = "/"};
    run_quietly(job_, creation);
    launch.words = {uv,     "pip",         "install",  "--requirements", "requirements.txt", "--link-mode",
                    "copy", "--no-config", "--python", python()};
  }
  const std::vector<work::PackageIndexAccess>& indexes = task_of(job_).program.indexes;
  for (std::size_t i = 0; i < indexes.size(); ++i) {
    const work::PackageIndexAccess& index = indexes[i];
    launch.words.insert(launch.words.end(), {"--index", std::format("own{}={}", i, index.url)});
    if (!index.password) continue;
    launch.variables[std::format("UV_INDEX_OWN{}_USERNAME", i)] = index.username;
    launch.variables[std::format("UV_INDEX_OWN{}_PASSWORD", i)] = *index.password;
  }
  // uv's cache would hand a private package to anyone who knows its address.
  const fs::path downloads = builds_from_source || !indexes.empty()
                                 ? project / ".cache"
                                 : fs::absolute(variable("UV_CACHE_DIR").value_or(cache_home() / "uv"));
  const fs::path temporary = project / ".tmp";
  for (const fs::path& each : {downloads, temporary}) fs::create_directories(each);
  launch.variables["UV_CACHE_DIR"] = downloads;
  launch.variables["TMPDIR"] = temporary;
  Openings openings{.readable = {uv}, .writable = {project, folder(), downloads}};
  openings.add_installation(interpreter());
  if (builds_from_source) {
    launch.variables["HOME"] = temporary;
    launch.variables["PATH"] = interpreter().parent_path().string() + ":/usr/local/bin:/usr/bin:/bin";
  } else {
    launch.words.emplace_back("--no-build");
    openings.readable.push_back(home_folder() / ".netrc");
  }
  confine(job_, std::move(openings), launch);
  const ProgramOutput output = run_logged(job_, std::move(launch), tick);
  if (output.ending.is_success()) return;
  // uv's exit code does not tell these apart.
  static const std::regex refused(R"(\b40[13] (Unauthorized|Forbidden))");
  static const std::regex unanswered(R"(error sending request|Request failed after|HTTP status server error)");
  const std::string message = "The Python environment could not be built.\n" + output.tail;
  if (std::regex_search(output.tail, refused))
    throw Error(ErrorKind::unauthenticated, message, "Mend the index's secret with `lochan secret rotate`.");
  throw failure_with_code(job_, model::FailureCode::build_failed, message,
                          std::format("See whether `uv {}` works on such a machine.",
                                      has_sdk_ ? "sync --frozen" : "pip install dbt-duckdb"),
                          std::regex_search(output.tail, unanswered) ? ErrorKind::unreachable : ErrorKind::conflict);
}

}  // namespace lochan::worker
