#include "project/source_files.h"

#include <algorithm>
#include <array>
#include <format>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "project/dbt_files.h"
#include "project/lines.h"
#include "project/source_text.h"
#include "project/yaml.h"

namespace lochan::project {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 2> settings_names{"lochan.yaml", "lakana.yaml"};
constexpr std::array<std::string_view, 2> folder_names{"assets", "checks"};

class FolderReader {
 public:
  explicit FolderReader(fs::path root) : root_(std::move(root)) {}

  std::vector<SourceFile> read() {
    for (const auto& names : {settings_names, folder_names})
      pending_.insert(pending_.end(), names.begin(), names.end());
    visit_pending();
    if (fs::exists(root_ / dbt_project_file)) {
      files_.push_back({.path = std::string(dbt_project_file)});
      if (is_dbt_project(files_)) return read_dbt_folder(root_);
      files_.pop_back();
    }
    if (fs::is_directory(fs::symlink_status(root_ / "macros"))) pending_.emplace_back("macros");
    visit_pending();
    if (has_python_assets(files_)) {
      for (const auto& entry : fs::directory_iterator(root_)) {
        std::string name = entry.path().filename();
        if (!is_in_project_folder(name) && !is_settings_file(name) && !may_hold_macros(name))
          pending_.push_back(std::move(name));
      }
      visit_pending();
    }
    std::ranges::sort(files_, {}, &SourceFile::path);
    return std::move(files_);
  }

 private:
  void visit_pending() {
    while (!pending_.empty()) {
      const std::string path = std::move(pending_.back());
      pending_.pop_back();
      visit(path);
    }
  }

  void visit(const std::string& path) {
    const bool is_own = is_settings_file(path) || is_in_project_folder(path);
    const fs::path location = root_ / path;
    const fs::file_status status = fs::symlink_status(location);
    if (fs::is_symlink(status)) {
      if (is_own || is_macro_file(path) || is_python_support(path))
        files_.push_back({.path = path, .is_symlink = true});
    } else if (fs::is_directory(status)) {
      if (!is_own && (!may_hold_python_support(path) || fs::exists(location / "pyvenv.cfg"))) return;
      for (const auto& entry : fs::directory_iterator(location)) {
        std::string inner = path + '/' + entry.path().filename().string();
        if (!is_own || is_in_project_folder(inner)) pending_.push_back(std::move(inner));
      }
    } else if (fs::is_regular_file(status) && (is_project_file(path) || is_python_support(path))) {
      const bool is_too_large = fs::file_size(location) > bytes_max_of(path);
      files_.push_back(
          {.path = path, .content = is_too_large ? "" : read_file(location), .is_too_large = is_too_large});
      bytes_ += files_.back().content.size();
    }
    check_project_size(files_.size(), bytes_);
  }

