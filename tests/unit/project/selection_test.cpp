#include "project/selection.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <random>

#include "base/error.h"

namespace lochan::project {
namespace {

constexpr int node_count = 12;

Manifest random_graph(std::mt19937& random) {
  Manifest manifest;
  for (int place = 0; place < node_count; ++place) {
    GraphNode& node = manifest.dbt_graph.emplace_back(std::format("main.m{}", place));
    node.labels = {std::format("fqn:m{}", place), std::format("tag:t{}", place % 3)};
    for (int parent = 0; parent < place; ++parent) {
      if (random() % 5 == 0) node.parents.push_back(parent);
    }
  }
  return manifest;
}

bool lies_above(const Manifest& manifest, std::int64_t upper, std::int64_t lower, unsigned steps) {
  return upper == lower ||
         (steps > 0 && std::ranges::any_of(manifest.dbt_graph[lower].parents, [&](std::int64_t parent) {
            return lies_above(manifest, upper, parent, steps - 1);
          }));
}

TEST(Selection, GoesAsManyStepsAsItSays) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const Manifest manifest = random_graph(random);
    const unsigned centre = random() % node_count;
    const unsigned up = random() % 4;
    const unsigned down = random() % 4;
    std::set<std::string> expected;
    for (int place = 0; place < node_count; place += 3) {
      if (lies_above(manifest, place, centre, up) || lies_above(manifest, centre, place, down))
        expected.insert(manifest.dbt_graph[place].table);
    }
    const std::string selector = std::format("{}+m{}+{},tag:t0", up, centre, down);
    EXPECT_EQ(selected_tables(manifest, {selector}, std::nullopt), expected) << selector;
  }
}

TEST(Selection, FuzzedTextSelectsOrIsRefused) {
  std::mt19937 random(24);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const Manifest manifest = random_graph(random);
  const Texts pieces{"+", "@",  ",",  " ",    "*",      "?",  "[", "]",    "!",
                     "-", "\\", "m1", "tag:", "state:", "t0", "9", "\xff", "path:./"};
  int selecting = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string selector;
    for (auto count = random() % 7; count > 0; --count) selector += pieces[random() % pieces.size()];
    try {
      selecting += selected_tables(manifest, {selector}, ManifestChanges()).empty() ? 0 : 1;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::invalid) << selector;
    }
  }
  EXPECT_GT(selecting, 100);
}

}  // namespace
}  // namespace lochan::project
