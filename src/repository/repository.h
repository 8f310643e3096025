#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "project/source_files.h"

namespace lochan::repository {

struct Checkout {
  std::string commit_sha;
  std::vector<project::SourceFile> files;  // Sorted by path.
  bool has_uncommitted_changes = false;    // To project files in the working tree.
};

// The project files of a commit, never of the working tree. `ref` is a branch, a tag, HEAD (also when empty), or a
// full SHA that a branch or tag contains. Throws `not_found` or `invalid`, naming the cause.
Checkout read_commit(const std::filesystem::path& repository, std::string_view ref);

// A tar.gz whose bytes depend only on the files' paths and contents.
std::string pack(const std::vector<project::SourceFile>& files);

}  // namespace lochan::repository
