#include "sync/shape.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "base/text.h"

namespace lochan::sync {
namespace {

using connectors::SourceColumn;
using iceberg::Field;

struct Match {
  const Field* field = nullptr;
  bool is_renamed = false;
};

// Finds the stored field of each of the source's columns, by the surest sign first.
std::vector<Match> match_columns(const connectors::Table& table, const iceberg::Schema& schema, const Json& origin) {
  const Json& known = list_of(origin, "columns");
  std::vector<Match> matches(table.columns.size());
  std::set<int> taken;
  const auto take = [&](std::size_t column, const Field* field, bool is_renamed) {
    if (matches[column].field == nullptr && field != nullptr && taken.insert(field->id).second)
      matches[column] = {field, is_renamed};
  };
  const auto take_known = [&](std::size_t column, const Json& entry) {
    take(column, schema.find_by_id(iceberg::id_of(entry, "id")), text_of(entry, "name") != table.columns[column].name);
  };
  const auto match_by = [&](const char* key, auto member) {
    std::map<Json, const Json*> entries;
    for (const Json& entry : known) entries[field(entry, key)] = &entry;
    for (std::size_t i = 0; i < matches.size(); ++i) {
      if (const auto found = entries.find(Json(table.columns[i].*member)); found != entries.end())
        take_known(i, *found->second);
    }
  };
  const bool has_numbers = !table.id.empty() && text_or(origin, "table_id") == table.id;
  if (has_numbers) match_by("number", &SourceColumn::number);
  match_by("name", &SourceColumn::name);
  for (std::size_t i = 0; i < matches.size(); ++i) {
    if (matches[i].field == nullptr) take(i, schema.find(table.columns[i].name), true);
  }
  // With no numbers, a new name in the place and with the type of one that has gone is all that shows a rename.
  for (std::size_t i = 0; !has_numbers && known.size() == matches.size() && i < matches.size(); ++i) {
    const Field* before = schema.find_by_id(iceberg::id_of(known[i], "id"));
    if (before != nullptr && before->type == table.columns[i].type) take_known(i, known[i]);
  }
  return matches;
}

class Follower {
 public:
  Follower(const connectors::Table& table, const Stored& stored, Fate fate)
      : table_(table),
        before_(stored.schema.value_or(iceberg::Schema())),
        fate_(fate),
        is_new_(!stored.schema),
        matches_(match_columns(table, before_, stored.origin)) {
    shape_.evolved = {.schema = {.id = before_.id}, .last_column_id = stored.last_column_id};
  }

  Shape follow() {
    std::vector<Field> left_over;
    for (const Field& field : before_.fields) {
      const auto match = std::ranges::find(matches_, &field, &Match::field);
      if (match == matches_.end() ? keep_without_source(field) : !match->is_renamed)
        names_.insert(to_lower(field.name));
      if (match == matches_.end() && fate_ == Fate::kept) left_over.push_back(field);
    }
    std::vector<Field>& fields = shape_.evolved.schema.fields;
    for (std::size_t i = 0; i < matches_.size(); ++i) {
      const SourceColumn& column = table_.columns[i];
      const Field& field = fields.emplace_back(field_for(column, matches_[i]));
      shape_.read.push_back({.id = field.id, .name = field.name, .type = column.type});
      shape_.origin["columns"].push_back({{"id", field.id}, {"name", column.name}, {"number", column.number}});
    }
    fields.insert(fields.end(), left_over.begin(), left_over.end());
    iceberg::check_fields(fields);
    shape_.evolved.changed = fields != before_.fields;
    return std::move(shape_);
  }

 private:
  bool keep_without_source(const Field& field) {
    if (fate_ == Fate::updated) {
      throw Error(ErrorKind::schema_mismatch,
                  std::format("The source has no column {}, so updated rows would lose their values of it.",
                              excerpt(field.name)));
    }
    if (fate_ == Fate::replaced) shape_.evolved.diff.dropped.push_back(field.name);
    shape_.notices.push_back(std::format("The source has no column {}, so it {}.", excerpt(field.name),
                                         fate_ == Fate::kept ? "is NULL in new rows" : "is dropped"));
    return fate_ == Fate::kept;
  }

  // Names that differ only in case are one name to most readers.
  std::string free_name(const std::string& wanted) {
    std::string name = wanted;
    for (int number = 2; !names_.insert(to_lower(name)).second; ++number) name = std::format("{}_{}", wanted, number);
    if (name != wanted)
      shape_.notices.push_back(std::format("The column {} is stored as {}.", excerpt(wanted), excerpt(name)));
    return name;
  }

  Field field_for(const SourceColumn& column, const Match& match) {
    iceberg::SchemaDiff& diff = shape_.evolved.diff;
    if (match.field == nullptr) {
      Field added{.id = ++shape_.evolved.last_column_id, .name = free_name(column.name), .type = column.type};
      if (!is_new_)
        shape_.notices.push_back(std::format("The column {} is new.", excerpt(diff.added.emplace_back(added.name))));
      return added;
    }
    Field field = *match.field;
    field.required = false;
    if (match.is_renamed) field.name = free_name(column.name);
    if (field.name != match.field->name) {
      shape_.notices.push_back(std::format("The column {} is now {}.", excerpt(match.field->name),
                                           excerpt(diff.renamed.emplace_back(field.name))));
    }
    if (field.type == column.type || iceberg::widens(column.type, field.type)) return field;
    const std::string change = std::format("The column {} has changed from {} to {}", excerpt(field.name),
                                           iceberg::type_name(field.type), iceberg::type_name(column.type));
    if (!iceberg::widens(field.type, column.type)) {
      if (fate_ != Fate::replaced)
        throw Error(ErrorKind::schema_mismatch, change + ", which the rows already copied cannot follow.");
      field.id = ++shape_.evolved.last_column_id;
    }
    shape_.notices.push_back(change + '.');
    diff.retyped.push_back(field.name);
    field.type = column.type;
    return field;
  }

  const connectors::Table& table_;
  iceberg::Schema before_;
  Fate fate_;
  bool is_new_;
  std::vector<Match> matches_;
  std::set<std::string> names_;
  Shape shape_;
};

}  // namespace

Shape follow_source(const connectors::Table& table, const std::string& database, const Stored& stored, Fate fate) {
  Shape shape = Follower(table, stored, fate).follow();
  shape.origin.update(
      {{"database", database}, {"schema", table.schema}, {"table", table.name}, {"table_id", table.id}});
  return shape;
}

}  // namespace lochan::sync
