#include "project/dbt_files.h"

#include <glob.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <format>
#include <regex>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/names.h"
#include "base/text.h"

namespace lochan::project {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view installed_packages = "dbt_packages/";
constexpr std::size_t folder_depth_max = 64, scanned_line_bytes_max = 2000;

bool has_extension(std::string_view path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::any_of(extensions, [&](std::string_view each) { return path.ends_with(each); });
}

bool is_yaml(std::string_view path) { return has_extension(path, {".yml", ".yaml"}); }

bool is_dbt_code(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name == ".dbtignore" || (!name.starts_with('.') && !name.starts_with("profiles") && is_yaml(name)) ||
         (!name.starts_with('.') && has_extension(name, {".sql", ".md", ".py", ".csv", ".jinja", ".jinja2", ".j2"}));
}

// dbt's YAML has anchors and templates, so it is not held to our rules. What is wrong with it, dbt will say.
YAML::Node dbt_yaml(const fs::path& file) {
  try {
    return YAML::LoadFile(file);
  } catch (const YAML::Exception&) {
    return {};
  }
}

Texts external_location_lines(const std::vector<SourceFile>& files) {
  Texts lines;
  for (const SourceFile& file : files) {
    if (!is_yaml(file.path) || !file.content.contains("external_location")) continue;
    // A long value may go on for some lines.
    int wanted = 0;
    for (std::string& line : split(file.content, '\n')) {
      if (line.contains("external_location")) wanted = 5;
      if (wanted-- > 0 && line.size() <= scanned_line_bytes_max) lines.push_back(std::move(line));
    }
  }
  return lines;
}

class DbtFolder {
 public:
  explicit DbtFolder(const fs::path& root) : root_(fs::canonical(root)) { add_project(root_, ""); }

  std::vector<SourceFile> read() {
    const auto paths = places_ | std::views::keys | std::ranges::to<Texts>();
    std::vector<SourceFile> files =
        gather_dbt_files(paths, [&](const std::string& path) { return read(path, places_.at(path)); });
    for (const std::string& line : external_location_lines(files)) add_outside_files(line, files);
    std::ranges::sort(files, {}, &SourceFile::path);
    files.erase(std::ranges::unique(files, {}, &SourceFile::path).begin(), files.end());
    return files;
  }

 private:
  void add_project(const fs::path& folder, const std::string& prefix) {
    projects_.insert(folder);
    add_folder(folder, prefix, 0);
    for (const char* name : {"packages.yml", "dependencies.yml"}) {
      const YAML::Node listed = dbt_yaml(folder / name);
      if (!listed.IsMap() || !listed["packages"] || !listed["packages"].IsSequence()) continue;
      for (const YAML::Node& package : listed["packages"]) {
        if (package.IsMap() && package["local"]) add_local_package(folder / package["local"].as<std::string>(""));
      }
    }
  }

  // One that lies outside goes where `dbt deps` would put it, unless that has been run.
  void add_local_package(const fs::path& place) {
    const fs::path folder = fs::weakly_canonical(place / ".").parent_path();
    const auto name = dbt_project_name(folder);
    if (!name || projects_.contains(folder)) return;
    const std::string inner = folder.lexically_relative(root_);
    const std::string prefix = inner.starts_with("..") ? std::format("{}{}/", installed_packages, *name) : inner + '/';
    add_project(inner.starts_with("..") && fs::exists(root_ / prefix) ? fs::canonical(root_ / prefix) : folder, prefix);
  }

  // Links are followed, since `dbt deps` makes one for each local package.
  void add_folder(const fs::path& folder, const std::string& prefix, std::size_t depth) {
    if (depth > folder_depth_max || fs::exists(folder / "pyvenv.cfg")) return;
    for (const auto& entry : fs::directory_iterator(folder)) {
      const std::string path = prefix + entry.path().filename().string();
      std::error_code broken;
      if (entry.is_regular_file(broken)) {
        places_.try_emplace(path, entry.path());
      } else if (entry.is_directory(broken) && may_hold_dbt_files(path) && !fs::equivalent(entry.path(), root_)) {
        add_folder(entry.path(), path + '/', depth + 1);
      }
      if (places_.size() > 10 * project_files_max) check_project_size(places_.size(), 0);
    }
  }

