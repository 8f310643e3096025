#include <algorithm>

#include "dialect/errors.h"
#include "dialect/syntax/parser.h"

namespace lochan::dialect {
namespace {

Node negated(Node test) { return in_parentheses(sequence("NOT", std::move(test))); }

Node joined_by(const char* words, std::vector<Node> parts) {
  Node all = sequence("(");
  for (Node& part : parts) {
    if (all.parts.size() > 1) all.add(words);
    all.add(std::move(part));
  }
  all.add(")");
  return all;
}

Node both(const char* words, Node first, Node second) {
  return in_parentheses(sequence(std::move(first), words, std::move(second)));
}

bool is_comparison(std::string_view name) {
  return name == "=" || name == "<>" || name == "!=" || name == "==" || name == "<" || name == ">" || name == "<=" ||
         name == ">=";
}

bool is_operator(const protocol::Token& token) {
  return token.kind == protocol::Token::Kind::other && !token.value.empty() && token.value != "=>" &&
         std::string_view("+-*/<>=~!@#%^&|?").contains(token.value[0]);
}

}  // namespace

Node Parser::expression_above(Level level) {
  const Nested nested(*this);
  Node left = prefixed();
  for (Level here = level_here(); here > level; here = level_here()) left = checked(infix(std::move(left), here));
  return left;
}

Node Parser::prefixed() {
  if (take("not")) return negated(expression_above(Level::conjunction));
  if (is_at("#") && peek(1).kind == Token::Kind::number) return verbatim(2);
  if (is_at("* columns (") && take("*")) return sequence("*", primary());
  if (is_at("*") || (!is_operator(peek()) && !is_at("operator ("))) return postfixed(primary());
  const std::string name = operator_name();
  Node operand = expression_above(name == "-" || name == "+" ? Level::zone : Level::other);
  if (name != "-" || operand.kind != Kind::number) return operation(name, std::move(operand));
  // The sign is part of the number, so that the least integer is one.
  return {Kind::number, operand.value.starts_with('-') ? operand.value.substr(1) : '-' + operand.value};
}

Parser::Level Parser::level_here() const {
  const std::string& word = peek().value;
  if (peek().kind == Token::Kind::word) {
    if (word == "or") return Level::disjunction;
    if (word == "and") return Level::conjunction;
    if (word == "is" || word == "isnull" || word == "notnull" || is_at("not null")) return Level::test;
    if (word == "collate" || is_at("at time zone") || is_at("at local")) return Level::zone;
    if (is_at("operator (")) return Level::other;
    const std::size_t ahead = word == "not" ? 1 : 0;
    for (const char* each : {"between", "in", "like", "ilike", "similar to", "glob", "overlaps"}) {
      if (is_at(each, ahead) && !is_at(",", ahead + 1) && at_ + ahead + 1 < tokens_.size()) return Level::pattern;
    }
  }
  if (!is_operator(peek())) return Level::any;
  if (is_comparison(word)) return Level::comparison;
  if (word == "+" || word == "-") return Level::sum;
  if (word == "*" || word == "/" || word == "%" || word == "//") return Level::product;
  return word == "^" || word == "**" ? Level::power : Level::other;
}

std::string Parser::operator_name() {
  const bool is_wrapped = take("operator (");
  if (is_wrapped) take("pg_catalog .");
  if (!is_operator(peek())) reject();
  const std::string& name = tokens_[at_++].value;
  if (is_wrapped) expect(")");
  return name == "!=" ? "<>" : name == "==" ? "=" : name;
}

Node Parser::infix(Node left, Level level) {
  if (level <= Level::conjunction) {
    std::vector<Node> parts;
    for (parts.push_back(std::move(left)); take(level == Level::conjunction ? "and" : "or");)
      parts.push_back(expression_above(level));
    return joined_by(level == Level::conjunction ? "AND" : "OR", std::move(parts));
  }
  if (level == Level::test) return test(std::move(left));
  if (level == Level::pattern) return pattern(std::move(left));
  if (take("at time zone")) return call("timezone", expression_above(level), std::move(left));
  if (take("at local")) return call("timezone", std::move(left));
  if (!take("collate")) return applied(operator_name(), std::move(left), level);
  const std::string collation = dotted_name(Kind::dotted).parts.back().value;
  if (collation == "default" || collation == "C" || collation == "POSIX" || collation == "ucs_basic" ||
      collation == "pg_c_utf8")
    return left;
  if (collation != "nocase" && collation != "noaccent")
    refuse(std::format("The collation {}", excerpt(collation)), "Text sorts as under \"C\".");
  return in_parentheses(sequence(plain(std::move(left)), "COLLATE", Node(Kind::words, collation)));
}

Node Parser::test(Node left) {
  const bool is_short = is_at_any({"isnull", "notnull", "not null"});
  const bool is_negative =
      is_short ? !take("isnull") && (take("notnull") || take("not null")) : (expect("is"), take("not"));
  if (take("distinct from")) {
    Node same = compared("is not distinct from", std::move(left), expression_above(Level::test));
    return is_negative ? same : negated(std::move(same));
  }
  if (!is_short && take("json")) {
    const Node kind = take_any({"value", "scalar", "array", "object"});
    Node is_json = operation("is json", std::move(left), text_node(kind ? kind.value : "value"));
    return is_negative ? negated(std::move(is_json)) : is_json;
  }
  const Node wanted = is_short || take("unknown") ? "null" : take_any({"null", "true", "false"});
  if (!wanted) reject();
  std::vector<Node> tests;
  for (Node& part : left.kind == Kind::row ? std::span(left.parts) : std::span(&left, 1))
    tests.push_back(sequence(as_row_if_table(is_negative ? "full row" : "whole row", std::move(part)),
                             is_negative ? "IS NOT" : "IS", wanted));
  return joined_by("AND", std::move(tests));
}

Node Parser::pattern(Node left) {
  if (take("not")) {
    const bool is_like = take("like");
    return is_like || take("ilike") ? applied(is_like ? "!~~" : "!~~*", std::move(left), Level::pattern)
                                    : negated(pattern(std::move(left)));
  }
  if (take("in")) return membership(std::move(left));
  if (take("between")) {
    const bool is_symmetric = take_any({"symmetric", "asymmetric"}).is("symmetric");
    const Node low = expression_above(Level::pattern);
    expect("and");
    const Node high = expression_above(Level::pattern);
    const auto within = [&](const Node& from, const Node& to) {
      return both("AND", compared(">=", copied(left), copied(from)), compared("<=", copied(left), copied(to)));
    };
    return is_symmetric ? both("OR", within(low, high), within(high, low)) : within(low, high);
  }
  if (take("overlaps")) {
    Node right = primary();
    if (left.kind != Kind::row || right.kind != Kind::row || left.parts.size() != 2 || right.parts.size() != 2)
      reject();
    return call("overlaps", left.parts[0], left.parts[1], right.parts[0], right.parts[1]);
  }
  if (take("similar to")) {
    Node escaped = call("similar_to_escape", expression_above(Level::pattern));
    if (take("escape")) escaped.parts[arguments_part].add(expression_above(Level::pattern));
    return operation("~", std::move(left), std::move(escaped));
  }
  const Node words = take_any({"like", "ilike", "glob"});
  return applied(words.is("like") ? "~~" : words.is("ilike") ? "~~*" : "~~~", std::move(left), Level::pattern);
}

Node Parser::membership(Node left) {
  if (is_at_subquery()) return against_query(std::move(left), "IN");
  if (!take("("))
    return in_parentheses(sequence(plain(std::move(left)), "IN", plain(expression_above(Level::pattern))));
  Node choices = list_of(&Parser::expression);
  expect(")");
  if (left.kind == Kind::row) {
    for (Node& choice : choices.parts) choice = compared("=", copied(left), std::move(choice));
    return joined_by("OR", std::move(choices.parts));
  }
  Node among = operation("in", std::move(left));
  for (Node& choice : choices.parts) among.add(std::move(choice));
  return among;
}

// Reads the right operand.
Node Parser::applied(const std::string& name, Node left, Level level) {
  if (const Node quantifier = take_any({"any", "some", "all"})) {
    const char* word = quantifier.is("all") ? "all" : "any";
    if (!is_at_subquery()) return operation(word, text_node(name), std::move(left), primary());
    const bool is_membership = name == (quantifier.is("all") ? "<>" : "=");
    // Only the least and the greatest value matter, and whether one is NULL.
    if (is_comparison(name) && !is_membership && left.kind != Kind::row) {
      return operation(word, text_node(name), std::move(left),
                       sequence("(SELECT list_slice([pg_min(pg('ranked', v)), pg_max(pg('ranked', v)), NULL], 1, CASE "
                                "count(*) WHEN 0 THEN 0 WHEN count(v) THEN 2 ELSE 3 END) FROM (",
                                subquery(), ") AS __rows (v))"));
    }
    if (is_comparison(name)) return against_query(std::move(left), sequence(Node(Kind::words, name), word));
    return operation(word, text_node(name), std::move(left), sequence("ARRAY (", subquery(), ")"));
  }
  Node right = expression_above(level);
  if (is_comparison(name)) return compared(name, std::move(left), std::move(right));
  if (level == Level::pattern && take("escape"))
    return operation(name, std::move(left), std::move(right), expression_above(level));
  return operation(name, std::move(left), std::move(right));
}

// Rows compare pair by pair, so a NULL in one leaves the answer open only if the others do not settle it.
Node Parser::compared(const std::string& name, Node left, Node right) {
  if (left.kind != Kind::row || right.kind != Kind::row) return operation(name, std::move(left), std::move(right));
  if (left.parts.size() != right.parts.size() || left.parts.empty())
    fail("unequal number of entries in row expressions");
  const auto pair = [&](const std::string& by, std::size_t place) {
    return operation(by, copied(left.parts[place]), copied(right.parts[place]));
  };
  if (name == "<>" || (name[0] != '<' && name[0] != '>')) {
    std::vector<Node> pairs;
    pairs.reserve(left.parts.size());
    for (std::size_t place = 0; place < left.parts.size(); ++place) pairs.push_back(pair(name, place));
    return joined_by(name == "<>" ? "OR" : "AND", std::move(pairs));
  }
  Node rest = pair(name, left.parts.size() - 1);
  for (std::size_t place = left.parts.size() - 1; place-- > 0;)
    rest = checked(both("OR", pair(name.substr(0, 1), place), both("AND", pair("=", place), std::move(rest))));
  return rest;
}

Node Parser::against_query(Node left, const Node& words) {
  for (Node& part : left.kind == Kind::row ? std::span(left.parts) : std::span(&left, 1))
    part = operation("operand", std::move(part));
  if (left.kind == Kind::row) left = in_parentheses({Kind::list, {}, std::move(left.parts)});
  return sequence("(", std::move(left), words, "(SELECT", operation("operand", "COLUMNS(*)"), "FROM (", subquery(),
                  ")))");
}

Node Parser::postfixed(Node operand) {
  while (true) {
    operand = checked(std::move(operand));
    // Looker's totals read a hash in this way. Bits have no other use here.
    if (const bool is_wide = take(":: bit ( 64 ) :: bigint");
        is_wide || take(":: bit ( 32 ) :: int") || take(":: bit ( 32 ) :: integer")) {
      operand =
          labelled(is_wide ? "int8" : "int4", operation(is_wide ? "int8 of hex" : "int4 of hex", std::move(operand)));
    } else if (take("::")) {
      operand = cast(std::move(operand), type_name());
    } else if (take("[")) {
      Node low = is_at(":") ? Node() : expression();
      if (take(":")) {
        Node high = is_at("]") ? Node(Kind::number, "2147483647") : expression();
        operand = operation("[:]", std::move(operand), low ? std::move(low) : Node(Kind::number, "1"), std::move(high));
      } else {
        operand = operation("[]", std::move(operand), std::move(low));
      }
      expect("]");
    } else if (take(". *")) {
      operand = sequence("unnest(", std::move(operand), ")");
    } else if (take(".")) {
      const std::string field = label().value;
      if (!is_at("(")) {
        operand = labelled(field, operation(".", std::move(operand), text_node(field)));
        continue;
      }
      Node method = function_call(field);
      std::vector<Node>& arguments = method.parts[arguments_part].parts;
      method.depth += operand.depth + 1;
      arguments.insert(arguments.begin(), std::move(operand));
      operand = std::move(method);
    } else {
      return operand;
    }
  }
}

}  // namespace lochan::dialect
