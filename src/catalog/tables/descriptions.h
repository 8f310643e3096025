#pragma once

#include <optional>
#include <string>

#include "catalog/tables/tables.h"
#include "protocol/work/change.h"

// A table and each of its columns have two sources of text: the project's header, and an edit, which wins.
namespace lochan::catalog {

// Of the column, or of the table if `column` is empty.
api::Description description_of(const model::Table& table, const std::string& column = {});
// All the texts that hold.
model::Docs docs_of(const model::Table& table);

// An absent `text` removes the edit.
api::Table describe(Transaction& transaction, const Actor& actor, const TableName& name,
                    const std::optional<std::string>& column, const std::optional<std::string>& text);
// COMMENT ON sets the text that a header would. Unlike an edit, that belongs to a version, and so can be rolled back.
void comment_on(Transaction& transaction, const Actor& actor, const TableName& name, const work::Comment& comment,
                const CommitId& id);

}  // namespace lochan::catalog
