#include "worker/dbt/script.h"

#include <format>
#include <set>

#include "base/text.h"
#include "protocol/statements.h"

namespace lochan::worker::dbt {
namespace {

using Verb = engine::WriteFacts::Verb;

bool starts_with_any(const protocol::Statement& statement, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view words) { return statement.has(0, words); });
}

// A task is one transaction, a namespace comes with its first table, and the rest only serves DuckDB's own storage.
bool is_needless(const protocol::Statement& statement) {
  return starts_with_any(statement, {"begin", "start transaction", "commit", "end", "analyze", "vacuum", "checkpoint",
                                     "force checkpoint", "create index", "drop index", "create schema"});
}

void refuse_unsupported(const protocol::Statement& statement) {
  const auto refuse = [&](std::initializer_list<std::string_view> starts, const char* hint) {
    if (!starts_with_any(statement, starts)) return;
    const std::string_view text = std::string_view(statement.sql).substr(statement.tokens.front().offset);
    throw Error(ErrorKind::invalid,
                std::format("The statement {} is not supported.", excerpt(text.substr(0, text.find('\n')))), hint);
  };
  refuse({"create unique index"}, "Use a unique test.");
  refuse({"comment"}, "Give a description in the model's YAML.");
  refuse({"grant", "revoke"}, "Give rights with `lochan grant` or the access file.");
  refuse({"set", "reset", "pragma", "install", "load", "attach", "detach", "use", "call", "rollback", "drop schema"},
         "Remove it, or leave it out when target.database is 'lochan'.");
  refuse({"create macro", "create function", "create or replace macro", "create or replace function",
          "create temp macro", "create temporary macro"},
         "Write a macro of dbt's instead.");
  refuse({"copy", "export", "import"}, "Use `lochan load` or `lochan sql --output`.");
}

bool reads_only_columns(const protocol::Statement& statement) {
  const std::size_t count = statement.tokens.size();
  return statement.has(0, "describe") || (count > 4 && statement.has(count - 4, "where false limit 0"));
}

bool creates(Verb verb) { return verb == Verb::create || verb == Verb::create_as || verb == Verb::create_view; }

}  // namespace

std::vector<ScriptStatement> statements_in(std::string_view script) {
  std::vector<ScriptStatement> statements;
  for (const protocol::Statement& statement : protocol::split_statements(script)) {
    if (is_needless(statement)) continue;
    refuse_unsupported(statement);
    statements.push_back({engine::analyze_with_default_namespace(statement.sql), !reads_only_columns(statement)});
  }
  return statements;
}

Error write_to_other_table(const TableName& table) {
  return {ErrorKind::invalid,
          std::format("Changing {} is not supported, since a task publishes only its own table.", table.dotted()),
          "Make that table a model. A hook may use a table of its own if it drops it again."};
}

void check_hooks(const std::vector<project::RenderedHook>& hooks, std::vector<project::Problem>& problems) {
  std::set<std::pair<std::string, std::string>> made;  // By which model's hooks.
  for (const project::RenderedHook& hook : hooks) {
    try {
      for (const ScriptStatement& statement : statements_in(hook.sql)) {
        const auto& write = statement.facts.write;
        if (hook.table.empty() && (write || !statement.facts.tables.empty()))
          throw Error(ErrorKind::invalid, "Using a table outside a task is not supported.",
                      "Move it to a model or a post_hook.");
        if (!write || write->target.key() == to_lower(hook.table) || write->is_conditional) continue;
        if (creates(write->verb)) made.emplace(hook.table, write->target.key());
        if (!made.contains({hook.table, write->target.key()})) throw write_to_other_table(write->target);
      }
    } catch (const Error& error) {
      problems.push_back({hook.path, hook.line,
                          std::format("In {}: {}", hook.name, project::followed_by(error.what(), error.hint()))});
    }
  }
}

}  // namespace lochan::worker::dbt
