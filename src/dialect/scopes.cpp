#include "dialect/scopes.h"

#include <deque>
#include <set>

#include "dialect/errors.h"
#include "dialect/writer.h"

namespace lochan::dialect {
namespace {

using NodeKind = Node::Kind;

constexpr std::size_t columns_max = 20'000;

struct ScopeColumn {
  std::string name;
  Node value;
  Node key;  // For a column of USING, what `value` is cast from. A query groups by that.
  bool is_replaced = false;
};
using ScopeColumns = std::vector<ScopeColumn>;

// A table in FROM.
struct Range {
  std::string alias;
  ScopeColumns columns;
};

struct Scope {
  const Scope* outer = nullptr;
  int level = 0;  // Of its query.
  std::vector<Range> ranges;
  ScopeColumns columns;  // As a star gives them.

  void add(const Scope& other) {
    ranges.insert(ranges.end(), other.ranges.begin(), other.ranges.end());
    columns.insert(columns.end(), other.columns.begin(), other.columns.end());
  }
};

// Thrown at SQL that only the engine has.
struct NotPostgres : std::exception {};

bool has_kind(const Node& node, NodeKind kind) {
  return node.kind == kind || std::ranges::any_of(node.parts, [&](const Node& part) { return has_kind(part, kind); });
}

bool has_word(const Node& words, std::string_view word) {
  return words.is(word) || std::ranges::any_of(words.parts, [&](const Node& part) { return has_word(part, word); });
}

bool is_bare_name(const Node& node) {
  return node.kind == NodeKind::dotted && node.parts.size() == 1 && node.value.empty();
}

Texts names_in(const Node& list) {
  return list.parts | std::views::transform(&Node::value) | std::ranges::to<std::vector>();
}

Texts column_names(const ScopeColumns& columns) {
  return columns | std::views::transform(&ScopeColumn::name) | std::ranges::to<std::vector>();
}

Node name_list(const Texts& names) {
  Node list(NodeKind::list, {});
  for (const std::string& name : names) list.add({NodeKind::name, name});
  return list;
}

// The first ones are renamed.
Texts renamed(Texts names, const Node& aliases) {
  if (aliases.parts.size() > names.size()) throw NotPostgres();
  std::ranges::copy(names_in(aliases), names.begin());
  return names;
}

// As the engine will know them.
Texts distinct_names(Texts names) {
  std::set<std::string> taken;
  for (auto&& [place, name] : std::views::enumerate(names)) {
    if (!taken.insert(to_lower(name)).second) name = std::format("{}:{}", name, place + 1);
  }
  return names;
}

Node as_items(const ScopeColumns& columns) {
  Node items(NodeKind::list, {});
  for (const ScopeColumn& column : columns) items.add(Node::of(NodeKind::item, column.name, column.value));
  return items;
}

void refuse_likeness(const std::string& one, const std::string& other) {
  if (one != other && to_lower(one) == to_lower(other))
    refuse(std::format("Having the tables {} and {}, which differ only in case,", excerpt(one), excerpt(other)),
           "Give one an alias.");
}

class Scoping {
 public:
  Scoping(const ScopeInputs& inputs, const Node& statement)
      : inputs_(inputs),
        is_view_(view_query(statement) != nullptr),
        outermost_(statement.kind == NodeKind::query ? &statement.parts[1] : nullptr) {}

  void walk(Node& node, const Scope* scope) {
    if (node.kind == NodeKind::query) {
      query(node, scope);
    } else if (node.kind == NodeKind::dotted) {
      resolve(node, scope);
    } else if (node.kind == NodeKind::source || node.is("lambda") || node.is("FOR")) {
      throw NotPostgres();
    } else {
      const std::size_t first_reference = levels_.size();
      if (node.kind == NodeKind::call && node.value == "grouping" && scope != nullptr)
        to_keys(node.parts[arguments_part], *scope);
      if (node.value == "whole row" && has_kind(node, NodeKind::name)) check_whole_row(node, scope);
      for (Node& part : node.parts) walk(part, scope);
      if (node.kind == NodeKind::call && scope != nullptr) check_aggregate(node, scope->level, first_reference);
    }
  }

 private:
  struct CommonTable {
    std::string name;
    std::optional<Texts> columns;
  };

