#include "daemon/backup_commands.h"

#include <format>

#include "base/text.h"
#include "base/variables.h"
#include "cli/terminal.h"
#include "daemon/local.h"
#include "metastore/backup.h"

namespace lochan::daemon {
namespace {

std::string chosen_url(const cli::Context& context) {
  if (context.has("--database-url")) return context.text("--database-url");
  return context.has("--data-dir") ? "" : setting("DATABASE__URL").value_or("");
}

std::filesystem::path chosen_folder(const cli::Context& context) {
  return context.has("--data-dir") ? std::filesystem::path(context.text("--data-dir"))
                                   : protocol::LocalInstance::default_folder();
}

void report_copy(const cli::Context& context, std::string_view verb, std::int64_t rows, std::string_view next) {
  if (context.is_json) {
    cli::print_json({{"file", context.text("file")}, {"rows", rows}});
    return;
  }
  context.show_done(std::format("{} {} of the metastore.", verb, counted(rows, "row")));
  cli::note("Next", std::string(next));
}

}  // namespace

void run_backup(cli::Context& context) {
  const std::string url = chosen_url(context);
  const auto source = url.empty() ? own_database({chosen_folder(context)}) : metastore::Database::from_url(url);
  report_copy(context, "Saved", metastore::back_up(source, context.text("file")),
              "Copy each environment's storage too, and keep the master key. Neither is in this file.");
}

void run_restore(cli::Context& context) {
  const std::string url = chosen_url(context);
  const auto target =
      url.empty() ? own_database(prepare_folder(chosen_folder(context))) : metastore::Database::from_url(url);
  report_copy(context, "Restored", metastore::restore(context.text("file"), target),
              "Start the instance with its earlier master key, and with its storage at the same paths.");
}

}  // namespace lochan::daemon
