#include "dialect/errors.h"
#include "dialect/syntax/aliases.h"
#include "dialect/syntax/parser.h"

namespace lochan::dialect {
namespace {

Node only_star() {
  using enum Node::Kind;
  return Node::of(list, {}, Node::of(item, {}, Node::of(dotted, "*", Node("*"))));
}

}  // namespace

bool Parser::is_at_query(std::size_t ahead) const {
  for (const char* word :
       {"select", "values (", "with", "table", "from", "describe", "summarize", "pivot", "unpivot"}) {
    if (is_at(word, ahead)) return true;
  }
  return false;
}

// In ((SELECT 1) + 2), the outer parentheses hold an expression.
bool Parser::is_at_subquery() const {
  std::size_t ahead = 0;
  while (is_at("(", ahead) && ahead < 1000) ++ahead;
  if (ahead == 0 || !is_at_query(ahead)) return false;
  for (std::size_t after = ahead; --ahead > 0;) {
    // The innermost ends first, and each of the others after that.
    for (int depth = 1; depth > 0 && at_ + after < tokens_.size(); ++after)
      depth += is_at("(", after) ? 1 : is_at(")", after) ? -1 : 0;
    const auto follows = [&](const char* word) { return is_at(word, after); };
    if (std::ranges::none_of(std::array{")", "union", "intersect", "except", "order", "limit", "offset", "fetch"},
                             follows))
      return false;
  }
  return true;
}

Node Parser::subquery() {
  expect("(");
  Node inner = query();
  expect(")");
  return inner;
}

Node Parser::query() {
  const Nested nested(*this);
  return query_after(common_tables());
}

Node Parser::query_after(Node with) {
  if (Node verb = take_any({"describe", "summarize"}))
    return sequence(std::move(verb), is_at_query() || is_at("(") ? query() : dotted_name(Kind::table));
  Node body = combination(false);
  Node order = take("order by") ? sequence("ORDER BY", ordering()) : Node();
  if (order && body.kind == Kind::select) {
    for (Node& key : order.parts[1].parts) settle_sort_key(key.parts[0], body.parts[1]);
  }
  return Node::of(Kind::query, {}, std::move(with), std::move(body), sequence(std::move(order), limits()));
}

Node Parser::common_tables() {
  if (!take("with")) return {};
  const bool is_recursive = take("recursive");
  Node with = list_of([](Parser& self) {
    Node table = self.name();
    if (self.is_at("(")) table.add(in_parentheses(self.name_list()));
    if (self.take("using key")) table.add(sequence("USING KEY", self.verbatim(self.after_brackets(0))));
    table.add(self.expect("as"));
    table.add(self.take_any({"materialized", "not materialized"}));
    if (self.is_at_any({"( insert", "( update", "( delete", "( merge"}))
      refuse("A change inside WITH", "Make the changes one by one in a transaction.");
    table.add(in_parentheses(self.subquery()));
    if (self.is_at_any({"search", "cycle"})) refuse("SEARCH or CYCLE");
    return table;
  });
  with.kind = Kind::with;
  with.value = is_recursive ? "recursive" : "";
  return with;
}

Node Parser::combination(bool is_intersection) {
  const auto side = [&] { return is_intersection ? simple_query() : combination(true); };
  Node all = Node::of(Kind::combination, {}, side());
  while (Node words = is_intersection ? take_any({"intersect"}) : take_any({"union", "except"})) {
    Node quantifier = take_any({"all", "distinct"});
    all.add(sequence(std::move(words), std::move(quantifier), take_any({"by name"})));
    all.add(side());
  }
  return all.parts.size() == 1 ? std::move(all.parts.front()) : all;
}

Node Parser::simple_query() {
  if (is_at("(")) return in_parentheses(subquery());
  if (take("table")) {
    Node tables = Node::of(Kind::list, {}, Node::of(Kind::joined, {}, table()));
    return Node::of(Kind::select, {}, sequence("SELECT"), only_star(), sequence(sequence("FROM", std::move(tables))));
  }
  if (Node verb = take_any({"pivot", "unpivot"})) {
    Node source = table();
    std::size_t size = 0;
    while (at_ + size < tokens_.size() && !is_at(")", size)) size = after_brackets(size);
    return sequence(std::move(verb), std::move(source), verbatim(size));
  }
  if (!take("values")) return select();
  Node rows = list_of([](Parser& self) {
    self.expect("(");
    Node row = self.list_of(&Parser::expression);
    self.expect(")");
    return row;
  });
  rows.kind = Kind::values;
  return rows;
}

Node Parser::select() {
  const auto from = [&] { return take("from") ? sequence("FROM", list_of(&Parser::joined_tables)) : Node(); };
  Node rest = sequence(from());
  Node head = sequence("SELECT");
  Node items = only_star();
  if (!rest.parts.front() || is_at("select")) {
    expect("select");
    head.add(take_any({"distinct", "all"}));
    if (take("on (")) {
      head.add(sequence("ON (", list_of(&Parser::expression)));
      head.add(expect(")"));
    }
    // With no columns, it can only serve EXISTS or a count.
    items = is_at_any({"from", "where", ")"}) ? Node::of(Kind::list, {}, Node::of(Kind::item, {}, Node("null")))
                                              : list_of(&Parser::item);
    for (Node& key : head.parts.size() > 2 ? std::span(head.parts[2].parts[1].parts) : std::span<Node>())
      settle_sort_key(key, items);
    if (is_at("into")) refuse("SELECT INTO", "Use CREATE TABLE … AS.");
    if (!rest.parts.front()) rest = sequence(from());
  }
  if (take("where")) rest.add(sequence("WHERE", expression()));
  if (take("group by")) {
    if (is_at("distinct")) refuse("GROUP BY DISTINCT");
    const bool is_for_all =
        take("all") && (is_at_end() || is_at_any({")", "having", "window", "qualify", "order", "limit", "offset",
                                                  "union", "intersect", "except"}));
    rest.add(sequence("GROUP BY", is_for_all ? "ALL" : list_of(&Parser::grouping)));
    settle_group_key(rest.parts.back(), items);
  }
  if (take("having")) rest.add(sequence("HAVING", expression()));
  if (take("window")) {
    rest.add(sequence("WINDOW", list_of([](Parser& self) {
                        Node window = self.name();
                        self.expect("as");
                        return sequence(std::move(window), "AS", self.window());
                      })));
  }
  if (take("qualify")) rest.add(sequence("QUALIFY", expression()));
  if (is_at("using sample")) {
    std::size_t size = 2;
    while (at_ + size < tokens_.size() &&
           (is_at_name(size) || is_at("(", size) || is_at("%", size) || peek(size).kind == Token::Kind::number))
      size = after_brackets(size);
    rest.add(verbatim(size));
  }
  return Node::of(Kind::select, {}, std::move(head), std::move(items), std::move(rest));
}

Node Parser::item() {
  std::string alias;
  if (is_at_name() && is_at(":", 1)) {
    alias = name().value;
    expect(":");
  }
  Node value = expression();
  if (take("as")) {
    alias = peek().kind == Token::Kind::text ? primary().value : label().value;
  } else if (is_at_name() && (!is_at("qualify") || is_at(",", 1) || is_at("from", 1))) {
    alias = name().value;
  }
  return Node::of(Kind::item, std::move(alias), std::move(value));
}

Node Parser::grouping() {
  const Nested nested(*this);
  if (take("( )")) return "()";
  if (Node words = take_any({"rollup (", "cube (", "grouping sets ("})) {
    Node sets = list_of(&Parser::grouping);
    return sequence(std::move(words), std::move(sets), expect(")"));
  }
  Node key = expression();
  return key.kind == Kind::row ? in_parentheses({Kind::list, {}, std::move(key.parts)}) : key;
}

// NULL is larger than all values.
Node Parser::ordering() {
  return list_of([](Parser& self) {
    Node key = self.take("all") ? "ALL" : self.expression();
    const Node direction = self.take_any({"asc", "desc", "using <", "using >"});
    const bool descends = direction.is("desc") || direction.is("using >");
    Node nulls = self.take_any({"nulls first", "nulls last"});
    return sequence(std::move(key), descends ? "DESC" : Node(), nulls || !descends ? std::move(nulls) : "NULLS FIRST");
  });
}

Node Parser::limits() {
  Node limit;
  Node offset;
  const auto count = [&] { return operation("count of rows", expression()); };
  while (true) {
    if (take("limit")) {
      limit = take("all")                            ? Node()
              : is_at("%", 1) || is_at("percent", 1) ? sequence("LIMIT", verbatim(2))
                                                     : sequence("LIMIT", count());
    } else if (take("offset")) {
      offset = sequence("OFFSET", count());
      take_any({"rows", "row"});
    } else if (take_any({"fetch first", "fetch next"})) {
      limit = sequence("LIMIT", is_at_any({"row", "rows"}) ? "1" : count());
      take_any({"rows", "row"});
      if (is_at("with ties")) refuse("WITH TIES", "Filter on rank() instead.");
      expect("only");
    } else if (take_any({"for update", "for no key update", "for share", "for key share", "for read only"})) {
      // No lock is needed, since COMMIT checks what its transaction has read.
      if (take("of")) list_of(&Parser::name);
      take("nowait");
      if (is_at("skip locked")) refuse("SKIP LOCKED");
    } else {
      return sequence(std::move(limit), std::move(offset));
    }
  }
}

Node Parser::join_words() {
  std::size_t size = 0;
  const auto is_join_word = [&](const char* word) { return is_at(word, size); };
  while (std::ranges::any_of(
      std::array{"natural", "cross", "inner", "left", "right", "full", "outer", "asof", "semi", "anti", "positional"},
      is_join_word))
    ++size;
  return is_at("join", size) ? verbatim(size + 1) : Node();
}

Node Parser::joined_tables() {
  const Nested nested(*this);
  Node all = Node::of(Kind::joined, {}, table());
  while (true) {
    if (is_at_any({"pivot (", "unpivot (", "unpivot include", "unpivot exclude"})) {
      all.add(verbatim(after_brackets(is_at("(", 1) ? 1 : 3)));
      all.add(table_alias());
      all.add({});
      continue;
    }
    Node words = join_words();
    if (!words) return all;
    const Node& first = words.parts.front();
    const bool has_condition = !first.is("natural") && !first.is("cross") && !first.is("positional");
    all.add(std::move(words));
    all.add(has_condition ? joined_tables() : table());
    all.add(!has_condition  ? Node()
            : take("using") ? sequence("USING", in_parentheses(name_list()))
                            : (expect("on"), sequence("ON", expression())));
  }
}

Node Parser::table() {
  const char* const form = take("lateral") ? "lateral" : "";
  Node source;
  if (is_at_subquery()) {
    source = in_parentheses(subquery());
  } else if (take("(")) {
    source = in_parentheses(joined_tables());
    expect(")");
  } else if (is_at("values (")) {
    source = in_parentheses(simple_query());
  } else if (is_at("(", is_at(".", 1) ? 3 : 1) || is_at("rows from") ||
             (!is_at_name() && !is_at("only") && peek().kind == Token::Kind::word)) {
    return Node::of(Kind::source, form, function_table(), Node());
  } else {
    if (peek().kind == Token::Kind::text)
      fail("Reading a file or address from SQL is not allowed.", "Load it with `lochan load`.");
    take("only");
    source = dotted_name(Kind::table);
    take("*");
  }
  Node alias = table_alias();
  if (source.kind == Kind::table && alias) source.value = "aliased";
  Node whole = Node::of(Kind::source, form, std::move(source), std::move(alias));
  if (take("at (")) {
    Node unit = take_any({"version =>", "timestamp =>"});
    whole.add(sequence("AT (", std::move(unit), plain(expression())));
    whole.add(expect(")"));
  }
  if (take("tablesample")) {
    // A bare number is a share here, and in the engine a count.
    const bool is_share = is_at("(", 1) && is_at(")", 3);
    whole.add(sequence("TABLESAMPLE", verbatim(is_share ? 3 : after_brackets(1))));
    if (is_share) whole.add(sequence("PERCENT", expect(")")));
    if (is_at("repeatable")) whole.add(verbatim(after_brackets(1)));
  }
  return whole;
}

// AS, the name, and the names of the columns.
Node Parser::table_alias() {
  const bool is_engines = is_at_any({"at (", "asof join", "asof left", "semi join", "anti join", "positional join",
                                     "pivot (", "unpivot (", "unpivot include", "unpivot exclude", "set"}) ||
                          (is_at("qualify") && (is_at_name(1) || is_at("(", 1)));
  if (!take("as") && (!is_at_name() || is_engines)) return {};
  Node alias = sequence("AS", name());
  if (!is_at("(")) return alias;
  if (!is_at(",", 2) && !is_at(")", 2))
    refuse("Giving the types of a function's columns", "Take its fields with ->> and cast them.");
  alias.add(in_parentheses(name_list()));
  return alias;
}

Node Parser::function_table() {
  const bool has_several = take("rows from (");
  Node calls = has_several ? list_of(&Parser::primary) : Node::of(Kind::list, {}, primary());
  if (has_several) expect(")");
  Node ordinality = take_any({"with ordinality"});
  Node alias = table_alias();
  Node columns = alias.parts.size() > 2 ? std::move(alias.parts[2].parts[1]) : Node();
  return Node::of(Kind::function_table, alias ? alias.parts[1].value : "", std::move(calls), std::move(columns),
                  std::move(ordinality));
}

}  // namespace lochan::dialect
