#include <map>

#include "dialect/errors.h"
#include "dialect/syntax/parser.h"
#include "dialect/translation.h"
#include "dialect/types.h"
#include "dialect/values/units.h"

namespace lochan::dialect {
namespace {

// The keywords of the SQL standard, the longer ones first.
constexpr auto spelled_types =
    std::to_array<std::pair<std::string_view, const char*>>({{"double precision", "float8"},
                                                             {"double", "float8"},
                                                             {"float", "float8"},
                                                             {"real", "float4"},
                                                             {"int", "int4"},
                                                             {"integer", "int4"},
                                                             {"smallint", "int2"},
                                                             {"bigint", "int8"},
                                                             {"decimal", "numeric"},
                                                             {"dec", "numeric"},
                                                             {"boolean", "bool"},
                                                             {"character varying", "varchar"},
                                                             {"char varying", "varchar"},
                                                             {"nchar varying", "varchar"},
                                                             {"national character varying", "varchar"},
                                                             {"national character", "bpchar"},
                                                             {"character", "bpchar"},
                                                             {"char", "bpchar"},
                                                             {"nchar", "bpchar"}});

Node number_node(int number) { return {Node::Kind::number, std::to_string(number)}; }

}  // namespace

// A cast with no operand yet. For a type that only the engine has, it is a sequence of the type's words instead.
Node Parser::type_name() {
  take("pg_catalog .");
  const std::size_t start = at_;
  const auto* spelled = std::ranges::find_if(spelled_types, [&](const auto& each) { return take(each.first); });
  Node type = Node::of(Kind::cast, spelled != spelled_types.end() ? spelled->second : label().value, Node());
  if (type.value == "bit" || type.value == "varbit" || type.value == "timetz")
    refuse(std::format("The type {}", type.value));
  if (!Type::named(type.value)) {
    std::size_t size = is_at("(") ? after_brackets(0) : 0;
    while (is_at("[", size)) size = after_brackets(size);
    at_ = start;
    return verbatim(size + 1);
  }
  if (take("(")) {
    for (Node& modifier : list_of(&Parser::expression).parts) type.add(std::move(modifier));
    expect(")");
  } else if (type.value == "bpchar" && spelled != spelled_types.end() && peek().kind != Token::Kind::text) {
    type.add(number_node(1));
  }
  if (type.value == "float8" && type.parts.size() > 1)
    type = Node::of(Kind::cast, parse_integer(type.parts[1].value) <= 24 ? "float4" : "float8", Node());
  if (take("with time zone")) {
    if (type.value != "timestamp") refuse("The type time with time zone");
    type.value = "timestamptz";
  }
  take("without time zone");
  if (type.value == "interval") type = interval_fields(std::move(type));
  bool is_array = take("array");
  for (; is_at("["); is_array = true) at_ += after_brackets(0);
  if (is_array) type.value += "[]";
  return type;
}

// The modifiers become the places, the first field and the last.
Node Parser::interval_fields(Node type) {
  const auto field = [&] { return take_any({"year", "month", "day", "hour", "minute", "second"}); };
  const Node first = field();
  if (!first) return type;
  const Node last = take("to") ? field() : first;
  if (!last) reject();
  type.parts.resize(1);
  type.add(is_at("(") ? primary() : number_node(6));
  for (const Node* each : {&first, &last}) type.add(number_node(std::to_underlying(parse_unit(each->value))));
  return type;
}

Node Parser::cast(Node operand, Node type) {
  if (type.kind != Kind::cast) return sequence("CAST(", plain(std::move(operand)), "AS", std::move(type), ")");
  // The elements are each cast, and so need no type in common.
  if (Node* array = operand.kind == Kind::labelled ? &operand.parts.front() : nullptr;
      array != nullptr && array->kind == Kind::operation && array->value == "array" && type.value.ends_with("[]")) {
    for (Node& element : array->parts) {
      Node each = copied(type);
      each.value.resize(each.value.size() - 2);
      element = cast(std::move(element), std::move(each));
    }
  }
  type.depth = operand.depth + 2;
  type.parts.front() = std::move(operand);
  return type;
}

// As in DATE '2031-05-17'. Absent if none stands here.
Node Parser::typed_literal() {
  if (is_at("interval") &&
      (peek(1).kind == Token::Kind::number || (is_at("(", 1) && find_unit(peek(after_brackets(1)).value) &&
                                               peek(after_brackets(1)).kind == Token::Kind::word))) {
    ++at_;
    Node count = primary();
    return operation("*", cast_to("interval", text_node("1 " + label().value)), std::move(count));
  }
  std::size_t ahead = is_at("pg_catalog .") ? 3 : is_at("varying", 1) || is_at("precision", 1) ? 2 : 1;
  if (is_at("(", ahead) && peek(ahead + 1).kind == Token::Kind::number)
    ahead += is_at(")", ahead + 2) ? 3 : is_at(")", ahead + 4) ? 5 : 0;
  if (is_at("with time zone", ahead) || is_at("without time zone", ahead)) ahead += 3;
  if (peek(ahead).kind != Token::Kind::text || !is_at_name()) return {};
  if (is_at_any({"b", "x"})) refuse("A string of bits");
  Node type = type_name();
  Node text = primary();
  if (type.value != "interval") return cast(std::move(text), std::move(type));
  if (const std::string& word = peek().value; peek().kind == Token::Kind::word && find_unit(word) && word.size() > 3 &&
                                              (word.ends_with('s') || word == "week")) {
    if (is_at(",", 1) || is_at("from", 1) || at_ + 1 == tokens_.size())
      fail(std::format("PostgreSQL would take '{}' for the column's name, and not for a unit.", word),
           "Write the unit inside the quotes.");
    text.value += ' ' + label().value;
  }
  return cast(std::move(text), interval_fields(std::move(type)));
}

// In the engine's words, as a table's column has it.
Node Parser::stored_type() {
  if (is_at_any({"serial", "bigserial", "smallserial"}))
    refuse("A serial column", "Make it a bigint, and give its values.");
  Node type = type_name();
  if (type.kind != Kind::cast) return type;
  const Type known = *Type::named(type.value);
  const auto size = type.parts.size() > 1 ? parse_integer(type.parts[1].value) : std::nullopt;
  // The stored type would compare or keep values in another way.
  if (known.base == Oid::jsonb) refuse("A jsonb column", "Make it text, and cast it to jsonb where you use it.");
  if (known.base == Oid::bpchar && size != 1) refuse("A char column of more than one character", "Make it text.");
  if (known.entry().category == Category::moment && size.value_or(6) < 6)
    refuse("A column with fewer than six decimals of a second", "Leave the precision out.");
  std::string words(known.entry().name);
  if (known.entry().category == Category::string || known.base == Oid::json || known.base == Oid::letter)
    words = "varchar";
  if (known.element().is_id()) words = "bigint";
  if (known.base == Oid::numeric) {
    const auto modifier = [&](std::size_t place) {
      return place < type.parts.size() ? parse_integer(type.parts[place].value).value_or(-1) : 0;
    };
    words = type.parts.size() == 1 ? std::format("decimal(38, {})", stored_places)
                                   : std::format("decimal({}, {})", modifier(1), modifier(2));
  }
  return {Kind::words, words + (known.is_array ? "[]" : "")};
}

Node Parser::whole_type() {
  Node type = type_name();
  if (!is_at_end()) reject();
  return type;
}

}  // namespace lochan::dialect