  fs::path root_;
  std::vector<std::string> pending_;
  std::vector<SourceFile> files_;
  std::size_t bytes_ = 0;
};

bool is_present(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

std::optional<fs::path> settings_file_in(const fs::path& folder) {
  const auto* const found =
      std::ranges::find_if(settings_names, [&](std::string_view name) { return is_present(folder / name); });
  return found == settings_names.end() ? std::nullopt : std::optional(folder / *found);
}

int first_line_not_utf8(std::string_view content) {
  const Words lines = split(content, '\n');
  return 1 + static_cast<int>(std::ranges::find_if_not(lines, is_utf8) - lines.begin());
}

// Problems travel as JSON, so their paths must be text.
std::string printable(std::string path) {
  std::ranges::replace_if(path, [](unsigned char c) { return c < 0x20 || c >= 0x7F; }, '?');
  return path;
}

}  // namespace

bool is_settings_file(std::string_view path) { return std::ranges::contains(settings_names, path); }

bool is_in_project_folder(std::string_view path) {
  return std::ranges::contains(folder_names, path.substr(0, path.find('/'))) && !path.contains("/.");
}

bool is_project_file(std::string_view path) {
  const std::string lower = to_lower(path);
  return is_settings_file(path) || is_macro_file(path) || is_unit_test_file(path) ||
         (is_in_project_folder(path) && (lower.ends_with(".sql") || lower.ends_with(".py")));
}

bool is_inside_project(std::string_view path) {
  return !path.starts_with('/') && !std::ranges::contains(split(path, '/'), "..");
}

bool may_hold_macros(std::string_view path) {
  return path.substr(0, path.find('/')) == "macros" && !path.contains("/.");
}

bool is_macro_file(std::string_view path) { return may_hold_macros(path) && to_lower(path).ends_with(".sql"); }

bool is_unit_test_file(std::string_view path) {
  return path.starts_with("assets/") && is_in_project_folder(path) &&
         (path.ends_with(".test.yaml") || path.ends_with(".test.yml"));
}

bool may_hold_python_support(std::string_view path) {
  return !std::ranges::contains(folder_names, path.substr(0, path.find('/'))) &&
         std::ranges::none_of(split(path, '/'), [](const std::string& name) {
           return name.empty() || name.starts_with('.') || name == "__pycache__" || name == "node_modules" ||
                  name == "site-packages";
         });
}

bool is_python_support(std::string_view path) {
  static const Words settings{"pyproject.toml", "uv.lock", "uv.toml", ".python-version"};
  static const Words data{".json", ".yaml", ".yml", ".toml", ".txt", ".csv", ".sql"};
  if (std::ranges::contains(settings, path)) return true;
  const std::string extension = fs::path(path).extension();
  return may_hold_python_support(path) &&
         (extension == ".py" || (path.starts_with("src/") && std::ranges::contains(data, extension)));
}

bool has_python_assets(const std::vector<SourceFile>& files) {
  return std::ranges::any_of(
      files, [](const SourceFile& file) { return file.path.starts_with("assets/") && file.path.ends_with(".py"); });
}

std::size_t bytes_max_of(std::string_view path) {
  if (is_dbt_data(path) && !is_python_support(path)) return project_bytes_max;
  return path == "uv.lock" || path.ends_with(".yml") ? 16 * file_bytes_max : file_bytes_max;
}

void check_project_size(std::size_t file_count, std::size_t bytes) {
  if (file_count <= project_files_max && bytes <= project_bytes_max) return;
  throw Error(ErrorKind::too_large,
              std::format("The project has more than {} or {} MiB.", counted(project_files_max, "file"),
                          project_bytes_max >> 20U),
              "Split it into several repositories.");
}

std::vector<SourceFile> read_folder(const fs::path& root) {
  try {
    if (fs::is_directory(root)) return FolderReader(root).read();
  } catch (const fs::filesystem_error& error) {
    throw Error(ErrorKind::storage, std::format("Cannot read {}: {}.", error.path1().string(), error.code().message()));
  }
  throw Error(ErrorKind::invalid, std::format("{} is not a folder.", root.string()),
              "Name the folder that holds lochan.yaml, or make a project with `lochan init`.");
}

std::vector<Problem> check_files(const std::vector<SourceFile>& files) {
  std::vector<Problem> problems;
  for (const SourceFile& file : files) {
    if (!is_utf8(file.path) || file.path.contains('\n') || find_control_character(file.path) != std::string::npos) {
      problems.push_back({.path = printable(file.path), .message = "The file's name is not UTF-8 text. Rename it."});
    } else if (file.is_symlink) {
      problems.push_back({.path = file.path, .message = "Symbolic links are not allowed. Put the file itself here."});
    } else if (file.is_too_large || file.content.size() > bytes_max_of(file.path)) {
      problems.push_back(
          {.path = file.path,
           .message = std::format("The file is larger than {} MiB. Bring data in with `lochan load` instead.",
                                  bytes_max_of(file.path) >> 20U)});
    } else if (!file.path.ends_with(".parquet") && !file.path.ends_with(".gz") && !is_utf8(file.content)) {
      problems.push_back({.path = file.path,
                          .line = first_line_not_utf8(file.content),
                          .message = "The file is not UTF-8 text. Save it as UTF-8."});
    }
  }
  return problems;
}

std::optional<fs::path> find_project_root(const fs::path& start) {
  fs::path first = fs::weakly_canonical(fs::absolute(start));
  const auto is_root = [](const fs::path& folder) {
    return settings_file_in(folder) || is_present(folder / dbt_project_file);
  };
  if (is_root(first)) return first;
  std::optional<fs::path> nearest;
  for (fs::path folder = first;; folder = folder.parent_path()) {
    if (!nearest && is_root(folder)) nearest = folder;
    if (is_present(folder / ".git")) return nearest;
    if (!folder.has_relative_path()) return std::nullopt;
  }
}

std::optional<std::string> default_repository(const fs::path& start) {
  const auto folder = find_project_root(start);
  const auto path = folder.and_then(settings_file_in);
  if (!path) return folder.and_then(dbt_project_name);
  const SourceFile file{.path = path->string(), .content = read_file(*path)};
  Findings findings{.problems = check_files({file})};
  FileReader reader(file.path, findings);
  const auto text = findings.problems.empty() ? clean_text(file.content, reader) : std::nullopt;
  const auto root = text ? reader.parse(*text, 1) : std::nullopt;
  const auto name = root && reader.is_mapping(*root) ? reader.text((*root)["repo"]) : std::nullopt;
  const auto version = root && name ? reader.text((*root)["version"]) : std::nullopt;
  if (!findings.problems.empty()) {
    throw Error(ErrorKind::config, findings.problems.front().text(), "Mend the file, or name the repository.");
  }
  if (!name || name->empty()) return folder.and_then(dbt_project_name);
  return Line::of(*name, {.version = version.value_or("")}).name();
}

}  // namespace lochan::project
