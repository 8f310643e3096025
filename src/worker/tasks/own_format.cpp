#include "worker/tasks/own_format.h"

#include "base/text.h"
#include "engine/definitions.h"
#include "worker/programs/python_project.h"
#include "worker/tasks/unit_test_run.h"

namespace lochan::worker {
namespace {

class OwnFormat final : public ProjectFormat {
 public:
  OwnFormat(Job& job, project::LoadOptions options) : job_(job), options_(std::move(options)) {
    options_.define = std::bind_front(&OwnFormat::define, this);
  }

  project::LoadedProject load(std::vector<project::SourceFile>& files) override {
    const auto python =
        project::has_python_assets(files) ? read_python_declarations(job_, files) : project::PythonDeclarations();
    package_indexes = python.indexes;
    return project::load_project(files, std::bind_front(&OwnFormat::analyze, this), options_, python);
  }

  std::vector<project::UnitTestResult> test(const std::vector<project::SourceFile>& files,
                                            project::LoadedProject& project, const model::ProjectLineage& lineage,
                                            const TestChoice& is_chosen) override {
    std::vector<project::UnitTestResult> results;
    const std::vector<project::UnitTest> tests = project::read_unit_tests(files, project);
    for (const project::UnitTest& test : tests) {
      if (!project.problems.empty() || !is_chosen(test.asset)) continue;
      const project::Asset& asset = *std::ranges::find(project.manifest.assets, test.asset, &project::Asset::name);
      results.push_back({.asset = test.asset,
                         .name = test.name,
                         .path = test.path,
                         .line = test.line,
                         .difference = difference_or_error([&] { return run_unit_test(job_, asset, test, lineage); })});
    }
    return results;
  }

 private:
  std::vector<project::Problem> define(const TextMap& variables, const std::vector<project::SourceFile>& macros) {
    std::vector<project::Problem> problems;
    engine::Definitions& definitions = definitions_.emplace(variables);
    for (const project::SourceFile& file : macros) {
      try {
        definitions.add_macros(file.content);
      } catch (const engine::StatementError& error) {
        problems.push_back({file.path, std::max(error.line(), 1), project::followed_by(error.what(), error.hint())});
      }
    }
    return problems;
  }

  [[nodiscard]] project::SqlFacts analyze(std::string_view written) const {
    return facts_or_error([&] {
      const std::string sql = definitions_ ? definitions_->expanded(std::string(written)) : std::string(written);
      project::SqlFacts facts = facts_of_query(sql);
      if (sql != written) facts.sql = sql;
      return facts;
    });
  }

  Job& job_;
  project::LoadOptions options_;
  std::optional<engine::Definitions> definitions_;
};

}  // namespace

std::unique_ptr<ProjectFormat> own_format(Job& job, project::LoadOptions options) {
  return std::make_unique<OwnFormat>(job, std::move(options));
}

}  // namespace lochan::worker
