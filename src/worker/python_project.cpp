#include "worker/python_project.h"

#include <format>

#include "base/json.h"
#include "base/text.h"

namespace lochan::worker {
namespace {

constexpr const char* install_uv = "Python assets need uv on the worker's PATH.";

// The one that this worker's uv takes when a project names none.
std::string default_index(Job& job, const std::filesystem::path& python) {
  const ProgramOutput output =
      run_quietly(job, {.words = {require_program(job, "uv", install_uv), "pip", "compile", "--python", python,
                                  "--offline", "--emit-index-url", "--no-header", "/dev/null"},
                        .variables = variables_for_uv(),
                        .folder = "/"});
  constexpr std::string_view option = "--index-url ";
  for (const std::string& line : split(output.tail, '\n')) {
    if (line.starts_with(option)) return line.substr(option.size());
  }
  return {};
}

}  // namespace

std::filesystem::path find_python(Job& job, const std::filesystem::path& project) {
  const ProgramOutput output = run_quietly(
      job, {.words = {require_program(job, "uv", install_uv), "python", "find", "--system", "--project", project},
            .variables = variables_for_uv(),
            .folder = project});
  const std::string path = output.tail.substr(output.tail.rfind('\n') + 1);
  if (output.ending.is_success() && path.starts_with('/')) return std::filesystem::canonical(path);
  throw failure_with_code(job, "no_runtime", std::format("The worker has no Python for this project. {}", output.tail),
                          "Install one there with `uv python install`, or change requires-python.");
}

Json read_python_declarations(Job& job, const std::vector<project::SourceFile>& files) {
  Json found;
  const auto problem = [&](const std::string& path, int line, const std::string& message) {
    found["problems"].push_back({{"path", path}, {"line", line}, {"message", message}});
  };
  for (const project::Problem& each : project::check_files(files)) {
    if (!project::is_project_file(each.path)) problem(each.path, each.line, each.message);
  }
  if (!found.is_null()) return found;
  for (const project::SourceFile& file : files) {
    if (file.path.starts_with('/') || std::ranges::contains(split(file.path, '/'), ".."))
      throw Error(ErrorKind::invalid, std::format("{} is not a path inside the project.", excerpt(file.path)));
  }

  const std::filesystem::path folder = private_folder(job);
  // uv gets no more than it needs to choose an interpreter, and no path to one.
  std::vector<project::SourceFile> choice;
  for (const project::SourceFile& file : files) {
    if (file.path == "pyproject.toml" || (file.path == ".python-version" && !file.content.contains('/')))
      choice.push_back(file);
  }
  std::filesystem::create_directory(folder / "choice");
  write_files(folder / "choice", choice);
  write_files(folder / "project", files);
  write_python_sources(folder / "own");
  try {
    const std::filesystem::path python = find_python(job, folder / "choice");
    const ProgramOutput output =
        run_quietly(job, {.words = {python, "-E", "-s", "-B", folder / "own/lochan_declarations.py",
                                    folder / "found.json", default_index(job, python)},
                          .variables = {{"LANG", "C.UTF-8"}},
                          .folder = folder / "project"});
    if (output.ending.is_success()) return read_left_json(folder / "found.json");
    problem("pyproject.toml", 1,
            std::format("Reading the Python files needs Python 3.11 or later, and {} {}: {}", python.string(),
                        output.ending.in_words(), output.tail));
  } catch (const Error& error) {
    job.check_not_stopped();
    problem("pyproject.toml", 1, std::format("{} {}", error.what(), error.hint()));
  }
  return found;
}

}  // namespace lochan::worker