  // A recursive table has its columns once its first branch is read.
  Texts query(Node& node, const Scope* outer, CommonTable* recursive = nullptr) {
    const std::size_t tables_before = common_tables_.size();
    for (Node& table : node.parts[0].parts) common_table(table, node.parts[0].value == "recursive", outer);
    Node& body = node.parts[1];
    Texts names;
    if (node.value == "change") {
      change(body);
    } else if (body.kind == NodeKind::select) {
      names = select(body, outer, &node.parts[2]);
    } else {
      names = branch(body, outer, recursive);
    }
    common_tables_.resize(tables_before);
    return names;
  }

  void common_table(Node& table, bool is_recursive, const Scope* outer) {
    for (const CommonTable& other : common_tables_) refuse_likeness(other.name, table.value);
    const Node& first = table.parts.front();
    const Node aliases = first.parts.size() == 3 ? first.parts[1] : Node();
    CommonTable* const own = is_recursive ? &common_tables_.emplace_back(table.value) : nullptr;
    if (own != nullptr && aliases) own->columns = names_in(aliases);
    Node& definition = table.parts.back().parts[1];
    if (definition.kind != NodeKind::query) throw NotPostgres();
    Texts names = with_aliases(query(definition, outer, own), aliases);
    (own != nullptr ? *own : common_tables_.emplace_back(table.value)).columns = std::move(names);
  }

  Texts branch(Node& node, const Scope* outer, CommonTable* recursive = nullptr) {
    if (node.kind == NodeKind::select) return select(node, outer, nullptr);
    if (node.kind == NodeKind::query) return query(node, outer, recursive);
    if (node.kind == NodeKind::sequence && node.parts.front().is("(")) return branch(node.parts[1], outer, recursive);
    Texts names;
    if (node.kind == NodeKind::values) {
      for (Node& row : node.parts) walk(row, outer);
      while (names.size() < node.parts.front().parts.size()) names.push_back(std::format("column{}", names.size() + 1));
      return names;
    }
    if (node.kind != NodeKind::combination) throw NotPostgres();
    names = branch(node.parts.front(), outer);
    if (recursive != nullptr && !recursive->columns) recursive->columns = names;
    for (std::size_t place = 2; place < node.parts.size(); place += 2) {
      if (has_word(node.parts[place - 1], "by name")) throw NotPostgres();
      branch(node.parts[place], outer);
    }
    return names;
  }

  void change(Node& body) {
    Scope scope;
    if (!body.parts.front().is("INSERT INTO")) add_tables(body, scope);
    for (Node& part : body.parts) {
      if (!is_table_clause(part)) walk(part, &scope);
    }
  }

  static bool is_table_clause(const Node& node) {
    if (node.kind == NodeKind::source || node.kind == NodeKind::joined) return true;
    return node.parts.size() == 2 && node.parts[1].kind == NodeKind::list && !node.parts[1].parts.empty() &&
           node.parts[1].parts.front().kind == NodeKind::joined;
  }

  void add_tables(Node& clauses, Scope& scope) {
    for (Node& clause : clauses.parts | std::views::filter(is_table_clause)) {
      const bool is_list = clause.kind == NodeKind::sequence;
      for (Node& table : is_list ? std::span(clause.parts[1].parts) : std::span(&clause, 1))
        scope.add(tables(table, scope));
    }
  }

  Texts select(Node& node, const Scope* outer, Node* tail) {
    Scope scope{.outer = outer, .level = outer != nullptr ? outer->level + 1 : 0};
    add_tables(node.parts[2], scope);
    Node& items = node.parts[1];
    const Texts names = settle_items(items, scope, &node == outermost_);
    for (Node& key :
         node.parts[0].parts.size() > 2 ? std::span(node.parts[0].parts[2].parts[1].parts) : std::span<Node>())
      sort_key(key, names, scope);
    for (Node& clause : node.parts[2].parts | std::views::filter(std::not_fn(is_table_clause))) {
      const bool groups = !clause.parts.empty() && clause.parts.front().is("GROUP BY");
      groups ? group_key(clause.parts[1], items, scope) : walk(clause, &scope);
    }
    if (tail != nullptr && tail->parts[0]) {
      for (Node& key : tail->parts[0].parts[1].parts) sort_key(key.parts[0], names, scope);
    }
    return names;
  }

