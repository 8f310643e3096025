#include "project/selection.h"

#include <algorithm>
#include <format>
#include <regex>

#include "base/error.h"
#include "base/text.h"
#include "project/load.h"
#include "project/patterns.h"

namespace lochan::project {
namespace {

using Marks = std::vector<bool>;

constexpr std::size_t selector_bytes_max = 1000;

// One term, such as 2+tag:nightly+.
struct Criterion {
  static Criterion parse(const std::string& text) {
    static const std::regex form(R"((@|\d{0,6}\+)?(.*?)(\+\d{0,6})?)");
    std::smatch parts;
    if (!std::regex_match(text, parts, form)) return {.pattern = text};
    return {parts.str(1), parts.str(2), parts.str(3)};
  }

  std::string before, pattern, after;
};

std::int64_t depth_in(std::string mark) {
  std::erase(mark, '+');
  return parse_integer(mark).value_or(INT64_MAX);
}

// A comma within [a,b] belongs to the pattern.
Texts intersected_terms(std::string_view selector) {
  Texts terms(1);
  bool is_in_set = false;
  for (const char c : selector) {
    is_in_set = c == '[' || (is_in_set && c != ']');
    c == ',' && !is_in_set ? void(terms.emplace_back()) : void(terms.back() += c);
  }
  return terms;
}

std::vector<GraphNode> graph_of_assets(const std::vector<Asset>& assets) {
  std::map<std::string, std::int64_t> places;
  for (const auto& [place, asset] : std::views::enumerate(assets)) places[asset.name] = place;
  std::vector<GraphNode> nodes;
  for (const Asset& asset : assets) {
    GraphNode& node = nodes.emplace_back(asset.name);
    for (const std::string& tag : asset.tags) node.labels.push_back("tag:" + tag);
    for (const std::string& name : asset.depends_on) {
      if (places.contains(name)) node.parents.push_back(places[name]);
    }
  }
  return nodes;
}

class Selector {
 public:
  Selector(const Manifest& manifest, const std::optional<ManifestChanges>& changes)
      : is_dbt_(manifest.is_dbt()),
        own_nodes_(is_dbt_ ? std::vector<GraphNode>() : graph_of_assets(manifest.assets)),
        nodes_(is_dbt_ ? manifest.dbt_graph : own_nodes_),
        changes_(changes),
        children_(nodes_.size()) {
    for (const auto& [place, node] : std::views::enumerate(nodes_)) {
      for (const std::int64_t parent : node.parents) children_.at(parent).push_back(place);
    }
  }

  void add_tables(const std::string& selector, std::set<std::string>& keys) const {
    if (std::ranges::contains(nodes_, selector, &GraphNode::table) && !selector.empty()) {
      keys.insert(to_lower(selector));
      return;
    }
    if (selector.size() > selector_bytes_max)
      throw Error(ErrorKind::invalid, std::format("A pattern has at most {}.", counted(selector_bytes_max, "byte")));
    // Our own names may hold spaces.
    for (const std::string& alternative : is_dbt_ ? split(trim(selector), ' ') : Texts{selector}) {
      if (is_dbt_ && alternative.empty() && !selector.empty()) continue;
      Marks all(nodes_.size(), true);
      for (const std::string& term : intersected_terms(alternative))
        std::ranges::transform(all, marked_by(Criterion::parse(term)), all.begin(), std::logical_and());
      for (const auto& [node, is_marked] : std::views::zip(nodes_, all)) {
        if (is_marked && !node.table.empty()) keys.insert(to_lower(node.table));
      }
    }
  }

 private:
  [[nodiscard]] Marks marked_by(const Criterion& criterion) const {
    const Marks found =
        criterion.pattern.starts_with("state:") ? changed(criterion.pattern) : matching(criterion.pattern);
    if (criterion.before == "@") return spread(spread(found, false, INT64_MAX), true, INT64_MAX);
    Marks all = spread(found, true, criterion.before.empty() ? 0 : depth_in(criterion.before));
    const Marks below = spread(found, false, criterion.after.empty() ? 0 : depth_in(criterion.after));
    std::ranges::transform(all, below, all.begin(), std::logical_or());
    return all;
  }

  [[nodiscard]] Marks spread(Marks marks, bool goes_up, std::int64_t depth) const {
    std::vector<std::int64_t> level;
    for (const auto& [place, is_marked] : std::views::enumerate(std::as_const(marks))) {
      if (is_marked) level.push_back(place);
    }
    for (; depth > 0 && !level.empty(); --depth) {
      for (const std::int64_t place : std::exchange(level, {})) {
        for (const std::int64_t next : goes_up ? nodes_[place].parents : children_[place]) {
          if (!marks[next]) level.push_back(next);
          marks[next] = true;
        }
      }
    }
    return marks;
  }

