#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/output/columns.h"

// Commands as data. Parsing, help, suggestions and the reference page all derive from these declarations.
namespace lochan::cli {

class Context;

// An option ("--env"), or an argument if its name has no dashes. Texts must be literals.
struct Option {
  // Parsing turns a duration into whole seconds, and a time into ISO 8601 in UTC. `days` is a duration whose plain
  // number counts days. The two times differ in how they read one without a zone. A command that takes a secret repeats
  // no stray word in its errors.
  enum class Type : std::uint8_t { flag, text, secret, integer, seconds, duration, days, local_time, utc_time };

  std::string_view name;
  std::string_view alias;  // Another name, such as "-a".
  std::string_view placeholder;
  std::string_view help;
  Type type = Type::text;
  std::string_view fallback;
  std::string_view field;    // The request's parameter or body field that takes the value, if any.
  std::string_view choices;  // Separated by '|'. Where it repeats, commas may separate values too.
  std::int64_t min = 0;
  std::optional<std::int64_t> max;
  bool is_required = false;
  bool is_repeatable = false;
  bool may_be_empty = false;

  [[nodiscard]] bool is_argument() const { return !name.starts_with('-'); }

  Option&& also(std::string_view other_name) &&;
  Option&& required() &&;
  Option&& optional() &&;
  Option&& repeatable() &&;
  Option&& allow_empty() &&;
  Option&& defaults_to(std::string_view value) &&;
  Option&& sent_as(std::string_view request_field) &&;
  Option&& of_type(Type value_type) &&;
  Option&& one_of(std::string_view values) &&;
  Option&& integer(std::int64_t lowest, std::optional<std::int64_t> highest = {}) &&;
};

using Options = std::vector<Option>;

Option argument(std::string_view name, std::string_view help);
Option option(std::string_view name, std::string_view placeholder, std::string_view help);
Option flag(std::string_view name, std::string_view help);

// Options that many commands share.
Option env_option();
Option environment_filter();  // Takes no default from the profile.
Option yes_option();
Option timeout_option();
Option limit_option();
Option cursor_option();
Option repository_argument();
Options break_glass_options();
Options override_options();                      // Of a command that changes what an access file may manage.
Options checking_options(bool has_underscores);  // Of a copy from a database.

Options operator+(Options first, const Options& second);

// Options that exclude each other.
struct Alternatives {
  std::string_view names;  // Separated by '|'.
  bool needs_one = true;

  [[nodiscard]] std::string rule() const;  // "exactly one of --a and --b"
};

using Handler = std::function<void(Context&)>;

struct Command {
  std::string_view words;  // "table list"
  std::string_view summary;
  std::string_view details;
  Options options;
  std::vector<Alternatives> alternatives;
  Columns columns;
  Handler run;              // Absent for a group of commands.
  bool is_implied = false;  // Runs when only its group is named.
  bool is_hidden = false;
};

using Commands = std::vector<Command>;

Commands operator+(Commands first, Commands second);

// Each file in commands/ declares one subject.
Commands query_commands();
Commands load_commands();
Commands ingest_commands();
Commands sync_commands();
Commands catalog_commands();
Commands branch_commands();
Commands maintenance_commands();
Commands repository_commands();
Commands deploy_commands();
Commands build_commands();
Commands run_commands();
Commands plan_commands();
Commands job_commands();
Commands data_commands();
Commands artifact_commands();
Commands program_commands();
Commands lineage_commands();
Commands operation_commands();
Commands bundle_commands();
Commands compat_commands();
Commands completion_commands();
Commands discovery_commands();
Commands identity_commands();
Commands grant_commands();
Commands policy_commands();
Commands access_file_commands();
Commands trust_commands();
Commands secret_commands();
Commands audit_commands();
Commands account_commands();
Commands server_commands();

// Turns LakeXpress's other spellings of a `sync` command into ours.
std::vector<std::string> with_usual_sync_words(std::span<const std::string> given);

const Commands& all_commands();

// The program itself: a group without words, whose options are the global ones.
const Command& root_command();

// Those directly in the group, hidden ones too.
std::vector<const Command*> members_of(const Command& group);

std::string_view last_word(const Command& command);
std::string full_name(const Command& command);  // "lochan table list"

}  // namespace lochan::cli