  // A view keeps the columns that its stars have now.
  Texts settle_items(Node& items, const Scope& scope, bool is_outermost) {
    Node spelled(NodeKind::list, {});
    Texts names;
    bool must_spell = is_view_;
    for (Node& item : items.parts) {
      Node& value = item.parts.front();
      if (value.kind != NodeKind::dotted || value.value != "*") {
        if (!value.parts.empty() && value.parts.front().is("unnest(") && !is_outermost) throw NotPostgres();
        names.push_back(name_of_item(item));
        walk(value, &scope);
        spelled.add(item);
        continue;
      }
      for (const ScopeColumn& column : star_columns(value, scope)) {
        names.push_back(column.name);
        spelled.add(Node::of(NodeKind::item, column.name, column.value));
        must_spell = must_spell || column.is_replaced;
      }
      if (names.size() > columns_max) fail(std::format("A query may have at most {} columns.", columns_max));
    }
    if (knows_columns() && (must_spell || (!is_outermost && distinct_names(names) != names)))
      items = std::move(spelled);
    return names;
  }

  static const ScopeColumns& star_columns(const Node& star, const Scope& scope) {
    const Node& last = star.parts.back();
    if (!last.parts.empty() && (!last.parts.front().is("*") || !last.parts[1].parts.empty())) throw NotPostgres();
    if (star.parts.size() == 1) return scope.columns;
    const Range* range = find_range(star.parts[star.parts.size() - 2].value, &scope);
    if (range == nullptr) throw NotPostgres();
    return range->columns;
  }

  void sort_key(Node& key, const Texts& outputs, const Scope& scope) {
    if (!is_bare_name(key) || !std::ranges::contains(outputs, key.parts[0].value)) walk(key, &scope);
  }

  void group_key(Node& key, const Node& items, const Scope& scope) {
    if (key.kind == NodeKind::list || (key.kind == NodeKind::sequence && !has_kind(key, NodeKind::query))) {
      for (Node& part : key.parts) group_key(part, items, scope);
      return;
    }
    const auto place = key.kind == NodeKind::number ? parse_integer(key.value).value_or(0) : 0;
    if (place > 0 && place <= std::ssize(items.parts)) {
      const Node* value = &items.parts[place - 1].parts.front();
      if (value->kind == NodeKind::labelled) value = &value->parts.front();
      for (; value->kind == NodeKind::operation && value->value == "merged"; value = &value->parts.front())
        key = Node(value->parts.front());
    } else if (!to_keys(key, scope) &&
               (!is_bare_name(key) || std::ranges::contains(scope.columns, key.parts[0].value, &ScopeColumn::name) ||
                !std::ranges::contains(items.parts, key.parts[0].value, name_of_item))) {
      walk(key, &scope);
    }
  }

  static bool to_keys(Node& key, const Scope& scope) {
    if (key.kind == NodeKind::list) {
      for (Node& part : key.parts) to_keys(part, scope);
    }
    if (!is_bare_name(key)) return false;
    const auto column = std::ranges::find(scope.columns, key.parts[0].value, &ScopeColumn::name);
    if (column == scope.columns.end() || !column->key) return false;
    key = column->key;
    return true;
  }

  // `before` has the tables to its left, which a lateral one may read.
  Scope tables(Node& node, const Scope& before) {
    if (node.kind == NodeKind::source) return source(node, before);
    Scope left = tables(node.parts.front(), before);
    for (std::size_t place = 1; place < node.parts.size(); place += 3) {
      Node& words = node.parts[place];
      if (std::ranges::any_of(std::array{"asof", "semi", "anti", "positional", "pivot", "unpivot"},
                              [&](const char* word) { return has_word(words, word); }))
        throw NotPostgres();
      Scope seen = before;
      seen.add(left);
      const Scope right = tables(node.parts[place + 1], seen);
      Node& condition = node.parts[place + 2];
      if (has_word(words, "natural") || (condition && condition.parts.front().is("USING"))) {
        merge(left, right, words, condition);
      } else {
        left.add(right);
        walk(condition, &left);
      }
    }
    return left;
  }

