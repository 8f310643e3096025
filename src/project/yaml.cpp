#include "project/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <format>
#include <set>
#include <sstream>

#include "base/json.h"
#include "base/text.h"
#include "project/source_text.h"

namespace lochan::project {
namespace {

constexpr std::size_t depth_max = 32;
constexpr std::size_t mapping_keys_max = 5000;
constexpr std::size_t problems_per_file_max = 100;
constexpr std::int64_t duration_seconds_max = std::int64_t{365} * 24 * 3600;

// A feature of YAML that we do not accept.
struct Refusal : YAML::Exception {
  using YAML::Exception::Exception;
};

// Events, unlike yaml-cpp's own tree, show anchors, repeated keys and the line of each key.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(FileReader& reader, int first_line) : reader_(&reader), first_line_(first_line) {}

  Node take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(has_document_, true)) {
      throw Refusal(mark, "The YAML goes on after its end. Indent the top keys alike, and use one document.");
    }
  }
  void OnDocumentEnd() override {}
  void OnAnchor(const YAML::Mark& mark, const std::string& /*name*/) override {
    throw Refusal(mark, "YAML anchors (&) are not allowed. Write the value out, in quotes if it starts with '&'.");
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    throw Refusal(mark, "YAML aliases (*) are not allowed. Write the value out.");
  }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override { add(start(mark, "", Node::Kind::null)); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t /*anchor*/,
                const std::string& value) override {
    if (!is_utf8(value) || find_control_character(value) != std::string::npos) {
      throw Refusal(mark, "A backslash in this text makes a control character. Use single quotes around it.");
    }
    Node node = start(mark, tag, Node::Kind::scalar);
    node.text = value;
    node.is_quoted = tag == "!";
    add(std::move(node));
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t /*anchor*/,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({.node = start(mark, tag, Node::Kind::list)});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({.node = start(mark, tag, Node::Kind::mapping)});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Node node;
    std::optional<Node> key;  // Waits for its value.
    std::set<std::string> keys;
  };

  Node start(const YAML::Mark& mark, const std::string& tag, Node::Kind kind) {
    if (!tag.empty() && tag != "?" && tag != "!") {
      throw Refusal(mark, "YAML tags (!) are not allowed. Put a text that starts with '!' in quotes.");
    }
    if (open_.size() > depth_max) throw Refusal(mark, std::format("The YAML nests deeper than {} levels.", depth_max));
    Node node{.kind = kind, .line = first_line_ + mark.line};
    if (open_.empty()) return node;
    const Open& parent = open_.back();
    if (parent.node.is_list()) {
      node.key = parent.node.key;
    } else if (parent.key) {
      node.key = parent.key->text;
      node.line = parent.key->line;
    } else if (kind != Node::Kind::scalar) {
      throw Refusal(mark, "A key must be a text. Put it in quotes.");
    } else if (parent.keys.size() == mapping_keys_max) {
      throw Refusal(mark, std::format("A mapping has at most {}.", counted(mapping_keys_max, "key")));
    }
    return node;
  }

  void close() {
    Node node = std::move(open_.back().node);
    open_.pop_back();
    add(std::move(node));
  }

  void add(Node node) {
    if (open_.empty()) {
      root_ = std::move(node);
      return;
    }
    Open& parent = open_.back();
    if (parent.node.is_mapping() && !parent.key) {
      parent.key = std::move(node);
      return;
    }
    parent.key.reset();
    if (parent.node.is_mapping() && node.key == "<<") {
      reader_->problem(node.line, "YAML merge keys (<<) are not allowed. Write the keys out.");
    } else if (parent.node.is_mapping() && !parent.keys.insert(node.key).second) {
      reader_->problem(node.line, std::format("The key {} appears twice. Keep one.", excerpt(node.key)));
    } else {
      parent.node.items.push_back(std::move(node));
    }
  }

  FileReader* reader_;
  int first_line_;
  bool has_document_ = false;
  std::vector<Open> open_;
  Node root_;
};

