#include "cli/projects.h"

#include <format>
#include <map>
#include <ranges>
#include <set>

#include "base/json.h"
#include "base/text.h"

namespace lochan::cli {

std::string repository_name_for(const std::filesystem::path& folder) {
  const auto path = std::filesystem::weakly_canonical(std::filesystem::absolute(folder));
  std::string name;
  bool has_gap = false;
  for (const char c : (path.has_filename() ? path : path.parent_path()).filename().string()) {
    const bool is_allowed = std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-';
    if (is_allowed && has_gap && !name.empty()) name += '-';
    if (is_allowed) name += c;
    has_gap = !is_allowed;
  }
  return name.empty() ? "project" : name;
}

bool report_deploy(Context& context, const Json& deploy) {
  for (const std::string& warning : texts_of(deploy, "warnings")) note("Warning", warning);
  if (has_succeeded(deploy)) return true;
  context.exit = Exit::failed;
  const std::vector<std::string> problems = texts_of(deploy, "problems");
  for (const std::string& problem : problems) print_message(escaped(problem) + '\n');
  if (context.is_json) {
    print_json(deploy);
    return false;
  }
  throw Failure(Exit::failed,
                {ErrorKind::invalid, problems.empty() ? text_or(deploy, "error_message", "The deploy failed.")
                                                      : std::format("The project has {}, so nothing was changed.",
                                                                    counted(std::ssize(problems), "problem"))});
}

std::string trigger_in_words(const Json& trigger) {
  const std::string& kind = text_of(trigger, "kind");
  if (kind == "freshness") return "fresh within " + duration_text(Seconds(trigger["seconds"].get<double>()));
  if (kind == "schedule") return std::format("{} ({})", text_of(trigger, "cron"), text_of(trigger, "timezone"));
  return "on " + kind.substr(3);
}

std::string draw_dependency_tree(const Json& assets) {
  std::set<std::string> names;
  for (const Json& asset : assets) names.insert(text_of(asset, "name"));
  std::map<std::string, std::set<std::string>> below;  // The roots are below "".
  for (const Json& asset : assets) {
    std::vector<std::string> inputs = texts_of(asset, "depends_on");
    std::erase_if(inputs, [&](const std::string& input) { return !names.contains(input); });
    if (inputs.empty()) inputs.emplace_back();
    for (const std::string& input : inputs) below[input].insert(text_of(asset, "name"));
  }

  struct Line {
    std::string name;
    std::string lead;    // Before the name.
    std::string indent;  // Before the lines below it.
  };
  std::vector<Line> pending;
  for (const std::string& root : std::views::reverse(below[""])) pending.push_back({.name = root});
  std::set<std::string> drawn;
  std::string tree;
  while (!pending.empty()) {
    const Line line = std::move(pending.back());
    pending.pop_back();
    const bool is_new = drawn.insert(line.name).second;
    tree += std::format("{}{}{}\n", line.lead, escaped(line.name), is_new ? "" : " (see above)");
    if (!is_new) continue;
    bool is_last = true;
    for (const std::string& child : std::views::reverse(below[line.name])) {
      pending.push_back({.name = child,
                         .lead = line.indent + (is_last ? "└── " : "├── "),
                         .indent = line.indent + (is_last ? "    " : "│   ")});
      is_last = false;
    }
  }
  return tree;
}

}  // namespace lochan::cli
