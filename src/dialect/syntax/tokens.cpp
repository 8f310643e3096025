#include <algorithm>

#include "dialect/errors.h"
#include "dialect/syntax/keywords.h"
#include "dialect/syntax/parser.h"

namespace lochan::dialect {
namespace {

constexpr int nesting_max = 900;
constexpr std::size_t copied_nodes_max = 2'000'000;

[[noreturn]] void fail_nesting() {
  fail("The statement nests deeper than 900 levels.", "Write a part of it into a table.");
}

std::size_t node_count(const Node& node) {
  std::size_t count = 1;
  for (const Node& part : node.parts) count += node_count(part);
  return count;
}

}  // namespace

Parser::Nested::Nested(Parser& parser) : depth_(parser.depth_) {
  if (depth_ == nesting_max) fail_nesting();
  ++depth_;
}

// A chain of operators deepens the tree with no recursion in the parser.
Node Parser::checked(Node node) {
  if (node.depth > 4 * nesting_max) fail_nesting();
  return node;
}

const protocol::Token& Parser::peek(std::size_t ahead) const {
  static const Token end;
  return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : end;
}

bool Parser::is_at(std::string_view words, std::size_t ahead) const {
  while (true) {
    const Token& token = peek(ahead++);
    if (token.value.empty() || !words.starts_with(token.value) ||
        (token.kind != Token::Kind::word && token.kind != Token::Kind::other && token.kind != Token::Kind::number))
      return false;
    if (words.size() == token.value.size()) return true;
    if (words[token.value.size()] != ' ') return false;
    words.remove_prefix(token.value.size() + 1);
  }
}

bool Parser::is_at_any(std::initializer_list<std::string_view> choices) const {
  return std::ranges::any_of(choices, [&](std::string_view words) { return is_at(words); });
}

bool Parser::is_at_name(std::size_t ahead) const {
  const Token& token = peek(ahead);
  return token.kind == Token::Kind::name || (token.kind == Token::Kind::word && !is_reserved(token.value));
}

std::size_t Parser::after_brackets(std::size_t ahead) const {
  for (int depth = 0; at_ + ahead < tokens_.size(); ++ahead) {
    depth += is_at("(", ahead) || is_at("[", ahead) ? 1 : is_at(")", ahead) || is_at("]", ahead) ? -1 : 0;
    if (depth <= 0) return ahead + 1;
  }
  return ahead;
}

bool Parser::take(std::string_view words) {
  if (!is_at(words)) return false;
  at_ += 1 + std::ranges::count(words, ' ');
  return true;
}

Node Parser::take_any(std::initializer_list<const char*> choices) {
  const auto* found = std::ranges::find_if(choices, [&](const char* words) { return take(words); });
  return found != choices.end() ? Node(*found) : Node();
}

Node Parser::expect(const char* words) {
  if (!take(words)) reject();
  return words;
}

void Parser::reject() const {
  if (is_at_end()) fail("syntax error at end of input");
  const Token& token = peek();
  const std::string_view before = sql_.substr(0, token.offset);
  fail(std::format("syntax error at or near {} (line {}, column {})",
                   excerpt(sql_.substr(token.offset, token.end - token.offset)), 1 + std::ranges::count(before, '\n'),
                   token.offset - before.rfind('\n')));
}

Node Parser::name() {
  if (!is_at_name()) reject();
  return label();
}

Node Parser::label() {
  if ((peek().kind != Token::Kind::word && peek().kind != Token::Kind::name) || peek().value.empty()) reject();
  return {Kind::name, tokens_[at_++].value};
}

Node Parser::dotted_name(Kind kind) {
  Node names = Node::of(kind, {}, name());
  while (take(".")) names.add(label());
  return names;
}

Node Parser::name_list() {
  expect("(");
  Node names = list_of(&Parser::name);
  expect(")");
  return names;
}

// For what only the engine's SQL has. Each token is written anew, so the engine divides the text as we did.
Node Parser::verbatim(std::size_t count) {
  Node all(Kind::sequence, {});
  for (; count > 0 && !is_at_end(); --count, ++at_) {
    using enum Token::Kind;
    const Token& token = peek();
    if (token.kind == broken || (token.kind == other && token.value.find_first_of("`$\\") != std::string::npos))
      reject();
    all.add({token.kind == text        ? Kind::text
             : token.kind == name      ? Kind::name
             : token.kind == parameter ? Kind::parameter
                                       : Kind::words,
             token.value});
  }
  return all;
}

// BETWEEN and the like repeat an operand, which may hold more of the same.
Node Parser::copied(const Node& node) {
  copied_nodes_ += node_count(node);
  if (copied_nodes_ > copied_nodes_max) fail("The statement is too complex.", "Write a part of it into a table.");
  return node;
}

}  // namespace lochan::dialect
