#include <algorithm>
#include <format>

#include "base/hash.h"
#include "engine/outline.h"
#include "engine/statement.h"
#include "project/lines.h"
#include "project/load.h"
#include "repository/repository.h"
#include "worker/job.h"
#include "worker/outlining.h"
#include "worker/python_project.h"

namespace lochan::worker {
namespace {

project::SqlFacts analyze(std::string_view sql) {
  try {
    engine::StatementFacts facts = engine::analyze(sql);
    if (facts.is_explain) return {.error = "EXPLAIN is not allowed here."};
    return {.tables = std::move(facts.tables),
            .output_columns = std::move(facts.output_columns),
            .normalized = std::move(facts.normalized)};
  } catch (const engine::StatementError& error) {
    return {.error = error.hint().empty() ? error.what() : std::format("{} {}", error.what(), error.hint()),
            .error_line = error.line()};
  }
}

repository::Checkout fetch_project(Job& job, const Json& remote) {
  const std::string folder = job.temporary_folder().substr(std::string_view("file://").size());
  return repository::fetch_commit({.url = text_of(remote, "url"),
                                   .username = text_or(remote, "credential_username"),
                                   .token = text_or(remote, "token"),
                                   .private_key = text_or(remote, "private_key"),
                                   .passphrase = text_or(remote, "passphrase"),
                                   .known_hosts = text_or(remote, "ssh_known_hosts"),
                                   .proxy = text_or(remote, "proxy"),
                                   .ca_bundle = job.resources.settings.git_ca_bundle},
                                  text_of(job.order, "ref"), folder, [&] { return job.stop_reason().has_value(); });
}

repository::Checkout read_project(Job& job) {
  if (job.order.contains("remote")) return fetch_project(job, job.order["remote"]);
  if (job.order.contains("path")) return repository::read_commit(text_of(job.order, "path"), text_of(job.order, "ref"));
  repository::Checkout folder;
  const Json upload = parse_json(job.resources.store.read(text_of(job.order, "upload_uri")));
  for (const Json& file : list_of(upload, "files")) {
    project::SourceFile source{.path = text_of(file, "path"), .content = text_of(file, "content")};
    if (project::is_project_file(source.path) || project::is_python_support(source.path))
      folder.files.push_back(std::move(source));
  }
  std::ranges::sort(folder.files, {}, &project::SourceFile::path);
  return folder;
}

// Returns {code_uri, code_sha256}.
Json archive(const Job& job, const repository::Checkout& checkout) {
  storage::Store& store = job.resources.store;
  const std::string packed = repository::pack(checkout.files);
  const std::string digest = sha256_hex(packed);
  const std::string uri = std::format("{}/{}-{}.tar.gz", text_of(job.order, "code_folder"),
                                      checkout.commit_sha.empty() ? "build" : checkout.commit_sha, digest);
  // Two deploys of one commit write the same file, so it takes its name only when it is whole.
  if (!store.exists(uri) || store.read(uri) != packed) {
    const std::string partial = store.is_remote(uri) ? uri : std::format("{}.{}", uri, job.lease);
    store.write(partial, packed);
    if (partial != uri) storage::local_store().move(partial, uri);
  }
  return {{"code_uri", uri}, {"code_sha256", digest}};
}

}  // namespace

void run_deploy(Job& job) {
  const Settings& settings = job.resources.settings;
  const repository::Checkout checkout = read_project(job);
  const Json python =
      project::has_python_assets(checkout.files) ? read_python_declarations(job, checkout.files) : Json();
  project::LoadedProject loaded =
      project::load_project(checkout.files, analyze,
                            {.environment = text_of(job.order, "environment"),
                             .retries_max = settings.retries_max,
                             .timeout_max_seconds = settings.query_timeout.count(),
                             .statement_chars_max = static_cast<std::size_t>(settings.statement_bytes_max),
                             .python = &python});
  if (checkout.has_uncommitted_changes) {
    loaded.warnings.emplace_back(
        "The repository has uncommitted changes, and only commits are deployed. Commit them, or try them with `lochan "
        "build`.");
  }
  if (loaded.problems.empty()) project::move_into_line(loaded, engine::with_tables_renamed);
  const Json outlines = loaded.problems.empty() ? outline_project(job, loaded) : Json::object();
  Json report = {{"outlines", outlines},
                 {"commit_sha", text_or_null(checkout.commit_sha)},
                 {"manifest", project::to_json(loaded.manifest)},
                 {"warnings", loaded.warnings},
                 {"hints", loaded.hints},
                 {"package_indexes", list_of(python, "indexes")}};
  for (const project::Problem& problem : loaded.problems) {
    report["problems"].push_back({{"path", problem.path}, {"line", problem.line}, {"message", problem.message}});
  }
  for (const project::OutsideRead& read : loaded.outside_reads) {
    report["outside_reads"].push_back({{"path", read.path}, {"line", read.line}, {"table", read.table}});
  }
  if (loaded.problems.empty() && text_of(job.order, "kind") != "dry_run") report.update(archive(job, checkout));
  job.finish(std::move(report));
}

}  // namespace lochan::worker
