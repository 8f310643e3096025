// LIKE, SIMILAR TO and regular expressions.
#include "dialect/values/characters.h"
#include "dialect/values/regex.h"
#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

using dialect::decoded;
using dialect::Regex;
using Count = std::int32_t;

// The matches in one text.
struct Search {
  Search(Text utf8, Text pattern, Text flags, Count start = 1, std::size_t count_max = SIZE_MAX) : text(decoded(utf8)) {
    if (start < 1) dialect::fail("The start must be 1 or more.");
    matches = Regex::of(pattern, flags).matches(text, start - 1, count_max);
  }

  [[nodiscard]] optional<std::string> part(const optional<Regex::Span>& span) const {
    return span.transform([&](Regex::Span each) {
      return dialect::encoded(std::u32string_view(text).substr(each.first, each.second - each.first));
    });
  }

  // With no groups, the whole match is the one.
  [[nodiscard]] List<std::string> groups(const Regex::Match& match) const {
    List<std::string> parts;
    for (const auto& span : match | std::views::drop(match.size() > 1 ? 1 : 0)) parts.push_back(part(span));
    return parts;
  }

  [[nodiscard]] optional<Regex::Span> span(Count number, Count group) const {
    if (number < 1 || group < 0) dialect::fail("The number of a match is 1 or more, and that of a group 0 or more.");
    if (number > std::ssize(matches)) return std::nullopt;
    const Regex::Match& match = matches[number - 1];
    return match.size() == 1 && group == 1 ? match[0] : group < std::ssize(match) ? match[group] : std::nullopt;
  }

  std::u32string text;
  std::vector<Regex::Match> matches;
};

// The arguments that are left out have these values.
template <typename Callable>
void add_with_defaults(Functions& all, std::string_view names, Callable callable,
                       const std::vector<dd::Value>& defaults) {
  const Kernel whole = kernel(std::string(names), std::move(callable));
  for (std::size_t missing = 0; missing <= defaults.size(); ++missing) {
    const Build build = [=](Binder& binder, Formulas& given) {
      for (const dd::Value& value : std::span(defaults).last(missing)) given.push_back(constant(value));
      return call_kernel(binder.context, whole, std::move(given));
    };
    all.mark(names, [&](Function& function) {
      function.overloads.push_back(
          {{whole.parameters.begin(), whole.parameters.end() - std::ssize(std::span(defaults).last(missing))}, build});
    });
  }
}

// The padding of a char counts here.
Formula subject_of(Binder& binder, Formula text) {
  return type_of(text) == Oid::bpchar ? binder.text_of(std::move(text)) : binder.cast(std::move(text), Oid::text);
}

bool takes_texts(const Formulas& given) {
  return std::ranges::all_of(given,
                             [](const Formula& each) { return dialect::casts_implicitly(type_of(each), Oid::text); });
}

Formula negated_if(bool is_negated, Formula test) {
  if (!is_negated) return test;
  auto negation = dd::make_uniq<dd::BoundOperatorExpression>(dd::ExpressionType::OPERATOR_NOT,
                                                             dd::LogicalType(dd::LogicalType::BOOLEAN));
  negation->GetChildrenMutable().push_back(std::move(test));
  return negation;
}

// With nothing to escape, the engine's own is the same, and lets the scan skip files.
Formula bind_like(Binder& binder, Formulas& given, const std::string& name) {
  // As the characters of Latin-1, bytes match one by one.
  if (type_of(given[0]) == Oid::bytea || type_of(given[1]) == Oid::bytea) {
    const auto as_latin = [](Bytes bytes) {
      return dialect::encoded(bytes | std::views::transform([](unsigned char c) { return char32_t{c}; }) |
                              std::ranges::to<std::u32string>());
    };
    for (Formula& each : given) each = binder.apply("latin", as_latin, std::move(each));
  }
  if (!takes_texts(given)) return nullptr;
  Formula text = subject_of(binder, std::move(given[0]));
  Formula pattern = binder.cast(std::move(given[1]), Oid::text);
  const auto known = given.size() == 2 ? binder.value_of(pattern) : std::nullopt;
  if (known && !known->ToString().contains('\\'))
    return binder.native(name, formulas(std::move(text), std::move(pattern)));
  Formula escape = given.size() > 2 ? std::move(given[2]) : constant(dd::Value("\\"));
  const auto ignoring_case = [](Text each, Text like, Text mark) {
    if (dialect::lower_case(mark) != dialect::upper_case(mark)) dialect::refuse("A letter as the escape of ILIKE");
    return dialect::is_like(dialect::lower_case(each), dialect::lower_case(like), mark);
  };
  return negated_if(
      name.starts_with('!'),
      binder.apply(name.ends_with('*') ? kernel("ilike", ignoring_case) : kernel("like", dialect::is_like),
                   formulas(std::move(text), std::move(pattern), std::move(escape))));
}

