#include "project/lines.h"

#include <algorithm>
#include <format>
#include <regex>

#include "base/error.h"
#include "base/text.h"
#include "project/selection.h"

namespace lochan::project {

std::optional<int> major_of(std::string_view version) {
  static const std::regex form(R"((0|[1-9]\d{0,5})(\.\d{1,9}){0,2}([-+][0-9A-Za-z.+-]{1,60})?)");
  std::match_results<std::string_view::const_iterator> parts;
  if (version.size() > 100 || !std::regex_match(version.begin(), version.end(), parts, form)) return std::nullopt;
  return std::stoi(parts.str(1));
}

Line Line::parse(std::string_view name) {
  const auto at = name.find('@');
  const auto major = at == std::string_view::npos ? std::nullopt : major_of(name.substr(at + 1));
  if (!major) return {.repository = std::string(name)};
  return {.repository = std::string(name.substr(0, at)), .major = std::max(*major, 1)};
}

Line Line::of(std::string_view repository, const Manifest& manifest) {
  return {.repository = parse(repository).repository, .major = std::max(major_of(manifest.version).value_or(1), 1)};
}

std::string Line::name() const { return major > 1 ? std::format("{}@{}", repository, major) : repository; }

std::string Line::table_suffix() const { return major > 1 ? std::format("_v{}", major) : ""; }

std::vector<std::string> Line::earlier_names(std::string_view table) const {
  if (major == 1) return {};
  const std::string plain(table.substr(0, table.size() - table_suffix().size()));
  std::vector<std::string> names{plain};
  for (int lower = std::max(2, major - 100); lower < major; ++lower)
    names.push_back(plain + Line{{}, lower}.table_suffix());
  return names;
}

void move_into_line(LoadedProject& project, const TableRenamer& rename) {
  Manifest& manifest = project.manifest;
  const std::string suffix = Line::of({}, manifest).table_suffix();
  if (suffix.empty()) return;
  std::map<std::string, TableName> own;
  for (const Asset& asset : manifest.assets) own[to_lower(asset.name)] = TableName::parse(asset.name + suffix);
  const auto move_name = [&](std::string& table) { table += own.contains(to_lower(table)) ? suffix : ""; };
  const auto move_query = [&](auto& source) {
    if (std::ranges::none_of(source.reads, [&](const std::string& table) { return own.contains(to_lower(table)); }))
      return;
    std::ranges::for_each(source.reads, move_name);
    try {
      source.sql = rename(source.sql, own);
    } catch (const Error& error) {
      project.problems.push_back({source.path, source.sql_line, std::format("{} {}", error.what(), error.hint())});
    }
  };
  for (Asset& asset : manifest.assets) {
    move_name(asset.name);
    if (asset.python) {
      for (auto& [parameter, table] : asset.python->inputs) move_name(table);
    }
    const auto is_own = [&](const std::string& table) { return own.contains(to_lower(table)); };
    if (asset.runs_on_spark && std::ranges::any_of(asset.reads, is_own)) {
      project.problems.push_back({asset.path, asset.sql_line,
                                  "From major version 2 on, a Spark asset cannot read its own project's tables, whose "
                                  "names change. Move it to a repository of its own."});
    }
    if (asset.runs_program()) std::ranges::for_each(asset.reads, move_name);
    if (!asset.runs_program()) move_query(asset);
    std::ranges::for_each(asset.depends_on, move_name);
  }
  for (Check& check : manifest.checks) {
    move_name(check.table);
    move_query(check);
  }
  for (Job& job : manifest.jobs) {
    for (Texts* selectors : {&job.select, &job.exclude}) {
      for (std::string& selector : *selectors) selector = with_table_suffix(selector, suffix);
    }
  }
  for (const OutsideRead& read : project.outside_reads) {
    const std::string key = to_lower(read.table);
    if (!key.ends_with(suffix) || !own.contains(key.substr(0, key.size() - suffix.size()))) continue;
    project.problems.push_back(
        {read.path, read.line,
         std::format("{} is this project's own table. Write it without {}.", read.table, suffix)});
  }
}

}  // namespace lochan::project