std::string syntax_message(const YAML::Exception& error, std::string_view yaml) {
  const Words lines = split(yaml, '\n');
  const bool has_tab = std::cmp_less(error.mark.line, lines.size()) && error.mark.line >= 0 &&
                       lines[error.mark.line].find('\t') < lines[error.mark.line].find_first_not_of(" \t");
  return std::format("This is not valid YAML ({}). {}", is_utf8(error.msg) ? error.msg : "bad character",
                     has_tab ? "Indent with spaces, not tabs."
                             : "Check the indentation, close each quote and bracket, and put quotes around a text "
                               "that holds ': ' or starts with a symbol.");
}

// Text pasted from a web page can have no-break spaces, which look like YAML's blanks and are not.
std::optional<int> line_with_no_break_space(std::string_view yaml) {
  int number = 0;
  for (const std::string& line : split(yaml, '\n')) {
    if (const std::size_t at = line.find("\u00A0"); at != std::string::npos) {
      const std::string_view before = trim(std::string_view(line).substr(0, at));
      const bool is_key = before.ends_with(':') && before.find_first_of(":#\"'") == before.size() - 1;
      if (before.empty() || before == "-" || is_key) return number;
    }
    ++number;
  }
  return std::nullopt;
}

std::string subject(const Node& node) { return node.key.empty() ? "This" : excerpt(node.key); }

// Whole seconds, or parts such as 1h30m.
std::optional<std::int64_t> parse_duration(std::string_view text) {
  const auto number = [](std::string_view digits) {
    return digits.size() > 12 || digits.starts_with('-') ? std::nullopt : parse_integer(digits);
  };
  if (const auto plain = number(text); plain || text.empty()) return plain;
  std::int64_t total = 0;
  for (const auto& [unit, seconds] : {std::pair{'h', 3600}, {'m', 60}, {'s', 1}}) {
    const auto end = text.find(unit);
    if (end == std::string_view::npos) continue;
    const auto amount = number(text.substr(0, end));
    if (!amount) return std::nullopt;
    total += *amount * seconds;
    text = trim(text.substr(end + 1));
  }
  return text.empty() ? std::optional(total) : std::nullopt;
}

}  // namespace

const Node& Node::operator[](std::string_view wanted) const {
  static const Node absent;
  if (!is_mapping()) return absent;
  const auto found = std::ranges::find(items, wanted, &Node::key);
  return found == items.end() ? absent : *found;
}

Json to_json(const Node& node) {
  if (!node.is_set()) return nullptr;
  if (node.is_scalar()) return node.text;
  Json json = node.is_list() ? Json::array() : Json::object();
  for (const Node& item : node.items) (node.is_list() ? json.emplace_back() : json[item.key]) = to_json(item);
  return json;
}

void FileReader::problem(int line, std::string message) {
  if (reported_.size() > problems_per_file_max) return;
  Problem found{.path = path_, .line = line, .message = std::move(message)};
  if (std::ranges::contains(reported_, found.text())) return;
  reported_.push_back(found.text());
  if (reported_.size() > problems_per_file_max) {
    found.message = std::format("Only {} problems of this file are shown.", problems_per_file_max);
  }
  findings_->problems.push_back(std::move(found));
}

void FileReader::warning(int line, std::string message) {
  findings_->warnings.push_back(Problem{.path = path_, .line = line, .message = std::move(message)}.text());
}

void FileReader::hint(int line, std::string message) {
  findings_->hints.push_back(Problem{.path = path_, .line = line, .message = std::move(message)}.text());
}

void FileReader::not_enforced(const Node& node) {
  if (node.is_set()) warning(node.line, subject(node) + " is stored, but this version does not enforce it.");
}

