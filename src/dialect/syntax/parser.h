// Reads PostgreSQL's grammar, with its precedences, and the engine's additions wherever PostgreSQL would refuse them.
// The engine's own parser cannot serve: it reads some of the same text in another way, and drops what tells them apart.
#pragma once

#include <optional>

#include "dialect/syntax/tree.h"
#include "protocol/statements.h"

namespace lochan::dialect {

class Parser {
 public:
  explicit Parser(const protocol::Statement& statement) : sql_(statement.sql), tokens_(statement.tokens) {}

  Node whole_statement();
  Node whole_type();  // As a cast of nothing.

 private:
  using Kind = Node::Kind;
  using Token = protocol::Token;
  enum class Level : std::uint8_t {
    any,
    disjunction,
    conjunction,
    negation,
    test,
    comparison,
    pattern,
    other,
    sum,
    product,
    power,
    zone,
    sign
  };

  // Counts the nesting while it exists.
  class Nested {
   public:
    explicit Nested(Parser& parser);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --depth_; }

   private:
    int& depth_;
  };

  // tokens.cpp. Keywords and marks are given as they are in tokens, with spaces between them.
  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const;
  [[nodiscard]] bool is_at(std::string_view words, std::size_t ahead = 0) const;
  [[nodiscard]] bool is_at_any(std::initializer_list<std::string_view> choices) const;
  [[nodiscard]] bool is_at_end() const { return at_ >= tokens_.size(); }
  [[nodiscard]] bool is_at_name(std::size_t ahead = 0) const;
  [[nodiscard]] std::size_t after_brackets(std::size_t ahead) const;
  bool take(std::string_view words);
  Node take_any(std::initializer_list<const char*> choices);
  Node expect(const char* words);
  [[noreturn]] void reject() const;
  Node name();
  Node label();  // Any word.
  Node dotted_name(Kind kind);
  Node name_list();  // In parentheses.
  Node verbatim(std::size_t count);
  Node copied(const Node& node);
  static Node checked(Node node);
  template <typename Read>
  Node list_of(const Read& read) {
    Node list(Kind::list, {});
    do list.add(std::invoke(read, *this));
    while (take(",") && !is_at_end() &&
           !is_at_any({")", "]", "}", "from", "where", "group", "order", "having", "limit"}));
    return list;
  }

  // operators.cpp
  Node expression() { return expression_above(Level::any); }
  Node expression_above(Level level);
  Node prefixed();
  [[nodiscard]] Level level_here() const;
  std::string operator_name();
  Node infix(Node left, Level level);
  Node test(Node left);
  Node pattern(Node left);
  Node membership(Node left);
  Node applied(const std::string& name, Node left, Level level);
  Node compared(const std::string& name, Node left, Node right);
  Node against_query(Node left, const Node& words);
  Node postfixed(Node operand);

  // primaries.cpp
  Node primary();
  Node parenthesised();
  Node worded();
  Node special_form();
  Node case_expression();
  Node array(bool has_keyword);
  Node structure();
  Node column();
  Node star_options();
  Node function_call(const std::string& function);
  Node argument(bool may_be_lambda);
  Node keyword_arguments(const std::string& function);
  Node window();

  // type_names.cpp
  Node type_name();
  Node cast(Node operand, Node type);
  Node typed_literal();
  Node interval_fields(Node type);
  Node stored_type();

  // queries.cpp
  [[nodiscard]] bool is_at_query(std::size_t ahead = 0) const;
  [[nodiscard]] bool is_at_subquery() const;
  Node subquery();  // Without its parentheses.
  Node query();
  Node query_after(Node with);
  Node common_tables();
  Node combination(bool is_intersection);
  Node simple_query();
  Node select();
  Node item();
  Node grouping();
  Node ordering();
  Node limits();
  Node joined_tables();
  Node join_words();
  Node table();
  Node table_alias();
  Node function_table();

  // changes.cpp
  Node insertion();
  Node update();
  Node assignments();
  Node target();
  Node merge();
  Node creation();
  Node alteration();
  Node column_definition();

  std::string_view sql_;
  const std::vector<Token>& tokens_;
  std::size_t at_ = 0;
  int depth_ = 0;
  std::size_t copied_nodes_ = 0;
};

}  // namespace lochan::dialect
