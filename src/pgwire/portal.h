#pragma once

#include "pgwire/backend.h"
#include "pgwire/messages.h"
#include "protocol/statements.h"

namespace lochan::pgwire {

using protocol::split_statements;
using protocol::Statement;
using protocol::Token;

// A statement with its parameters, and then its rows. A cursor is one too.
struct Portal {
  // An answer of texts that needs no worker.
  void answer_with(std::span<const std::string> names, std::span<const std::vector<std::string>> rows);
  [[nodiscard]] Message description() const;
  // Hands over whole DataRow or CopyData messages, at most `rows_max` unless that is 0, and returns how many.
  std::int64_t take_rows(std::int64_t rows_max, const std::function<void(std::string_view)>& use);

  std::shared_ptr<const Statement> statement;  // Null for an empty one.
  std::vector<model::PostgresParameter> parameters;
  std::vector<int> formats;
  std::optional<model::CopyFormat> copy;
  Texts copied_columns;
  std::optional<std::vector<model::PostgresColumn>> promised_columns;  // As its prepared statement was described.
  std::optional<Answer> answer;
  bool outlasts_transaction = false;

 private:
  bool read_more();  // False at the end of the rows.

  std::string held_;  // Read, and not yet handed over.
};

std::shared_ptr<const Statement> only_statement(std::string_view sql);
SqlError bad_syntax(const Statement& statement);

Message describe_columns(const Answer& answer, std::span<const int> formats);

}  // namespace lochan::pgwire
