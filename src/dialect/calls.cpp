// Calls of functions, aggregates and window functions.
#include <algorithm>
#include <set>

#include "dialect/errors.h"
#include "dialect/writer.h"

namespace lochan::dialect {
namespace {

bool is_among(const std::string& name, std::string_view names) {
  return std::ranges::any_of(names | std::views::split(' '), [&](auto each) { return std::string_view(each) == name; });
}

bool draws_random(const Node& node) {
  return (node.kind == Node::Kind::call && node.value.contains("random")) ||
         std::ranges::any_of(node.parts, draws_random);
}

bool is_same_tree(const Node& a, const Node& b) {
  return a.kind == b.kind && a.value == b.value && std::ranges::equal(a.parts, b.parts, is_same_tree);
}

// Another aggregate over the same rows. A call with these words in front is written as it is.
template <typename... Arguments>
Node over_same_rows(const Node& original, const std::string& name, Arguments... arguments) {
  Node other = original;
  other.value = '=' + name;
  other.parts[arguments_part] = Node::of(Node::Kind::list, {}, Node(std::move(arguments))...);
  return other;
}

// The values in order, without NULLs, go to a function of that name.
Node ordered_set(const Node& original) {
  const std::vector<Node>& keys = original.parts[order_part].parts;
  if (!is_among(original.value, "percentile_cont percentile_disc mode") || keys.size() != 1)
    refuse(std::format("{} WITHIN GROUP", original.value));
  const Node& value = keys.front().parts.front();
  Node values = over_same_rows(original, "list", value);
  values.parts[order_part].value.clear();
  // The engine takes no constant for a key.
  values.parts[order_part].parts.front().parts.front() = operation("typed", value);
  values.parts[filter_part] =
      sequence(value, "IS NOT NULL", original.parts[filter_part] ? "AND" : Node(), original.parts[filter_part]);
  Node result = operation("ordered " + original.value, std::move(values));
  for (const Node& argument : original.parts[arguments_part].parts) result.add(argument);
  return result;
}

// Absent for what is not one of PostgreSQL's aggregates or window functions.
Node aggregate_of(const Node& original) {
  const std::string& name = original.value;
  const std::vector<Node>& given = original.parts[arguments_part].parts;
  const auto same = [&](const std::string& other, auto... arguments) {
    Node made = over_same_rows(original, other, std::move(arguments)...);
    // With DISTINCT, the engine orders only by the very argument.
    if (made.parts[distinct_part] && made.parts[order_part].parts.size() == 1 &&
        is_same_tree(made.parts[order_part].parts[0].parts[0], given[0]))
      made.parts[order_part].parts[0].parts[0] = made.parts[arguments_part].parts[0];
    return made;
  };
  if (original.parts[order_part].value == "within") return ordered_set(original);
  if (given.empty() || (given.front().kind == Node::Kind::dotted && given.front().value == "*")) return {};
  const Node first = original.parts[distinct_part] && name != "count" ? operation("distinct", given[0]) : given[0];
  if (given.size() == 1) {
    if (name == "sum") return same("pg_sum", first);
    // The sum and the count must see the same values.
    if (name == "avg" && !draws_random(first))
      return operation("average", same("pg_sum", operation("widened", first)), same("count", first));
    if (is_among(name, "variance var_samp var_pop stddev stddev_samp stddev_pop"))
      return same("pg_" + (name == "variance" ? "var_samp" : name == "stddev" ? "stddev_samp" : name), first);
    if (name == "array_agg") return operation("flat", same("list", first));
    if (is_among(name, "json_agg jsonb_agg")) return operation(name, same("list", first));
    if (name == "ntile") return cast_to("int4", same(name, cast_to("int4", first)));
    if (name == "every") return same("bool_and", first);
    if (is_among(name, "min max")) return same("pg_" + name, operation("ranked", first));
    if (is_among(name, "count any_value first_value last_value lag lead")) return same(name, first);
  } else if (given.size() == 2) {
    // The engine's takes only texts, and only one separator.
    if (name == "string_agg" && given[1].kind == Node::Kind::text)
      return same(name, operation("joined", first), given[1]);
    if (name == "string_agg")
      return operation("joined pairs", same("list", Node::of(Node::Kind::row, {}, first, given[1])));
    if (is_among(name, "json_object_agg jsonb_object_agg"))
      return operation(name, same("list", Node::of(Node::Kind::row, {}, first, given[1])));
    if (name == "regr_count") return cast_to("int8", same("pg_" + name, first, given[1]));
    if (is_among(name, "corr covar_pop covar_samp") || name.starts_with("regr_"))
      return same("pg_" + name, cast_to("float8", first), cast_to("float8", given[1]));
    if (is_among(name, "lag lead nth_value")) return same(name, first, cast_to("int4", given[1]));
  } else if (given.size() == 3 && is_among(name, "lag lead")) {
    return same(name, operation("like", first, given[2]), cast_to("int4", given[1]),
                operation("like", given[2], first));
  }
  return {};
}

// Absent if its arguments go by their places already.
Node with_interval_arguments_placed(const Node& original) {
  static const auto names = split("years months weeks days hours mins secs", ' ');
  const std::vector<Node>& given = original.parts[arguments_part].parts;
  Node placed(Node::Kind::operation, original.value, std::vector(names.size(), Node(Node::Kind::number, "0")));
  for (std::size_t i = 0; i < given.size(); ++i) {
    const bool is_named = given[i].kind == Node::Kind::item;
    const std::size_t place = is_named ? std::ranges::find(names, given[i].value) - names.begin() : i;
    if (place >= names.size()) fail(std::format("make_interval takes {}.", join(names, ", ")));
    placed.parts[place] = is_named ? given[i].parts.front() : given[i];
  }
  return placed;
}

// unnest takes several arrays only here.
std::vector<Node> calls_of(const Node& table) {
  const std::vector<Node>& written = table.parts[0].parts;
  if (written.size() != 1 || written[0].value != "unnest" || written[0].kind != Node::Kind::call) return written;
  const std::vector<Node>& arrays = written[0].parts[arguments_part].parts;
  if (arrays.empty()) fail("unnest needs an array.");
  if (std::ranges::contains(arrays, Node::Kind::item, &Node::kind)) return written;
  return arrays | std::views::transform([](const Node& array) { return call("unnest", array); }) |
         std::ranges::to<std::vector>();
}

Texts columns_of_call(const Node& table, const Node& call, const FunctionFacts* facts, bool is_alone) {
  if (facts != nullptr && facts->returns_set && !facts->columns.empty()) return facts->columns;
  return {is_alone && !table.value.empty() ? table.value : column_name_of(call)};
}

}  // namespace

bool is_aggregate(const Node& call) {
  return is_among(call.value, "avg bool_and bool_or bit_and bit_or bit_xor") || aggregate_of(call);
}

std::optional<Texts> function_table_columns(const Node& table, const Vocabulary& vocabulary) {
  const std::vector<Node> calls = calls_of(table);
  Texts names;
  for (const Node& each : calls) {
    const FunctionFacts* facts = each.kind == Node::Kind::call ? vocabulary.function(each.value) : nullptr;
    if (each.kind == Node::Kind::call &&
        (facts == nullptr || std::ranges::contains(each.parts[arguments_part].parts, Node::Kind::item, &Node::kind)))
      return std::nullopt;
    std::ranges::copy(columns_of_call(table, each, facts, calls.size() == 1), std::back_inserter(names));
  }
  if (table.parts[2]) names.emplace_back("ordinality");
  return names;
}

const FunctionFacts* Writer::facts_of(const Node& call) const {
  if (call.kind != Kind::call) return nullptr;
  const FunctionFacts* facts = vocabulary_.function(call.value);
  const bool is_plain = std::ranges::none_of(std::span(call.parts).subspan(1), &Node::operator bool);
  if (facts != nullptr && std::ranges::contains(call.parts[arguments_part].parts, Kind::item, &Node::kind) &&
      call.value != "unnest")
    refuse(std::format("Naming the arguments of {}", call.value), "Give them in order.");
  return is_plain && !std::ranges::contains(call.parts[arguments_part].parts, Kind::item, &Node::kind) ? facts
                                                                                                       : nullptr;
}

void Writer::write_call(const Node& call) {
  if (call.value == "make_interval") return write(with_interval_arguments_placed(call));
  if (const Node aggregate = aggregate_of(call)) {
    write(aggregate);
  } else if (const FunctionFacts* facts = facts_of(call)) {
    out_ += facts->returns_set ? "unnest(" : "";
    write_operation(call.value, call.parts[arguments_part].parts, facts->reads_catalog);
    out_ += facts->returns_set ? ")" : "";
  } else {
    write_engine_call(call);
  }
}

void Writer::write_engine_call(const Node& call) {
  const bool is_ours = call.value.starts_with('=');
  const std::string name = call.value.substr(is_ours ? 1 : 0);
  const bool is_grouping = name == "grouping" || name == "grouping_id";
  const bool is_word = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  out_ += (is_grouping ? "CAST(" : "") + (is_word ? name : sql_identifier(name)) + '(';
  Node arguments(Kind::list, {});
  for (const Node& argument : call.parts[arguments_part].parts) {
    const bool is_named = argument.kind == Kind::item;
    const Node& value = is_named ? argument.parts.front() : argument;
    const bool stays = is_ours || is_grouping || name == "struct_pack" ||
                       (value.kind == Kind::sequence && !value.parts.empty() && value.parts[0].is("*"));
    arguments.add(
        sequence(is_named ? sequence(Node(Kind::name, argument.value), ":=") : Node(), stays ? value : plain(value)));
  }
  const auto clause = [&](const char* before, CallPart part, const char* after) {
    if (!call.parts[part]) return;
    out_ += before;
    write(call.parts[part]);
    out_ += after;
  };
  clause("", distinct_part, " ");
  write(arguments);
  clause(" ORDER BY ", order_part, "");
  clause(" ", nulls_part, "");
  out_ += is_grouping ? ") AS INTEGER)" : ")";
  clause(" FILTER (WHERE ", filter_part, ")");
  clause(" OVER ", window_part, "");
}

// Any function can stand for a table. A set is a list whose elements become rows, and several run side by side.
void Writer::write_function_table(const Node& table) {
  const std::vector<Node> calls = calls_of(table);
  const Node& first = calls.front();
  const std::string alias = table.value.empty() ? column_name_of(first) : table.value;
  const bool has_ordinality = static_cast<bool>(table.parts[2]);
  if (first.kind == Kind::call && facts_of(first) == nullptr) {
    write_engine_call(first);
    out_ += has_ordinality ? " WITH ORDINALITY" : "";
  } else if (first.value == "generate_series" && calls.size() == 1 && !has_ordinality && !draws_random(first)) {
    // In parts, since it may be too long for one list.
    const Node& arguments = first.parts[arguments_part];
    write(sequence("(SELECT unnest(", operation("part of series", "__part", arguments), ") AS", Node(Kind::name, alias),
                   "FROM range(", operation("parts of series", arguments), ") AS __parts (__part))"));
  } else {
    Node lists(Kind::list, {});
    Node columns(Kind::list, {});
    for (const Node& each : calls) {
      const FunctionFacts* facts = facts_of(each);
      const bool is_set = facts != nullptr && facts->returns_set;
      const Node own(Kind::name, std::format("__set{}", lists.parts.size()));
      lists.add(sequence(is_set ? each : sequence("unnest([", each, "])"), "AS", own));
      const Texts names = columns_of_call(table, each, facts, calls.size() == 1);
      for (const std::string& name : names)
        columns.add(Node::of(Kind::item, name,
                             names.size() == 1 ? own : Node::of(Kind::dotted, {}, own, Node(Kind::name, name))));
    }
    for (std::size_t place = 0; has_ordinality && place < calls.size(); ++place) {
      const FunctionFacts* facts = facts_of(calls[place]);
      const Node list = facts != nullptr && facts->returns_set
                            ? operation(calls[place].value, calls[place].parts[arguments_part])
                            : "[1]";
      const Node own(Kind::name, std::format("__place{}", place));
      lists.add(sequence("unnest(generate_series(1, len(", list, "))) AS", own));
      if (place == 0) columns.add(sequence("coalesce(NULL"));
      columns.parts.back().add(sequence(",", own, place + 1 == calls.size() ? ") AS ordinality" : Node()));
    }
    write(sequence("(SELECT", std::move(columns), "FROM (SELECT", std::move(lists), "))"));
  }
  out_ += " AS " + sql_identifier(alias);
  if (table.parts[1]) write(in_parentheses(table.parts[1]));
}

}  // namespace lochan::dialect
