// What the work that runs other programs shares.
#pragma once

#include "base/process.h"
#include "model/task.h"
#include "project/source_files.h"
#include "protocol/work/tasks.h"
#include "worker/runtime/job.h"

namespace lochan::worker {

// An error that gives the task this failure code.
Error failure_with_code(Job& job, model::FailureCode code, const std::string& message, std::string hint = {},
                        ErrorKind kind = ErrorKind::conflict);
// Throws with the code no_runtime.
std::filesystem::path require_program(Job& job, const std::string& name, std::string hint);

// A new one that lasts until the job's end.
std::filesystem::path private_folder(Job& job);
void write_files(const std::filesystem::path& folder, const std::vector<project::SourceFile>& files);
// The SDK, and beside it the programs of python/worker.
void write_python_sources(const std::filesystem::path& folder);

// An empty one if the job is no task, as when a deploy reads a project's Python files.
const work::BuildTask& task_of(const Job& job);
std::vector<project::SourceFile> archived_code(Job& job, const std::string& uri, const std::string& sha256);
std::vector<project::SourceFile> deployed_code(Job& job);  // Of its task.
// Without the job's token and the credentials of its package indexes.
std::string without_secrets(const Job& job, std::string text);

struct ProgramOutput {
  Ending ending;
  std::string tail;  // Its last few KB, without secrets.
};

// Its lines go to the job's log. It is ended when the job is stopped or `tick` throws, and throws `out_of_memory`
// itself.
ProgramOutput run_logged(Job& job, Launch launch, const std::function<void()>& tick = {});
// For a moment's work, whose output belongs in no log.
ProgramOutput run_quietly(Job& job, const Launch& launch);

}  // namespace lochan::worker
