#include "worker/dbt/dbt_format.h"

#include <format>

#include "base/codec.h"
#include "base/hash.h"
#include "base/text.h"
#include "project/dbt_files.h"
#include "worker/dbt/renderer.h"

namespace lochan::worker::dbt {
namespace {

project::SqlFacts analyze_rendered(std::string_view sql) {
  return facts_or_error([&] {
    std::string qualified = engine::analyze_with_default_namespace(sql).sql;
    project::SqlFacts facts = facts_of_query(qualified);
    facts.sql = std::move(qualified);
    return facts;
  });
}

// Of all that decides which packages `dbt deps` would install.
std::string key_of_packages(const SourceFiles& files) {
  Sha256 key;
  for (const project::SourceFile& file : files) {
    for (const char* name : {"packages.yml", "dependencies.yml", "package-lock.yml", ".lochan/given.json"}) {
      if (file.path.ends_with(name)) key.add(file.path + '\0' + file.content + '\0');
    }
  }
  return key.hex();
}

class DbtFormat final : public ProjectFormat {
 public:
  DbtFormat(Job& job, const work::Deploy& order, project::LoadOptions options)
      : job_(job), order_(order), options_(std::move(options)), folder_(project_folder(job, order.repository)) {
    options_.is_for_dbt = true;
  }

  project::LoadedProject load(SourceFiles& files) override {
    SourceFiles settings;
    std::ranges::copy_if(files, std::back_inserter(settings), project::is_settings_file, &project::SourceFile::path);
    if (settings.empty()) settings.push_back({.path = "lochan.yaml"});
    project::LoadedProject project = project::load_project(settings, analyze_rendered, options_);
    std::erase_if(files, [](const project::SourceFile& file) { return file.path == given_path; });
    for (project::Problem& problem : project::check_files(files)) {
      if (!project::is_settings_file(problem.path)) project.problems.push_back(std::move(problem));
    }
    if (!project.problems.empty()) return project;
    files.push_back({.path = given_path, .content = encode_text(project.dbt)});

    Result result = read(files);
    if (result.problem) project.problems.push_back(std::move(*result.problem));
    if (!result.project) return project;
    check_hooks(result.project->hooks, project.problems);
    project::add_rendered(project, std::move(*result.project), analyze_rendered);
    if (project.problems.empty()) project::check_jobs(project);
    return project;
  }

  std::vector<project::UnitTestResult> test(const SourceFiles& files, project::LoadedProject& project,
                                            const model::ProjectLineage&, const TestChoice& is_chosen) override {
    std::vector<project::UnitTestResult> results;
    Inputs inputs(job_, {.is_for_dbt = true});
    Renderer renderer(job_, inputs, order_.repository, files);
    for (const project::Check& check : project.manifest.checks) {
      if (!check.dbt || !check.dbt->is_unit_test || !is_chosen(check.table)) continue;
      results.push_back(
          {.asset = check.table,
           .name = check.name,
           .path = check.path,
           .line = check.sql_line,
           .difference = difference_or_error([&] { return renderer.test(check, *check.dbt).difference; })});
    }
    return results;
  }

 private:
  static constexpr const char* given_path = ".lochan/given.json";

  Result ask(Host host, Action action, const SourceFiles& files) const {
    const CodeFolder code(folder_, files);
    return host.carry_out({.action = action, .folder = code.path()});
  }

  // Packages become part of the version's code, so that it stays the same whatever their hosts do.
  Result read(SourceFiles& files) const {
    const std::filesystem::path kept = folder_ / (key_of_packages(files) + ".json");
    if (!std::filesystem::exists(kept)) {
      if (Result result = ask(Host(job_, folder_), Action::read, files); result.project || result.problem)
        return result;
      if (!order_.may_download)
        return {.problem = {{"packages.yml", 1, "Its packages are not installed. Run `dbt deps` first."}}};
      Result fetched = ask(Host(job_, folder_, PrivateNeeds()), Action::download, files);
      if (fetched.problem) return fetched;
      replace_file(kept, encode_text(fetched.packages));
    }
    SourceFiles packages;
    for (api::WorkingFile& file : decode_text<std::vector<api::WorkingFile>>(read_file(kept))) {
      if (file.path.starts_with("dbt_packages/") &&
          !std::ranges::contains(files, file.path, &project::SourceFile::path))
        packages.push_back({.path = std::move(file.path), .content = std::move(file.content)});
    }
    if (auto problems = project::check_files(packages); !problems.empty()) return {.problem = problems.front()};
    std::ranges::move(packages, std::back_inserter(files));
    Result result = ask(Host(job_, folder_), Action::read, files);
    if (!result.project && !result.problem) result.problem = {"packages.yml", 1, "Its packages hold no dbt project."};
    return result;
  }

  Job& job_;
  const work::Deploy& order_;
  project::LoadOptions options_;
  std::filesystem::path folder_;
};

}  // namespace

std::unique_ptr<ProjectFormat> dbt_format(Job& job, const work::Deploy& order, project::LoadOptions options) {
  return std::make_unique<DbtFormat>(job, order, std::move(options));
}

}  // namespace lochan::worker::dbt
