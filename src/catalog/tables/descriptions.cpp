#include "catalog/tables/descriptions.h"

#include <format>

#include "access/policies/protection.h"
#include "base/codec.h"
#include "base/text.h"
#include "catalog/commit/commits.h"
#include "catalog/tables/search.h"

namespace lochan::catalog {
namespace {

constexpr std::size_t description_characters_max = 4000;

std::string text_in(const model::Docs& docs, const std::string& column) {
  if (column.empty()) return docs.description;
  const auto found = docs.columns.find(to_lower(column));
  return found == docs.columns.end() ? "" : found->second;
}

void check_description(const std::string& text) {
  if (trim(text).empty())
    throw Error(ErrorKind::invalid, "A description cannot be blank.", "Remove an edit with --reset.");
  if (character_count(text) > description_characters_max) {
    throw Error(ErrorKind::invalid,
                std::format("A description has at most {}.", counted(description_characters_max, "character")),
                "Write less.");
  }
}

model::Table require_describable(Transaction& transaction, const Actor& actor, const TableName& name) {
  model::Table table = require_table(transaction, actor, name.dotted());
  if (table.owner_id != actor.caller.id || actor.caller.task_token)
    actor.caller.require(Action::drop_table, actor.scope_of(table));
  return table;
}

// Sets the text of the column or, if that is empty, of the table.
void set_text(Transaction& transaction, const Actor& actor, const model::Table& table, model::Docs& docs,
              const std::string& column, const std::optional<std::string>& text) {
  if (text) check_description(*text);
  actor.audit(transaction, column.empty() ? "TABLE_DESCRIBED" : "COLUMN_DESCRIBED", table.name,
              {{"table", table.name.dotted()},
               {"column", text_or_null(column)},
               {"old_length", character_count(text_in(docs, column))},
               {"new_length", character_count(text.value_or(""))},
               {"reset", !text}});
  (column.empty() ? docs.description : docs.columns[to_lower(column)]) = text.value_or("");
}

}  // namespace

api::Description description_of(const model::Table& table, const std::string& column) {
  if (std::string text = text_in(table.edited_docs, column); !text.empty())
    return {std::move(text), api::DescriptionSource::edited};
  if (std::string text = text_in(table.project_docs, column); !text.empty())
    return {std::move(text), api::DescriptionSource::project};
  return {};
}

model::Docs docs_of(const model::Table& table) {
  model::Docs docs{description_of(table).description, table.project_docs.columns};
  for (const auto& [column, text] : table.edited_docs.columns) {
    if (!text.empty()) docs.columns[column] = text;
  }
  return docs;
}

api::Table describe(Transaction& transaction, const Actor& actor, const TableName& name,
                    const std::optional<std::string>& column, const std::optional<std::string>& text) {
  model::Table table = require_describable(transaction, actor, name);
  set_text(transaction, actor, table, table.edited_docs,
           column ? require_column(table, *column, ErrorKind::not_found) : "", text);
  stores::update(transaction, table.id, {{&model::TableIdentity::edited_docs, table.edited_docs}});
  index_for_search(transaction, actor.environment, table.id);
  return show_table(transaction, actor, table);
}

void comment_on(Transaction& transaction, const Actor& actor, const TableName& name, const work::Comment& comment,
                const CommitId& id) {
  model::Table table = require_describable(transaction, actor, name);
  access::admit_write(transaction, actor, "comment", table.name);
  const std::string column = comment.column.empty() ? "" : require_column(table, comment.column, ErrorKind::not_found);
  if (!text_in(table.edited_docs, column).empty())
    throw Error(ErrorKind::conflict, "An edited description would hide this comment.",
                "Remove it first with `lochan table describe --reset`.");
  set_text(transaction, actor, table, table.project_docs, column,
           trim(comment.text).empty() ? std::nullopt : std::optional(comment.text));
  revise_head(transaction, actor.environment, table, id);
  index_for_search(transaction, actor.environment, table.id);
}

}  // namespace lochan::catalog
