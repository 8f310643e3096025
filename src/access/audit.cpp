#include "access/audit.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"

namespace lochan::access {
namespace {

thread_local Refusals* current_refusals = nullptr;

// SQL and watermarks may quote values of any table.
void hide_values(Json& detail) {
  if (field(detail, "sql_text").is_string()) detail["sql_text"] = digest_of_sql(text_of(detail, "sql_text"));
  if (!field(detail, "watermark").is_null()) detail["watermark"] = {{"hidden", true}};
}

}  // namespace

void audit(Transaction& transaction, std::string_view event_type, const std::string& principal_id, const Scope& scope,
           const Json& detail) {
  transaction.insert("audit_events", {{"id", new_id()},
                                      {"occurred_at", iso_now()},
                                      {"principal_id", text_or_null(principal_id)},
                                      {"event_type", event_type},
                                      {"environment", text_or_null(scope.environment)},
                                      {"namespace", text_or_null(scope.namespace_path)},
                                      {"table_name", text_or_null(scope.table)},
                                      {"detail", detail}});
}

Json digest_of_sql(const std::string& sql) { return {{"sha256", sha256_hex(sql)}, {"length", character_count(sql)}}; }

metastore::Page list_audit_events(Transaction& transaction, const Caller& caller, const AuditFilter& filter,
                                  const metastore::PageRequest& request) {
  metastore::Listing listing(
      "audit",
      "id, occurred_at, principal_id, (SELECT name FROM principals AS p WHERE p.id = principal_id) AS principal, "
      "event_type, "
      "environment AS securable_environment, namespace AS securable_namespace, table_name AS securable_table, detail "
      "FROM audit_events",
      "seq", true);
  listing.where_given("event_type = ?", to_upper(filter.event_type));
  listing.where_given("lower(environment) = ?", to_lower(filter.environment));
  listing.where_given("principal_id = ?", filter.principal_id);
  listing.where_given("occurred_at >= ?", filter.since).where_given("occurred_at < ?", filter.until);
  metastore::Page page = listing.page(transaction, request);
  const bool reads_all_text = caller.may(Action::read_query_text, {});
  for (Json& event : page.items) {
    const Scope scope{.environment = text_or(event, "securable_environment"),
                      .namespace_path = text_or(event, "securable_namespace"),
                      .table = text_or(event, "securable_table")};
    event["securable_kind"] = to_string(scope.level());
    if (!reads_all_text && text_or(event, "principal_id") != caller.id) hide_values(event["detail"]);
  }
  return page;
}

Refusals::Refusals() { current_refusals = this; }
Refusals::~Refusals() { current_refusals = nullptr; }

void Refusals::note(Refusal refusal) {
  if (current_refusals != nullptr) current_refusals->noted.push_back(std::move(refusal));
}

}  // namespace lochan::access
