// Whole statements. Where the engine will refuse the rest of one anyway, that is passed on for it to say why.
#include "dialect/errors.h"
#include "dialect/syntax/parser.h"

namespace lochan::dialect {

Node Parser::whole_statement() {
  const Nested nested(*this);
  const auto rest = [&] { return verbatim(tokens_.size()); };
  const auto tables = [&] {
    return list_of([](Parser& self) { return self.take("only"), self.dotted_name(Kind::table); });
  };
  if (take("explain")) {
    Node options = is_at("(") && !is_at_subquery() ? verbatim(after_brackets(0)) : take_any({"analyze", "analyse"});
    take("verbose");
    return sequence("EXPLAIN", std::move(options), whole_statement());
  }
  if (take("create")) return creation();
  if (take("alter")) return alteration();
  if (Node words = take_any({"drop table", "drop view"})) {
    Node condition = take_any({"if exists"});
    Node dropped = sequence(std::move(words), std::move(condition), tables());
    dropped.add(rest());
    return dropped;
  }
  if (take("truncate")) {
    take("table");
    Node emptied = sequence("TRUNCATE", tables());
    take_any({"restart identity", "continue identity"});
    take_any({"cascade", "restrict"});
    emptied.add(rest());
    return emptied;
  }
  if (take_any({"comment on table", "comment on view"})) {
    Node table = dotted_name(Kind::table);
    return sequence("COMMENT ON TABLE", std::move(table), rest());
  }
  if (take("comment on column")) {
    Node table = dotted_name(Kind::table);
    if (table.parts.size() < 2) reject();
    Node column = std::move(table.parts.back());
    table.parts.pop_back();
    return sequence("COMMENT ON COLUMN", std::move(table), ".", std::move(column), rest());
  }
  if (is_at("comment")) refuse("A comment on anything but a table, view or column");
  if (is_at_any({"prepare", "execute", "grant", "revoke", "lock", "call", "do", "listen", "notify"}))
    refuse("The statement " + to_upper(peek().value));
  if (is_at_any({"show", "drop"})) return rest();
  Node with = common_tables();
  Node change;
  if (take("insert into")) change = insertion();
  if (!change && take("update")) change = update();
  if (!change && take("merge into")) change = merge();
  if (!change && take("delete from")) {
    change = sequence("DELETE FROM", target());
    if (take("using")) change.add(sequence("USING", list_of(&Parser::joined_tables)));
    if (take("where")) change.add(sequence("WHERE", expression()));
  }
  if (change && is_at_any({"returning", "on conflict"})) change.add(rest());
  Node statement = change ? Node::of(Kind::query, "change", std::move(with), std::move(change), Node())
                          : query_after(std::move(with));
  if (!is_at_end()) reject();
  return statement;
}

Node Parser::target() {
  take("only");
  Node table = dotted_name(Kind::table);
  table.value = "target";
  return Node::of(Kind::source, {}, std::move(table),
                  is_at_any({"values", "by name", "by position"}) ? Node()
                  : take("as")                                    ? sequence("AS", name())
                  : is_at("(")                                    ? Node()
                                                                  : table_alias());
}

Node Parser::insertion() {
  Node all = sequence("INSERT INTO", target());
  all.add(take_any({"by name", "by position"}));
  if (is_at("(") && !is_at_subquery()) all.add(in_parentheses(name_list()));
  if (is_at("default values")) return sequence(std::move(all), verbatim(2));
  Node rows = query();
  // Each value is cast to its own column's type.
  if (rows.kind == Kind::query && rows.parts[1].kind == Kind::values) rows.parts[1].value = "assigned";
  all.add(std::move(rows));
  return all;
}

Node Parser::assignments() {
  return list_of([](Parser& self) {
    const bool has_several = self.is_at("(");
    Node columns = has_several ? self.name_list() : Node::of(Kind::list, {}, self.name());
    self.expect("=");
    Node value = self.expression();
    Node values = has_several ? std::move(value) : Node::of(Kind::row, {}, std::move(value));
    if (values.kind != Kind::row || values.parts.size() != columns.parts.size())
      refuse("Setting several columns from anything but as many values");
    for (std::size_t i = 0; i < columns.parts.size(); ++i)
      columns.parts[i] = sequence(std::move(columns.parts[i]), "=", std::move(values.parts[i]));
    columns.depth = values.depth + 2;
    return columns;
  });
}

Node Parser::update() {
  Node all = sequence("UPDATE", target());
  all.add(expect("set"));
  all.add(assignments());
  if (take("from")) all.add(sequence("FROM", list_of(&Parser::joined_tables)));
  if (take("where")) all.add(sequence("WHERE", expression()));
  return all;
}

Node Parser::merge() {
  Node all = sequence("MERGE INTO", target());
  all.add(expect("using"));
  all.add(joined_tables());
  all.add(take("using") ? sequence("USING", in_parentheses(name_list()))
                        : (expect("on"), sequence("ON", expression())));
  while (Node when = take_any(
             {"when matched", "when not matched by source", "when not matched by target", "when not matched"})) {
    all.add(std::move(when));
    if (take("and")) all.add(sequence("AND", expression()));
    all.add(expect("then"));
    if (take("update set")) {
      all.add(sequence("UPDATE SET", take("*") ? "*" : assignments()));
      continue;
    }
    Node action = take_any({"update", "insert", "delete", "do nothing", "error"});
    if (!action) reject();
    const bool has_message = action.is("error") && !is_at_end() && !is_at("when");
    all.add(std::move(action));
    all.add(has_message ? expression() : take_any({"by name", "by position", "default values"}));
    all.add(take_any({"*"}));
    if (is_at("(")) all.add(in_parentheses(name_list()));
    if (!take("values (")) continue;
    all.add(sequence("VALUES (", list_of(&Parser::expression)));
    all.add(expect(")"));
  }
  return all;
}

Node Parser::column_definition() {
  if (is_at("like")) refuse("LIKE in CREATE TABLE", "Use CREATE TABLE … AS SELECT * FROM … LIMIT 0.");
  Node column = sequence();
  if (is_at_name() && !is_at("exclude (")) {
    column.add(name());
    if (!is_at_any({",", ")"})) column.add(stored_type());
  }
  std::size_t size = 0;
  while (at_ + size < tokens_.size() && !is_at(",", size) && !is_at(")", size)) size = after_brackets(size);
  column.add(verbatim(size));
  return column;
}

Node Parser::creation() {
  Node all = sequence("CREATE", take_any({"or replace"}));
  take("unlogged");
  const bool is_temporary = static_cast<bool>(take_any({"temporary", "temp", "local temporary", "local temp"}));
  if (is_at("materialized view"))
    refuse("A materialized view", "Make it an asset of a project, which keeps it up to date.");
  const Node kind = take_any({"table", "view"});
  if (!kind) return sequence(std::move(all), verbatim(tokens_.size()));
  all.add(kind);
  all.add(take_any({"if not exists"}));
  all.add(dotted_name(Kind::new_table));
  if (is_temporary) all.parts.back().value = "temporary";
  if (take("(")) {
    all.add(in_parentheses(list_of(&Parser::column_definition)));
    expect(")");
  }
  while (is_at_any({"partitioned by", "sorted by"})) all.add(verbatim(after_brackets(2)));
  if (is_temporary) take_any({"on commit drop", "on commit preserve rows"});
  if (take("as")) {
    all.add(sequence("AS", Node::of(Kind::operation, kind.is("table") ? "stored" : "view", query())));
    if (take("with no data")) all.parts.back().add("LIMIT 0");
    take("with data");
  }
  if (!is_at_end()) reject();
  return all;
}

Node Parser::alteration() {
  if (!take_any({"table", "view"})) return sequence("ALTER", verbatim(tokens_.size()));
  Node all = sequence("ALTER TABLE", take_any({"if exists"}));
  take("only");
  all.add(dotted_name(Kind::table));
  if (Node words = take_any({"add column if not exists", "add column", "add"}); words && !is_at(".", 1)) {
    all.add(sequence(std::move(words), column_definition()));
  } else if (words) {
    all.add(std::move(words));
  } else if (const std::size_t ahead = is_at("column", 1) ? 3 : 2;
             is_at("alter") && (is_at("type", ahead) || is_at("set data type", ahead))) {
    all.add(verbatim(ahead + (is_at("type", ahead) ? 1 : 3)));
    all.add(stored_type());
  }
  all.add(verbatim(tokens_.size()));
  return all;
}

}  // namespace lochan::dialect