std::optional<Node> FileReader::parse(std::string_view yaml, int first_line) {
  if (const auto line = line_with_no_break_space(yaml)) {
    problem(first_line + *line, "This line has a no-break space (U+00A0) where YAML needs a plain one. Retype it.");
    return std::nullopt;
  }
  // yaml-cpp overlooks a quote that is never closed if the text ends with a line break.
  yaml = yaml.substr(0, yaml.find_last_not_of(" \t\n") + 1);
  std::istringstream stream{std::string(yaml)};
  TreeBuilder builder(*this, first_line);
  try {
    YAML::Parser parser(stream);
    if (parser.HandleNextDocument(builder)) parser.HandleNextDocument(builder);
    return builder.take();
  } catch (const Refusal& refusal) {
    problem(first_line + refusal.mark.line, refusal.msg);
  } catch (const YAML::Exception& error) {
    problem(first_line + std::max(error.mark.line, 0), syntax_message(error, yaml));
  }
  return std::nullopt;
}

bool FileReader::is_mapping(const Node& node) {
  if (node.is_set() && !node.is_mapping()) {
    problem(node.line, subject(node) + " must hold 'key: value' pairs, with a space after each colon.");
  }
  return node.is_mapping();
}

bool FileReader::is_mapping(const Node& node, const Words& keys) {
  for (const Node& entry : entries(node)) {
    if (std::ranges::contains(keys, entry.key)) continue;
    const std::string nearest = suggestion(entry.key, keys);
    problem(entry.line,
            std::format("Unknown key {}. {}", excerpt(entry.key),
                        nearest.empty() ? std::format("The keys here are {}.", join(keys, ", ")) : nearest));
  }
  return node.is_mapping();
}

const std::vector<Node>& FileReader::entries(const Node& node) {
  static const std::vector<Node> none;
  return is_mapping(node) ? node.items : none;
}

std::optional<std::string> FileReader::text(const Node& node) {
  if (node.is_scalar()) return std::string(trim(node.text));
  if (node.is_set()) problem(node.line, subject(node) + " must be a text. Put it in quotes if it holds symbols.");
  return std::nullopt;
}

std::optional<std::string> FileReader::one_line(const Node& node, std::size_t characters_max) {
  auto value = text(node);
  if (!value || (!value->contains('\n') && count_characters(*value) <= characters_max)) return value;
  problem(node.line, std::format("{} must be one line of at most {} characters.", subject(node), characters_max));
  return std::nullopt;
}

std::optional<std::string> FileReader::choice(const Node& node, const Words& choices) {
  if (!node.is_set()) return std::nullopt;
  if (std::string value = to_lower(node.text); std::ranges::contains(choices, value)) return value;
  problem(node.line, followed_by(std::format("{} must be one of {}{}.", subject(node), join(choices, ", "),
                                             node.is_scalar() ? ", not " + excerpt(node.text) : ""),
                                 suggestion(node.text, choices)));
  return std::nullopt;
}

Words FileReader::texts(const Node& node) {
  const auto is_text = [](const Node& item) { return item.is_scalar() && !item.text.empty(); };
  if (is_text(node)) return {node.text};
  Words values;
  if (node.is_list() && std::ranges::all_of(node.items, is_text)) {
    for (const Node& item : node.items) values.push_back(item.text);
  } else if (node.is_set()) {
    problem(node.line, subject(node) + " must be a name or a list of names, such as [a, b].");
  }
  return values;
}

std::optional<bool> FileReader::flag(const Node& node) {
  if (!node.is_set()) return std::nullopt;
  const std::string word = node.is_quoted ? "" : to_lower(node.text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  problem(node.line, subject(node) + " must be true or false, without quotes.");
  return std::nullopt;
}

std::optional<int> FileReader::count(const Node& node, int most) {
  if (!node.is_set()) return std::nullopt;
  if (const auto value = parse_integer(node.text); value && *value >= 0 && *value <= most) {
    return static_cast<int>(*value);
  }
  problem(node.line, std::format("{} must be a whole number from 0 to {}.", subject(node), most));
  return std::nullopt;
}

std::optional<double> FileReader::seconds(const Node& node) {
  if (!node.is_set()) return std::nullopt;
  if (const auto value = parse_duration(node.text); value && *value <= duration_seconds_max) {
    return static_cast<double>(*value);
  }
  problem(node.line, subject(node) + " must be a duration of at most a year, such as 90, 45s, 10m or 1h30m.");
  return std::nullopt;
}

}  // namespace lochan::project