  void add_outside_files(const std::string& line, std::vector<SourceFile>& files) {
    static const std::regex outside(R"re([\s'"](/|\.\./)([^\s'",]+))re");
    static const std::regex field(R"(\{\w+\}|%\(\w+\)s|\$\{?\w+\}?)");
    for (std::sregex_iterator each(line.begin(), line.end(), outside); each != std::sregex_iterator(); ++each) {
      const bool is_absolute = each->str(1) == "/";
      const std::string pattern = each->str(1) + std::regex_replace(each->str(2), field, "*");
      glob_t found{};
      const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
      const std::string base = is_absolute ? "" : root_.string() + '/';
      ::glob((base + pattern).c_str(), 0, nullptr,
             &found);  // NOLINT(concurrency-mt-unsafe): the client has one thread.
      for (const std::string path : std::span(found.gl_pathv, found.gl_pathc)) {
        static const std::regex up(R"(\.\./)");
        if (is_dbt_data(path) && fs::is_regular_file(path))
          files.push_back(
              read(".outside/" + std::regex_replace(path.substr(is_absolute ? 1 : base.size()), up, "__/"), path));
      }
    }
  }

  SourceFile read(const std::string& path, const fs::path& place) {
    const std::uintmax_t size = fs::file_size(place);
    if (size > bytes_max_of(path)) return {.path = path, .is_too_large = true};
    check_project_size(++count_, bytes_ += size);
    return {.path = path, .content = read_file(place)};
  }

  fs::path root_;
  std::set<fs::path> projects_;
  std::map<std::string, fs::path> places_;
  std::size_t count_ = 0, bytes_ = 0;
};

}  // namespace

bool is_dbt_project(const std::vector<SourceFile>& files) {
  const auto has = [&](const auto& is_wanted) { return std::ranges::any_of(files, is_wanted, &SourceFile::path); };
  return has([](const std::string& path) { return path == dbt_project_file; }) &&
         !(has(is_settings_file) &&
           has([](const std::string& path) { return path.starts_with("assets/") && is_project_file(path); }));
}

bool is_dbt_data(std::string_view path) {
  return has_extension(path, {".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".gz"});
}

bool may_hold_dbt_files(std::string_view folder) {
  const Texts names = split(folder, '/');
  const bool is_in_package = folder.starts_with(installed_packages) && names.size() > 2;
  const std::string& top = names[is_in_package ? 2 : 0];
  return !names.back().starts_with('.') && names.back() != "node_modules" && names.back() != "__pycache__" &&
         top != "target" && top != "logs" && !top.starts_with("integration_tests") &&
         !(is_in_package && top == "dbt_packages");
}

std::vector<SourceFile> gather_dbt_files(const Texts& paths,
                                         const std::function<SourceFile(const std::string&)>& read) {
  std::vector<SourceFile> files;
  for (const std::string& path : paths | std::views::filter(is_dbt_code)) files.push_back(read(path));
  // Other data goes only if a source seems to name it, since a stray file of JSON is often a key.
  const std::string locations = join(external_location_lines(files), "\n");
  for (const std::string& path : paths) {
    const std::size_t slash = path.find('/');
    const bool is_named = slash == std::string::npos ? locations.contains(path) ||
                                                           locations.contains("}" + fs::path(path).extension().string())
                                                     : locations.contains(path.substr(0, slash + 1));
    if (is_named && is_dbt_data(path) && !is_dbt_code(path)) files.push_back(read(path));
  }
  std::ranges::sort(files, {}, &SourceFile::path);
  return files;
}

std::vector<SourceFile> read_dbt_folder(const fs::path& root) { return DbtFolder(root).read(); }

std::optional<std::string> dbt_project_name(const fs::path& root) {
  const YAML::Node settings = dbt_yaml(root / dbt_project_file);
  std::string name = settings.IsMap() ? settings["name"].as<std::string>("") : "";
  try {
    check_repository_name(name);
    return name;
  } catch (const Error&) {
    return std::nullopt;
  }
}

TextMap env_vars_for(const std::vector<SourceFile>& files, const TextMap& shell) {
  static const std::regex call(R"(env_var\s*\(\s*(\\?['"](\w+)\\?['"]\s*[,)])?)");
  std::set<std::string> named;
  for (const SourceFile& file : files) {
    if (is_dbt_data(file.path) || file.path.ends_with(".md")) continue;
    for (std::size_t at = 0; (at = file.content.find("env_var", at)) != std::string::npos; ++at) {
      const std::string text = file.content.substr(at, 300);
      std::smatch found;
      if (std::regex_search(text, found, call, std::regex_constants::match_continuous)) named.insert(found.str(2));
    }
  }
  TextMap sent;
  for (const auto& [name, value] : shell) {
    const bool is_secret =
        name.starts_with("DBT_ENV_SECRET") || name.starts_with("LOCHAN_") || name.starts_with("LAKANA_");
    // An empty name stands for one that a template works out.
    if (is_utf8(name) && (named.contains(name) || named.contains("")))
      sent[name] = named.contains(name) && !is_secret && is_utf8(value) ? value : "(withheld)";
  }
  return sent;
}

Texts unheeded_profile_keys(const fs::path& root) {
  std::set<std::string> keys;
  const auto entries = [](const YAML::Node& node) {
    return node && node.IsMap() ? node : YAML::Node(YAML::NodeType::Map);
  };
  for (const auto& profile : entries(dbt_yaml(root / "profiles.yml"))) {
    const YAML::Node settings = entries(profile.second);
    for (const auto& output : entries(settings["outputs"])) {
      const YAML::Node target = entries(output.second);
      for (const char* key : {"settings", "attach", "plugins", "extensions"}) {
        if (target[key]) keys.insert(key);
      }
    }
  }
  return {keys.begin(), keys.end()};
}

}  // namespace lochan::project
