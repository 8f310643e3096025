#include "worker/programs/confinement.h"

#include <algorithm>
#include <format>

#include "base/landlock.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/variables.h"

namespace lochan::worker {
namespace {

namespace fs = std::filesystem;

using Words = std::vector<std::string>;

constexpr int program_links_max = 10;

void add_below(Paths& paths, const fs::path& folder, std::string_view names) {
  for (const std::string& name : split(names, ' ')) paths.push_back(folder / name);
}

void add_list(Paths& paths, const std::string& list) {
  for (const std::string& path : split(list, ':')) paths.emplace_back(path);
}

// Not all of /usr, since /usr/src/app and /usr/local/var are usual places for a service's data.
void add_system(Paths& paths) {
  for (const char* prefix : {"/usr", "/usr/local"})
    add_below(paths, prefix, "bin sbin lib lib32 lib64 libexec include share");
  add_below(paths, "/", "bin sbin lib lib64 sys/devices/system/cpu sys/fs/cgroup");
  add_below(paths, "/etc",
            "alternatives ld.so.cache ssl/certs ssl/openssl.cnf pki/tls/certs pki/tls/cert.pem pki/ca-trust "
            "crypto-policies hosts host.conf resolv.conf gai.conf nsswitch.conf services protocols passwd group "
            "localtime timezone os-release fonts mime.types apache2/mime.types httpd/mime.types");
  for (const auto& [name, list] : variables_starting_with({"SSL_CERT_FILE=", "SSL_CERT_DIR=", "LOCHAN_CA_BUNDLE="}))
    add_list(paths, list);
}

// Those that exist, each also under its real name, and none that lies in another. A folder comes before its content.
Paths outermost(const Paths& given) {
  std::set<fs::path> all;
  for (const fs::path& path : given) {
    std::error_code missing;
    const fs::path real = fs::canonical(path, missing);
    if (!missing && path.is_absolute()) all.insert({real, (path / "").lexically_normal().parent_path()});
  }
  Paths kept;
  for (const fs::path& path : all) {
    if (kept.empty() || !path.native().starts_with(kept.back().native() + '/')) kept.push_back(path);
  }
  return kept;
}

Words bubblewrap_words(const fs::path& bubblewrap, const Openings& openings, const fs::path& folder) {
  // No namespace for cgroups, in which Java would not find its own and fail.
  Words words = split(
      "--unshare-user-try --unshare-ipc --unshare-pid --unshare-uts --die-with-parent --new-session --cap-drop ALL "
      "--proc /proc --dev /dev --tmpfs /tmp",
      ' ');
  words.insert(words.begin(), bubblewrap);
  if (!openings.has_network) words.emplace_back("--unshare-net");
  for (const fs::path& path : openings.readable) words.insert(words.end(), {"--ro-bind", path, path});
  for (const fs::path& path : openings.writable) words.insert(words.end(), {"--bind", path, path});
  words.insert(words.end(), {"--chdir", folder, "--"});
  return words;
}

// Not all of /proc, where other processes' arguments may hold passwords.
Words landlock_words(Openings openings) {
  add_below(openings.readable, "/proc", "self cpuinfo meminfo stat loadavg cgroups sys/vm net/if_inet6");
  add_below(openings.writable, "/dev", "null zero full random urandom");
  Words words{fs::read_symlink("/proc/self/exe").parent_path() / "lochan", std::string(landlock_word), "unlisted",
              "/dev/shm"};
  for (const fs::path& path : openings.readable) words.insert(words.end(), {"read", path});
  for (const fs::path& path : openings.writable) words.insert(words.end(), {"write", path});
  words.emplace_back("--");
  return words;
}

// What this machine allows. A kernel or a container may forbid the namespaces that bubblewrap needs.
struct Means {
  Sandbox sandbox = Sandbox::off;
  fs::path bubblewrap;
  Words faults;
};

Means find_means(Job& job) {
  Means means;
  Openings system;
  add_system(system.readable);
  system.readable = outermost(system.readable);
  const auto works = [&](std::string_view title, Words words) {
    words.emplace_back("/bin/true");
    const ProgramOutput output = run_quietly(job, {.words = std::move(words), .folder = "/"});
    if (!output.ending.is_success()) means.faults.push_back(std::format("{}: {}", title, output.tail));
    return output.ending.is_success();
  };
  // Ours comes first. The system's may have a right to namespaces that other programs lack.
  for (const fs::path& program : {fs::path(split(program_path(), ':').back()) / "bwrap", fs::path("/usr/bin/bwrap")}) {
    if (fs::exists(program) && works("Bubblewrap", bubblewrap_words(program, system, "/")))
      return {.sandbox = Sandbox::bubblewrap, .bubblewrap = program};
  }
  if (job.resources.settings.tasks.sandbox != "required" && works("Landlock", landlock_words(system)))
    means.sandbox = Sandbox::landlock;
  return means;
}

void check_data_is_hidden(Job& job, const Paths& opened) {
  constexpr std::string_view scheme = "file://";
  for (const std::string& uri : {job.resources.scratch_folder, job.assignment.storage.root}) {
    if (!uri.starts_with(scheme) || !is_within_any(fs::weakly_canonical(uri.substr(scheme.size())), opened)) continue;
    throw failure_with_code(job, model::FailureCode::no_runtime,
                            std::format("{} lies in a folder that the sandbox shows to every task.", uri),
                            "Keep data apart from the folders of programs and libraries, and from those in "
                            "LOCHAN_RUN__SANDBOX_READ and LOCHAN_RUN__SANDBOX_WRITE.");
  }
}

}  // namespace

void Openings::add_installation(fs::path program) {
  for (int links = 0; links < program_links_max; ++links) {
    readable.push_back(program);
    if (program.parent_path().filename() == "bin")
      add_below(readable, program.parent_path().parent_path(),
                "bin lib lib64 libexec include ssl share/zoneinfo share/terminfo pyvenv.cfg");
    if (!fs::is_symlink(program)) return;
    program = (program.parent_path() / fs::read_symlink(program)).lexically_normal();
  }
}

Sandbox confine(Job& job, Openings openings, Launch& launch) {
  if (job.resources.settings.tasks.sandbox == "off") return Sandbox::off;
  static const Means means = find_means(job);
  if (means.sandbox == Sandbox::off) {
    throw failure_with_code(
        job, model::FailureCode::no_runtime,
        std::format("The worker has no sandbox for users' code. {}", join(means.faults, " ")),
        "Allow user namespaces there. With LOCHAN_RUN__SANDBOX=auto, Landlock (Linux 5.19 or later) does too. If all "
        "who may deploy may also read every file of the worker's user, set LOCHAN_RUN__SANDBOX=off.");
  }
  add_system(openings.readable);
  add_list(openings.readable, setting("RUN__SANDBOX_READ").value_or(""));
  add_list(openings.writable, setting("RUN__SANDBOX_WRITE").value_or(""));
  for (Paths* paths : {&openings.readable, &openings.writable}) check_data_is_hidden(job, *paths = outermost(*paths));
  const Words words = means.sandbox == Sandbox::landlock ? landlock_words(std::move(openings))
                                                         : bubblewrap_words(means.bubblewrap, openings, launch.folder);
  launch.words.insert(launch.words.begin(), words.begin(), words.end());
  return means.sandbox;
}

}  // namespace lochan::worker
