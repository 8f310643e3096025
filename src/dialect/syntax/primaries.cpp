#include <algorithm>

#include "dialect/errors.h"
#include "dialect/syntax/keywords.h"
#include "dialect/syntax/parser.h"

namespace lochan::dialect {

Node Parser::primary() {
  switch (peek().kind) {
    case Token::Kind::text:
      return text_node(tokens_[at_++].value);
    case Token::Kind::number:
      return {Kind::number, tokens_[at_++].value};
    case Token::Kind::parameter:
      return {Kind::parameter, tokens_[at_++].value};
    case Token::Kind::word:
    case Token::Kind::name:
      return worded();
    default:
      if (is_at("(")) return parenthesised();
      if (is_at("[")) return array(false);
      if (is_at("{")) return structure();
      expect("*");
      return Node::of(Kind::dotted, "*", sequence("*", star_options()));
  }
}

Node Parser::parenthesised() {
  if (is_at_subquery()) return labelled({}, in_parentheses(subquery()));
  expect("(");
  Node inner = list_of(&Parser::expression);
  expect(")");
  inner.kind = Kind::row;
  return inner.parts.size() == 1 ? std::move(inner.parts.front()) : inner;
}

Node Parser::worded() {
  if (peek().kind == Token::Kind::word) {
    if (Node form = special_form()) return form;
  }
  if (Node literal = typed_literal()) return literal;
  if (is_at("(", 3) && (is_at("pg_catalog .") || is_at("information_schema ."))) at_ += 2;
  const bool may_name_function = is_at_name() || is_at_any({"left", "right", "current_schema", "overlaps"});
  return may_name_function && is_at("(", 1) ? function_call(label().value) : column();
}

Node Parser::special_form() {
  const std::string word = peek().value;
  if (Node constant = take_any({"null", "true", "false", "default"})) return constant;
  if (word == "case") return labelled(word, case_expression());
  if (word.starts_with("current_") || word.starts_with("localtime") || word == "session_user" || word == "user") {
    if (!is_reserved(word)) return {};
    ++at_;
    Node now = call(word);
    if (!take("(") || take(")")) return now;
    now = Node::of(Kind::cast,
                   word == "localtime"        ? "time"
                   : word == "localtimestamp" ? "timestamp"
                                              : "timestamptz",
                   now, primary());
    expect(")");
    return now;
  }
  if (is_at("map {") && take("map")) return sequence("MAP", structure());
  if (take("array"))
    return labelled(word, is_at("[") ? array(true) : operation("flat", sequence("ARRAY (", subquery(), ")")));
  if (!is_at("(", 1)) return {};
  if (take("exists")) return labelled(word, sequence("EXISTS (", subquery(), ")"));
  if (take("columns")) return Node::of(Kind::dotted, "*", sequence("COLUMNS", verbatim(after_brackets(0))));
  if (take("row (")) {
    Node row = is_at(")") ? Node() : list_of(&Parser::expression);
    expect(")");
    row.kind = Kind::row;
    return row;
  }
  if (!take("cast (") && !take("try_cast (")) return {};
  Node operand = expression();
  expect("as");
  Node cast = word == "cast" ? this->cast(std::move(operand), type_name())
                             : sequence("TRY_CAST(", plain(std::move(operand)), "AS", stored_type(), ")");
  expect(")");
  return cast;
}

// Each condition is followed by its result, and the last part is that of ELSE.
Node Parser::case_expression() {
  expect("case");
  Node subject = is_at("when") ? Node() : expression();
  if (subject.kind == Kind::text) subject = operation("typed", std::move(subject));
  Node choice = operation("case");
  do {
    expect("when");
    choice.add(subject ? compared("=", copied(subject), expression()) : expression());
    expect("then");
    choice.add(expression());
  } while (is_at("when"));
  choice.add(take("else") ? expression() : "null");
  expect("end");
  return choice;
}

Node Parser::array(bool has_keyword) {
  expect("[");
  if (has_keyword && is_at("[")) refuse("An array of several dimensions", "Write [[1], [2]] for a list of lists.");
  Node elements = is_at("]") ? Node(Kind::list, {}) : list_of(&Parser::expression);
  if (elements.parts.size() == 1 && take("for")) {
    Node names = list_of(&Parser::name);
    expect("in");
    Node comprehension = sequence("[", plain(std::move(elements)), "FOR", std::move(names), "IN", plain(expression()));
    if (take("if")) comprehension.add(sequence("IF", expression()));
    comprehension.add(expect("]"));
    return comprehension;
  }
  expect("]");
  if (has_keyword) {
    elements.kind = Kind::operation;
    elements.value = "array";
    return elements;
  }
  for (Node& element : elements.parts) element = plain(std::move(element));
  return sequence("[", std::move(elements), "]");
}

Node Parser::structure() {
  expect("{");
  Node fields = is_at("}") ? Node() : list_of([](Parser& self) {
    Node key = self.is_at(":", 1) ? self.verbatim(1) : plain(self.expression());
    self.expect(":");
    return sequence(std::move(key), ":", plain(self.expression()));
  });
  return sequence("{", std::move(fields), expect("}"));
}

Node Parser::column() {
  Node names = Node::of(Kind::dotted, {}, name());
  // A name before parentheses is a function, which takes the rest as its first argument.
  while (!is_at("(", 2) && take(".")) {
    if (take("*")) {
      names.value = "*";
      names.add(sequence("*", star_options()));
      break;
    }
    names.add(label());
  }
  return names;
}

Node Parser::star_options() {
  Node options = sequence();
  while (is_at_any({"exclude", "replace", "rename"})) {
    if (!take("replace (")) {
      options.add(verbatim(is_at("(", 1) || is_at("exclude") ? after_brackets(1) : 4));
      continue;
    }
    options.add(sequence("REPLACE (", list_of(&Parser::item)));
    options.add(expect(")"));
  }
  return options;
}

Node Parser::argument(bool may_be_lambda) {
  if (is_at("=>", 1) || is_at(":=", 1)) {
    Node key = label();
    ++at_;
    return Node::of(Kind::item, std::move(key.value), expression());
  }
  if (take("variadic")) refuse("VARIADIC", "Give the arguments one by one.");
  Node head;
  if (is_at_name(1) && take("lambda")) {
    head = sequence("lambda", list_of(&Parser::name));
    head.add(expect(":"));
  } else if (may_be_lambda && is_at("->", after_brackets(0))) {
    head = sequence("lambda", is_at("(") ? name_list() : name(), ":");
    expect("->");
  }
  return head ? Node::of(Kind::sequence, "lambda", std::move(head), plain(expression())) : expression();
}

// The forms with keywords between their arguments. Absent if this call has none.
Node Parser::keyword_arguments(const std::string& function) {
  if (function == "extract" && is_at("from", 1)) {
    Node unit = text_node(tokens_[at_].value);
    at_ += 2;
    return call(function, std::move(unit), expression());
  }
  if (function == "trim") {
    const Node side = take_any({"both", "leading", "trailing"});
    Node characters = is_at("from") ? Node() : list_of(&Parser::expression);
    Node arguments = take("from") ? list_of(&Parser::expression) : std::exchange(characters, {});
    if (characters) arguments.add(std::move(characters.parts.front()));
    return call_of(side.is("leading") ? "ltrim" : side.is("trailing") ? "rtrim" : "btrim", std::move(arguments));
  }
  if (function == "position") {
    Node wanted = expression_above(Level::pattern);
    if (take(",")) return call(function, std::move(wanted), expression());
    expect("in");
    return call(function, expression(), std::move(wanted));
  }
  if (function != "substring" && function != "overlay") return {};
  Node arguments = Node::of(Kind::list, {}, expression());
  if (take("for")) {
    Node count = expression();
    const bool has_start = take("from");
    arguments.add(has_start ? expression() : Node(Kind::number, "1"));
    arguments.add(has_start ? std::move(count) : cast_to("int4", std::move(count)));
  }
  while (take_any({",", "placing", "from", "for", "similar", "escape"})) arguments.add(expression());
  return call_of(function, std::move(arguments));
}

Node Parser::function_call(const std::string& function) {
  expect("(");
  if (Node special = keyword_arguments(function)) {
    expect(")");
    return special;
  }
  const bool takes_lambda = std::ranges::any_of(std::array{"transform", "apply", "filter", "reduce"},
                                                [&](const char* end) { return function.ends_with(end); });
  Node distinct = take_any({"distinct", "all"}).is("distinct") ? "DISTINCT" : Node();
  int place = 0;
  Node arguments = is_at(")") || is_at("order by")
                       ? Node(Kind::list, {})
                       : list_of([&](Parser& self) { return self.argument(takes_lambda && place++ == 1); });
  Node order = take("order by") ? ordering() : Node();
  if (function.contains("json") && arguments.parts.size() == 1) {
    // Here t.* is the whole row.
    Node& only = arguments.parts.front();
    if (only.kind == Kind::dotted && only.value == "*" && only.parts.size() == 2)
      only = operation("whole row", sequence("struct_pack(*COLUMNS(", only.parts.front(), ".*))"));
  }
  if (!distinct && (function.contains("json") || function == "count")) {
    for (Node& each : arguments.parts) each = as_row_if_table("whole row", std::move(each));
  }
  // PostgreSQL finds the distinct values by sorting them, and queries count on that.
  if (distinct && !order && function.ends_with("_agg") && !arguments.parts.empty())
    order = Node::of(Kind::list, {}, sequence(copied(arguments.parts.front())));
  Node nulls = take_any({"ignore nulls", "respect nulls"});
  expect(")");
  if (take("within group ( order by")) {
    order = ordering();
    order.value = "within";
    expect(")");
  }
  Node filter;
  if (take("filter (")) {
    take("where");
    filter = expression();
    expect(")");
  }
  Node over = !take("over") ? Node() : is_at("(") ? window() : name();
  return Node::of(Kind::call, function, std::move(arguments), std::move(distinct), std::move(order), std::move(nulls),
                  std::move(filter), std::move(over));
}

Node Parser::window() {
  Node parts = sequence(expect("("));
  if (is_at_name() && !is_at_any({"partition", "rows", "range", "groups"})) parts.add(name());
  if (take("partition by")) parts.add(sequence("PARTITION BY", list_of(&Parser::expression)));
  if (take("order by")) parts.add(sequence("ORDER BY", ordering()));
  if (Node unit = take_any({"rows", "range", "groups"})) {
    const auto bound = [&] {
      if (Node words = take_any({"unbounded preceding", "unbounded following", "current row"})) return words;
      // A bare text can only be an interval here, where the engine would take it for a number.
      Node offset = expression_above(Level::conjunction);
      if (offset.kind == Kind::text && to_lower(offset.value).starts_with("inf"))
        refuse("An infinite offset", "Use UNBOUNDED.");
      if (offset.kind == Kind::text && unit.is("range") && !parse_real(offset.value))
        offset = cast_to("interval", std::move(offset));
      return sequence(plain(std::move(offset)), expect(is_at("preceding") ? "preceding" : "following"));
    };
    parts.add(unit);
    if (take("between")) {
      parts.add(sequence("BETWEEN", bound()));
      parts.add(expect("and"));
    }
    parts.add(bound());
    parts.add(take_any({"exclude current row", "exclude group", "exclude ties", "exclude no others"}));
  }
  parts.add(expect(")"));
  return parts;
}

}  // namespace lochan::dialect
