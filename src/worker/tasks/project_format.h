// A way of writing a project down. Each gives the same manifest, and all that follows knows no format.
#pragma once

#include "model/project.h"
#include "project/load.h"

namespace lochan::worker {

class ProjectFormat {
 public:
  using TestChoice = std::function<bool(const std::string& asset)>;

  virtual ~ProjectFormat() = default;

  // It may add files that the project's tasks will need.
  virtual project::LoadedProject load(std::vector<project::SourceFile>& files) = 0;
  // Runs the unit tests of a project that it has loaded. It may add problems.
  virtual std::vector<project::UnitTestResult> test(const std::vector<project::SourceFile>& files,
                                                    project::LoadedProject& project,
                                                    const model::ProjectLineage& lineage,
                                                    const TestChoice& is_chosen) = 0;

  Texts package_indexes;  // That a loaded project's tasks need.
};

project::SqlFacts facts_of_query(std::string_view sql);  // Throws StatementError.
project::SqlFacts facts_or_error(const std::function<project::SqlFacts()>& analyze);
// A test whose SQL cannot be run has failed.
std::string difference_or_error(const std::function<std::string()>& test);

}  // namespace lochan::worker
