#include <format>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands/projects/working_folder.h"
#include "cli/framework/context.h"
#include "cli/output/policy_report.h"
#include "cli/projects.h"
#include "cli/sign_in.h"

namespace lochan::cli {
namespace {

void deploy(Context& context) {
  sign_in_as_ci_job(context);
  Json content = context.body();
  content["repository"] = context.repository();
  content.update(given_values(context));
  content["kind"] = context.has("--dry-run") ? "dry_run" : "deploy";
  if (context.has("--no-wait")) {
    context.show_id(context.call("POST", context.path("E/deploys"), content));
    return;
  }
  Waiter waiter(context);
  const Json ended = waiter.finish(deploy_work, waiter.start("E/deploys", content));
  if (!report_deploy(context, ended)) return;
  context.show(ended);
  if (context.is_json) return;
  print_policies("Policies that its tables inherit:", list_of(ended, "inherited_policies"));
  if (context.has("--dry-run")) {
    note("This was a dry run, so nothing was changed.");
  } else {
    note("Next", std::format("Build its tables with `{}`.",
                             context.command_line("run " + shell_word(text_of(ended, "repository")))));
  }
}

void roll_back(Context& context) {
  Json content = context.body();
  content.update({{"repository", context.repository()}, {"kind", "rollback"}});
  Waiter waiter(context);
  const Json ended = waiter.finish(deploy_work, waiter.start("E/deploys", content));
  if (!report_deploy(context, ended)) return;
  context.show(ended);
  if (!context.is_json)
    note("Next", std::format("No table has changed yet. Rebuild them with `{}`.",
                             context.command_line("run " + shell_word(text_of(ended, "repository")))));
}

void list_orphans(Context& context) {
  const Json found = context.get(context.path("E/orphans"));
  if (context.is_json) {
    print_json(found);
    return;
  }
  context.show_list(list_of(found, "orphans"));
  if (const auto hidden = optional_integer(found, "hidden").value_or(0); hidden > 0)
    print_line(std::format("Not shown: {} that you may not read.", counted(hidden, "table")));
}

void show_deploy(Context& context) {
  const Json deploy = context.get(context.path("E/deploys/{id}"));
  context.show(deploy);
  if (context.is_json) return;
  print_policies("Policies that its tables inherit:", list_of(deploy, "inherited_policies"));
  for (const std::string& problem : texts_of(deploy, "problems")) print(escaped(problem) + '\n');
  for (const std::string& warning : texts_of(deploy, "warnings")) note("Warning", warning);
}

void show_project_version(Context& context) {
  const Json version = context.get(context.path("E/project-versions/{id}"));
  context.show(version);
  if (context.is_json) return;
  const Json& assets = list_of(field(version, "manifest"), "assets");
  const Columns columns{column("name"), column("materialize"), column("write").drops(3), column("path").drops(2),
                        column("description").if_any().drops(1)};
  print(draw_listing(columns, assets, output_screen()));
  print(draw_dependency_tree(assets));
  const auto python = std::ranges::find_if(assets, [](const Json& asset) { return !field(asset, "python").is_null(); });
  if (python != assets.end() && !list_of((*python)["python"], "indexes").empty())
    print_line("Package indexes: " + join(texts_of((*python)["python"], "indexes"), ", "));
  if (const auto hidden = optional_integer(field(version, "manifest"), "hidden_assets").value_or(0); hidden > 0) {
    print_line(std::format("Not shown: {} that you may not read.", counted(hidden, "asset")));
  }
}

void set_run_as(Context& context) {
  const std::string repository = context.repository();
  const std::string target = std::format("{}/{}/run-as", context.path("E/deployments"), segment(repository));
  if (context.has("--clear")) {
    context.send({.method = "DELETE", .target = target});
    context.show_done(std::format("No service account is bound to {} in {} now.", repository, context.environment()));
  } else {
    context.show(context.call("PUT", target, context.body()));
  }
}

Json deployed_changes(const Json& deploy) {
  const Json& diff = field(deploy, "diff");
  const bool is_empty = std::ranges::all_of(diff, [](const Json& names) { return names.empty(); });
  return is_empty && has_succeeded(deploy) ? Json("no changes") : diff;
}

Json deployed_checks(const Json& deploy) {
  Json names = Json::object();
  for (const Json& check : list_of(deploy, "checks"))
    names[text_or(check, "on_failure")].push_back(field(check, "name"));
  return names;
}

// Problems are printed below the panel, where an editor can follow them.
Json deploy_error(const Json& deploy) {
  return list_of(deploy, "problems").empty() ? field(deploy, "error_message") : Json();
}

void undeploy(Context& context) {
  const std::string repository = context.repository();
  const std::string target = context.path("E/deployments/") + segment(repository);
  context.confirm(std::format("Remove the deployment of {} from {}?", repository, context.environment()));
  context.send({.method = "DELETE", .target = target});
  context.show_done(std::format("{} is no longer deployed.", repository));
}

}  // namespace

Commands deploy_commands() {
  const Columns outcome{column("id", Style::whole),
                        column("repository"),
                        column("environment"),
                        column("kind"),
                        column("status", Style::status),
                        column("waiting_for").if_any(),
                        column("requested_ref").if_any(),
                        column("resolved_sha", Style::whole).if_any(),
                        column("project_version_id", Style::whole).if_any(),
                        column("created_at", Style::time),
                        column("duration", Style::span).from(duration_of).if_any(),
                        column("diff").from(deployed_changes).if_any(),
                        column("checks").from(deployed_checks).if_any(),
                        column("jobs").if_any(),
                        column("error_message").from(deploy_error).if_any()};
  const Columns deployment{column("repository"), column("project_version_id", Style::whole),
                           column("commit_sha", Style::whole).drops(2), column("updated_at", Style::time).drops(1),
                           column("run_as").drops(3)};
  return {
      {.words = "deploy",
       .summary = "Validate a commit and make it the environment's current version.",
       .details = "All problems are reported at once, as `path:line: message`. A deploy builds no tables.",
       .options =
           Options{repository_argument(),
                   option("--ref", "REF", "A branch, tag or full SHA, if not the repository's default.").sent_as("ref"),
                   flag("--dry-run", "Validate and show the changes, but change nothing."),
                   flag("--no-wait", "Print the deploy's id and return."), timeout_option(), env_option()} +
           value_options(),
       .columns = outcome,
       .run = deploy},

      {.words = "rollback",
       .summary = "Make a version that was deployed before the current one again.",
       .details = "It needs neither git nor a worker, and changes no table.",
       .options = {repository_argument(), option("--to", "SHA", "That version's full SHA.").sent_as("to_sha"),
                   flag("--to-previous", "The last version before the current one.").sent_as("to_previous"),
                   timeout_option(), env_option()},
       .alternatives = {{.names = "--to|--to-previous"}},
       .columns = outcome,
       .run = roll_back},
      {.words = "orphans",
       .summary = "List tables that a project built and no deployment builds now.",
       .details = "They stay until you delete them.",
       .options = {env_option()},
       .columns = {column("repository"), column("table")},
       .run = list_orphans},
      {.words = "deploys", .summary = "Look at the history of deploys."},
      {.words = "deploys list",
       .summary = "List deploys, newest first.",
       .options = {option("--repo", "REPO", "Only this repository's.").sent_as("repository"), limit_option(),
                   cursor_option(), env_option()},
       .columns = {column("id", Style::whole), column("repository"), column("kind").drops(4),
                   column("status", Style::status), column("requested_ref").drops(2),
                   column("resolved_sha", Style::whole).drops(1), column("created_at", Style::time).drops(3)},
       .run = lists("E/deploys")},
      {.words = "deploys show",
       .summary = "Show a deploy.",
       .options = {argument("id", "The deploy's id."), env_option()},
       .columns = outcome,
       .run = show_deploy},

      {.words = "undeploy",
       .summary = "Remove a repository's deployment. Its tables and history stay.",
       .options = {repository_argument(), yes_option(), env_option()},
       .run = undeploy},
      {.words = "deployments", .summary = "See what is deployed now, and choose whom it runs as."},
      {.words = "deployments list",
       .summary = "List each repository's current version.",
       .details = "`lochan deployments` alone does the same.",
       .options = {env_option()},
       .columns = deployment,
       .run = lists("E/deployments"),
       .is_implied = true},
      {.words = "deployments set-run-as",
       .summary = "Choose the service account that a deployment runs as.",
       .details = "In a protected environment, `lochan run` needs one.",
       .options = {repository_argument(),
                   option("--principal", "NAME", "An active service account.").sent_as("principal"),
                   flag("--clear", "Bind none."), env_option()},
       .alternatives = {{.names = "--principal|--clear"}},
       .columns = deployment,
       .run = set_run_as},

      {.words = "project-version", .summary = "Look into a deployed version of a project."},
      {.words = "project-version show",
       .summary = "Show a version's assets and how they depend on each other.",
       .options = {argument("id", "The project version's id."), env_option()},
       .columns = {column("id", Style::whole), column("repository"), column("environment"),
                   column("commit_sha", Style::whole).if_any(), column("code_sha256", Style::whole).if_any(),
                   column("deployed_by", Style::whole), column("created_at", Style::time)},
       .run = show_project_version},
  };
}

}  // namespace lochan::cli
