#pragma once

#include <cstddef>
#include <vector>

namespace lochan::project {

// Which of some numbered things need which. Nothing here recurses, so a chain may be long. Private to this library.
class Dependencies {
 public:
  using Nodes = std::vector<std::size_t>;

  explicit Dependencies(std::size_t count) : needs_(count) {}

  [[nodiscard]] const Nodes& needs(std::size_t node) const { return needs_[node]; }

  void add(std::size_t node, std::size_t needed);
  bool add_unless_cyclic(std::size_t node, std::size_t needed);

  [[nodiscard]] Dependencies reversed() const;

  // Marks the nodes and all that they need, however indirectly.
  [[nodiscard]] std::vector<bool> closure(Nodes nodes) const;

  struct Order {
    Nodes nodes;                // Each after what it needs, as far as cycles allow.
    std::vector<Nodes> cycles;  // Each node needs the next, and the last the first. No two cycles share a node.
  };
  [[nodiscard]] Order order() const;

 private:
  std::vector<Nodes> needs_;  // Each sorted.
};

}  // namespace lochan::project
