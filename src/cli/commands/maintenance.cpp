#include <format>

#include "base/json.h"
#include "base/text.h"
#include "cli/framework/context.h"
#include "cli/framework/waiting.h"
#include "cli/output/display.h"
#include "cli/output/terminal.h"

namespace lochan::cli {
namespace {

constexpr WorkKind maintenance_work{.noun = "maintenance",
                                    .label = "Maintaining",
                                    .route = "E/maintenance",
                                    .look_again = "query wait",
                                    .timeout_exit = Exit::query_failed};

std::int64_t whole_days(const Context& context, std::string_view name) {
  return std::chrono::ceil<std::chrono::days>(parse_duration(context.text(name)).value_or(std::chrono::seconds()))
      .count();
}

// Whoever keeps no history may be erasing rows for good, and must know what can still hold them.
void report_leftovers(Context& context, const Json& report) {
  const Json& kept = field(report, "kept");
  const auto tell = [&](const char* key, std::string_view noun, std::string_view why) {
    const std::int64_t count = optional_integer(kept, key).value_or(0);
    if (count == 0) return;
    note("Not erased", std::format("{}, {}", counted(count, noun), why));
    if (!context.has("--dry-run")) context.exit = Exit::failed;
  };
  tell("snapshots", "earlier snapshot", "kept by a tag, a branch or the property gc.enabled. Remove that first.");
  tell("files_in_use", "file", "which running work may read. Run this again when that has ended.");
  tell("recent_files", "file",
       "which an unfinished write or another owner of the storage left. Run this again with --older-than-hours 1 once "
       "they are an hour old.");
  tell("files_of_backups", "file", "which backups need. See `lochan backup list`, release them, and run this again.");
  tell("files_of_branches", "file",
       "which branches, open transactions or unpublished runs need. Delete the branches in `lochan branch list`, end "
       "the transactions, run each project whose "
       "last run published nothing, and run this again.");
  tell("unfinished_work", "record", "of queries or tasks that have not ended. Run this again when they have.");
  tell("metastore_logs", "write-ahead log",
       "which a reader of the metastore, such as a backup, needs. Run this again.");
}

void maintain(Context& context) {
  Waiter waiter(context);
  const Json status = waiter.finish(maintenance_work, waiter.start("T/maintenance", context.body()));
  check_query_succeeded(status);
  const Json& report = status["maintenance"]["report"];
  context.show(report);
  if (context.text("--keep-days") == "0" && context.text("--keep-last") == "1") report_leftovers(context, report);
  if (!flag_of(report, "conflict")) return;
  note("The table changed in a way that undid part of the work. Run it again.");
  context.exit = Exit::failed;
}

void restore_table(Context& context) {
  const std::string target = context.path("T/restore");
  const auto snapshot = parse_integer(context.text("--to"));
  if (!snapshot) throw usage_error("--to takes a snapshot's id.", "`lochan table history` lists them.");
  Json content = context.body();
  content["snapshot_id"] = *snapshot;
  context.show(context.call("POST", target, content));
}

void table_retention(Context& context) {
  const Json content = context.body();
  context.show(content.empty() ? context.get(context.path("T/retention"))
                               : context.call("PUT", context.path("T/retention"), content));
}

void list_expiring(Context& context) {
  list_route(context, "E/expiring-tables", {{"within_days", std::to_string(whole_days(context, "--within"))}});
}

void environment_retention(Context& context) {
  const std::string path = context.path("/environments/{name}");
  if (!context.has("--days") && !context.has("--off")) {
    context.show(context.get(path));
    return;
  }
  if (context.has("--days")) {
    context.confirm(std::format("Drop the tables of {} that nobody uses for {} days?", context.text("name"),
                                context.text("--days")));
  }
  context.show(context.call("PUT", path + "/retention", pick(context.body(), {"days"})));
}

void take_over(Context& context) {
  context.confirm(
      std::format("Take the storage of {} from the instance that owns it? That one can then no longer write "
                  "there, and what it wrote since this one was copied is left behind.",
                  context.text("name")));
  context.show(context.call("POST", context.path("/environments/{name}/take-over"), Json::object()));
}

void orphaned_locations(Context& context) {
  const std::string path = context.path("/environments/{name}/orphaned-locations");
  const std::int64_t days = whole_days(context, "--older-than");
  if (context.has("--delete")) {
    context.confirm(std::format("Delete the folders of {} that belong to no table and are older than {}?",
                                context.text("name"), counted(days, "day")));
  }
  const Json found = context.has("--delete") ? context.call("POST", path + "/delete", {{"older_than_days", days}})
                                             : context.get(std::format("{}?older_than_days={}", path, days));
  if (context.is_json) {
    print_json(found);
  } else {
    context.show_list(list_of(found, "locations"));
  }
}

Json place_in_history(const Json& snapshot) {
  if (flag_of(snapshot, "is_current")) return "current";
  return flag_of(snapshot, "is_ancestor") ? Json() : Json("set aside");
}

Json rule_of(const Json& retention) {
  if (flag_of(retention, "never")) return "never expires";
  if (const auto days = optional_integer(retention, "days")) return counted(*days, "day") + " unused";
  return field(retention, "on").is_null() ? "none" : "on " + text_of(retention, "on");
}

Commands table_maintenance_commands() {
  const Option table = argument("table", "The table, as namespace.name.");
  const Columns restored{column("name"), column("namespace"), column("row_count", Style::count).if_any(),
                         column("snapshot_id", Style::whole).if_any()};
  return {
      {.words = "table history",
       .summary = "List a table's snapshots, newest first.",
       .options = {table, env_option()},
       .columns = {column("snapshot_id", Style::whole), column("committed_at", Style::time),
                   column("operation").drops(4), column("added_rows", Style::count).drops(3),
                   column("removed_rows", Style::count).drops(2), column("refs").if_any().drops(1),
                   column("run_id", Style::whole).if_any().drops(5), column("note").from(place_in_history).if_any()},
       .run = lists("T/history")},
      {.words = "table restore",
       .summary = "Set a table back to a snapshot, with the columns that it had.",
       .details = "Later snapshots stay in the history until they expire, so this can be undone in the same way.",
       .options = Options{table, option("--to", "SNAPSHOT", "The snapshot's id.").required(), env_option()} +
                  break_glass_options(),
       .columns = restored,
       .run = restore_table},
      {.words = "table undrop",
       .summary = "Bring back a deleted table, with its grants, filters and masks.",
       .details = "Of several with that name, the one deleted last returns.",
       .options = Options{table, option("--as", "NAME", "Another name for it.").sent_as("new_name"), env_option()} +
                  break_glass_options(),
       .columns = restored,
       .run = creates("T/undrop")},
      {.words = "table maintain",
       .summary = "Compact a table, expire its old snapshots and delete the files that nothing needs.",
       .details = "Workers do this unasked as it becomes worthwhile. Asked, it also rewrites every file with deleted "
                  "rows, a dropped column or an earlier partitioning.",
       .options = {table,
                   option("--keep-days", "N", "Keep the snapshots that were current within so many days.")
                       .integer(0)
                       .defaults_to("7")
                       .sent_as("keep_days"),
                   option("--keep-last", "N", "Keep so many of the newest in any case.")
                       .integer(1)
                       .defaults_to("5")
                       .sent_as("keep_last"),
                   option("--older-than-hours", "N", "The age from which a file of no snapshot is deleted.")
                       .integer(1, 87'600)
                       .defaults_to("72")
                       .sent_as("older_than_hours"),
                   flag("--dry-run", "Only count.").sent_as("dry_run"), timeout_option(), env_option()},
       .columns = {column("dry_run"), column("files_compacted", Style::count), column("files_written", Style::count),
                   column("snapshots_expired", Style::count), column("tags_removed", Style::count),
                   column("files_deleted", Style::count), column("bytes_deleted", Style::bytes), column("conflict")},
       .run = maintain},
      {.words = "table retention",
       .summary = "Show or set when a table is dropped by itself.",
       .options = {table,
                   option("--days", "N", "After so many days with no read or change.").integer(1, 3650).sent_as("days"),
                   option("--on", "DATE", "On this day in UTC, as YYYY-MM-DD.").sent_as("on"),
                   flag("--never", "Not even by the environment's rule.").sent_as("never"), env_option()},
       .alternatives = {{.names = "--days|--on|--never", .needs_one = false}},
       .columns = {column("name"), column("rule").from(rule_of), column("source").if_any(), column("set_by").if_any(),
                   column("last_activity_at", Style::time), column("expires_at", Style::time).if_any(),
                   column("kept").if_any()},
       .run = table_retention},
      {.words = "table expiring",
       .summary = "List the tables that will soon be dropped, soonest first.",
       .options = {option("--within", "DAYS", "How far to look ahead.").of_type(Option::Type::days).defaults_to("7d"),
                   env_option()},
       .columns = {column("namespace"), column("name"), column("expires_at", Style::time),
                   column("rule").from(rule_of).drops(3), column("source").drops(2), column("set_by").drops(1)},
       .run = list_expiring},
  };
}

Commands environment_maintenance_commands() {
  const Option name = argument("name", "The environment's name.");
  return {
      {.words = "env delete",
       .summary = "Delete an environment. Its files and its name are held for the undo period.",
       .options = {name,
                   flag("--purge", "Give up its tables' files now, so that it cannot be restored.").sent_as("purge"),
                   yes_option()},
       .run = deletes("/environments/{name}", "Delete the environment {name} with all its tables?",
                      "Deleted the environment {name}.")},
      {.words = "env restore",
       .summary = "Bring back a deleted environment, with its tables and grants.",
       .options = {name},
       .columns = {column("name"), column("storage_root", Style::whole)},
       .run = creates("/environments/{name}/restore")},
      {.words = "env take-over",
       .summary = "Make this instance the owner of an environment's storage.",
       .details = "A restored or copied instance only reads until then. Afterwards the earlier owner only reads.",
       .options = {name, yes_option()},
       .columns = {column("name"), column("storage_root", Style::whole), column("owns_storage")},
       .run = take_over},
      {.words = "env retention",
       .summary = "Show or set when tables with no rule of their own are dropped.",
       .options = {name,
                   option("--days", "N", "After so many days with no read or change.").integer(1, 3650).sent_as("days"),
                   flag("--off", "Never."), yes_option()},
       .alternatives = {{.names = "--days|--off", .needs_one = false}},
       .columns = {column("name"), column("retention_days")},
       .run = environment_retention},
      {.words = "env orphaned-locations",
       .summary = "List or delete folders under managed/ that belong to no table.",
       .details = "After restoring the metastore from a backup, choose an age greater than the backup's.",
       .options = {name,
                   option("--older-than", "DAYS", "Spare a folder with a newer file.")
                       .of_type(Option::Type::days)
                       .defaults_to("30d"),
                   flag("--delete", "Delete them."), yes_option()},
       .columns = {column("location"), column("files", Style::count).drops(1), column("bytes", Style::bytes).drops(2),
                   column("newest_file_at", Style::time).drops(3), column("deleted"), column("kept_because").if_any()},
       .run = orphaned_locations},
  };
}

Commands backup_commands() {
  return {
      {.words = "backup", .summary = "See and release the files that are kept for backups."},
      {.words = "backup list",
       .summary = "List the backups whose files the instance keeps.",
       .details = "`lochan server backup` makes one.",
       .columns = {column("id", Style::whole), column("label").drops(1), column("made_at", Style::time),
                   column("kept_until", Style::time)},
       .run = lists("/backups")},
      {.words = "backup release",
       .summary = "Let clean-up delete the files that only this backup needs.",
       .options = {argument("id", "The backup's id."), yes_option()},
       .run = deletes("/backups/{id}", "Release the backup {id}? It may then no longer restore.",
                      "Released the backup {id}.")},
  };
}

}  // namespace

Commands maintenance_commands() {
  return table_maintenance_commands() + environment_maintenance_commands() + backup_commands();
}

}  // namespace lochan::cli