  [[nodiscard]] Marks changed(const std::string& pattern) const {
    if (!changes_) throw Error(ErrorKind::invalid, "A job cannot select by state, since it runs the deployed version.");
    if (pattern != "state:new" && pattern != "state:modified")
      throw Error(ErrorKind::invalid, std::format("{} is not supported.", excerpt(pattern)),
                  "Use state:modified or state:new.");
    std::set<std::string> names(changes_->added.begin(), changes_->added.end());
    for (const Texts* some :
         {&changes_->sql_changed, &changes_->materialization_changed, &changes_->metadata_changed}) {
      if (pattern == "state:modified") names.insert(some->begin(), some->end());
    }
    return nodes_ | std::views::transform([&](const GraphNode& node) { return names.contains(node.table); }) |
           std::ranges::to<Marks>();
  }

  // As in dbt, a word with no method is a path, a file's name, or a node's.
  [[nodiscard]] std::string label_in(std::string pattern) const {
    if (!pattern.contains(':') && !is_dbt_) return {};
    if (!pattern.contains(':')) {
      const bool is_file = pattern.ends_with(".sql") || pattern.ends_with(".py") || pattern.ends_with(".csv");
      pattern.insert(0, pattern.contains('/') ? "path:" : is_file ? "file:" : "fqn:");
    }
    if (pattern.starts_with("path:./")) pattern.erase(5, 2);
    if (pattern.starts_with("path:") && pattern.ends_with('/')) pattern.pop_back();
    return pattern;
  }

  [[nodiscard]] Marks matching(const std::string& pattern) const {
    const Glob names(pattern);
    const Glob labels(label_in(pattern));
    Marks marks;
    for (const GraphNode& node : nodes_)
      marks.push_back(
          std::ranges::any_of(node.labels, [&](const std::string& label) { return labels.matches(label); }));
    // A dbt node may also go by its table's name.
    for (std::size_t place = 0, count = std::ranges::contains(marks, true) ? 0 : nodes_.size(); place < count; ++place)
      marks[place] = !nodes_[place].table.empty() && names.matches(nodes_[place].table);
    if (std::ranges::contains(marks, true)) return marks;
    throw Error(ErrorKind::invalid, std::format("No asset matches {}.", excerpt(pattern)), next_step(pattern));
  }

  [[nodiscard]] std::string next_step(const std::string& pattern) const {
    Texts known;
    for (const GraphNode& node : nodes_) {
      const bool wants_label = is_dbt_ || pattern.contains(':');
      for (const std::string& each : wants_label ? node.labels : Texts{node.table})
        known.push_back(each.substr(each.starts_with("fqn:") ? 4 : 0));
    }
    if (!is_dbt_ && !pattern.contains(':')) return nearest_name_step(pattern, known);
    std::string nearest = suggestion(pattern, known);
    if (!nearest.empty()) return nearest;
    return is_dbt_ ? "Name a model, seed, snapshot or source. A test always runs with its table."
                   : "Write tag:NAME for a tag that an asset has.";
  }

  bool is_dbt_;
  std::vector<GraphNode> own_nodes_;
  const std::vector<GraphNode>& nodes_;
  const std::optional<ManifestChanges>& changes_;
  std::vector<std::vector<std::int64_t>> children_;
};

}  // namespace

bool compares_versions(const Selection& selection) {
  const auto compares = [](const std::string& selector) { return selector.contains("state:"); };
  return std::ranges::any_of(selection.select, compares) || std::ranges::any_of(selection.exclude, compares);
}

std::set<std::string> selected_tables(const Manifest& manifest, const Texts& selectors,
                                      const std::optional<ManifestChanges>& changes) {
  if (selectors.empty()) return {};
  if (selectors.size() > assets_max)
    throw Error(ErrorKind::invalid, std::format("A selection has at most {}.", counted(assets_max, "pattern")));
  const Selector selector(manifest, changes);
  std::set<std::string> keys;
  for (const std::string& each : selectors) selector.add_tables(each, keys);
  return keys;
}

std::string with_table_suffix(const std::string& selector, const std::string& suffix) {
  Texts terms = intersected_terms(selector);
  for (std::string& term : terms) {
    const auto [before, pattern, after] = Criterion::parse(term);
    if (!pattern.contains(':')) term = std::format("{}{}{}{}", before, pattern, suffix, after);
  }
  return join(terms, ",");
}

}  // namespace lochan::project
