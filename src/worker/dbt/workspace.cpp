#include "worker/dbt/workspace.h"

#include <format>

#include "base/text.h"
#include "engine/data_files.h"
#include "engine/exact_types.h"
#include "engine/results.h"
#include "worker/programs/programs.h"

namespace lochan::worker::dbt {
namespace {

using iceberg::Evolution;
using model::TableKind;

constexpr std::size_t result_rows_max = 1'000'000;

// dbt asks after these for every model, and no task leaves one behind.
bool is_dbts_own(const TableName& name) { return name.name.contains("__dbt_"); }

Error missing_table(const std::string& name) {
  return {ErrorKind::invalid, std::format("The table {} does not exist.", name)};
}

}  // namespace

Workspace::Workspace(Job& job, Inputs& inputs, std::optional<TableName> own)
    : job_(job), inputs_(inputs), own_(std::move(own)), origins_(job, inputs) {}

std::optional<TableKind> Workspace::published_kind() const {
  const work::ResolvedTarget& target = inputs_.target();
  return target.state == model::TableState::not_published ? std::nullopt : target.kind;
}

std::optional<TableKind> Workspace::find(const TableName& name, bool is_users) {
  varies_ = varies_ || (is_users && is_own(name) && task_of(job_).asset->write == project::Write::replace);
  if (const auto entry = entries_.find(name.key()); entry != entries_.end()) {
    if (entry->second.is_dropped) return std::nullopt;
    return entry->second.view_sql.empty() ? TableKind::table : TableKind::view;
  }
  if (is_own(name)) return published_kind();
  if (is_dbts_own(name) && !is_users) return std::nullopt;
  if (const auto kind = inputs_.staged_kind(name)) return kind;
  inputs_.add({name.dotted()}, false);
  if (const work::Relation* found = inputs_.find(name.dotted()); found->error) {
    varies_ = true;
    if (inputs_.is_absent(name.dotted())) return std::nullopt;
  }
  inputs_.open(std::array{name.dotted()});
  return inputs_.relation(name.dotted()).view_sql.empty() ? TableKind::table : TableKind::view;
}

bool Workspace::reads_draft(const Texts& tables) const {
  return std::ranges::any_of(tables, [&](const std::string& table) { return entries_.contains(to_lower(table)); });
}

bool Workspace::reaches(const Texts& tables, const TableName& name) const {
  return std::ranges::any_of(tables, [&](const std::string& table) {
    const auto entry = entries_.find(to_lower(table));
    return to_lower(table) == name.key() || (entry != entries_.end() && reaches(entry->second.view_reads, name));
  });
}

void Workspace::use_old_rows() {
  if (published_kind() == TableKind::table)
    Target(*own_, inputs_.target()).require_no_policy("would go on from rows that they cannot all see");
  const auto entry = entries_.find(own_->key());
  has_used_old_rows_ =
      has_used_old_rows_ || entry == entries_.end() || !entry->second.table || !entry->second.table->lineage.is_whole;
}

Texts Workspace::open(const Texts& tables, bool lists_catalog, bool reads_rows) {
  Texts stored;
  bool reads_own = false;
  for (Texts unseen = tables; !unseen.empty();) {
    const std::string table = std::move(unseen.back());
    unseen.pop_back();
    const auto entry = entries_.find(to_lower(table));
    if (entry == entries_.end()) {
      stored.push_back(table);
      continue;
    }
    if (entry->second.is_dropped) throw missing_table(table);
    unseen.insert(unseen.end(), entry->second.view_reads.begin(), entry->second.view_reads.end());
    reads_own = reads_own || (own_ && entry->first == own_->key());
    has_used_old_rows_ = has_used_old_rows_ || (reads_rows && entry->second.is_former);
    reads_own = reads_own || entry->second.is_former;
  }
  inputs_.add(stored, lists_catalog);
  inputs_.open(stored);
  varies_ = varies_ || lists_catalog;
  if (!own_) return stored;
  const auto is_own_table = [&](const work::Relation* each) { return is_own(each->name); };
  if (reads_rows && (reads_own || std::ranges::any_of(inputs_.with_those_beneath(stored), is_own_table)))
    use_old_rows();
  std::erase_if(stored, [&](const std::string& table) { return to_lower(table) == own_->key(); });
  return stored;
}

Answer Workspace::run(std::string_view script, bool is_users) {
  Answer answer;
  for (const ScriptStatement& statement : statements_in(script)) {
    answer = {};
    const engine::StatementFacts& facts = statement.facts;
    if (facts.write) {
      write(statement, *facts.write, is_users);
      continue;
    }
    const Texts stored = open(facts.tables, facts.lists_catalog, statement.reads_rows);
    if (is_users && statement.reads_rows) {
      const bool is_plain = !reads_draft(facts.tables);
      origins_.note_values(is_plain ? statement.sql : "", is_plain ? facts.tables : stored);
      if (!is_plain) origins_.note_other_code();
    }
    const auto rows = job_.session().query(statement.sql);
    answer = {.columns = rows->columns(), .rows = engine::text_rows(job_.session(), *rows, result_rows_max + 1)};
    if (answer.rows.size() > result_rows_max) {
      throw Error(ErrorKind::invalid,
                  std::format("A template's query gives more than {}.", counted(result_rows_max, "row")),
                  "Join that table in the model's SQL instead.");
    }
  }
  return answer;
}

std::unique_ptr<engine::Rows> Workspace::query(std::string_view sql) {
  const engine::QualifiedStatement statement = engine::analyze_with_default_namespace(sql);
  origins_.note_write(open(statement.facts.tables, statement.facts.lists_catalog, true));
  origins_.note_other_code();
  return job_.session().query(statement.sql);
}

void Workspace::trace(std::string_view sql) {
  const engine::QualifiedStatement statement = engine::analyze_with_default_namespace(sql);
  const Texts& tables = statement.facts.tables;
  const Texts stored = open(tables, statement.facts.lists_catalog, true);
  const bool is_plain = !reads_draft(tables);
  origins_.note_model(is_plain ? statement.sql : "", is_plain ? tables : stored);
}

void Workspace::take(const TableName& name, engine::Rows& rows) {
  if (!is_dbts_own(name)) throw write_to_other_table(name);
  origins_.note_other_code();
  fill(name, rows);
}

void Workspace::require_writable(const TableName& name) {
  if (is_own(name) || is_dbts_own(name) || entries_.contains(name.key())) return;
  inputs_.add({name.dotted()}, false);
  if (!inputs_.is_absent(name.dotted()) || inputs_.staged_kind(name)) throw write_to_other_table(name);
}

void Workspace::write(const ScriptStatement& statement, const engine::WriteFacts& facts, bool is_users) {
  using enum engine::WriteFacts::Verb;
  const TableName& name = facts.target;
  require_writable(name);
  const bool is_there = (is_own(name) || entries_.contains(name.key())) && find(name, false);
  const bool is_creation = facts.verb == create || facts.verb == create_as || facts.verb == create_view;
  if (is_creation ? is_there && !facts.may_replace : !is_there) {
    if (facts.is_conditional) return;
    throw is_there ? Error(ErrorKind::invalid, std::format("The table {} exists already.", name.dotted()))
                   : missing_table(name.dotted());
  }
  if (facts.verb == drop_table || facts.verb == drop_view) return drop(name);
  origins_.note_write(open(statement.facts.tables, statement.facts.lists_catalog, facts.verb != create_view));
  // Removing rows moves no value, unless another table decides which.
  if (is_users && facts.verb != alter_layout && (facts.verb != remove || statement.facts.tables.size() > 1))
    origins_.note_other_code();
  if (is_creation) {
    this->create(statement, facts);
  } else if (facts.verb == rename) {
    this->rename(name, {name.namespace_path, facts.new_name});
  } else {
    change(statement.sql, facts);
  }
}

TableWrite& Workspace::emptied(const TableName& name) {
  Entry& entry = entries_[name.key()];
  entry = {.table = std::move(entry.table)};
  if (entry.table) {
    entry.table->begin_again();
  } else {
    entry.table = std::make_unique<TableWrite>(
        job_, is_own(name) ? Target(name, inputs_.target()) : Target::scratch(name, job_.temporary_folder()),
        iceberg::WriteKind::replace);
  }
  entry.table->keep_exact_types();
  return *entry.table;
}

void Workspace::show(const TableName& name) {
  const Entry& entry = entries_.at(name.key());
  inputs_.stage_draft(entry.view_sql.empty() ? entry.table->draft()
                                             : engine::Relation{.name = name, .view_sql = entry.view_sql});
}

void Workspace::fill(const TableName& name, engine::Rows& rows) {
  emptied(name).write(rows, Evolution::full, {});
  show(name);
}

void Workspace::create(const ScriptStatement& statement, const engine::WriteFacts& facts) {
  using enum engine::WriteFacts::Verb;
  const TableName& name = facts.target;
  if (facts.verb == create_view) {
    if (reaches(statement.facts.tables, name))
      throw Error(ErrorKind::invalid, std::format("The view {} would read itself.", name.dotted()));
    Entry& entry = entries_[name.key()];
    entry = {.table = std::move(entry.table), .view_sql = facts.view_sql, .view_reads = statement.facts.tables};
  } else if (facts.verb == create_as) {
    const auto rows = job_.session().query_for_write(statement.sql, {});
    TableWrite& table = emptied(name);
    table.set_layout(facts.layout);
    table.write(*rows, Evolution::full, {});
  } else {
    emptied(name).follow(job_.session().declared_columns(statement.sql, true), Evolution::full, {});
  }
  entries_.at(name.key()).is_temporary = facts.is_temporary;
  show(name);
}

void Workspace::change(const std::string& sql, const engine::WriteFacts& facts) {
  using enum engine::WriteFacts::Verb;
  const TableName& name = facts.target;
  if (is_own(name)) use_old_rows();
  const auto [place, is_new] = entries_.try_emplace(name.key());
  Entry& entry = place->second;
  if (is_new)
    entry.table = std::make_unique<TableWrite>(job_, Target(name, inputs_.target()), iceberg::WriteKind::change);
  if (!entry.view_sql.empty() || entry.is_former || facts.verb == comment)
    throw Error(ErrorKind::invalid, std::format("{} cannot be changed in this way.", name.dotted()));
  TableWrite& table = *entry.table;
  table.keep_exact_types();
  if (facts.verb == insert) {
    table.write_rows(*job_.session().query_for_write(sql, table.reshaped().schema()));
  } else if (facts.verb == alter_column) {
    alter(sql, name, table);
  } else if (facts.verb == alter_layout) {
    table.set_layout(facts.layout);
  } else {
    engine::Relation stored = table.draft();
    stored.has_exact_types = false;
    inputs_.stage_draft(std::move(stored));
    table.write_changes(*job_.session().query_for_write(sql, table.reshaped().schema()));
  }
  show(name);
}

// Iceberg changes only some types in place, so for the others the rows are written again.
void Workspace::alter(const std::string& sql, const TableName& name, TableWrite& table) {
  const iceberg::Alteration alteration = job_.session().alteration(sql);
  const iceberg::TableMetadata shape = table.reshaped();
  const iceberg::Field wanted = job_.session().altered_column(sql);
  const iceberg::Field* column = shape.schema().find(wanted.name);
  if (alteration.kind != iceberg::Alteration::Kind::widen || column == nullptr ||
      iceberg::widens(column->type, wanted.type)) {
    iceberg::EvolvedSchema schema = iceberg::alter_schema(shape.schema(), shape.last_column_id, alteration);
    if (!schema.changed) return;
    for (iceberg::Field& each : schema.schema.fields)
      each.doc = to_lower(each.name) == to_lower(wanted.name) ? wanted.doc : each.doc;
    table.set_schema(std::move(schema));
    return;
  }
  origins_.note_other_code();
  show(name);
  const std::string type = wanted.doc.empty() ? engine::sql_type(wanted.type) : engine::exact_type_of(wanted);
  fill(name, *job_.session().query(std::format("SELECT * REPLACE (CAST({0} AS {1}) AS {0}) FROM {2}",
                                               sql_identifier(column->name), type, name.sql())));
}

void Workspace::rename(const TableName& from, const TableName& to) {
  require_writable(to);
  if ((is_own(to) || entries_.contains(to.key())) && find(to, false))
    throw Error(ErrorKind::invalid, std::format("The table {} exists already.", to.dotted()));
  if (const auto entry = entries_.find(from.key()); entry == entries_.end()) {
    // dbt puts the published table aside only to drop it, so it is not copied.
    inputs_.add({from.dotted()}, false);
    engine::Relation former = inputs_.shape(from.dotted());
    former.name = to;
    entries_[to.key()] = {.view_sql = former.view_sql, .is_former = true};
    inputs_.stage_draft(std::move(former));
  } else if (!entry->second.view_sql.empty()) {
    entries_[to.key()] = {.view_sql = entry->second.view_sql, .view_reads = entry->second.view_reads};
    show(to);
  } else {
    open({from.dotted()}, false, true);
    fill(to, *job_.session().query("FROM " + from.sql()));
  }
  drop(from);
}

// Its files stay until the end, since they may share their folder with those of the next table of that name.
void Workspace::drop(const TableName& name) {
  Entry& entry = entries_[name.key()];
  entry = {.table = std::move(entry.table), .is_dropped = true};
}

Workspace::Outcome Workspace::finish() {
  for (const auto& [key, entry] : entries_) {
    const TableName name = TableName::parse(key);
    if (!entry.is_dropped && !entry.is_temporary && !is_own(name) && !is_dbts_own(name))
      throw write_to_other_table(name);
  }
  const auto entry = entries_.find(own_.value().key());
  if (entry == entries_.end() && published_kind() == TableKind::table)
    return {.table = std::make_unique<TableWrite>(job_, Target(*own_, inputs_.target()), iceberg::WriteKind::change)};
  if (entry == entries_.end() || entry->second.is_dropped) return {};
  if (reads_draft(entry->second.view_reads))
    throw Error(ErrorKind::invalid, "The view reads a table that lasts only as long as its task.");
  if (!entry->second.view_sql.empty()) return {.view_sql = entry->second.view_sql};
  return {.table = std::move(entry->second.table)};
}

}  // namespace lochan::worker::dbt
