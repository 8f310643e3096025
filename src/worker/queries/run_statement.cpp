#include "worker/queries/run_statement.h"

#include <format>

#include "base/invariant.h"
#include "base/text.h"
#include "engine/postgres_dialect.h"
#include "worker/write/table_write.h"
#include "worker/write/view_plan.h"

namespace lochan::worker {
namespace {

using Verb = engine::WriteFacts::Verb;
using iceberg::Evolution;
using iceberg::WriteKind;

model::WriteMode mode_of(Verb verb) {
  using model::WriteMode;
  switch (verb) {
    case Verb::insert:
      return WriteMode::insert;
    case Verb::update:
      return WriteMode::update;
    case Verb::remove:
      return WriteMode::delete_;
    case Verb::merge:
      return WriteMode::merge;
    case Verb::create:
    case Verb::create_as:
    case Verb::create_schema:
      return WriteMode::create;
    case Verb::create_view:
      return WriteMode::view;
    case Verb::drop_table:
    case Verb::drop_view:
    case Verb::drop_schema:
      return WriteMode::drop;
    case Verb::alter_column:
    case Verb::alter_layout:
    case Verb::comment:
      return WriteMode::alter;
    case Verb::rename:
      return WriteMode::rename;
  }
  break_invariant("a verb is one of those listed");
}

// A release outlasts making the table again by the same query.
std::string program_of(std::string_view sql) {
  sql = trim(sql);
  for (const std::string_view start : {"create or replace table ", "create table if not exists ", "create table "}) {
    if (to_lower(sql.substr(0, start.size())) == start) return std::string(sql.substr(start.size()));
  }
  return std::string(sql);
}

void create(Job& job, TableWrite& table, const std::string& sql, const engine::WriteFacts& write) {
  table.set_layout(write.layout);
  if (write.verb == Verb::create_as) {
    table.write(*job.session().query_for_write(sql, {}), Evolution::full, {});
  } else {
    table.follow(job.session().declared_columns(sql), Evolution::full, {});
  }
}

void change(Job& job, TableWrite& table, const std::string& sql, const engine::WriteFacts& write) {
  const Target& target = table.target();
  if (!target.is_published) {
    throw Error(ErrorKind::not_published,
                std::format("The table {} is not published: its first build failed a check.", target.name.dotted()));
  }
  if (write.verb != Verb::insert) target.require_no_policy("would change what they cannot see");
  const iceberg::Schema& schema = target.metadata.schema();
  if (write.verb == Verb::insert) {
    table.write(*job.session().query_for_write(sql, schema), Evolution::exact, {});
  } else if (write.verb == Verb::alter_column) {
    table.set_schema(iceberg::alter_schema(schema, target.metadata.last_column_id, job.session().alteration(sql)));
  } else if (write.verb == Verb::alter_layout) {
    table.set_layout(write.layout);
  } else {
    table.write_changes(*job.session().query_for_write(sql, schema));
  }
}

bool creates_table(Verb verb) { return verb == Verb::create || verb == Verb::create_as || verb == Verb::create_view; }

TableName target_of(const engine::WriteFacts& write) {
  return {write.target.namespace_path, write.target.name.empty() ? "*" : write.target.name};
}

// For a statement that touches no file.
std::optional<work::Change> catalog_change_of(Job& job, const engine::WriteFacts& write) {
  if (write.verb == Verb::drop_table || write.verb == Verb::drop_view)
    return work::Drop{write.verb == Verb::drop_view, write.cascades};
  if (write.verb == Verb::create_schema || write.verb == Verb::drop_schema)
    return work::NamespaceChange{write.verb == Verb::drop_schema, write.cascades,
                                 engine::speaks_postgres(job.session())};
  if (write.verb == Verb::comment) return work::Comment{write.commented_column, write.comment};
  if (write.verb != Verb::rename) return std::nullopt;
  const TableName renamed{.namespace_path = write.target.namespace_path, .name = write.new_name};
  check_table_name(renamed);
  return work::Rename{renamed};
}

void run(Job& job, const std::string& sql, const engine::StatementFacts& facts, const engine::WriteFacts& write,
         model::WriteOutcome outcome) {
  const bool creates = creates_table(write.verb);
  job.name_target(target_of(write), !creates);
  if (auto edit = catalog_change_of(job, write)) {
    job.finish({.outcome = std::move(outcome), .change = work::TableChange{.change = std::move(*edit)}});
    return;
  }
  Inputs inputs(job, {.tables = facts.tables, .lists_catalog = facts.lists_catalog, .has_target = true});
  if (creates && inputs.target().kind && !write.may_replace) {
    if (!write.is_conditional) {
      throw Error(
          ErrorKind::already_exists, std::format("The table '{}' already exists.", write.target.dotted()),
          write.verb == Verb::create_view ? "Use CREATE OR REPLACE VIEW." : "Use CREATE OR REPLACE TABLE, or INSERT.");
    }
    job.finish({.outcome = outcome});
    return;
  }
  inputs.open(facts.tables);
  static_cast<model::OpenedTables&>(outcome) = inputs.opened();
  if (write.verb == Verb::create_view) {
    job.finish({.outcome = std::move(outcome), .change = plan_view(job, inputs, write.target, write.view_sql, facts)});
    return;
  }
  Target target(write.target, inputs.target());
  WriteKind kind = write.verb == Verb::insert || creates ? WriteKind::append : WriteKind::change;
  if (creates && target.exists) kind = WriteKind::replace;
  TableWrite table(job, std::move(target), kind);
  (creates ? create : change)(job, table, sql, write);
  if (!facts.tables.empty() && table.row_count() + (creates ? 1 : 0) > 0 && write.verb != Verb::remove) {
    const auto trace = [&] { return engine::trace_write(job.session(), sql, table.reshaped().schema()); };
    table.derive(inputs, {program_of(sql), facts.tables, try_trace(job, trace)});
  }
  table.lineage.is_edit = write.verb == Verb::update || write.verb == Verb::remove || write.verb == Verb::merge;

  std::vector<model::TableRead> sources = inputs.sources();
  std::erase_if(sources, [&](const model::TableRead& source) { return source.id == inputs.target().id; });
  Basis basis = inputs.has_opened(write.target) ? Basis::snapshot : Basis::none;
  if (kind == WriteKind::change && basis == Basis::snapshot) basis = Basis::rows;
  table.commit(std::move(outcome), sources, basis);
}

}  // namespace

void run_statement(Job& job, const std::string& sql, const engine::StatementFacts& facts,
                   const engine::WriteFacts& write) {
  const model::WriteOutcome outcome{.statement_target =
                                        model::StatementTarget{.table = target_of(write), .mode = mode_of(write.verb)}};
  try {
    run(job, sql, facts, write, outcome);
  } catch (const Error& error) {
    const bool is_needless = write.verb == Verb::create_schema
                                 ? error.kind() == ErrorKind::already_exists
                                 : write.verb >= Verb::alter_column && error.kind() == ErrorKind::not_found;
    if (!write.is_conditional || !is_needless) throw;
    job.finish({.outcome = outcome});
  }
}

std::unique_ptr<engine::Rows> bind_statement(Job& job, const std::string& sql, const engine::StatementFacts& facts,
                                             const engine::WriteFacts& write) {
  if (write.verb > Verb::merge && write.verb != Verb::create_as) return nullptr;
  const bool creates = write.verb == Verb::create_as;
  job.name_target(write.target, !creates);
  Inputs inputs(job, {.tables = facts.tables, .lists_catalog = facts.lists_catalog, .has_target = true});
  inputs.open(facts.tables);
  return job.session().query_for_write(
      sql, creates ? iceberg::Schema() : Target(write.target, inputs.target()).metadata.schema());
}

}  // namespace lochan::worker
