#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/settings.h"

// Posts to URLs that users chose, without letting them reach into the instance's own network.
namespace lochan::protocol {

struct Destination {
  std::string scheme;
  std::string host;  // In lower case, without brackets.
  int port = 0;

  // Throws `invalid` without quoting the URL, which is a secret.
  static Destination of(const std::string& url);
};

// Why a webhook may not go there, or empty if it may. `addresses` are all that the host resolves to.
// An entry of `allowed_hosts` is a name, an address or `*.domain`.
std::string refusal_of(const Destination& destination, std::span<const std::string> addresses,
                       std::span<const std::string> allowed_hosts);

struct WebhookResult {
  bool is_delivered = false;
  bool is_final = false;  // Trying again would not help.
  std::string text;       // Names neither the URL nor anything that the receiver said.
};

// Connects only to addresses that passed the rule, and follows no redirect.
WebhookResult post_webhook(const Settings& settings, const std::string& url, const std::vector<std::string>& headers,
                           const std::string& body);

}  // namespace lochan::protocol
