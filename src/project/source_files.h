#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/findings.h"

namespace lochan::project {

inline constexpr std::size_t file_bytes_max = std::size_t{1} << 20U;
inline constexpr std::size_t project_bytes_max = std::size_t{48} << 20U;
inline constexpr std::size_t project_files_max = 20'000;

struct SourceFile {
  bool operator==(const SourceFile&) const = default;

  std::string path;     // From the project's root, with '/'.
  std::string content;  // Empty for a link or a file that is too large.
  bool is_symlink = false;
  bool is_too_large = false;
};

// For a problem's message.
inline std::string followed_by(std::string message, std::string_view sentence) {
  if (!sentence.empty()) message.append(" ").append(sentence);
  return message;
}

bool is_inside_project(std::string_view path);

// lochan.yaml or lakana.yaml.
bool is_settings_file(std::string_view path);

// The settings file, .sql and .py files under assets/ and checks/, and the next two kinds. None is hidden.
bool is_project_file(std::string_view path);
bool is_macro_file(std::string_view path);
bool is_unit_test_file(std::string_view path);
bool may_hold_macros(std::string_view path);

// What a project with Python assets takes along: its lock and settings, all other .py files, and data under src/.
bool is_python_support(std::string_view path);
// A folder that may hold such files: not a hidden one, a cache or an environment.
bool may_hold_python_support(std::string_view path);
bool has_python_assets(const std::vector<SourceFile>& files);
std::size_t bytes_max_of(std::string_view path);
// assets, checks, or a path below them that is not hidden. A link there could stand for project files.
bool is_in_project_folder(std::string_view path);

// Throws `too_large` past project_files_max or project_bytes_max.
void check_project_size(std::size_t file_count, std::size_t bytes);

// The project files of a working folder, sorted by path. Outside a dbt project, links are reported, never followed.
std::vector<SourceFile> read_folder(const std::filesystem::path& root);

// Links, files that are too large, and bytes that are not UTF-8 where text is needed.
std::vector<Problem> check_files(const std::vector<SourceFile>& files);

// The nearest folder with a settings file or dbt_project.yml, from `start` up to the git root; outside git, only
// `start` itself.
std::optional<std::filesystem::path> find_project_root(const std::filesystem::path& start);

// The `repo` of that folder's settings file, or else the dbt project's name. Throws `config` if the file cannot be
// understood.
std::optional<std::string> default_repository(const std::filesystem::path& start);

}  // namespace lochan::project
