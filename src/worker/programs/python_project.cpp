#include "worker/programs/python_project.h"

#include <toml++/toml.h>

#include <format>
#include <regex>

#include "base/text.h"
#include "worker/programs/confinement.h"
#include "worker/programs/messages.h"

namespace lochan::worker {
namespace {

constexpr const char* install_uv = "Python assets and dbt projects need uv on the worker's PATH.";

// Of .python-version, or else of requires-python. uv must search the machine, so it cannot be confined. It therefore
// sees none of the project's files, and no request that could be a program's name or path.
std::string wanted_python(const std::vector<project::SourceFile>& files) {
  constexpr std::size_t request_bytes_max = 200;
  const std::string version = R"(\d+(\.\d+)*(\.\*|(a|b|rc)\d+)?t?)";
  static const std::regex plain(std::format(
      R"(((cpython|python|pypy|graalpy)[@-]?)?{0}(\+\w+)?(-linux[-\w]*)?|( *[<>=!~]+ *{0} *,?)+)", version));
  const auto content_of = [&](std::string_view path) {
    const auto file = std::ranges::find(files, path, &project::SourceFile::path);
    return file == files.end() ? std::string_view() : file->content;
  };
  std::vector<std::string> requests = split(content_of(".python-version"), '\n');
  try {
    requests.push_back(toml::parse(content_of("pyproject.toml"))["project"]["requires-python"].value_or(std::string()));
  } catch (const toml::parse_error&) {
    // Reading the declarations reports it, with its line.
  }
  for (const std::string& line : requests) {
    std::string request(trim(line));
    if (request.size() <= request_bytes_max && std::regex_match(request, plain)) return request;
  }
  return {};
}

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

std::filesystem::path find_python(Job& job, const std::vector<project::SourceFile>& files) {
  Launch launch{.words = {require_program(job, "uv", install_uv), "python", "find", "--system", "--no-project"},
                .variables = variables_for_uv(),
                .folder = "/"};
  if (const std::string wanted = wanted_python(files); !wanted.empty()) launch.words.push_back(wanted);
  const ProgramOutput output = run_quietly(job, launch);
  const std::string path = output.tail.substr(output.tail.rfind('\n') + 1);
  if (output.ending.is_success() && path.starts_with('/')) return std::filesystem::canonical(path);
  throw failure_with_code(job, model::FailureCode::no_runtime,
                          std::format("The worker has no Python for this project. {}", output.tail),
                          "Install one there with `uv python install`, or change requires-python.");
}

project::PythonDeclarations read_python_declarations(Job& job, const std::vector<project::SourceFile>& files) {
  project::PythonDeclarations found{.problems = project::check_files(files)};
  std::erase_if(found.problems, [](const project::Problem& each) { return project::is_project_file(each.path); });
  if (!found.problems.empty()) return found;
  const auto problem = [&](std::string message) {
    found.problems.push_back({.path = "pyproject.toml", .message = std::move(message)});
  };

  const std::filesystem::path folder = private_folder(job);
  write_files(folder / "project", files);
  write_python_sources(folder / "own");
  try {
    const std::filesystem::path python = find_python(job, files);
    Launch launch{.words = {python, "-E", "-s", "-B", folder / "own/lochan_declarations.py", folder / "found.json",
                            default_index(job, python)},
                  .variables = {{"LANG", "C.UTF-8"}},
                  .folder = folder / "project"};
    Openings openings{.writable = {folder}};
    openings.add_installation(python);
    confine(job, std::move(openings), launch);
    const ProgramOutput output = run_quietly(job, launch);
    if (output.ending.is_success()) return read_found_declarations(folder / "found.json").value_or(found);
    problem(std::format("Reading the Python files needs Python 3.11 or later, and {} {}: {}", python.string(),
                        output.ending.in_words(), output.tail));
  } catch (const Error& error) {
    job.check_not_stopped();
    problem(std::format("{} {}", error.what(), error.hint()));
  }
  return found;
}

}  // namespace lochan::worker