  void merge(Scope& left, Scope right, Node& words, Node& condition) {
    Texts names = condition ? names_in(condition.parts[1].parts[1]) : column_names(left.columns);
    if (!condition) {
      std::erase_if(names,
                    [&](const auto& name) { return !std::ranges::contains(right.columns, name, &ScopeColumn::name); });
      words.parts.erase(words.parts.begin());
    }
    const auto take = [](ScopeColumns& columns, const std::string& name) {
      if (std::ranges::count(columns, name, &ScopeColumn::name) != 1) throw NotPostgres();
      const auto place = std::ranges::find(columns, name, &ScopeColumn::name);
      ScopeColumn taken = std::move(*place);
      columns.erase(place);
      return taken;
    };
    condition = names.empty() ? sequence("ON true") : sequence();
    ScopeColumns merged;
    for (const std::string& name : names) {
      const ScopeColumn one = take(left.columns, name);
      const ScopeColumn other = take(right.columns, name);
      const Node mark = text_node(std::format("{} {}", inputs_.mark, ++merged_count_));
      condition.add(sequence(merged.empty() ? "ON" : "AND", operation("using", one.value, other.value, mark)));
      const ScopeColumn& kept = has_word(words, "right") ? other : one;
      merged.push_back(
          has_word(words, "full")
              ? ScopeColumn{name, operation("coalesce", one.value, other.value), {}, true}
              : ScopeColumn{name, operation("merged", kept.value, mark), kept.key ? kept.key : kept.value, true});
      // Each FULL JOIN repeats those before it.
      if (merged.back().value.depth > 500) fail("The statement is too complex.", "Write a part of it into a table.");
    }
    left.add(right);
    left.columns.insert(left.columns.begin(), merged.begin(), merged.end());
  }

  Scope source(Node& node, const Scope& before) {
    Node& what = node.parts.front();
    Node& alias = node.parts[1];
    if (node.parts.size() > 2 && node.parts[2].parts.front().is("AT (")) throw NotPostgres();
    Node qualifier(NodeKind::dotted, {});
    Texts names;
    if (what.kind == NodeKind::table) {
      if (what.parts.back().value.contains('.')) throw NotPostgres();
      names = table_columns(what);
      if (what.parts.size() == 2 && what.value.empty()) qualifier.add(what.parts[0]);
      qualifier.add(what.parts.back());
    } else if (what.kind == NodeKind::function_table) {
      const auto columns = function_table_columns(what, inputs_.vocabulary);
      if (!columns) throw NotPostgres();
      walk(what.parts[0], &before);
      names = *columns;
      qualifier.add({NodeKind::name, what.value.empty() ? column_name_of(what.parts[0].parts.front()) : what.value});
    } else if (what.parts[1].kind == NodeKind::joined) {
      Scope inner = tables(what.parts[1], before);
      if (!alias) return inner;
      names = column_names(inner.columns);
      what = in_parentheses(sequence("SELECT", as_items(inner.columns), "FROM", std::move(what.parts[1])));
    } else {
      names = branch(what, node.value == "lateral" ? &before : before.outer);
      if (!alias) alias = sequence("AS", Node(NodeKind::name, std::format("unnamed_subquery{}", ++unnamed_count_)));
    }
    if (alias) qualifier.parts = {alias.parts[1]};
    return range_scope(node, qualifier, std::move(names), before);
  }

  Scope range_scope(Node& node, const Node& qualifier, Texts names, const Scope& before) const {
    Node& what = node.parts.front();
    Node& alias = node.parts[1];
    const bool is_function = what.kind == NodeKind::function_table;
    names = with_aliases(std::move(names), is_function              ? what.parts[1]
                                           : alias.parts.size() > 2 ? alias.parts[2].parts[1]
                                                                    : Node());
    const Texts known = distinct_names(names);
    if (known != names && is_function) {
      what.parts[1] = name_list(known);
    } else if (known != names) {
      alias = sequence("AS", qualifier.parts.back(), in_parentheses(name_list(known)));
    }
    Range range{.alias = qualifier.parts.back().value};
    for (const Scope* scope = &before; scope != nullptr; scope = scope->outer) {
      for (const Range& other : scope->ranges) refuse_likeness(other.alias, range.alias);
    }
    for (const auto& [name, own] : std::views::zip(names, known)) {
      ScopeColumn& column = range.columns.emplace_back(name, qualifier, Node(), name != own);
      column.value.add({NodeKind::name, own});
    }
    return {.outer = before.outer, .level = before.level, .ranges = {range}, .columns = range.columns};
  }

  Texts table_columns(const Node& table) {
    if (!knows_columns()) return {};
    const auto common =
        std::ranges::find(common_tables_ | std::views::reverse, table.parts[0].value, &CommonTable::name);
    const bool is_common =
        table.parts.size() == 1 && table.value != "target" && common.base() != common_tables_.begin();
    const std::optional<Texts> columns = is_common ? common->columns : inputs_.columns_of(table);
    if (!columns) throw NotPostgres();
    return *columns;
  }

