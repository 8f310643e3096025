#include "project/unit_tests.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "project/lines.h"
#include "project/source_text.h"
#include "project/variables.h"

namespace lochan::project {
namespace {

TestRows read_rows(const Node& list, FileReader& reader) {
  TestRows rows;
  if (!list.is_list() || !std::ranges::all_of(list.items, &Node::is_mapping)) {
    reader.problem(list.line, std::format("{} needs a list of rows, as in [{{id: 1, name: Ada}}], or [] for none.",
                                          excerpt(list.key)));
    return rows;
  }
  for (const Node& row : list.items) {
    for (const Node& value : row.items) {
      if (!std::ranges::contains(rows.columns, value.key)) rows.columns.push_back(value.key);
    }
  }
  for (const Node& row : list.items) {
    std::vector<TestValue>& values = rows.rows.emplace_back();
    for (const std::string& column : rows.columns) {
      const Node& value = row[column];
      values.push_back(
          {literal_of(value), value.is_scalar() ? sql_literal(value.text) : literal_of(value), is_number(value)});
    }
  }
  return rows;
}

UnitTest read_unit_test(const Node& node, const Asset& asset, const std::string& suffix, FileReader& reader) {
  UnitTest test{
      .asset = asset.name, .name = reader.text(node["name"]).value_or(""), .path = reader.path(), .line = node.line};
  if (!reader.is_mapping(node, {"name", "description", "given", "expect"})) return test;
  if (test.name.empty() || !node["expect"].is_set()) {
    reader.problem(node.line, "A test needs 'name' and 'expect'.");
    return test;
  }
  test.expected = read_rows(node["expect"], reader);
  for (const Node& input : reader.entries(node["given"])) {
    // From major version 2 on, the project's own tables have a suffix that its files leave out.
    const bool has_suffix = std::ranges::contains(asset.reads, to_lower(input.key + suffix), to_lower);
    const std::string key = to_lower(has_suffix ? input.key + suffix : input.key);
    if (!std::ranges::contains(asset.reads, key, to_lower))
      reader.problem(input.line, followed_by(std::format("{} does not read {}.", asset.name, excerpt(input.key)),
                                             suggestion(input.key, asset.reads)));
    test.given[key] = read_rows(input, reader);
  }
  for (const std::string& table : asset.reads) {
    if (!test.given.contains(to_lower(table)))
      reader.problem(node.line,
                     std::format("The test gives no rows for {0}. For none, write '{0}: []' under 'given'.", table));
  }
  return test;
}

}  // namespace

std::vector<UnitTest> read_unit_tests(const std::vector<SourceFile>& files, LoadedProject& project) {
  Findings findings;
  std::vector<UnitTest> tests;
  for (const SourceFile& file : files) {
    if (!is_unit_test_file(file.path)) continue;
    FileReader reader(file.path, findings);
    const std::string own_path = file.path.substr(0, file.path.rfind(".test.")) + ".sql";
    const auto asset = std::ranges::find(project.manifest.assets, own_path, &Asset::path);
    if (asset == project.manifest.assets.end() || asset->runs_on_spark) {
      reader.problem(1,
                     std::format("A file of tests belongs beside an asset in DuckDB's SQL, and {} is none.", own_path));
      continue;
    }
    const std::vector<Problem> faults = check_files({file});
    findings.problems.insert(findings.problems.end(), faults.begin(), faults.end());
    const auto text = faults.empty() ? clean_text(file.content, reader) : std::nullopt;
    const auto root = text ? reader.parse(*text, 1) : std::nullopt;
    if (root && !root->is_list())
      reader.problem(1, "The file needs a list of tests, each with 'name', 'given' and 'expect'.");
    if (!root || !root->is_list()) continue;
    for (const Node& node : root->items)
      tests.push_back(read_unit_test(node, *asset, Line::of({}, project.manifest).table_suffix(), reader));
  }
  std::ranges::move(findings.problems, std::back_inserter(project.problems));
  return tests;
}

}  // namespace lochan::project