optional<std::string> first_group(Text text, Text pattern) {
  const Search search(text, pattern, "", 1, 1);
  return search.part(search.span(1, 1));
}

std::string replaced(Text text, Text pattern, Text replacement, Count start, Count which, Text flags) {
  if (start < 1 || which < 0) dialect::fail("The start is 1 or more, and the number of a match 0 or more.");
  return regex_replace(text, Regex::of(pattern, flags), replacement, start - 1, which);
}

void add_searches(Functions& all) {
  const dd::Value none("");
  const dd::Value zero = dd::Value::INTEGER(0);
  const dd::Value one = dd::Value::INTEGER(1);
  add_with_defaults(
      all, "regexp_like",
      [](Text text, Text pattern, Text flags) { return Regex::of(pattern, flags).is_found_in(decoded(text)); }, {none});
  add_with_defaults(all, "regexp_count",
                    [](Text text, Text pattern, Count start, Text flags) {
                      return static_cast<Count>(Search(text, pattern, flags, start).matches.size());
                    },
                    {one, none});
  add_with_defaults(all, "regexp_match",
                    [](Text text, Text pattern, Text flags) {
                      const Search search(text, pattern, flags, 1, 1);
                      return search.matches.empty() ? std::nullopt : optional(search.groups(search.matches[0]));
                    },
                    {none});
  add_with_defaults(all, "regexp_matches",
                    [](Text text, Text pattern, Text flags) {
                      const Search search(text, pattern, flags, 1, flags.contains('g') ? SIZE_MAX : 1);
                      return search.matches |
                             std::views::transform([&](const Regex::Match& match) { return search.groups(match); }) |
                             std::ranges::to<std::vector>();
                    },
                    {none});
  add_with_defaults(all, "regexp_substr",
                    [](Text text, Text pattern, Count start, Count number, Text flags, Count group) {
                      const Search search(text, pattern, flags, start);
                      return search.part(search.span(number, group));
                    },
                    {one, one, none, zero});
  add_with_defaults(all, "regexp_instr",
                    [](Text text, Text pattern, Count start, Count number, Count after, Text flags, Count group) {
                      const auto span = Search(text, pattern, flags, start).span(number, group);
                      return span ? static_cast<Count>(after == 1 ? span->second : span->first) + 1 : 0;
                    },
                    {one, one, zero, none, zero});
  add_with_defaults(all, "regexp_split_to_array regexp_split_to_table",
                    [](Text text, Text pattern, Text flags) { return regex_split(text, Regex::of(pattern, flags)); },
                    {none});
  add_with_defaults(all, "regexp_replace", replaced, {one, none});
  add_with_defaults(all, "regexp_replace",
                    [](Text text, Text pattern, Text replacement, Text flags) {
                      return replaced(text, pattern, replacement, 1, flags.contains('g') ? 0 : 1, flags);
                    },
                    {none});
  all.mark_sets("regexp_matches regexp_split_to_table");
}

}  // namespace

void add_pattern_functions(Functions& all) {
  for (const std::string name : {"~~", "!~~", "~~*", "!~~*"})
    all.form(name, 2, [name](Binder& binder, Formulas& given) { return bind_like(binder, given, name); });
  for (const std::string name : {"~", "!~", "~*", "!~*"}) {
    all.form(name, 1, [name](Binder& binder, Formulas& given) -> Formula {
      if (given.size() != 2 || !takes_texts(given)) return nullptr;
      Formulas arguments =
          formulas(subject_of(binder, std::move(given[0])), binder.cast(std::move(given[1]), Oid::text),
                   constant(dd::Value(name.ends_with('*') ? "i" : "")));
      return negated_if(name.starts_with('!'), binder.call("regexp_like", std::move(arguments)));
    });
  }
  add_with_defaults(all, "similar_to_escape", dialect::regex_of_similar, {dd::Value("\\")});
  all.add("substring", first_group);
  all.add("substring", [](Text text, Text pattern, Text escape) {
    return first_group(text, dialect::regex_of_similar(pattern, escape));
  });
  add_searches(all);
}

}  // namespace lochan::engine::pg