  static const Range* find_range(const std::string& alias, const Scope* scope) {
    for (; scope != nullptr; scope = scope->outer) {
      const auto range = std::ranges::find(scope->ranges, alias, &Range::alias);
      if (range != scope->ranges.end()) return &*range;
    }
    return nullptr;
  }

  // A column of an outer query is named in full, since a nearer table may have one that differs only in case.
  void resolve(Node& reference, const Scope* nearest) {
    if (reference.value == "*" && has_word(reference, "COLUMNS")) throw NotPostgres();
    if (reference.value == "*") return;
    const std::string name = reference.parts.back().value;
    const bool is_bare = reference.parts.size() == 1;
    for (const Scope* scope = nearest; scope != nullptr; scope = scope->outer) {
      const auto range = is_bare ? scope->ranges.end()
                                 : std::ranges::find(scope->ranges, reference.parts.end()[-2].value, &Range::alias);
      if (!is_bare && range == scope->ranges.end()) continue;
      const ScopeColumns& columns = is_bare ? scope->columns : range->columns;
      const auto column = std::ranges::find(columns, name, &ScopeColumn::name);
      if (column == columns.end() && is_bare) continue;
      if (column == columns.end()) return;
      levels_.push_back(scope->level);
      if (std::ranges::count(columns, name, &ScopeColumn::name) > 1) throw NotPostgres();
      if (column->is_replaced || (is_bare && (scope != nearest || is_view_))) reference = labelled(name, column->value);
      return;
    }
  }

  // The keys of its JSON would be the engine's names.
  static void check_whole_row(const Node& node, const Scope* scope) {
    const Range* range = node.kind == NodeKind::name ? find_range(node.value, scope) : nullptr;
    if (range != nullptr && std::ranges::any_of(range->columns, &ScopeColumn::is_replaced))
      refuse("A whole row with two columns of the same name", "Give one an alias.");
    if (node.kind == NodeKind::query || (node.kind == NodeKind::dotted && node.parts.size() > 1)) return;
    for (const Node& part : node.parts) check_whole_row(part, scope);
  }

  // In PostgreSQL it is then an aggregate of the outer query. The engine sees that only if it has no subquery.
  void check_aggregate(const Node& call, int level, std::size_t first_reference) const {
    const auto used = std::span(levels_).subspan(first_reference);
    if (!std::ranges::contains(used, level) && std::ranges::any_of(used, [&](int each) { return each < level; }) &&
        !call.parts[window_part] && has_kind(call, NodeKind::query) && is_aggregate(call))
      refuse("An aggregate of a subquery that uses only outer columns", "Move it to the outer query.");
  }

  [[nodiscard]] bool knows_columns() const { return inputs_.need == ScopeNeed::columns; }
  [[nodiscard]] Texts with_aliases(Texts names, const Node& aliases) const {
    return knows_columns() ? renamed(std::move(names), aliases) : Texts();
  }

  const ScopeInputs& inputs_;
  const bool is_view_;
  const Node* const outermost_;
  std::deque<CommonTable> common_tables_;
  std::vector<int> levels_;  // Of each column that was named so far.
  int merged_count_ = 0, unnamed_count_ = 0;
};

struct Census {
  void count(const Node& node) {
    sources += node.kind == NodeKind::source ? 1 : 0;
    scopes += node.kind == NodeKind::select || (node.value == "change" && node.kind == NodeKind::query) ? 1 : 0;
    may_repeat_names = may_repeat_names || node.kind == NodeKind::function_table ||
                       (node.kind == NodeKind::joined && (has_word(node, "USING") || has_word(node, "natural")));
    for (const Node& part : node.parts) count(part);
  }

  int sources = 0, scopes = 0;
  bool may_repeat_names = false;
};

}  // namespace

ScopeNeed scope_need(const Node& statement) {
  Census census;
  census.count(statement);
  if (census.sources == 0) return ScopeNeed::nothing;
  if (census.may_repeat_names || census.scopes > 1 || view_query(statement) != nullptr) return ScopeNeed::columns;
  return census.sources > 1 ? ScopeNeed::aliases : ScopeNeed::nothing;
}

std::optional<Node> with_names_settled(const Node& statement, const ScopeInputs& inputs) {
  Node settled = statement;
  try {
    Scoping(inputs, settled).walk(settled, nullptr);
  } catch (const NotPostgres&) {
    return std::nullopt;
  }
  return inputs.need == ScopeNeed::columns ? std::optional(std::move(settled)) : std::nullopt;
}

}  // namespace lochan::dialect
