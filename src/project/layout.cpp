#include "project/layout.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <map>
#include <memory>

#include "base/error.h"
#include "base/names.h"
#include "base/text.h"
#include "project/load.h"
#include "project/source_text.h"

namespace lochan::project {
namespace {

// Equal for paths that a file system may take for one.
std::string folded(const std::string& path) {
  utf8proc_uint8_t* bytes = nullptr;
  // NOLINTNEXTLINE(*EnumCastOutOfRange): the options are flags.
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD);
  const auto length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(path.data()), std::ssize(path), &bytes, options);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, std::free);
  return length < 0 ? path : std::string(reinterpret_cast<const char*>(bytes), length);
}

Error misplaced(const std::string& message, std::string hint) { return {ErrorKind::invalid, message, std::move(hint)}; }

// `stem` is the path without its extension.
void name_file(const std::string& stem, bool is_python, PlacedFile& file) {
  Words parts = split(stem, '/');
  const bool is_check = parts.front() == "checks";
  parts.erase(parts.begin());
  if (is_python && is_check) throw misplaced("A check must be SQL.", "Move this file out of checks/.");
  if (is_python && parts.back() == "__init__") {
    throw misplaced("Folders under assets/ are namespaces, not Python packages.", "Remove this file.");
  }
  if (stem.contains('.')) {
    throw misplaced("A dot is allowed only before the file's extension.", "Use folders for nested namespaces.");
  }
  if (is_check && parts.size() < 3) {
    throw misplaced("A check needs the folder of its table.", "Move it to checks/<namespace>/<table>/<name>.sql.");
  }
  if (parts.size() < 2) {
    throw misplaced("An asset needs the folder of a namespace.", "Move it to assets/<namespace>/<name>.sql.");
  }
  if (is_check) {
    check_name(parts.back(), "check");
    file.check = parts.back();
    parts.pop_back();
  }
  file.table = join(parts, ".");
  check_table_name(TableName::parse(file.table));
}

class Placer {
 public:
  explicit Placer(Findings& findings) : findings_(&findings) {}

  void place(const SourceFile& source) {
    PlacedFile file{.reader = FileReader(source.path, *findings_)};
    const std::vector<Problem> problems = check_files({source});
    findings_->problems.insert(findings_->problems.end(), problems.begin(), problems.end());
    const bool has_bad_path = !problems.empty() && problems.front().path != source.path;
    if (has_bad_path || !is_project_file(source.path)) return;
    if (is_unit_test_file(source.path)) return;
    if (problems.empty()) file.text = clean_text(source.content, file.reader);
    if (is_macro_file(source.path)) {
      layout_.macros.push_back({.path = source.path, .content = file.text.value_or("")});
      return;
    }
    try {
      if (is_settings_file(source.path)) {
        place_settings(std::move(file));
      } else {
        place_code(std::move(file));
      }
    } catch (const Error& error) {
      findings_->problems.push_back({.path = source.path, .message = followed_by(error.what(), error.hint())});
    }
  }

  Layout finish() {
    if (!layout_.settings) {
      findings_->problems.push_back(
          {.path = "lochan.yaml",
           .message = "The project has no lochan.yaml at its root. Make one with `lochan init`; a deploy sees it once "
                      "it is committed."});
    }
    if (layout_.assets.size() > assets_max) {
      layout_.assets[assets_max].reader.problem(
          1, std::format("A project has at most {}. Split it into several.", counted(assets_max, "asset")));
      for (PlacedFile& file : layout_.assets) file.text.reset();
      layout_.checks.clear();
    }
    return std::move(layout_);
  }

 private:
  void place_settings(PlacedFile file) {
    if (layout_.settings) {
      throw misplaced(std::format("The project also has {}.", layout_.settings->reader.path()), "Keep only one.");
    }
    layout_.settings = std::move(file);
  }

  void place_code(PlacedFile file) {
    const std::string path = file.reader.path();
    const std::string stem = path.substr(0, path.rfind('.'));
    const bool is_python = to_lower(path).ends_with(".py");
    if (const auto [other, is_new] = paths_.try_emplace(folded(stem), path); !is_new) {
      throw misplaced(std::format("This file and {} name the same thing: neither the extension, nor letter case, nor "
                                  "Unicode form tells names apart.",
                                  other->second),
                      "Remove or rename one.");
    }
    name_file(stem, is_python, file);
    file.is_python = is_python;
    (file.check.empty() ? layout_.assets : layout_.checks).push_back(std::move(file));
  }

  Findings* findings_;
  Layout layout_;
  std::map<std::string, std::string> paths_;  // By folded stem.
};

}  // namespace

Layout place_files(const std::vector<SourceFile>& files, Findings& findings) {
  std::vector<const SourceFile*> sorted;
  std::size_t bytes = 0;
  for (const SourceFile& file : files) {
    if (!is_project_file(file.path) && !(file.is_symlink && is_in_project_folder(file.path))) continue;
    sorted.push_back(&file);
    bytes += file.content.size();
  }
  check_project_size(sorted.size(), bytes);
  std::ranges::stable_sort(sorted, {}, &SourceFile::path);
  Placer placer(findings);
  for (const SourceFile* file : sorted) placer.place(*file);
  return placer.finish();
}

}  // namespace lochan::project
