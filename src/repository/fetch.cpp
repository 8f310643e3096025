#include <algorithm>
#include <mutex>

#include "base/file.h"
#include "repository/git.h"
#include "repository/repository.h"

namespace lochan::repository {
namespace {

namespace fs = std::filesystem;

constexpr int silence_limit_ms = 60'000;
constexpr std::size_t fetched_bytes_max = std::size_t{4} << 30U;
constexpr const char* remote_head = "refs/lochan/head";

// Exceptions cannot cross libgit2, so the callbacks leave their reason here.
struct Fetch {
  const Remote& remote;
  const std::function<bool()>& is_stopped;
  int credentials_given = 0;
  std::optional<Error> refusal;

  int refuse(const std::string& message, const std::string& hint) {
    refusal = Error(ErrorKind::invalid, message, hint);
    return GIT_EUSER;
  }
};

int give_credential(git_credential** out, const char* /*url*/, const char* user, unsigned int allowed, void* payload) {
  Fetch& fetch = *static_cast<Fetch*>(payload);
  const Remote& remote = fetch.remote;
  if ((allowed & GIT_CREDENTIAL_USERNAME) != 0) return git_credential_username_new(out, "git");
  if (remote.token.empty() && remote.private_key.empty())
    return fetch.refuse("The git server asks for credentials.",
                        "Name a secret with `lochan repo update --credential-secret`.");
  if (++fetch.credentials_given > 1)
    return fetch.refuse("The git server refused the repository's credentials.",
                        "Check the secret, and that it may read the repository.");
  if (remote.private_key.empty())
    return git_credential_userpass_plaintext_new(out, remote.username.c_str(), remote.token.c_str());
  return git_credential_ssh_key_memory_new(out, user != nullptr ? user : "git", nullptr, remote.private_key.c_str(),
                                           remote.passphrase.c_str());
}

int check_server(git_cert* certificate, int is_valid, const char* host, void* payload) {
  Fetch& fetch = *static_cast<Fetch*>(payload);
  if (is_valid != 0) return 0;
  if (certificate->cert_type == GIT_CERT_X509) {
    return fetch.refuse(std::format("The certificate of {} is not trusted.", host),
                        "For a private authority, set LOCHAN_GIT__CA_BUNDLE on the workers.");
  }
  return fetch.refuse(std::format("The host key of {} is not among the repository's known hosts.", host),
                      "Verify the key, then give it with `lochan repo update --known-hosts-file`.");
}

int watch_transfer(const git_indexer_progress* progress, void* payload) {
  Fetch& fetch = *static_cast<Fetch*>(payload);
  if (progress->received_bytes > fetched_bytes_max)
    return fetch.refuse("The fetch is larger than 4 GiB.", "Deploy a branch or tag, whose history is not fetched.");
  return fetch.is_stopped() ? GIT_EUSER : 0;
}

bool is_full_sha(std::string_view ref) {
  return ref.size() == 40 && std::ranges::all_of(ref, [](unsigned char c) { return std::isxdigit(c) != 0; });
}

// Only the whole history tells whether a branch or tag contains a commit.
std::vector<std::string> refspecs_for(const std::string& ref) {
  if (ref == "HEAD") return {std::format("+HEAD:{}", remote_head)};
  if (is_full_sha(ref)) return {"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"};
  int is_valid = 0;
  git_reference_name_is_valid(&is_valid, ("refs/heads/" + ref).c_str());
  if (is_valid == 0) throw Error(ErrorKind::invalid, "The ref is not the name of a branch or tag.");
  if (ref.starts_with("refs/heads/") || ref.starts_with("refs/tags/")) return {std::format("+{0}:{0}", ref)};
  return {std::format("+refs/heads/{0}:refs/heads/{0}", ref), std::format("+refs/tags/{0}:refs/tags/{0}", ref)};
}

// libgit2 takes these for the whole process, and reads known hosts only from its home folder.
void set_trust(const Remote& remote, const fs::path& home) {
  fs::create_directories(home / ".ssh");
  replace_file(home / ".ssh" / "known_hosts", remote.known_hosts + '\n');
  checked(git_libgit2_opts(GIT_OPT_SET_HOMEDIR, home.c_str()));
  checked(git_libgit2_opts(GIT_OPT_SET_SERVER_CONNECT_TIMEOUT, silence_limit_ms));
  checked(git_libgit2_opts(GIT_OPT_SET_SERVER_TIMEOUT, silence_limit_ms));
  if (!remote.ca_bundle.empty() &&
      git_libgit2_opts(GIT_OPT_SET_SSL_CERT_LOCATIONS, remote.ca_bundle.c_str(), nullptr) < 0)
    throw Error(ErrorKind::invalid, "LOCHAN_GIT__CA_BUNDLE is not a readable file of certificates.");
}

void fetch_into(git_repository* repository, Fetch& fetch, const std::string& ref) {
  git_fetch_options options{};
  checked(git_fetch_options_init(&options, GIT_FETCH_OPTIONS_VERSION));
  options.callbacks.credentials = give_credential;
  options.callbacks.certificate_check = check_server;
  options.callbacks.transfer_progress = watch_transfer;
  options.callbacks.payload = &fetch;
  options.follow_redirects = GIT_REMOTE_REDIRECT_NONE;  // The token is for this host alone.
  options.download_tags = GIT_REMOTE_DOWNLOAD_TAGS_NONE;
  options.depth = is_full_sha(ref) ? GIT_FETCH_DEPTH_FULL : 1;
  if (!fetch.remote.proxy.empty()) {
    options.proxy_opts.type = GIT_PROXY_SPECIFIED;
    options.proxy_opts.url = fetch.remote.proxy.c_str();
  }
  std::vector<std::string> refspecs = refspecs_for(ref);
  std::vector<char*> pointers(refspecs.size());
  std::ranges::transform(refspecs, pointers.begin(), [](std::string& each) { return each.data(); });
  const git_strarray wanted{.strings = pointers.data(), .count = pointers.size()};
  const auto origin = make<std::unique_ptr<git_remote, Release<git_remote_free>>>(git_remote_create_anonymous,
                                                                                  repository, fetch.remote.url.c_str());
  if (git_remote_fetch(origin.get(), &wanted, &options, nullptr) == 0) return;
  if (fetch.refusal) throw Error(*fetch.refusal);
  throw Error(ErrorKind::invalid, std::format("Cannot fetch {}: {}.", fetch.remote.url, git_error_last()->message),
              "Check the repository's URL and credentials, and that the workers can reach it.");
}

}  // namespace

Checkout fetch_commit(const Remote& remote, std::string_view ref, const fs::path& folder,
                      const std::function<bool()>& is_stopped) {
  start_library();
  const std::unique_lock lock(library_options);
  set_trust(remote, folder / "home");
  const fs::path clone = folder / "clone";
  const auto repository = make<Repository>(git_repository_init, clone.c_str(), 1U);
  Fetch fetch{.remote = remote, .is_stopped = is_stopped};
  fetch_into(repository.get(), fetch, ref.empty() ? "HEAD" : std::string(ref));
  if (git_oid head{}; git_reference_name_to_id(&head, repository.get(), remote_head) == 0)
    checked(git_repository_set_head_detached(repository.get(), &head));
  return read_commit(clone, ref);
}

}  // namespace lochan::repository
