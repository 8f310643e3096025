#include "worker/tasks/run_deploy.h"

#include <algorithm>
#include <format>

#include "base/codec.h"
#include "base/hash.h"
#include "base/text.h"
#include "engine/column_lineage.h"
#include "project/dbt_files.h"
#include "project/lines.h"
#include "project/load.h"
#include "project/selection.h"
#include "protocol/api/deploys.h"
#include "repository/repository.h"
#include "worker/dbt/dbt_format.h"
#include "worker/programs/programs.h"
#include "worker/tasks/column_lineage.h"
#include "worker/tasks/own_format.h"

namespace lochan::worker {
namespace {

repository::Checkout fetch_project(Job& job, const work::RemoteRepository& remote, const std::string& ref) {
  const std::string folder = job.temporary_folder().substr(std::string_view("file://").size());
  return repository::fetch_commit({.url = remote.url,
                                   .username = remote.username,
                                   .token = remote.token,
                                   .private_key = remote.private_key,
                                   .passphrase = remote.passphrase,
                                   .known_hosts = remote.known_hosts,
                                   .proxy = remote.proxy,
                                   .ca_bundle = job.resources.settings.git_ca_bundle},
                                  ref, folder, [&] { return job.stop_reason().has_value(); });
}

repository::Checkout read_uploaded_folder(const Job& job, const std::string& uri) {
  repository::Checkout folder;
  for (api::WorkingFile& file : decode_text<api::WorkingFolder>(job.resources.store.read(uri)).files)
    folder.files.push_back({.path = std::move(file.path),
                            .content = file.is_base64 ? from_base64(file.content) : std::move(file.content)});
  std::erase_if(folder.files, [is_dbt = project::is_dbt_project(folder.files)](const project::SourceFile& file) {
    return is_dbt ? file.path.starts_with(".lochan/")
                  : !project::is_project_file(file.path) && !project::is_python_support(file.path);
  });
  std::ranges::sort(folder.files, {}, &project::SourceFile::path);
  return folder;
}

repository::Checkout read_project(Job& job, const work::Deploy& order) {
  return std::visit(
      Overloaded{[&](const work::LocalRepository& local) { return repository::read_commit(local.path, order.ref); },
                 [&](const work::RemoteRepository& remote) { return fetch_project(job, remote, order.ref); },
                 [&](const work::UploadedFolder& upload) { return read_uploaded_folder(job, upload.uri); },
                 [&](const model::ProjectCode& code) {
                   return repository::Checkout{.files = archived_code(job, code.code_uri, code.code_sha256)};
                 }},
      order.source);
}

project::GivenValues with_stored_values(project::GivenValues given, std::vector<project::SourceFile>& files) {
  const auto file = std::ranges::find(files, std::string_view(project::given_values_path), &project::SourceFile::path);
  if (file == files.end()) return given;
  auto stored = decode_text<project::GivenValues>(file->content);
  files.erase(file);
  given.vars.merge(stored.vars);
  given.env_vars.merge(stored.env_vars);
  return given;
}

model::ProjectCode archive(const Job& job, const std::string& folder, const repository::Checkout& checkout) {
  storage::Store& store = job.resources.store;
  const std::string packed = repository::pack(checkout.files);
  const std::string digest = sha256_hex(packed);
  const std::string uri =
      std::format("{}/{}-{}.tar.gz", folder, checkout.commit_sha.empty() ? "build" : checkout.commit_sha, digest);
  // Two deploys of one commit write the same file, so it takes its name only when it is whole.
  if (!store.exists(uri) || store.read(uri) != packed) {
    const std::string partial = store.is_remote(uri) ? uri : std::format("{}.{}", uri, job.assignment.lease);
    store.write(partial, packed);
    if (partial != uri) storage::local_store().move(partial, uri);
  }
  return {.commit_sha = checkout.commit_sha, .code_uri = uri, .code_sha256 = digest};
}

}  // namespace

void run_deploy(Job& job, const work::Deploy& order) {
  const Settings& settings = job.resources.settings;
  repository::Checkout checkout = read_project(job, order);
  const project::LoadOptions options{.environment = order.environment,
                                     .retries_max = settings.retries_max,
                                     .timeout_max_seconds = settings.query_timeout.count(),
                                     .statement_chars_max = static_cast<std::size_t>(settings.statement_bytes_max),
                                     .given = with_stored_values(order.given, checkout.files)};
  const auto format =
      project::is_dbt_project(checkout.files) ? dbt::dbt_format(job, order, options) : own_format(job, options);
  project::LoadedProject loaded = format->load(checkout.files);
  if (checkout.has_uncommitted_changes) {
    loaded.warnings.emplace_back(
        "The repository has uncommitted changes, and only commits are deployed. Commit them, or try them with `lochan "
        "build`.");
  }
  // Each of these steps may find problems.
  if (loaded.problems.empty()) project::move_into_line(loaded, engine::with_tables_renamed);
  TracedProject traced = loaded.problems.empty() ? trace_project(job, loaded) : TracedProject();
  std::vector<project::UnitTestResult> unit_tests;
  if (loaded.problems.empty() && order.tested_assets) {
    const Texts& selectors = *order.tested_assets;
    const auto chosen = project::selected_tables(loaded.manifest, selectors, std::nullopt);
    const auto is_chosen = [&](const std::string& asset) {
      return selectors.empty() || chosen.contains(to_lower(asset));
    };
    unit_tests = format->test(checkout.files, loaded, traced.lineage, is_chosen);
    loaded.outside_reads.clear();  // A test needs no real table.
  }
  if (!options.given.vars.empty() || !options.given.env_vars.empty())
    checkout.files.push_back({.path = project::given_values_path, .content = encode_text(options.given)});
  const bool is_kept = loaded.problems.empty() && !order.code_folder.empty();
  work::ProjectRead read{.code = is_kept ? archive(job, order.code_folder, checkout)
                                         : model::ProjectCode{.commit_sha = checkout.commit_sha},
                         .manifest = std::move(loaded.manifest),
                         .lineage = std::move(traced.lineage),
                         .problems = std::move(loaded.problems),
                         .outside_reads = std::move(loaded.outside_reads),
                         .package_indexes = format->package_indexes,
                         .warnings = std::move(loaded.warnings),
                         .hints = std::move(loaded.hints),
                         .flows = std::move(traced.flows),
                         .unit_tests = std::move(unit_tests)};
  job.finish({.outcome = std::move(read)});
}

}  // namespace lochan::worker
