#include "pipelines/notifications.h"

#include <array>
#include <format>
#include <future>

#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"
#include "catalog/secrets.h"
#include "protocol/webhook.h"

namespace lochan::pipelines {
namespace {

constexpr std::array retry_gaps{Seconds(30), Seconds(120), Seconds(600), Seconds(1800)};
constexpr std::int64_t deliveries_max = std::ssize(retry_gaps) + 1;
constexpr Seconds sending_limit{60};  // After this, the server that took an attempt is thought to have died.
constexpr std::int64_t sent_at_once = 8;
constexpr std::int64_t names_told_max = 50;

Json deliveries_where(Transaction& transaction, std::string_view condition, Transaction::Values values) {
  return transaction.rows(
      std::format("SELECT id, event, state, attempts, {} AS max_attempts, last_result, delivered_at, job, repository, "
                  "run_id, next_attempt_at FROM notifications WHERE {} ORDER BY seq",
                  deliveries_max, condition),
      values);
}

std::string add_notification(Transaction& transaction, const catalog::Environment& environment, const Json& job,
                             Json facts) {
  std::string id = new_id();
  facts.update({{"delivery_id", id},
                {"environment", environment.name},
                {"job", job["name"]},
                {"repository", job["repository"]},
                {"version", 1}});
  transaction.insert("notifications", {{"id", id},
                                       {"environment_id", environment.id},
                                       {"repository", job["repository"]},
                                       {"job", job["name"]},
                                       {"run_id", facts["event"] == "test" ? Json() : facts["run_id"]},
                                       {"event", facts["event"]},
                                       {"webhook", job["spec"]["webhook"]},
                                       {"format", job["spec"]["notify_format"]},
                                       {"facts", facts},
                                       {"state", "pending"},
                                       {"next_attempt_at", iso_now()},
                                       {"created_at", iso_now()}});
  transaction.signal(notifications_topic);
  return id;
}

protocol::WebhookResult attempt_delivery(catalog::Lake& lake, const Settings& settings, const Json& row) {
  try {
    const Json secret = lake.metastore.read([&](Transaction& transaction) {
      return catalog::open_environment_secret(
          transaction, {.id = text_of(row, "environment_id"), .name = text_of(row["facts"], "environment")},
          lake.master_key(), text_of(row, "webhook"));
    });
    if (!secret.contains("url")) throw Error(ErrorKind::invalid, "The secret has no key url.");
    const std::string body = notification_body(text_of(row, "format"), row["facts"]);
    std::vector<std::string> headers{"Content-Type: application/json", "User-Agent: lochan"};
    if (const std::string key = text_or(secret, "signing_key"); !key.empty() && row["format"] == "json") {
      const std::string timestamp = std::to_string(now_ms() / 1000);
      for (const char* prefix : {"X-Lochan", "X-Lakana"}) {
        headers.push_back(std::format("{}-Timestamp: {}", prefix, timestamp));
        headers.push_back(std::format("{}-Signature: sha256={}", prefix,
                                      to_hex(hmac_sha256(key, std::format("{}.{}", timestamp, body)))));
      }
    }
    return protocol::post_webhook(settings, text_of(secret, "url"), headers, body);
  } catch (const Error& error) {
    return {.is_final = error.kind() != ErrorKind::unreachable && error.kind() != ErrorKind::storage,
            .text = error.what()};
  }
}

void record_attempt(Transaction& transaction, const Json& row, const protocol::WebhookResult& result) {
  const std::string& id = text_of(row, "id");
  const std::int64_t attempts = integer_of(row, "attempts");
  // Another server may have taken it over.
  if (transaction.row("SELECT id FROM notifications WHERE id = ?1 AND attempts = ?2", {id, attempts}).is_null()) return;
  Json columns = {{"last_result", result.text}, {"next_attempt_at", nullptr}};
  if (result.is_delivered) {
    columns.update({{"state", "delivered"}, {"delivered_at", iso_now()}});
  } else if (result.is_final || attempts >= deliveries_max) {
    columns["state"] = "failed";
    Json detail = pick(row["facts"], {"delivery_id", "job", "repository", "event"});
    detail.update({{"attempts", attempts}, {"last_result", result.text}});
    access::audit(transaction, "NOTIFICATION_FAILED", {}, {.environment = text_of(row["facts"], "environment")},
                  detail);
  } else {
    columns["next_attempt_at"] = iso_in(retry_gaps.at(attempts - 1));
  }
  transaction.update("notifications", id, columns);
  transaction.signal(id);
}

}  // namespace

void notify_of_run(Transaction& transaction, const catalog::Environment& environment, const std::string& run_id) {
  const Json run =
      transaction.row("SELECT * FROM runs WHERE id = ?1 AND job IS NOT NULL AND status <> 'cancelled'", {run_id});
  if (run.is_null()) return;
  const Json job = transaction.row("SELECT * FROM jobs WHERE environment_id = ?1 AND repository = ?2 AND name = ?3",
                                   {environment.id, run["repository"], run["job"]});
  if (text_or(field(job, "spec"), "webhook").empty()) return;
  const Json before = transaction.row(
      "SELECT status FROM runs WHERE environment_id = ?1 AND repository = ?2 AND job = ?3 AND seq < ?4 "
      "AND status <> 'cancelled' ORDER BY seq DESC LIMIT 1",
      {environment.id, run["repository"], run["job"], run["seq"]});
  if (run["status"] != "failed" && text_or(before, "status") != "failed") return;
  Json facts = pick(run, {"finished_at", "status", "trigger"});
  facts.update(
      {{"event", run["status"] == "failed" ? "failed" : "recovered"},
       {"run_id", run_id},
       {"commit", run["commit_sha"]},
       {"command", std::format("lochan runs show {} --env {}", run_id,
                               environment.name.contains(' ') ? sql_literal(environment.name) : environment.name)},
       {"failed_tasks",
        transaction.texts("SELECT asset FROM tasks WHERE run_id = ?1 AND status = 'failed' ORDER BY seq LIMIT ?2",
                          {run_id, names_told_max})},
       {"failed_checks", transaction.texts("SELECT table_name || '/' || name FROM check_results WHERE run_id = ?1 "
                                           "AND outcome <> 'passed' AND on_failure <> 'warn' ORDER BY seq LIMIT ?2",
                                           {run_id, names_told_max})}});
  add_notification(transaction, environment, job, std::move(facts));
}

std::string notify_test(Transaction& transaction, const catalog::Actor& actor, const Json& job) {
  if (text_or(job["spec"], "webhook").empty()) {
    throw Error(ErrorKind::conflict, std::format("The job {} notifies nobody.", excerpt(text_of(job, "name"))),
                "Give it 'notify' in lochan.yaml, and deploy.");
  }
  std::string id = add_notification(transaction, actor.environment, job,
                                    {{"event", "test"},
                                     {"run_id", "00000000-0000-0000-0000-000000000000"},
                                     {"commit", std::string(40, '0')},
                                     {"status", "test"},
                                     {"trigger", "manual"},
                                     {"finished_at", iso_now()},
                                     {"command", "lochan job list"},
                                     {"failed_tasks", Json::array({"example.not_a_real_table"})},
                                     {"failed_checks", Json::array()}});
  actor.audit(transaction, "NOTIFICATION_TESTED", {},
              {{"delivery_id", id}, {"job", job["name"]}, {"repository", job["repository"]}});
  return id;
}

Json show_notification(Transaction& transaction, const catalog::Actor& actor, const std::string& id) {
  const Json found = deliveries_where(transaction, "id = ?1 AND environment_id = ?2", {id, actor.environment.id});
  if (!found.empty()) return found.front();
  throw Error(ErrorKind::not_found, std::format("There is no notification {}.", excerpt(id)),
              "`lochan runs show` lists those of a run.");
}

Json notifications_of_run(Transaction& transaction, const std::string& run_id) {
  return deliveries_where(transaction, "run_id = ?1", {run_id});
}

bool send_due_notifications(catalog::Lake& lake, const Settings& settings) {
  const Json due = lake.metastore.write(
      [&](Transaction& transaction) {
        return transaction.rows(
            "UPDATE notifications SET attempts = attempts + 1, next_attempt_at = ?2 WHERE seq IN (SELECT seq FROM "
            "notifications "
            "WHERE next_attempt_at <= ?1 ORDER BY next_attempt_at LIMIT ?3) RETURNING id, attempts",
            {iso_now(), iso_in(sending_limit), sent_at_once});
      },
      metastore::Flush::later);
  std::vector<std::future<void>> attempts;
  for (const Json& taken : due) {
    attempts.push_back(std::async(std::launch::async, [&lake, &settings, &taken] {
      Json row = lake.metastore.read(
          [&](Transaction& t) { return t.row("SELECT * FROM notifications WHERE id = ?1", {taken["id"]}); });
      row["attempts"] = taken["attempts"];
      const protocol::WebhookResult result = attempt_delivery(lake, settings, row);
      lake.metastore.write([&](Transaction& transaction) { record_attempt(transaction, row, result); });
    }));
  }
  for (auto& attempt : attempts) attempt.get();
  return !due.empty();
}

}  // namespace lochan::pipelines
