#include "worker/inputs.h"

#include "base/text.h"
#include "protocol/errors.h"

namespace lochan::worker {
namespace {

engine::Relation relation_of(const Json& json) {
  engine::Relation relation{.name = {.namespace_path = text_of(json, "namespace"), .name = text_of(json, "name")},
                            .description = text_or(json, "description"),
                            .view_sql = text_or(json, "view_sql")};
  if (relation.view_sql.empty()) {
    relation.fields = iceberg::schema_from_json(json["columns"]).fields;
  } else {
    for (const Json& column : json["columns"]) {
      relation.view_columns.push_back({.name = text_of(column, "name"), .type = text_of(column, "type")});
    }
  }
  if (const Json& snapshot = field(json, "snapshot"); !snapshot.is_null()) {
    relation.snapshot = *iceberg::snapshot_from_json(snapshot);
  }
  return relation;
}

}  // namespace

Inputs::Inputs(Job& job, const Request& request) : job_(job) {
  if (request.tables.empty() && !request.lists_catalog && !request.has_target) return;
  answer_ = job.resolve({{"tables", request.tables}, {"list", request.lists_catalog}, {"target", request.has_target}});
  if (!request.lists_catalog) return;
  std::vector<engine::Relation> listed;
  for (const Json& each : list_of(answer_["listing"], "relations")) listed.push_back(relation_of(each));
  job.session().provide_listing(texts_of(answer_["listing"], "namespaces"), std::move(listed));
}

const Json& Inputs::relation(const std::string& table) const {
  const Json& found = field(field(answer_, "relations"), to_lower(table));
  if (found.contains("error")) throw protocol::error_from_json(found["error"]);
  return found;
}

void Inputs::open(std::span<const std::string> tables) {
  std::vector<std::string> wanted(tables.rbegin(), tables.rend());
  while (!wanted.empty()) {
    const std::string key = to_lower(wanted.back());
    wanted.pop_back();
    if (opened_.contains(key)) continue;
    const Json& json = relation(key);
    engine::Relation opened = relation_of(json);
    names_.push_back(opened.name.dotted());
    sources_.push_back({{"id", json["id"]}, {"snapshot_id", opened.snapshot ? Json(opened.snapshot->id) : Json()}});
    stage(std::move(opened));
    for (std::string& beneath : texts_of(json, "view_reads")) wanted.push_back(std::move(beneath));
  }
}

void Inputs::stage(engine::Relation relation) {
  opened_.insert(relation.name.key());
  job_.session().provide(std::move(relation));
}

}  // namespace lochan::worker
