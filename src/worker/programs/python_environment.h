#pragma once

#include "base/file.h"
#include "worker/programs/programs.h"

namespace lochan::worker {

// Packages by name, for a program of ours.
struct Requirements {
  std::string python;
  std::string pinned;       // As in requirements.txt.
  Texts asked;              // By a project.
  std::string preparation;  // A module of python/worker that runs once in the new environment.
  std::string revision;     // Of what that leaves there.
};

// The packages of a project's lock and our SDK, or else some requirements, built unless the cache has them. It stays
// there while this object lives. Workers on one machine may share the cache.
class PythonEnvironment {
 public:
  PythonEnvironment(Job& job, const std::vector<project::SourceFile>& code);
  PythonEnvironment(Job& job, const Requirements& requirements);

  [[nodiscard]] std::filesystem::path folder() const { return entry_ / "venv"; }
  [[nodiscard]] std::filesystem::path python() const { return folder() / "bin/python"; }
  // The Python that it was made from.
  [[nodiscard]] std::filesystem::path interpreter() const;

 private:
  void open(const std::vector<project::SourceFile>& description);
  void lock(int kind);
  [[nodiscard]] bool is_ready() const;
  void build(const std::vector<project::SourceFile>& description);
  void install(const std::filesystem::path& project, bool builds_from_source, const std::function<void()>& tick);
  void prepare(const std::function<void()>& tick);
  void compile(const std::filesystem::path& packages, const std::function<void()>& tick);

  Job& job_;  // Only while it is constructed.
  std::string preparation_;
  bool has_sdk_ = true;
  std::filesystem::path entry_;  // In the cache. Packages can write only to `folder`, so the rest can be trusted.
  std::optional<File> lock_;
};

}  // namespace lochan::worker
