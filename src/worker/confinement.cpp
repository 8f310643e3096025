#include "worker/confinement.h"

#include <format>

namespace lochan::worker {
namespace {

std::vector<std::string> sandbox_words(const std::filesystem::path& bubblewrap) {
  std::vector<std::string> words{
      bubblewrap, "--unshare-all", "--share-net", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--proc",
      "/proc",    "--dev",         "/dev",        "--tmpfs",           "/tmp"};
  std::vector<std::string> system{"/usr",
                                  "/bin",
                                  "/sbin",
                                  "/lib",
                                  "/lib64",
                                  "/sys/devices/system/cpu",
                                  "/sys/fs/cgroup",
                                  "/etc/alternatives",
                                  "/etc/ld.so.cache",
                                  "/etc/ssl/certs",
                                  "/etc/pki/tls/certs",
                                  "/etc/pki/ca-trust",
                                  "/etc/hosts",
                                  "/etc/resolv.conf",
                                  "/etc/nsswitch.conf",
                                  "/etc/passwd",
                                  "/etc/group",
                                  "/etc/fonts"};
  for (const auto& [name, path] : variables_starting_with({"SSL_CERT_FILE=/", "LOCHAN_CA_BUNDLE=/"}))
    system.push_back(path);
  for (const std::string& path : system) words.insert(words.end(), {"--ro-bind-try", path, path});
  return words;
}

// Empty if it works. A kernel or a container may forbid the namespaces that it needs.
std::string sandbox_fault(Job& job, const std::optional<std::filesystem::path>& bubblewrap) {
  if (!bubblewrap) return "bwrap is not installed";
  Launch trial{.words = sandbox_words(*bubblewrap), .folder = "/"};
  trial.words.emplace_back("/bin/true");
  const ProgramOutput output = run_quietly(job, trial);
  return output.ending.is_success() ? "" : std::format("bwrap {}: {}", output.ending.in_words(), output.tail);
}

}  // namespace

bool confine(Job& job, const Openings& openings, Launch& launch) {
  const std::string& wanted = job.resources.settings.tasks.sandbox;
  if (wanted == "off") return false;
  static const auto bubblewrap = find_program("bwrap");
  static const std::string fault = sandbox_fault(job, bubblewrap);
  if (!fault.empty() && wanted == "required") {
    throw failure_with_code(job, "no_runtime", std::format("The worker requires a sandbox, but {}.", fault),
                            "Install bubblewrap and allow user namespaces there.");
  }
  if (!fault.empty() || !bubblewrap) return false;
  std::vector<std::string> words = sandbox_words(*bubblewrap);
  for (const auto& path : openings.writable) words.insert(words.end(), {"--bind", path, path});
  for (const auto& path : openings.readable) words.insert(words.end(), {"--ro-bind", path, path});
  words.insert(words.end(), {"--chdir", launch.folder, "--"});
  launch.words.insert(launch.words.begin(), words.begin(), words.end());
  return true;
}

}  // namespace lochan::worker
