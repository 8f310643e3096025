#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"
#include "project/node_kind.h"
#include "project/source_files.h"

// The plain YAML of settings and headers, read with line numbers. Private to this library.
namespace lochan::project {

struct Node {
  using Kind = NodeKind;

  Kind kind = Kind::null;
  int line = 1;     // In a mapping, the line of the key.
  std::string key;  // The items of a list have the list's key.
  std::string text;
  bool is_quoted = false;
  std::vector<Node> items;

  [[nodiscard]] bool is_set() const { return kind != Kind::null; }
  [[nodiscard]] bool is_scalar() const { return kind == Kind::scalar; }
  [[nodiscard]] bool is_list() const { return kind == Kind::list; }
  [[nodiscard]] bool is_mapping() const { return kind == Kind::mapping; }

  // A null node if this is no mapping or lacks the key.
  const Node& operator[](std::string_view wanted) const;
};

// Every scalar becomes a text.
Json to_json(const Node& node);

using Words = std::vector<std::string>;

// The message, followed by the sentence if there is one.

struct Findings {
  std::vector<Problem> problems;
  std::vector<std::string> warnings;
  std::vector<std::string> hints;
};

// Reads the values of one file. A value that does not fit is reported, and then counts as unset, like a null.
class FileReader {
 public:
  FileReader(std::string path, Findings& findings) : path_(std::move(path)), findings_(&findings) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  void problem(int line, std::string message);
  void warning(int line, std::string message);
  void hint(int line, std::string message);
  void not_enforced(const Node& node);

  // Unset if the YAML is broken. `first_line` is the line of the file on which `yaml` starts.
  std::optional<Node> parse(std::string_view yaml, int first_line);

  bool is_mapping(const Node& node);
  // Also reports each key that is not one of `keys`.
  bool is_mapping(const Node& node, const Words& keys);
  // The entries of a mapping whose keys the user chooses.
  const std::vector<Node>& entries(const Node& node);

  std::optional<std::string> text(const Node& node);
  std::optional<std::string> one_line(const Node& node, std::size_t characters_max);
  std::optional<std::string> choice(const Node& node, const Words& choices);
  Words texts(const Node& node);  // One text counts as a list.
  std::optional<bool> flag(const Node& node);
  std::optional<int> count(const Node& node, int most);
  std::optional<double> seconds(const Node& node);

 private:
  std::string path_;
  Findings* findings_;
  std::vector<std::string> reported_;
};

}  // namespace lochan::project
