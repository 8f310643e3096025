#include <format>

#include "base/text.h"
#include "pipelines/notifications.h"

namespace lochan::pipelines {
namespace {

std::vector<std::string> notification_lines(const Json& facts) {
  const std::string& event = text_of(facts, "event");
  std::vector<std::string> lines{
      std::format("Lochan: the job {} of {} in {} {}.", text_of(facts, "job"), text_of(facts, "repository"),
                  text_of(facts, "environment"), event == "test" ? "sends this test, with made-up facts" : event),
      std::format("Run {} ({}) of commit {} ended at {}.", text_of(facts, "run_id"), text_or(facts, "trigger"),
                  text_or(facts, "commit").substr(0, 12), text_of(facts, "finished_at"))};
  if (const auto tasks = texts_of(facts, "failed_tasks"); !tasks.empty())
    lines.push_back("Failed tasks: " + join(tasks, ", "));
  if (const auto checks = texts_of(facts, "failed_checks"); !checks.empty())
    lines.push_back("Failed checks: " + join(checks, ", "));
  lines.push_back("See: " + text_of(facts, "command"));
  return lines;
}

// With these three, a name could mention everybody or hide a link.
Json slack_message(const std::vector<std::string>& lines) {
  std::string text;
  for (const char c : join(lines, "\n")) {
    if (c == '&') {
      text += "&amp;";
    } else if (c == '<' || c == '>') {
      text += c == '<' ? "&lt;" : "&gt;";
    } else {
      text += c;
    }
  }
  return {{"text", text}, {"mrkdwn", false}};
}

// A TextRun, unlike a TextBlock, is not read as Markdown.
Json teams_message(const std::vector<std::string>& lines) {
  Json body = Json::array();
  for (const std::string& line : lines) {
    const Json run = {{"type", "TextRun"}, {"text", line}, {"weight", body.empty() ? "Bolder" : "Default"}};
    body.push_back({{"type", "RichTextBlock"}, {"inlines", Json::array({run})}});
  }
  const Json card = {{"$schema", "http://adaptivecards.io/schemas/adaptive-card.json"},
                     {"type", "AdaptiveCard"},
                     {"version", "1.2"},
                     {"body", body}};
  const Json attachment = {
      {"contentType", "application/vnd.microsoft.card.adaptive"}, {"contentUrl", nullptr}, {"content", card}};
  return {{"type", "message"}, {"attachments", Json::array({attachment})}};
}

}  // namespace

std::string notification_body(std::string_view format, const Json& facts) {
  if (format == "slack") return dump_json(slack_message(notification_lines(facts)));
  return dump_json(format == "teams" ? teams_message(notification_lines(facts)) : facts);
}

}  // namespace lochan::pipelines
