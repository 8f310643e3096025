#pragma once

#include <string>

#include "base/settings.h"
#include "catalog/actor.h"
#include "catalog/lake.h"

// A notification is recorded in the transaction that ends its run, and then sent at least once.
namespace lochan::pipelines {

inline constexpr const char* notifications_topic = "notifications";

// Records one if the run, which has just ended, is a job's failure or its recovery.
void notify_of_run(Transaction& transaction, const catalog::Environment& environment, const std::string& run_id);
// `job` is its row. Returns the id, which is the topic on which its changes are signalled.
std::string notify_test(Transaction& transaction, const catalog::Actor& actor, const Json& job);

Json show_notification(Transaction& transaction, const catalog::Actor& actor, const std::string& id);
Json notifications_of_run(Transaction& transaction, const std::string& run_id);

// Makes one attempt at some that are due. False if there were none. Any number of servers may call it at once.
bool send_due_notifications(catalog::Lake& lake, const Settings& settings);

// `format` is json, slack or teams.
std::string notification_body(std::string_view format, const Json& facts);

}  // namespace lochan::pipelines
