#include "cli/commands/projects/working_folder.h"

#include <format>

#include "base/hash.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/framework/context.h"
#include "cli/projects.h"
#include "project/dbt_files.h"

namespace lochan::cli {
namespace {

namespace fs = std::filesystem;

fs::path project_root(const fs::path& start) {
  if (!fs::is_directory(start)) throw Error(ErrorKind::storage, std::format("{} is not a folder.", start.string()));
  if (const auto root = project::find_project_root(fs::canonical(start))) return *root;
  throw usage_error(std::format("There is no lochan.yaml or dbt_project.yml in {}.", fs::canonical(start).string()),
                    "Name the project's folder, or create a project with `lochan init`.");
}

std::string repository_of(const fs::path& root) {
  try {
    return project::default_repository(root).value_or(repository_name_for(root));
  } catch (const Error&) {
    // The validation reports a broken settings file, with its line, among all other problems.
    return repository_name_for(root);
  }
}

}  // namespace

Option folder_argument() { return argument("dir", "The project's folder, or one inside it.").defaults_to("."); }

Options value_options() {
  return {option("--var", "NAME=VALUE", "A value for one of the project's variables.").repeatable(),
          option("--env-var", "NAME=VALUE", "A value for dbt's `env_var`.").repeatable()};
}

Json given_values(const Context& context) {
  return {{"vars", context.pairs("--var")}, {"env_vars", context.pairs("--env-var")}};
}

WorkingFolder::WorkingFolder(const Context& context)
    : root(project_root(context.text("dir"))), repository(repository_of(root)), values(given_values(context)) {}

Json WorkingFolder::validate(Waiter& waiter, const std::vector<project::SourceFile>& files, Json request) const {
  std::vector<std::string> problems;
  for (const project::Problem& problem : project::check_files(files)) problems.push_back(problem.text());
  if (!problems.empty()) {
    return {{"repository", repository},
            {"kind", "build"},
            {"status", "failed"},
            {"problems", problems},
            {"error_message", join(problems, "\n")}};
  }
  request.update({{"repository", repository}, {"files", Json::array()}});
  request.update(values);
  for (const project::SourceFile& file : files) {
    request["files"].push_back(
        is_utf8(file.content) && !file.content.contains('\0')
            ? Json{{"path", file.path}, {"content", file.content}}
            : Json{{"path", file.path}, {"content", to_base64(file.content)}, {"is_base64", true}});
  }
  if (project::is_dbt_project(files)) {
    for (const auto& [name, value] : project::env_vars_for(files, variables_starting_with({""})))
      request["env_vars"].emplace(name, value);
    if (const Texts keys = project::unheeded_profile_keys(root); !keys.empty())
      note("Warning",
           std::format("profiles.yml has {}, which Lochan does not use. SQL runs with DuckDB's defaults, in UTC.",
                       join(keys, " and ")));
  }
  return waiter.finish(validation_work, waiter.start("E/builds", request));
}

}  // namespace lochan::cli
