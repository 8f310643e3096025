#include "cli/framework/command.h"

#include <algorithm>
#include <format>
#include <iterator>

#include "base/text.h"
#include "cli/framework/help.h"
#include "cli/output/terminal.h"

namespace lochan::cli {

Option&& Option::also(std::string_view other_name) && {
  alias = other_name;
  return std::move(*this);
}

Option&& Option::required() && {
  is_required = true;
  return std::move(*this);
}

Option&& Option::optional() && {
  is_required = false;
  return std::move(*this);
}

Option&& Option::repeatable() && {
  is_repeatable = true;
  return std::move(*this);
}

Option&& Option::allow_empty() && {
  may_be_empty = true;
  return std::move(*this);
}

Option&& Option::defaults_to(std::string_view value) && {
  fallback = value;
  is_required = false;
  return std::move(*this);
}

Option&& Option::sent_as(std::string_view request_field) && {
  field = request_field;
  return std::move(*this);
}

Option&& Option::of_type(Type value_type) && {
  type = value_type;
  return std::move(*this);
}

Option&& Option::one_of(std::string_view values) && {
  choices = values;
  return std::move(*this);
}

Option&& Option::integer(std::int64_t lowest, std::optional<std::int64_t> highest) && {
  type = Type::integer;
  min = lowest;
  max = highest;
  return std::move(*this);
}

Option argument(std::string_view name, std::string_view help) {
  return {.name = name, .help = help, .is_required = true};
}

Option option(std::string_view name, std::string_view placeholder, std::string_view help) {
  return {.name = name, .placeholder = placeholder, .help = help};
}

Option flag(std::string_view name, std::string_view help) {
  return {.name = name, .help = help, .type = Option::Type::flag};
}

Option env_option() { return option("--env", "ENV", "The environment, if not the profile's default."); }
Option environment_filter() { return option("--env", "ENV", "Only this environment's.").sent_as("environment"); }
Option yes_option() { return flag("--yes", "Do not ask for confirmation."); }

Option timeout_option() {
  return {.name = "--timeout",
          .placeholder = "SECONDS",
          .help = "Stop waiting after this long. The work goes on.",
          .type = Option::Type::seconds};
}

Option limit_option() {
  return option("--limit", "N", "The most entries to list.").integer(1, 200).defaults_to("100").sent_as("limit");
}

Option cursor_option() { return option("--cursor", "CURSOR", "Go on where an earlier page ended.").sent_as("cursor"); }

Option repository_argument() {
  return argument("repo", "The repository, if not the one that lochan.yaml names.").optional();
}

Options override_options() {
  return {flag("--override-managed", "Make the change although an access file manages this. For administrators."),
          option("--reason", "TEXT", "Why, for --override-managed: 10 to 500 characters on one line.")};
}

Options break_glass_options() {
  return {
      flag("--break-glass", "Write to a protected environment this once. Needs MANAGE_ENVIRONMENT, and is audited."),
      option("--reason", "TEXT", "Why, for --break-glass: 10 to 500 characters on one line.")
          .sent_as("break_glass_reason")};
}

std::string Alternatives::rule() const {
  const std::size_t last = names.rfind('|');
  return std::format("{} one of {} and {}", needs_one ? "exactly" : "at most",
                     join(split(names.substr(0, last), '|'), ", "), names.substr(last + 1));
}

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Commands operator+(Commands first, Commands second) {
  std::ranges::move(second, std::back_inserter(first));
  return first;
}

const Commands& all_commands() {
  static const Commands commands =
      query_commands() + load_commands() + ingest_commands() + sync_commands() + catalog_commands() +
      maintenance_commands() + discovery_commands() + repository_commands() + build_commands() + run_commands() +
      plan_commands() + branch_commands() + deploy_commands() + job_commands() + artifact_commands() +
      program_commands() + data_commands() + lineage_commands() + identity_commands() + grant_commands() +
      access_file_commands() + policy_commands() + trust_commands() + secret_commands() + audit_commands() +
      account_commands() + server_commands() + operation_commands() + bundle_commands() + compat_commands() +
      completion_commands() +
      Commands{{.words = "reference",
                .summary = "Print the reference page of all commands.",
                .run = [](Context& /*context*/) { print(reference_page()); },
                .is_hidden = true}};
  return commands;
}

const Command& root_command() {
  static const Command root{
      .summary = "Load files, build checked tables from SQL, and query them.",
      .details =
          "Global options go before the command. To begin, run `lochan server start`, or `lochan login` for "
          "your team's instance.",
      .options = {option("--profile", "NAME", "The saved profile to use."),
                  option("--url", "URL", "The instance's URL, instead of the profile's."),
                  option("--output", "FORMAT", "How to show results.").one_of("table|json").defaults_to("table"),
                  flag("--verbose", "With an error, show the request that led to it."),
                  flag("--version", "Show the versions of this program and of the instance.")}};
  return root;
}

std::vector<const Command*> members_of(const Command& group) {
  std::vector<const Command*> members;
  for (const Command& command : all_commands()) {
    const std::size_t space = command.words.rfind(' ');
    if (command.words.substr(0, space == std::string_view::npos ? 0 : space) == group.words)
      members.push_back(&command);
  }
  return members;
}

std::string_view last_word(const Command& command) { return command.words.substr(command.words.rfind(' ') + 1); }

std::string full_name(const Command& command) {
  return command.words.empty() ? "lochan" : std::format("lochan {}", command.words);
}

}  // namespace lochan::cli
