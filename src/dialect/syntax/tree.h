// A statement in PostgreSQL's SQL, parsed. What means the same in the engine's SQL is only a sequence of its parts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lochan::dialect {

struct Node {
  enum class Kind : std::uint8_t {
    absent,
    words,  // Keywords and marks, which are written as they are.
    name,
    text,
    number,
    parameter,
    sequence,  // With spaces between the parts.
    list,      // With commas.
    dotted,    // A column's names, the last of which may be a star.
    labelled,  // Gives its one part's column the name in `value`.
    row,
    operation,  // An operator or a special form, whose meaning depends on its operands' types.
    cast,       // To the type in `value`. The parts after the first are its modifiers.
    plain,      // An operand of something that only the engine's SQL has.
    call,       // Its parts are at the places of CallPart.
    item,       // Of a select list, with its alias in `value`.
    select,     // What comes before the items, the items, and what follows them.
    values,
    combination,  // Queries, with the words of a set operator between them.
    query,        // Its common tables, its body, and its ORDER BY and LIMIT.
    with,         // Each part has a common table's name in `value`, and its definition.
    table,
    new_table,
    function_table,  // Calls, column names, and WITH ORDINALITY. Its alias is in `value`.
    source,          // In FROM: what is read, its alias, and any other clauses.
    joined,          // A source, and then the words, the right side and the condition of each join.
  };

  Node() = default;
  Node(const char* words) : kind(Kind::words), value(words) {}  // NOLINT(google-explicit-constructor)
  Node(Kind of, std::string with, std::vector<Node> below = {})
      : kind(of), value(std::move(with)), parts(std::move(below)) {}

  template <typename... Parts>
  static Node of(Kind kind, std::string value, Parts... parts) {
    Node node(kind, std::move(value));
    node.parts.reserve(sizeof...(parts));
    (node.add(std::move(parts)), ...);
    return node;
  }

  explicit operator bool() const { return kind != Kind::absent; }
  [[nodiscard]] bool is(std::string_view words) const { return kind == Kind::words && value == words; }
  void add(Node part) {
    depth = std::max(depth, part.depth + 1);
    parts.push_back(std::move(part));
  }

  Kind kind = Kind::absent;
  int depth = 0;
  std::string value;
  std::vector<Node> parts;
};

enum CallPart : std::uint8_t { arguments_part, distinct_part, order_part, nulls_part, filter_part, window_part };

template <typename... Parts>
Node sequence(Parts... parts) {
  return Node::of(Node::Kind::sequence, {}, Node(std::move(parts))...);
}

template <typename... Operands>
Node operation(std::string name, Operands... operands) {
  return Node::of(Node::Kind::operation, std::move(name), Node(std::move(operands))...);
}

inline Node in_parentheses(Node inner) { return sequence("(", std::move(inner), ")"); }
inline Node text_node(std::string text) { return {Node::Kind::text, std::move(text)}; }
inline Node plain(Node operand) { return Node::of(Node::Kind::plain, {}, std::move(operand)); }
inline Node labelled(std::string name, Node inner) {
  return Node::of(Node::Kind::labelled, std::move(name), std::move(inner));
}
inline Node cast_to(std::string type, Node operand) {
  return Node::of(Node::Kind::cast, std::move(type), std::move(operand));
}

// A bare name may be a table's, and then stands for its whole row.
inline Node as_row_if_table(const char* form, Node value) {
  return value.kind == Node::Kind::dotted && value.parts.size() == 1 && value.value.empty()
             ? operation(form, std::move(value))
             : value;
}

inline Node call_of(std::string name, Node arguments) {
  return Node::of(Node::Kind::call, std::move(name), std::move(arguments), Node(), Node(), Node(), Node(), Node());
}

template <typename... Arguments>
Node call(std::string name, Arguments... arguments) {
  return call_of(std::move(name), Node::of(Node::Kind::list, {}, Node(std::move(arguments))...));
}

}  // namespace lochan::dialect
