#include "worker/programs/programs.h"

#include <fcntl.h>

#include <algorithm>
#include <format>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "protocol/client.h"
#include "repository/repository.h"
#include "worker/python_sources.h"

namespace lochan::worker {
namespace {

constexpr std::size_t output_line_bytes_max = 64U << 10U;
constexpr std::size_t secret_bytes_max = 8U << 10U;
constexpr std::size_t output_tail_bytes = 4096;

class OutputLines {
 public:
  OutputLines(Job& job, bool is_logged) : job_(job), is_logged_(is_logged) {}

  void take(std::string_view piece) {
    for (std::size_t end = 0; (end = piece.find_first_of("\r\n")) != std::string_view::npos;
         piece.remove_prefix(end + 1))
      pass(std::exchange(line_, {}).append(piece.substr(0, end)));
    line_ += piece;
    if (line_.size() <= output_line_bytes_max) return;
    // The end stays behind, as it may be the start of a secret.
    line_ = without_secrets(job_, std::move(line_));
    const std::size_t cut = line_.size() - std::min(line_.size(), secret_bytes_max);
    pass(line_.substr(0, cut));
    line_.erase(0, cut);
  }

  std::string finish() {
    pass(std::exchange(line_, {}));
    return std::string(trim(tail_));
  }

 private:
  void pass(std::string line) {
    if (line.empty()) return;
    std::ranges::replace(line, '\0', ' ');
    line = without_secrets(job_, std::move(line));
    if (is_logged_) job_.log(line);
    tail_ += line + '\n';
    tail_.erase(0, tail_.size() - std::min(tail_.size(), output_tail_bytes));
  }

  Job& job_;
  bool is_logged_;
  std::string line_;
  std::string tail_;
};

ProgramOutput run_for(Job& job, const Launch& launch, bool is_logged, const std::function<void()>& tick) {
  OutputLines lines(job, is_logged);
  const Ending ending = run_supervised(launch, [&](std::string_view piece) {
    lines.take(piece);
    job.check_not_stopped();
    if (tick) tick();
  });
  return {.ending = ending, .tail = lines.finish()};
}

}  // namespace

Error failure_with_code(Job& job, model::FailureCode code, const std::string& message, std::string hint,
                        ErrorKind kind) {
  job.set_failure_code(code);
  return {kind, without_secrets(job, message), std::move(hint)};
}

std::filesystem::path require_program(Job& job, const std::string& name, std::string hint) {
  if (auto path = find_program(name)) return std::move(*path);
  throw failure_with_code(job, model::FailureCode::no_runtime, std::format("The worker has no program {}.", name),
                          std::move(hint));
}

std::filesystem::path private_folder(Job& job) {
  const std::filesystem::path folder = job.temporary_folder().substr(std::string_view("file://").size());
  std::filesystem::create_directories(folder);
  return std::filesystem::canonical(folder);
}

void write_files(const std::filesystem::path& folder, const std::vector<project::SourceFile>& files) {
  for (const project::SourceFile& file : files) {
    if (!project::is_inside_project(file.path))
      throw Error(ErrorKind::invalid, std::format("{} is not a path inside the project.", excerpt(file.path)));
    std::filesystem::create_directories((folder / file.path).parent_path());
    File(folder / file.path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW).write(file.content);
  }
}

void write_python_sources(const std::filesystem::path& folder) {
  constexpr std::string_view own = "worker/";
  std::vector<project::SourceFile> files = python_sources();
  for (project::SourceFile& file : files) file.path.erase(0, file.path.starts_with(own) ? own.size() : 0);
  // A package may have left a link there.
  for (const project::SourceFile& file : files)
    std::filesystem::remove_all(folder / *std::filesystem::path(file.path).begin());
  write_files(folder, files);
}

const work::BuildTask& task_of(const Job& job) {
  static const work::BuildTask none;
  const auto* task = std::get_if<work::BuildTask>(&job.assignment.order);
  return task != nullptr ? *task : none;
}

std::vector<project::SourceFile> deployed_code(Job& job) {
  return archived_code(job, task_of(job).program.code_uri, task_of(job).program.code_sha256);
}

std::vector<project::SourceFile> archived_code(Job& job, const std::string& uri, const std::string& sha256) {
  const std::string packed = job.resources.store.exists(uri) ? job.resources.store.read(uri) : "";
  if (sha256_hex(packed) == sha256) return repository::unpack(packed);
  throw failure_with_code(job, model::FailureCode::code_changed,
                          std::format("The deployed code, {}, is missing or has been changed.", uri),
                          "Deploy again, which writes it anew.");
}

std::string without_secrets(const Job& job, std::string text) {
  const work::ProgramAccess& access = task_of(job).program;
  Texts secrets{access.token.substr(access.token.rfind('_') + 1)};
  for (const work::PackageIndexAccess& index : access.indexes) {
    const std::string password = index.password.value_or("");
    if (!password.empty())
      secrets.insert(secrets.end(),
                     {password, protocol::url_encode(password), to_base64(index.username + ':' + password)});
  }
  for (const std::string& secret : secrets) {
    for (auto at = text.find(secret); !secret.empty() && at != std::string::npos; at = text.find(secret, at + 3))
      text.replace(at, secret.size(), "***");
  }
  return text;
}

ProgramOutput run_logged(Job& job, Launch launch, const std::function<void()>& tick) {
  const TaskLimits& limits = job.resources.settings.tasks;
  launch.memory_bytes_max = limits.memory_bytes;
  launch.kill_grace = limits.kill_grace;
  ProgramOutput output = run_for(job, launch, true, tick);
  if (!output.ending.ran_out_of_memory) return output;
  job.stop_for_memory({ErrorKind::out_of_memory,
                       std::format("Its processes passed their memory limit of {} MiB.", limits.memory_bytes >> 20),
                       "Read large inputs as streams and yield batches, or raise LOCHAN_RUN__TASK_MEMORY_LIMIT."});
  job.check_not_stopped();
  return output;
}

ProgramOutput run_quietly(Job& job, const Launch& launch) { return run_for(job, launch, false, {}); }

}  // namespace lochan::worker
