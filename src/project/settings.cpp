#include "project/settings.h"

#include <algorithm>
#include <format>
#include <limits>

#include "base/error.h"
#include "base/json.h"
#include "base/names.h"
#include "base/text.h"
#include "project/asset_header.h"
#include "project/cron.h"
#include "project/lines.h"
#include "project/variables.h"

namespace lochan::project {
namespace {

constexpr std::size_t environments_max = 100;
constexpr std::size_t jobs_max = 500;

// Mappings merge key by key; anything else replaces, so a null removes.
void merge(Node& base, const Node& overrides) {
  if (!base.is_mapping() || !overrides.is_mapping()) {
    base = overrides;
    return;
  }
  for (const Node& entry : overrides.items) {
    const auto found = std::ranges::find(base.items, entry.key, &Node::key);
    if (found == base.items.end()) {
      base.items.push_back(entry);
    } else {
      merge(*found, entry);
    }
  }
}

Node with_overrides(const Node& root, const Node& environment, FileReader& reader) {
  Node merged = root;
  if (!reader.is_mapping(environment,
                         {"defaults", "requirements", "checks", "jobs", "health", "sources", "publish", "vars", "dbt"}))
    return merged;
  Words job_names;
  for (const Node& job : root["jobs"].items) job_names.push_back(job.key);
  Node overrides = environment;
  std::erase_if(overrides.items, [](const Node& section) { return !section.is_set(); });
  for (Node& section : overrides.items) {
    if (section.key != "jobs" || !section.is_mapping()) continue;
    std::erase_if(section.items, [&](const Node& job) {
      if (std::ranges::contains(job_names, job.key)) return !job.is_set();
      reader.problem(job.line, followed_by(std::format("An environment may change a job but not add one, and the "
                                                       "project's 'jobs' has no {}.",
                                                       excerpt(job.key)),
                                           suggestion(job.key, job_names)));
      return true;
    });
  }
  merge(merged, overrides);
  return merged;
}

Settings read_rules(const Node& root, const LoadOptions& options, FileReader& reader) {
  Settings settings;
  if (const Node& defaults = root["defaults"]; reader.is_mapping(defaults, default_keys())) {
    settings.is_incremental_by_default = read_default_keys(defaults, options, reader, settings.defaults);
    for (const Node& entry : defaults.items) {
      if (has_content(entry)) settings.default_keys.insert(entry.key);
    }
  }
  if (const Node& requirements = root["requirements"]; reader.is_mapping(requirements, {"fields", "column_docs"})) {
    const Node& fields = requirements["fields"];
    for (const std::string& name : reader.texts(fields)) {
      if (std::ranges::contains(header_keys(), name)) {
        settings.required_fields.push_back(name);
      } else {
        reader.problem(fields.line, followed_by(std::format("{} is not a key of an asset's header.", excerpt(name)),
                                                suggestion(name, header_keys())));
      }
    }
    settings.requires_column_docs = reader.flag(requirements["column_docs"]).value_or(false);
  }
  if (const Node& checks = root["checks"]; reader.is_mapping(checks, {"on_failure"})) {
    settings.on_failure = read_on_failure(checks["on_failure"], reader).value_or(OnFailure::block);
    if (settings.on_failure == OnFailure::keep) {
      reader.problem(checks["on_failure"].line, "The default must be block or warn. Set keep on single checks.");
      settings.on_failure = OnFailure::block;
    }
  }
  check_health(root["health"], reader);
  return settings;
}

std::string required_text(const Node& parent, std::string_view key, FileReader& reader) {
  const Node& node = parent[key];
  if (!has_content(node)) reader.problem(parent.line, std::format("{} needs '{}'.", excerpt(parent.key), key));
  return reader.text(node).value_or("");
}

std::optional<Publish> read_publish(const Node& parent, FileReader& reader) {
  const auto word = reader.choice(parent["publish"], names_of(Publish()).all);
  return word ? std::optional(parse_enum<Publish>(*word)) : std::nullopt;
}

Job read_job(const Node& node, FileReader& reader) {
  Job job{.name = node.key, .select = reader.texts(node["select"]), .exclude = reader.texts(node["exclude"])};
  if (job.name.empty() || job.name.find_first_of("./\n") != std::string::npos) {
    reader.problem(node.line, std::format("{} cannot name a job. Use a name without '.' or '/'.", excerpt(job.name)));
  }
  reader.is_mapping(node, {"select", "exclude", "upstream", "downstream", "on_deploy", "on_change", "freshness",
                           "schedule", "notify", "publish"});
  if (!has_content(node["select"])) {
    reader.problem(node.line, std::format("The job {} needs 'select', such as [\"gold.*\"].", excerpt(job.name)));
  }
  job.publish = read_publish(node, reader);
  job.upstream = reader.flag(node["upstream"]).value_or(false);
  job.downstream = reader.flag(node["downstream"]).value_or(false);
  job.on_deploy = reader.flag(node["on_deploy"]).value_or(false);
  job.on_change = reader.flag(node["on_change"]).value_or(false);
  job.freshness_seconds = reader.seconds(node["freshness"]);
  job.upstream = job.upstream || job.freshness_seconds;
  if (job.freshness_seconds && *job.freshness_seconds < 1)
    reader.problem(node["freshness"].line, "'freshness' must be at least a second.");
  if (job.freshness_seconds && node["schedule"].is_set())
    reader.problem(node["freshness"].line, "A job has 'freshness' or a 'schedule', not both. Remove one.");
  if (const Node& schedule = node["schedule"]; reader.is_mapping(schedule, {"cron", "timezone"})) {
    job.cron = required_text(schedule, "cron", reader);
    job.timezone = reader.text(schedule["timezone"]).value_or(job.timezone);
    try {
      if (!job.cron.empty()) std::ignore = Schedule(job.cron, job.timezone);
    } catch (const Error& error) {
      reader.problem(schedule.line, followed_by(error.what(), error.hint()));
    }
  }
  if (const Node& notify = node["notify"]; reader.is_mapping(notify, {"webhook", "format"})) {
    job.webhook = required_text(notify, "webhook", reader);
    if (const auto format = reader.choice(notify["format"], names_of(job.notify_format).all))
      job.notify_format = parse_enum<NotifyFormat>(*format);
    if (job.webhook.contains("://")) {
      reader.problem(notify["webhook"].line, "'webhook' is the name of a secret that holds the URL, not the URL.");
    }
  }
  return job;
}

std::vector<Job> read_jobs(const Node& root, FileReader& reader) {
  const auto& entries = reader.entries(root["jobs"]);
  std::vector<Job> jobs;
  if (entries.size() > jobs_max) {
    reader.problem(entries[jobs_max].line, std::format("A project has at most {} jobs.", jobs_max));
    return jobs;
  }
  jobs.reserve(entries.size());
  for (const Node& entry : entries) jobs.push_back(read_job(entry, reader));
  return jobs;
}

void check_layers(const Node& layers, FileReader& reader) {
  const Words names{"bronze", "silver", "gold"};
  const Words rules{"reads", "write", "kinds"};
  if (!reader.is_mapping(layers, names)) return;
  for (const std::string& name : names) {
    reader.is_mapping(layers[name], rules);
    if (std::ranges::all_of(rules, [&](const std::string& rule) { return layers[name][rule].is_set(); })) continue;
    reader.problem(layers.line, std::format("'layers' needs '{}' with reads, write and kinds.", name));
  }
}

JsonText read_details(const Node& root, FileReader& reader) {
  reader.choice(root["python"], {"3.11", "3.12", "3.13", "3.14"});
  reader.text(root["main_language"]);
  if (reader.is_mapping(root["translations"], {"require"})) reader.texts(root["translations"]["require"]);
  check_layers(root["layers"], reader);
  Json details = Json::object();
  for (const std::string_view key : {"python", "main_language", "translations", "layers", "health"}) {
    const Node& node = root[key];
    if (node.is_set()) details[key] = to_json(node);
    if (key != "main_language" && node.text != "off") reader.not_enforced(node);
  }
  return {dump_json(details)};
}

void read_repository_name(const Node& node, FileReader& reader, Manifest& manifest) {
  const auto name = reader.text(node);
  if (!name) return;
  try {
    check_repository_name(*name);
    manifest.repo = *name;
  } catch (const Error& error) {
    reader.problem(node.line, followed_by(error.what(), error.hint()));
  }
}

}  // namespace

Settings read_settings(const Node& root, const LoadOptions& options, FileReader& reader, Manifest& manifest) {
  if (root.is_set() && !reader.is_mapping(root, {"repo", "version", "defaults", "requirements", "properties", "checks",
                                                 "jobs", "environments", "sources", "python", "main_language",
                                                 "translations", "layers", "health", "publish", "vars", "dbt"})) {
    return {};
  }
  read_repository_name(root["repo"], reader, manifest);
  if (const auto version = reader.text(root["version"]); version && major_of(*version)) {
    manifest.version = *version;
  } else if (version) {
    reader.problem(root["version"].line, std::format("{} is not a version. Write it like 1.4.0.", excerpt(*version)));
  }
  for (const Node& property : reader.entries(root["properties"])) {
    manifest.properties[property.key] = reader.text(property).value_or("");
  }

  // This instance's caps bind only the values that it will use.
  const LoadOptions uncapped{.retries_max = retries_hard_max,
                             .timeout_max_seconds = std::numeric_limits<double>::infinity()};
  Node chosen = root;
  std::vector<Node> environments = reader.entries(root["environments"]);
  if (environments.size() > environments_max) {
    reader.problem(environments[environments_max].line,
                   std::format("A project has overrides for at most {} environments.", environments_max));
    environments.clear();
  }
  const auto validate = [&](const Node& variant) {
    read_rules(variant, uncapped, reader);
    read_jobs(variant, reader);
    read_publish(variant, reader);
  };
  if (!environments.empty()) validate(root);
  for (const Node& environment : environments) {
    Node merged = with_overrides(root, environment, reader);
    if (to_lower(environment.key) == to_lower(options.environment)) {
      chosen = std::move(merged);
    } else {
      validate(merged);
    }
  }

  manifest.publish = read_publish(chosen, reader);
  manifest.jobs = read_jobs(chosen, reader);
  manifest.details = read_details(chosen, reader);
  Settings settings = read_rules(chosen, options, reader);
  for (const Job& job : manifest.jobs) settings.job_lines[job.name] = chosen["jobs"][job.name]["select"].line;
  if (options.is_for_dbt) {
    settings.dbt = read_dbt_settings(chosen, options, reader);
    if (!manifest.version.empty())
      reader.problem(root["version"].line, "A dbt project has no major versions. Use dbt's own for its models.");
  } else {
    settings.variables = read_variables(chosen, options.given.vars, reader);
    if (chosen["dbt"].is_set())
      reader.problem(chosen["dbt"].line, "'dbt' is for a project that has dbt_project.yml and no assets.");
  }
  return settings;
}

}  // namespace lochan::project
