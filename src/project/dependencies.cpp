#include "project/dependencies.h"

#include <algorithm>
#include <cstdint>

namespace lochan::project {

void Dependencies::add(std::size_t node, std::size_t needed) {
  Nodes& known = needs_[node];
  const auto place = std::ranges::lower_bound(known, needed);
  if (place == known.end() || *place != needed) known.insert(place, needed);
}

bool Dependencies::add_unless_cyclic(std::size_t node, std::size_t needed) {
  if (!std::ranges::binary_search(needs_[node], needed) && closure({needed})[node]) return false;
  add(node, needed);
  return true;
}

Dependencies Dependencies::reversed() const {
  Dependencies result(needs_.size());
  for (std::size_t node = 0; node < needs_.size(); ++node) {
    for (const std::size_t needed : needs_[node]) result.needs_[needed].push_back(node);
  }
  return result;
}

std::vector<bool> Dependencies::closure(Nodes nodes) const {
  std::vector<bool> reached(needs_.size());
  while (!nodes.empty()) {
    const std::size_t node = nodes.back();
    nodes.pop_back();
    if (reached[node]) continue;
    reached[node] = true;
    nodes.insert(nodes.end(), needs_[node].begin(), needs_[node].end());
  }
  return reached;
}

Dependencies::Order Dependencies::order() const {
  enum class State : std::uint8_t { unseen, on_path, placed };
  std::vector<State> states(needs_.size());
  std::vector<bool> is_in_cycle(needs_.size());
  Nodes visited_needs(needs_.size());
  Nodes path;
  Order result;

  const auto note_cycle = [&](std::size_t first) {
    const Nodes cycle(std::ranges::find(path, first), path.end());
    if (std::ranges::any_of(cycle, [&](std::size_t node) -> bool { return is_in_cycle[node]; })) return;
    for (const std::size_t node : cycle) is_in_cycle[node] = true;
    result.cycles.push_back(cycle);
  };
  const auto enter = [&](std::size_t node) {
    if (states[node] == State::on_path && !is_in_cycle[node] && !is_in_cycle[path.back()]) note_cycle(node);
    if (states[node] != State::unseen) return;
    states[node] = State::on_path;
    path.push_back(node);
  };

  for (std::size_t start = 0; start < needs_.size(); ++start) {
    enter(start);
    while (!path.empty()) {
      const std::size_t node = path.back();
      if (visited_needs[node] < needs_[node].size()) {
        enter(needs_[node][visited_needs[node]++]);
      } else {
        states[node] = State::placed;
        result.nodes.push_back(node);
        path.pop_back();
      }
    }
  }
  return result;
}

}  // namespace lochan::project
